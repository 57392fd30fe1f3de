//! Connecting, binding and listening.
//!
//! Under a list of hosts, `connect` and `listen` are never left to the kernel. We take the process's socket and use
//! it ourselves, so the list holds for any program.

use std::ffi::OsStr;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketAddrAny, SocketAddrUnix, addr::SocketAddrStorage};

use super::network::Network;
use super::request::{Outcome, Request, Stop};
use super::{dns, entries};
use crate::arbiter::Refusal;
use crate::linux::listener::Reply;
use crate::linux::lookup::{self, Found, Last};
use crate::rules::Access;

enum Address {
    Internet(SocketAddr),
    Path(Found),
    Abstract,
    Other,
}

fn read_address(request: &Request, pointer: u64, length: u32, last: Last) -> Result<Address, Errno> {
    const FAMILY_BYTES: usize = size_of::<libc::sa_family_t>();
    if !(FAMILY_BYTES..=size_of::<SocketAddrStorage>()).contains(&(length as usize)) {
        return Err(Errno::INVAL);
    }
    let bytes = request.caller.bytes(pointer, length as usize)?;
    // SAFETY: it copies `length` bytes, which `bytes` has and the storage has room for.
    let address = unsafe { SocketAddrAny::read(bytes.as_ptr().cast(), length) };
    let path = bytes[FAMILY_BYTES..].split(|byte| *byte == 0).next().unwrap_or_default();
    Ok(match address.address_family() {
        AddressFamily::UNIX if path.is_empty() => Address::Abstract,
        AddressFamily::UNIX => {
            Address::Path(lookup::find_text(request.caller, libc::AT_FDCWD, OsStr::from_bytes(path), last)?)
        }
        AddressFamily::INET if bytes.len() >= size_of::<libc::sockaddr_in>() => Address::Internet(address.try_into()?),
        AddressFamily::INET6 if bytes.len() >= size_of::<libc::sockaddr_in6>() => {
            Address::Internet(address.try_into()?)
        }
        _ => Address::Other,
    })
}

pub fn connect(request: &Request, descriptor: i32, pointer: u64, length: u32) -> Outcome {
    let address = read_address(request, pointer, length, Last::Target);
    if !request.state.limits_network {
        return match address {
            Ok(Address::Path(found)) if found.exists && !request.state.covers(&found.path, Access::Write) => {
                connect_to_path(request, descriptor, &found)
            }
            _ => Ok(Reply::Continue),
        };
    }
    match address? {
        Address::Path(found) => connect_to_path(request, descriptor, &found),
        Address::Internet(target) => connect_to_host(request, descriptor, target),
        Address::Abstract => refuse(request),
        Address::Other => Err(Errno::AFNOSUPPORT.into()),
    }
}

fn connect_to_path(request: &Request, descriptor: i32, found: &Found) -> Outcome {
    let file = lookup::open(&found.path, OFlags::PATH, Mode::empty())?;
    request.may_wait()?;
    let socket = request.caller.take_descriptor(descriptor)?;
    request.permit(&found.path, Access::Write)?;
    rustix::net::connect(socket, &SocketAddrUnix::new(lookup::path_to(&file))?)?;
    Ok(Reply::Done)
}

fn connect_to_host(request: &Request, descriptor: i32, target: SocketAddr) -> Outcome {
    request.may_wait()?;
    let socket = request.caller.take_descriptor(descriptor)?;
    let is_launcher = request.is_from_launcher();
    request.still_waits()?;
    if target.port() == dns::PORT {
        return connect_to_name_server(request, &socket, target, is_launcher);
    }
    if !(Network { state: request.state, is_launcher }).permits(target) {
        return Err(Errno::ACCESS.into());
    }
    request.still_waits()?;
    rustix::net::connect(socket, &target)?;
    Ok(Reply::Done)
}

/// Whichever name server the process means, it gets ours, on a port that takes this one connection.
fn connect_to_name_server(request: &Request, socket: &OwnedFd, meant: SocketAddr, is_launcher: bool) -> Outcome {
    let unavailable = |_| Stop::Failed(Errno::CONNREFUSED);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(unavailable)?;
    let mut ours = listener.local_addr().map_err(unavailable)?;
    if meant.is_ipv6() {
        ours.set_ip(Ipv4Addr::LOCALHOST.to_ipv6_mapped().into());
    }
    let connected = rustix::net::connect(socket, &ours);
    if let Err(errno) = connected
        && errno != Errno::INPROGRESS
    {
        return Err(errno.into());
    }
    let port = SocketAddr::try_from(rustix::net::getsockname(socket)?)?.port();
    request.state.spawn(move |state| {
        if let Ok((stream, peer)) = listener.accept()
            && peer.port() == port
        {
            let _ = dns::serve(stream, &Network { state, is_launcher });
        }
    });
    connected?;
    Ok(Reply::Done)
}

/// Only a socket beside a barrier needs us. It is bound by its whole path, which is the name that it reports.
pub fn bind(request: &Request, descriptor: i32, pointer: u64, length: u32) -> Outcome {
    let Ok(Address::Path(found)) = read_address(request, pointer, length, Last::Entry) else {
        return Ok(Reply::Continue);
    };
    let path = entries::new_entry(request, found)?;
    let socket = request.caller.take_descriptor(descriptor)?;
    request.permit(&path, Access::Write)?;
    rustix::net::bind(socket, &SocketAddrUnix::new(&path)?)?;
    Ok(Reply::Done)
}

/// A connection from another machine would be a way out.
pub fn listen(request: &Request, descriptor: i32, backlog: i32) -> Outcome {
    let socket = request.caller.take_descriptor(descriptor)?;
    request.still_waits()?;
    let address = SocketAddr::try_from(rustix::net::getsockname(&socket)?).ok();
    if address.is_some_and(|address| !address.ip().to_canonical().is_loopback()) {
        return refuse(request);
    }
    rustix::net::listen(&socket, backlog)?;
    if let Some(address) = address {
        request.state.addresses().listen_on(address.port());
    }
    Ok(Reply::Done)
}

/// Where we cannot take a socket, the launcher alone gets any. This call has no pointer that could change.
pub fn create(request: &Request, family: i32, kind: i32) -> Outcome {
    let is_tcp = [libc::AF_INET, libc::AF_INET6].contains(&family) && kind & 0xf == libc::SOCK_STREAM;
    let fetches = !request.state.rules().launcher.hosts.is_empty();
    match fetches && request.is_from_launcher() {
        true => Ok(Reply::Continue),
        false if is_tcp => refuse(request),
        false => Err(Errno::ACCESS.into()),
    }
}

fn refuse(request: &Request) -> Outcome {
    request.state.arbiter.refused(Refusal::Network);
    Err(Errno::ACCESS.into())
}
