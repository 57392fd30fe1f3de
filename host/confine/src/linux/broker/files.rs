//! Opening, truncating and running a file.

use std::ffi::OsStr;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{MemfdFlags, Mode, OFlags};
use rustix::io::Errno;

use super::request::{Outcome, Request, Stop};
use super::{dns, pages, processes};
use crate::arbiter::Refusal;
use crate::linux::listener::Reply;
use crate::linux::lookup::{self, Found, Last};
use crate::linux::syscalls::At;
use crate::rules::Access;

/// `open` ignores any other flag, and `openat2` would refuse it.
const PASSED_FLAGS: OFlags = OFlags::ACCMODE
    .union(OFlags::APPEND)
    .union(OFlags::CREATE)
    .union(OFlags::DIRECT)
    .union(OFlags::DIRECTORY)
    .union(OFlags::EXCL)
    .union(OFlags::NOATIME)
    .union(OFlags::NONBLOCK)
    .union(OFlags::SYNC)
    .union(OFlags::TRUNC);

pub fn open(request: &Request, at: At, flags: i32, mode: u32) -> Outcome {
    let flags = OFlags::from_bits_retain(flags.cast_unsigned());
    let written = request.caller.text(at.path).map_err(|_| Stop::LeftToKernel)?;
    if pages::is_opened_outside(request, &written) {
        return in_memory(b"", flags);
    }
    let (found, access) = needing_broker(request, at.folder, &written, flags)?;
    open_found(request, &found, access, flags, mode)
}

pub fn open_how(request: &Request, at: At, how: u64) -> Outcome {
    let how = request.caller.bytes(how, size_of::<libc::open_how>()).map_err(|_| Stop::LeftToKernel)?;
    let [flags, mode, resolve] = [0, 1, 2].map(|field| u64::from_ne_bytes(how.as_chunks().0[field]));
    let flags = OFlags::from_bits_retain(flags as u32);
    let written = request.caller.text(at.path).map_err(|_| Stop::LeftToKernel)?;
    let (found, access) = needing_broker(request, at.folder, &written, flags)?;
    // We do not keep a caller's own limits on the lookup. Told this, it checks them itself.
    if resolve != 0 {
        return Err(Errno::NOSYS.into());
    }
    open_found(request, &found, access, flags, mode as u32)
}

/// The file and the access to it, unless the kernel will give the right answer by itself.
fn needing_broker(request: &Request, folder: i32, written: &OsStr, flags: OFlags) -> Result<(Found, Access), Stop> {
    let is_exclusive = flags.contains(OFlags::CREATE | OFlags::EXCL);
    let last = if is_exclusive || flags.contains(OFlags::NOFOLLOW) { Last::Link } else { Last::Target };
    if !flags.intersects(OFlags::ACCMODE | OFlags::TRUNC | OFlags::CREATE) && request.state.is_library(written) {
        return Err(Stop::LeftToKernel);
    }
    let found = lookup::find_text(request.caller, folder, written, last).map_err(|_| Stop::LeftToKernel)?;
    let is_in_vain = if found.exists { is_exclusive } else { !flags.contains(OFlags::CREATE) || found.must_be_folder };
    let writes = !found.exists || flags.intersects(OFlags::ACCMODE | OFlags::TRUNC);
    let access = if writes { Access::Write } else { Access::Read };
    let is_replaced = !writes && request.state.resolver_settings.as_ref() == Some(&found.path);
    if is_in_vain || flags.contains(OFlags::PATH) || (!is_replaced && request.state.covers(&found.path, access)) {
        return Err(Stop::LeftToKernel);
    }
    Ok((found, access))
}

fn open_found(request: &Request, found: &Found, access: Access, flags: OFlags, mode: u32) -> Outcome {
    let path = &found.path;
    let kind = path.symlink_metadata().map(|metadata| metadata.file_type()).ok();
    if flags.contains(OFlags::TMPFILE) {
        // Programs then make a file with a name.
        return Err(Errno::OPNOTSUPP.into());
    }
    match kind {
        Some(kind) if kind.is_dir() && access == Access::Read => return open_folder(request, path, flags),
        Some(kind) if kind.is_dir() || kind.is_symlink() || flags.contains(OFlags::DIRECTORY) => {
            return Err(Stop::LeftToKernel);
        }
        // A pipe or a device may wait for its other end.
        Some(kind) if !kind.is_file() => request.may_wait()?,
        None if !path.parent().is_some_and(Path::is_dir) => return Err(Stop::LeftToKernel),
        _ => {}
    }
    if path.starts_with("/proc") {
        return processes::open(request, path, access, flags & PASSED_FLAGS).map(|file| handed_over(file, flags));
    }
    if access == Access::Read
        && let Some(contents) = stand_in(request, path)
    {
        return in_memory(&contents, flags);
    }
    request.permit(path, access)?;
    let mut own_flags = (flags & PASSED_FLAGS) | OFlags::NOCTTY;
    // Leave to read is no leave to make the file, should it be removed meanwhile.
    own_flags.set(OFlags::CREATE, flags.contains(OFlags::CREATE) && access == Access::Write);
    let mode = if own_flags.contains(OFlags::CREATE) { request.identity().mode(mode) } else { Mode::empty() };
    Ok(handed_over(lookup::open(path, own_flags, mode)?, flags))
}

fn open_folder(request: &Request, path: &Path, flags: OFlags) -> Outcome {
    request.state.arbiter.listed(path, request.caller.process());
    if request.state.covers(path, Access::List) {
        return Ok(Reply::Continue);
    }
    request.permit(path, Access::List)?;
    Ok(handed_over(lookup::open(path, OFlags::DIRECTORY, Mode::empty())?, flags))
}

fn stand_in(request: &Request, path: &Path) -> Option<Vec<u8>> {
    if request.state.resolver_settings.as_deref() == Some(path) {
        return Some(dns::RESOLVER_SETTINGS.into());
    }
    let contents = request.state.rules().stand_ins.iter().find(|(own, _)| own == path)?.1.clone();
    if request.allows(path, Access::Read) {
        return None;
    }
    request.state.arbiter.refused(Refusal::StandIn(path.to_owned()));
    Some(contents)
}

fn in_memory(contents: &[u8], flags: OFlags) -> Outcome {
    let file = rustix::fs::memfd_create("stand-in", MemfdFlags::CLOEXEC)?;
    rustix::io::pwrite(&file, contents, 0)?;
    Ok(handed_over(file, flags))
}

fn handed_over(file: OwnedFd, flags: OFlags) -> Reply {
    Reply::Opened { file, closes_on_exec: flags.contains(OFlags::CLOEXEC) }
}

pub fn truncate(request: &Request, at: At, length: u64) -> Outcome {
    let Found { path, exists, .. } = request.find(at, Last::Target)?;
    if !exists || request.state.covers(&path, Access::Write) {
        return Ok(Reply::Continue);
    }
    request.permit(&path, Access::Write)?;
    rustix::fs::ftruncate(lookup::open(&path, OFlags::WRONLY | OFlags::NONBLOCK, Mode::empty())?, length)?;
    Ok(Reply::Done)
}

/// Only the kernel can run a program, so all that we can do is to ask for the next start, and say why it fails.
pub fn execute(request: &Request, at: At) -> Outcome {
    processes::remember(request);
    let path = request.find(at, Last::Target)?.path;
    let metadata = path.metadata().map_err(|_| Stop::LeftToKernel)?;
    if !metadata.is_file() || metadata.mode() & 0o111 == 0 {
        return Ok(Reply::Continue);
    }
    if !request.state.covers(&path, Access::Read) {
        request.permit(&path, Access::Read)?;
        request.state.arbiter.refused(Refusal::Program(path));
    } else if metadata.mode() & libc::S_ISUID != 0 && metadata.uid() != rustix::process::geteuid().as_raw() {
        request.state.arbiter.refused(Refusal::Privileges);
    }
    Ok(Reply::Continue)
}
