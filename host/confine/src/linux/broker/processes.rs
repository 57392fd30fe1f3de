//! `/proc`, signals and mounts.

use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::request::{Outcome, Request, Stop};
use crate::arbiter::Refusal;
use crate::linux::caller::Status;
use crate::linux::listener::Reply;
use crate::linux::lookup;
use crate::rules::Access;

/// What `ps` and the like read of every process in order to find their own children. None of it is an argument, a
/// variable or memory.
const PUBLIC_FILES: [&str; 5] = ["stat", "statm", "status", "comm", "cgroup"];
/// More than any real tree of processes has.
const MAX_GENERATIONS: usize = 128;
/// The oldest are forgotten.
const MAX_PROGRAMS: usize = 4096;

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
    request.identity();
    request.still_waits()?;
    Ok(rustix::fs::open(lookup::path_to(&file), (flags - OFlags::CREATE) | OFlags::CLOEXEC, Mode::empty())?)
}

/// Notes the caller as ours, for when it has left its parent and its group, as a daemon does.
pub fn remember(request: &Request) {
    let thread = request.caller.thread;
    let Some(began) = beginning(thread) else { return };
    let mut programs = request.state.programs();
    programs.truncate(MAX_PROGRAMS - 1);
    programs.push_front((thread, began));
}

/// With its number, this tells a process from every other.
fn beginning(process: i32) -> Option<u64> {
    const AFTER_NAME: usize = 19;
    let stat = std::fs::read(format!("/proc/{process}/stat")).ok()?;
    str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?.split_whitespace().nth(AFTER_NAME)?.parse().ok()
}

/// Whether it is in the first process's group, or is or descends from a process that we know.
fn is_confined(request: &Request, thread: i32) -> bool {
    let first = request.state.first_process();
    let callers = request.caller.process();
    let has_run_program =
        |process| beginning(process).is_some_and(|at| request.state.programs().contains(&(process, at)));
    let status = Status::of(thread);
    let line = std::iter::successors(status.number("Tgid"), |process| Status::of(*process).number("PPid"));
    (first.is_some() && status.number("NSpgid") == first)
        || line
            .take(MAX_GENERATIONS)
            .any(|process| [first, callers].contains(&Some(process)) || has_run_program(process))
}

/// Landlock refuses a signal to another process. This only says so.
pub fn signal(request: &Request, target: i32) -> Outcome {
    let process = target.saturating_abs();
    if process > 1 && beginning(process).is_some() && !is_confined(request, process) {
        request.state.arbiter.refused(Refusal::Signal);
    }
    Ok(Reply::Continue)
}

/// Landlock refuses every mount. This only says so.
pub fn mount(request: &Request) -> Outcome {
    request.state.arbiter.refused(Refusal::Privileges);
    Ok(Reply::Continue)
}
