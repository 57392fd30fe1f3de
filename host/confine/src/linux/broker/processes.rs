//! `/proc`, signals and mounts.

use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::request::{Outcome, Request, Stop};
use crate::arbiter::Refusal;
use crate::linux::listener::Reply;
use crate::linux::{caller, lookup};
use crate::rules::Access;

/// What `ps` and the like read of every process in order to find their own children. None of it is an argument, a
/// variable or memory.
const PUBLIC_FILES: [&str; 4] = ["stat", "statm", "status", "comm"];
/// More than any real tree of processes has.
const MAX_GENERATIONS: usize = 128;

/// Opens a file in `/proc`. The kernel checks our leave to trace a process, not the caller's, so we open no more of
/// another process than anyone may read.
pub fn open(request: &Request, path: &Path, access: Access, flags: OFlags) -> Result<OwnedFd, Stop> {
    // It is opened first, so that it is of the process that is judged, or of one that has ended.
    let file = lookup::open(path, OFlags::PATH, Mode::empty())?;
    match lookup::process_of(path) {
        None if access == Access::Read => {}
        None => request.permit(path, access)?,
        Some(process) if is_confined(request, process) => {}
        Some(_) if access == Access::Read && PUBLIC_FILES.iter().any(|name| path.ends_with(name)) => {}
        Some(_) => {
            request.state.arbiter.refused(Refusal::OtherProcess);
            return Err(Errno::ACCESS.into());
        }
    }
    request.still_waits()?;
    Ok(rustix::fs::open(lookup::path_to(&file), (flags - OFlags::CREATE) | OFlags::CLOEXEC, Mode::empty())?)
}

/// Whether it is the caller's process or the first one, descends from either, or is in the first one's group.
fn is_confined(request: &Request, thread: i32) -> bool {
    let field = |thread: i32, name: &str| caller::status(thread, name)?.parse::<i32>().ok();
    let first = request.state.first_process();
    let callers = request.caller.process();
    let mut line =
        std::iter::successors(field(thread, "Tgid"), |process| field(*process, "PPid")).take(MAX_GENERATIONS);
    callers == Some(thread)
        || (first.is_some() && field(thread, "NSpgid") == first)
        || line.any(|process| [first, callers].contains(&Some(process)))
}

/// Landlock refuses a signal to another process. This only says so.
pub fn signal(request: &Request, target: i32) -> Outcome {
    let process = target.saturating_abs();
    if process > 1 && caller::status(process, "Tgid").is_some() && !is_confined(request, process) {
        request.state.arbiter.refused(Refusal::Signal);
    }
    Ok(Reply::Continue)
}

/// Landlock refuses every mount. This only says so.
pub fn mount(request: &Request) -> Outcome {
    request.state.arbiter.refused(Refusal::Privileges);
    Ok(Reply::Continue)
}
