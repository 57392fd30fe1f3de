//! Making, moving and removing the entries of a folder.

use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, FileType, RenameFlags};
use rustix::io::Errno;

use super::request::{Outcome, Request, Stop};
use crate::linux::listener::Reply;
use crate::linux::lookup::{self, Found, Last};
use crate::linux::syscalls::At;
use crate::rules::Access;

pub fn make_folder(request: &Request, at: At, mode: u32) -> Outcome {
    let path = new_entry(request, Found { must_be_folder: false, ..request.find(at, Last::Entry)? })?;
    let leads_to_writable = request.state.rules().leads_to_writable(&path);
    if !leads_to_writable {
        request.permit(&path, Access::Write)?;
    }
    let identity = request.identity();
    let is_placed = wants_spare(request, &path) && request.state.place_spare(&path, identity.masked(mode));
    if !is_placed {
        let (parent, name) = lookup::open_parent(&path)?;
        rustix::fs::mkdirat(parent, name, identity.mode(mode))?;
    }
    Ok(Reply::Done)
}

/// A spare opens all that is in it, and is of use only where programs could not run without it.
fn wants_spare(request: &Request, path: &Path) -> bool {
    let rules = request.state.rules();
    let is_open = rules.allows(path, Access::Write) && rules.barriers_within(path, Access::Write).next().is_none();
    is_open && !request.state.covers(path, Access::Read)
}

pub fn make_node(request: &Request, at: At, mode: u32) -> Outcome {
    let path = new_entry(request, request.find(at, Last::Entry)?)?;
    let kind = match mode & libc::S_IFMT {
        0 | libc::S_IFREG => FileType::RegularFile,
        libc::S_IFIFO => FileType::Fifo,
        _ => return Ok(Reply::Continue),
    };
    request.permit(&path, Access::Write)?;
    let (parent, name) = lookup::open_parent(&path)?;
    rustix::fs::mknodat(parent, name, kind, request.identity().mode(mode), 0)?;
    Ok(Reply::Done)
}

pub fn symlink(request: &Request, target: u64, at: At) -> Outcome {
    let path = new_entry(request, request.find(at, Last::Entry)?)?;
    let target = request.caller.text(target)?;
    permit_arrival(request, &path)?;
    let (parent, name) = lookup::open_parent(&path)?;
    rustix::fs::symlinkat(target, parent, name)?;
    Ok(Reply::Done)
}

pub fn link(request: &Request, from: At, to: At, flags: i32) -> Outcome {
    let from = request.find(from, if flags & libc::AT_SYMLINK_FOLLOW == 0 { Last::Link } else { Last::Target })?;
    let to = request.find(to, Last::Entry)?;
    if !from.exists || to.exists || to.must_be_folder || is_kernels(request, &from.path, &to.path) {
        return Ok(Reply::Continue);
    }
    // The new name would open the file for writing. Programs answer this error with a copy.
    if !request.allows(&from.path, Access::Write) {
        return Err(Errno::XDEV.into());
    }
    permit_arrival(request, &to.path)?;
    let (from_parent, from_name) = lookup::open_parent(&from.path)?;
    let (to_parent, to_name) = lookup::open_parent(&to.path)?;
    rustix::fs::linkat(from_parent, from_name, to_parent, to_name, AtFlags::empty())?;
    Ok(Reply::Done)
}

pub fn rename(request: &Request, from: At, to: At, flags: u32) -> Outcome {
    let from = request.find(from, Last::Entry)?;
    let to = request.find(to, Last::Entry)?;
    let is_folder = || from.path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir());
    if !from.exists || (to.must_be_folder && !is_folder()) || is_kernels(request, &from.path, &to.path) {
        return Ok(Reply::Continue);
    }
    let flags = RenameFlags::from_bits_retain(flags);
    if flags.contains(RenameFlags::EXCHANGE) {
        permit_arrival(request, &from.path)?;
    } else {
        permit_departure(request, &from.path)?;
    }
    permit_arrival(request, &to.path)?;
    let (from_parent, from_name) = lookup::open_parent(&from.path)?;
    let (to_parent, to_name) = lookup::open_parent(&to.path)?;
    rustix::fs::renameat_with(from_parent, from_name, to_parent, to_name, flags)?;
    Ok(Reply::Done)
}

pub fn remove(request: &Request, at: At, flags: i32) -> Outcome {
    let Found { path, exists, .. } = request.find(at, Last::Entry)?;
    if !exists || is_in_open_folder(request, &path) {
        return Ok(Reply::Continue);
    }
    request.permit(&path, Access::Write)?;
    let is_taken_back = flags == libc::AT_REMOVEDIR && request.state.take_back_spare(&path);
    if !is_taken_back {
        let (parent, name) = lookup::open_parent(&path)?;
        rustix::fs::unlinkat(parent, name, AtFlags::from_bits_retain(flags.cast_unsigned()))?;
    }
    Ok(Reply::Done)
}

/// The path of an entry that can be made, and that Landlock would refuse.
pub fn new_entry(request: &Request, found: Found) -> Result<PathBuf, Stop> {
    let is_in_vain = found.exists || found.must_be_folder;
    if is_in_vain || is_in_open_folder(request, &found.path) || !found.path.parent().is_some_and(Path::is_dir) {
        return Err(Stop::LeftToKernel);
    }
    Ok(found.path)
}

fn is_in_open_folder(request: &Request, path: &Path) -> bool {
    path.parent().is_some_and(|folder| request.state.covers(folder, Access::Write))
}

/// Whether the kernel will do it, or will find that the new folder is missing.
fn is_kernels(request: &Request, from: &Path, to: &Path) -> bool {
    (is_in_open_folder(request, from) && is_in_open_folder(request, to)) || !to.parent().is_some_and(Path::is_dir)
}

/// A folder or a link that arrives at `path` brings anything for the barriers below it.
fn permit_arrival(request: &Request, path: &Path) -> Result<(), Stop> {
    request.permit(path, Access::Write)?;
    barriers_within(request, path).iter().try_for_each(|barrier| request.permit(barrier, Access::Write))
}

/// A folder that leaves `path` takes out what is behind the barriers below it.
fn permit_departure(request: &Request, path: &Path) -> Result<(), Stop> {
    request.permit(path, Access::Write)?;
    let mut present = barriers_within(request, path).into_iter().filter(|barrier| barrier.symlink_metadata().is_ok());
    present.try_for_each(|barrier| request.permit(&barrier, Access::Write))
}

fn barriers_within(request: &Request, path: &Path) -> Vec<PathBuf> {
    request.state.rules().barriers_within(path, Access::Write).map(|barrier| barrier.path.clone()).collect()
}
