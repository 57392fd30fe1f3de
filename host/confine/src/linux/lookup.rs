//! Finds the real path that a caller's path means, and opens such a path so that it can mean nothing else.

use std::cell::Cell;
use std::ffi::OsStr;
use std::fs;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
use rustix::io::Errno;

use super::caller::Caller;
use super::syscalls::At;
use crate::links;

pub struct Found {
    pub path: PathBuf,
    pub exists: bool,
    /// It was written with a slash at its end.
    pub must_be_folder: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Last {
    /// A link at the end is followed.
    Target,
    /// It is not, and the path must end in a name.
    Entry,
    /// It is not, unless a slash or a dot comes after it.
    Link,
}

pub fn find(caller: Caller, at: At, last: Last) -> Result<Found, Errno> {
    find_text(caller, at.folder, &caller.text(at.path)?, last)
}

pub fn find_text(caller: Caller, folder: i32, text: &OsStr, last: Last) -> Result<Found, Errno> {
    let name = text.as_bytes().rsplit(|byte| *byte == b'/').find(|name| !name.is_empty()).unwrap_or(b".");
    let ends_in_dots = name == b"." || name == b"..";
    let must_be_folder = ends_in_dots || text.as_bytes().ends_with(b"/");
    if text.is_empty() {
        return Err(Errno::NOENT);
    }
    if ends_in_dots && last == Last::Entry {
        return Err(Errno::INVAL);
    }
    let written = match Path::new(text).is_absolute() {
        true => PathBuf::from(text),
        false => named_by(caller.link_to(folder).as_ref()).ok_or(Errno::NOENT)?.join(text),
    };
    let found = resolve(caller, &written, last == Last::Target || (last == Last::Link && must_be_folder))?;
    if must_be_folder && found.exists && !fs::symlink_metadata(&found.path).is_ok_and(|it| it.is_dir()) {
        return Err(Errno::NOTDIR);
    }
    Ok(Found { must_be_folder, ..found })
}

fn resolve(caller: Caller, written: &Path, follows_last: bool) -> Result<Found, Errno> {
    // Most paths have no link in them, which one system call shows.
    if !written.components().any(|part| part == Component::ParentDir) {
        let path: PathBuf = written.components().collect();
        match open(&path, if follows_last { OFlags::PATH } else { OFlags::PATH | OFlags::NOFOLLOW }, Mode::empty()) {
            Ok(_) => return Ok(Found { path, exists: true, must_be_folder: false }),
            Err(Errno::NOENT) => return Ok(Found { path, exists: false, must_be_folder: false }),
            Err(Errno::LOOP) => {}
            Err(errno) => return Err(errno),
        }
    }
    let has_no_path = Cell::new(false);
    let target_of = |link: &Path| match link.to_str() {
        Some("/proc/self") => Some(caller.process()?.to_string().into()),
        Some("/proc/thread-self") => Some(format!("{}/task/{}", caller.process()?, caller.thread).into()),
        _ if process_of(link).is_some() && link.is_symlink() => named_by(link).or_else(|| {
            has_no_path.set(true);
            None
        }),
        _ => fs::read_link(link).ok(),
    };
    let path = links::resolve_with(written, follows_last, target_of).ok_or(Errno::LOOP)?.path;
    // `missing/..` and `file/..` lead nowhere. Our own `/proc/self` could not tell that of the caller's.
    let is_through_self = written.starts_with("/proc") || written.starts_with("/dev");
    if has_no_path.get() || !(is_through_self || written.parent().is_none_or(Path::is_dir)) {
        return Err(Errno::NOENT);
    }
    Ok(Found { exists: fs::symlink_metadata(&path).is_ok(), path, must_be_folder: false })
}

/// The path behind a link in `/proc`. A pipe, a socket or a deleted file has none.
pub fn named_by(link: &Path) -> Option<PathBuf> {
    let path = fs::read_link(link).ok()?;
    (path.is_absolute() && !path.as_os_str().as_bytes().ends_with(b" (deleted)")).then_some(path)
}

/// The process whose folder in `/proc` this is, or is in.
pub fn process_of(path: &Path) -> Option<i32> {
    path.strip_prefix("/proc").ok()?.iter().next()?.to_str()?.parse().ok()
}

/// Follows no link, so it opens what was judged, whatever the process has done to the path since.
pub fn open(path: &Path, flags: OFlags, mode: Mode) -> Result<OwnedFd, Errno> {
    openat2(CWD, path, flags | OFlags::CLOEXEC, mode, ResolveFlags::NO_SYMLINKS)
}

/// The folder of a path, opened in the same way, and the name in it.
pub fn open_parent(path: &Path) -> Result<(OwnedFd, &OsStr), Errno> {
    let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::BUSY)?;
    Ok((open(parent, OFlags::PATH | OFlags::DIRECTORY, Mode::empty())?, name))
}

/// Opens a folder in one system call. `None` if there is a link on its way, or for any other failure.
pub fn open_real_folder(path: &Path) -> Option<std::fs::File> {
    open(path, OFlags::PATH | OFlags::DIRECTORY, Mode::empty()).ok().map(Into::into)
}

/// A path to one of our own descriptors, for the calls that take none.
pub fn path_to(file: &OwnedFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}
