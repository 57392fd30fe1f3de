//! Changing a file's mode, owner or extended attributes, which hold its ACL.
//!
//! Landlock does not govern these, so none of them is ever left to the kernel.

use std::os::fd::OwnedFd;
use std::path::PathBuf;

use rustix::fs::{AtFlags, Gid, Mode, OFlags, Stat, Uid, XattrFlags};
use rustix::io::Errno;

use super::request::{Outcome, Request};
use crate::linux::listener::Reply;
use crate::linux::lookup::{self, Last};
use crate::linux::syscalls::{Attribute, Subject};
use crate::rules::Access;

/// The kernel's own limit.
const MAX_VALUE_BYTES: u64 = 64 << 10;
/// In place of a user or a group, it means no change.
const UNCHANGED: u32 = u32::MAX;

pub fn change(request: &Request, subject: Subject, attribute: Attribute) -> Outcome {
    let file = open(request, subject)?;
    let stat = rustix::fs::fstat(&file)?;
    if let Some(path) = path_of(&file, &stat)? {
        if changes_nothing(&attribute, &stat) && !request.allows(&path, Access::Write) {
            return Ok(Reply::Done);
        }
        request.permit(&path, Access::Write)?;
    }
    request.still_waits()?;
    apply(request, &file, attribute)?;
    Ok(Reply::Done)
}

fn open(request: &Request, subject: Subject) -> Result<OwnedFd, Errno> {
    let caller = request.caller;
    let of_descriptor =
        |number| rustix::fs::open(caller.link_to(number), OFlags::PATH | OFlags::CLOEXEC, Mode::empty());
    match subject {
        Subject::Descriptor(..0) => Err(Errno::BADF),
        Subject::Descriptor(number) => of_descriptor(number).map_err(|_| Errno::BADF),
        Subject::Path { at, flags } => {
            let text = caller.text(at.path)?;
            if text.is_empty() && flags & libc::AT_EMPTY_PATH != 0 {
                return of_descriptor(at.folder);
            }
            let last = if flags & libc::AT_SYMLINK_NOFOLLOW == 0 { Last::Target } else { Last::Link };
            let path = lookup::find_text(caller, at.folder, &text, last)?.path;
            lookup::open(&path, OFlags::PATH | OFlags::NOFOLLOW, Mode::empty())
        }
    }
}

/// `None` for a pipe, a socket or a file without a name, which only its holder can reach.
fn path_of(file: &OwnedFd, stat: &Stat) -> Result<Option<PathBuf>, Errno> {
    let path = std::fs::read_link(lookup::path_to(file)).map_err(|_| Errno::NOENT)?;
    if stat.st_nlink == 0 || !path.is_absolute() {
        return Ok(None);
    }
    // A file of another mount namespace shows a path that is not ours.
    let named = rustix::fs::lstat(&path)?;
    if named.st_dev == stat.st_dev && named.st_ino == stat.st_ino { Ok(Some(path)) } else { Err(Errno::ACCESS) }
}

fn changes_nothing(attribute: &Attribute, stat: &Stat) -> bool {
    match *attribute {
        Attribute::Mode(mode) => Mode::from_raw_mode(mode) == Mode::from_raw_mode(stat.st_mode),
        Attribute::Owner { user, group } => {
            [UNCHANGED, stat.st_uid].contains(&user) && [UNCHANGED, stat.st_gid].contains(&group)
        }
        Attribute::Extended { .. } | Attribute::NoExtended { .. } => false,
    }
}

fn apply(request: &Request, file: &OwnedFd, attribute: Attribute) -> Result<(), Errno> {
    let caller = request.caller;
    let path = lookup::path_to(file);
    match attribute {
        Attribute::Mode(mode) => rustix::fs::chmod(path, Mode::from_raw_mode(mode)),
        Attribute::Owner { user, group } => {
            let user = (user != UNCHANGED).then(|| Uid::from_raw(user));
            let group = (group != UNCHANGED).then(|| Gid::from_raw(group));
            rustix::fs::chownat(file, "", user, group, AtFlags::EMPTY_PATH)
        }
        Attribute::Extended { length, .. } if length > MAX_VALUE_BYTES => Err(Errno::TOOBIG),
        Attribute::Extended { name, value, length, flags } => {
            let value = caller.bytes(value, length as usize)?;
            rustix::fs::setxattr(path, caller.text(name)?, &value, XattrFlags::from_bits_retain(flags))
        }
        Attribute::NoExtended { name } => rustix::fs::removexattr(path, caller.text(name)?),
    }
}
