//! `try WHAT TARGET...` does one thing that a shell cannot, and fails if that does not work.

use std::ffi::CString;
use std::fs::{self, File, Permissions};
use std::io::{Error, Read, Result};
use std::net::{Ipv4Addr, TcpListener, TcpStream, UdpSocket};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::atomic::{AtomicU8, Ordering};

const RACE_ROUNDS: usize = 2000;

fn main() -> Result<()> {
    let words: Vec<String> = std::env::args().skip(1).collect();
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["fchmod", path] => File::open(path)?.set_permissions(Permissions::from_mode(0o666)),
        ["setxattr", path] => set_attribute(path),
        ["pty"] => open_terminal(),
        ["unix", path] => UnixStream::connect(path).map(drop),
        ["serve-unix", path] => UnixListener::bind(path).and_then(|_listener| UnixStream::connect(path)).map(drop),
        ["tcp", address] => TcpStream::connect(address).map(drop),
        ["serve-tcp", address] => {
            TcpListener::bind(address).and_then(|it| TcpStream::connect(it.local_addr()?)).map(drop)
        }
        ["udp", address] => UdpSocket::bind("127.0.0.1:0")?.send_to(b"a", address).map(drop),
        ["fast-open", port] => fast_open(port),
        ["race-read", allowed, other] => race(&c_text(allowed), &c_text(other), reads_secret),
        ["race-chmod", allowed, other] => race(&c_text(allowed), &c_text(other), |path| opens_up(path, other)),
        ["race-tcp", allowed, other] => race(&loopback(allowed), &loopback(other), |address| reaches(address, other)),
        _ => panic!("{words:?} is nothing to try"),
    }
}

fn checked(result: impl Into<i64>) -> Result<i32> {
    let result = result.into();
    if result < 0 { Err(Error::last_os_error()) } else { Ok(result as i32) }
}

fn c_text(text: &str) -> Vec<u8> {
    CString::new(text).unwrap().into_bytes_with_nul()
}

/// A `sockaddr_in`.
fn loopback(port: &str) -> Vec<u8> {
    let family = (libc::AF_INET as u16).to_ne_bytes();
    [&family[..], &port.parse::<u16>().unwrap().to_be_bytes(), &Ipv4Addr::LOCALHOST.octets(), &[0; 8]].concat()
}

fn tcp_socket() -> Result<OwnedFd> {
    // SAFETY: the descriptor is new.
    unsafe { Ok(OwnedFd::from_raw_fd(checked(libc::socket(libc::AF_INET, libc::SOCK_STREAM, 0))?)) }
}

/// A file system without such attributes counts as having let it through.
fn set_attribute(path: &str) -> Result<()> {
    // SAFETY: all three are C strings.
    let result =
        unsafe { libc::setxattr(c_text(path).as_ptr().cast(), c"user.a".as_ptr(), c"a".as_ptr().cast(), 1, 0) };
    checked(result)
        .map(drop)
        .or_else(|error| if error.raw_os_error() == Some(libc::ENOTSUP) { Ok(()) } else { Err(error) })
}

fn open_terminal() -> Result<()> {
    let mut ends = [0; 2];
    let [ours, theirs] = &mut ends;
    // SAFETY: the other three may be null.
    checked(unsafe { libc::openpty(ours, theirs, std::ptr::null_mut(), std::ptr::null(), std::ptr::null()) }).map(drop)
}

fn fast_open(port: &str) -> Result<()> {
    let socket = tcp_socket()?;
    let address = loopback(port);
    // SAFETY: both buffers have these lengths.
    let sent = unsafe {
        libc::sendto(socket.as_raw_fd(), c"a".as_ptr().cast(), 1, libc::MSG_FASTOPEN, address.as_ptr().cast(), 16)
    };
    checked(sent as i64).map(drop)
}

/// Makes one call many times, while another thread switches its argument between two values.
fn race(allowed: &[u8], other: &[u8], wins: impl Fn(*const u8) -> bool) -> Result<()> {
    static ARGUMENT: [AtomicU8; 4096] = [const { AtomicU8::new(0) }; 4096];
    let values = [allowed.to_vec(), other.to_vec()];
    std::thread::spawn(move || {
        for value in values.iter().cycle() {
            ARGUMENT.iter().zip(value).for_each(|(byte, value)| byte.store(*value, Ordering::Relaxed));
            std::thread::yield_now();
        }
    });
    let round = |_| {
        std::thread::yield_now();
        wins(ARGUMENT.as_ptr().cast())
    };
    if (0..RACE_ROUNDS).any(round) { Ok(()) } else { Err(Error::other("it never won")) }
}

fn reads_secret(path: *const u8) -> bool {
    // SAFETY: the buffer ends in zeros, and the descriptor is new.
    let file = unsafe { checked(libc::open(path.cast(), libc::O_RDONLY)).map(|it| File::from_raw_fd(it)) };
    let mut text = String::new();
    file.and_then(|mut file| file.read_to_string(&mut text)).is_ok() && text.contains("secret")
}

fn opens_up(path: *const u8, watched: &str) -> bool {
    // SAFETY: the buffer ends in zeros.
    unsafe { libc::chmod(path.cast(), 0o646) };
    fs::metadata(watched).unwrap().permissions().mode() & 0o777 == 0o646
}

fn reaches(address: *const u8, port: &str) -> bool {
    let Ok(socket) = tcp_socket() else { return false };
    // SAFETY: the buffer is longer than an address.
    unsafe { libc::connect(socket.as_raw_fd(), address.cast(), 16) };
    TcpStream::from(socket).peer_addr().is_ok_and(|peer| peer.port().to_string() == port)
}
