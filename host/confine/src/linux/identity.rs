//! Lets a thread of ours make and change files as the caller would: under its umask and, for root, as its user.

use std::cell::LazyCell;

use rustix::fs::Mode;
use rustix::process::{getegid, geteuid, umask};
use rustix::thread::{UnshareFlags, unshare_unsafe};

use super::caller::{Caller, Status};

/// Dropping it gives the thread its own back.
pub struct Identity {
    callers_umask: Mode,
    own_umask: Option<Mode>,
    has_changed_user: bool,
}

impl Identity {
    pub fn adopt(caller: Caller) -> Self {
        thread_local! {
            // SAFETY: this parts only the umask and the working folder from other threads. Docker refuses it.
            static HAS_OWN_UMASK: LazyCell<bool> = LazyCell::new(|| unsafe { unshare_unsafe(UnshareFlags::FS) }.is_ok());
        }
        let status = Status::of(caller.thread);
        let callers_umask = status.value("Umask", 0).and_then(|umask| u32::from_str_radix(umask, 8).ok());
        let callers_umask = Mode::from_raw_mode(callers_umask.unwrap_or(0o077));
        let own_umask = HAS_OWN_UMASK.with(|has| **has).then(|| umask(callers_umask));
        // The fourth of each is the one for files.
        let [user, group] = ["Uid", "Gid"].map(|field| status.value(field, 3).and_then(|id| id.parse::<u32>().ok()));
        let other = user.zip(group).filter(|(user, _)| geteuid().is_root() && *user != 0);
        if let Some((user, group)) = other {
            set_user(user, group);
        }
        Self { callers_umask, own_umask, has_changed_user: other.is_some() }
    }

    /// The mode to make a file with. The kernel applies the umask, if the thread has it.
    pub fn mode(&self, mode: u32) -> Mode {
        if self.own_umask.is_some() { Mode::from_raw_mode(mode) } else { self.masked(mode) }
    }

    pub fn masked(&self, mode: u32) -> Mode {
        Mode::from_raw_mode(mode) - self.callers_umask
    }
}

impl Drop for Identity {
    fn drop(&mut self) {
        if let Some(own) = self.own_umask {
            umask(own);
        }
        if self.has_changed_user {
            set_user(geteuid().as_raw(), getegid().as_raw());
        }
    }
}

fn set_user(user: u32, group: u32) {
    // SAFETY: these touch no memory, and change this thread alone.
    unsafe {
        libc::setfsgid(group);
        libc::setfsuid(user);
    }
}
