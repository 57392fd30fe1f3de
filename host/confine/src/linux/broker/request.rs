//! One system call that waits for the broker, and the judging of the paths in it.

use std::cell::{Ref, RefCell};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use rustix::io::Errno;

use super::state::State;
use crate::arbiter::Reach;
use crate::linux::caller::Caller;
use crate::linux::identity::Identity;
use crate::linux::listener::{Listener, Notification, Reply};
use crate::linux::lookup::{self, Found, Last};
use crate::linux::syscalls::At;
use crate::rules::Access;

pub type Outcome = Result<Reply, Stop>;

pub enum Stop {
    /// Only for a call that Landlock governs. The kernel refuses it, or says what else is wrong with it.
    LeftToKernel,
    Failed(Errno),
    /// It has done nothing yet, and would block.
    MustWait,
}

impl From<Errno> for Stop {
    fn from(errno: Errno) -> Self {
        Self::Failed(errno)
    }
}

pub struct Request<'a> {
    pub state: &'a Arc<State>,
    pub caller: Caller,
    listener: &'a Listener,
    id: u64,
    may_wait: bool,
    /// Set once we act for the caller.
    identity: RefCell<Option<Identity>>,
}

impl<'a> Request<'a> {
    pub fn new(state: &'a Arc<State>, listener: &'a Listener, notification: &Notification, may_wait: bool) -> Self {
        Self {
            state,
            caller: Caller { thread: notification.thread },
            listener,
            id: notification.id,
            may_wait,
            identity: RefCell::default(),
        }
    }

    /// Call it before anything that may block.
    pub fn may_wait(&self) -> Result<(), Stop> {
        if self.may_wait { Ok(()) } else { Err(Stop::MustWait) }
    }

    /// Call it after reading from the caller and before acting for it.
    pub fn still_waits(&self) -> Result<(), Stop> {
        if self.listener.is_waiting(self.id) { Ok(()) } else { Err(Errno::SRCH.into()) }
    }

    /// From here on this thread makes and changes files as the caller would.
    pub fn identity(&self) -> Ref<'_, Identity> {
        if self.identity.borrow().is_none() {
            self.identity.replace(Some(Identity::adopt(self.caller)));
        }
        Ref::map(self.identity.borrow(), |identity| identity.as_ref().expect("it was just set"))
    }

    pub fn is_from_launcher(&self) -> bool {
        self.state.launcher().is_some_and(|launcher| self.caller.process() == Some(launcher))
    }

    /// For a call that Landlock governs.
    pub fn find(&self, at: At, last: Last) -> Result<Found, Stop> {
        lookup::find(self.caller, at, last).map_err(|_| Stop::LeftToKernel)
    }

    pub fn allows(&self, path: &Path, access: Access) -> bool {
        let rules = self.state.rules();
        let is_launchers = || access <= Access::Read && rules.launcher.read.iter().any(|own| path.starts_with(own));
        rules.allows(path, access) || (is_launchers() && self.is_from_launcher())
    }

    /// Asks the arbiter about what the rules do not allow, and takes on the caller's identity.
    pub fn permit(&self, path: &Path, access: Access) -> Result<(), Stop> {
        if !self.allows(path, access) {
            if is_beyond_the_user(path, access) {
                return Err(Errno::ACCESS.into());
            }
            self.may_wait()?;
            self.identity.take();
            let barrier = self.state.rules().barrier(path, access).cloned();
            let reach = Reach::Path { path: path.to_owned(), access, barrier, process: self.caller.process() };
            if !(self.state.ask(&reach) && self.allows(path, access)) {
                return Err(Errno::ACCESS.into());
            }
        }
        self.identity();
        self.still_waits()
    }
}

/// Whether it would fail unconfined too, so that there is nothing to ask.
fn is_beyond_the_user(path: &Path, access: Access) -> bool {
    let Some((nearest, metadata)) = path.ancestors().find_map(|path| Some((path, path.symlink_metadata().ok()?)))
    else {
        return false;
    };
    let needed = if access == Access::Write { rustix::fs::Access::WRITE_OK } else { rustix::fs::Access::READ_OK };
    metadata.uid() != rustix::process::geteuid().as_raw() && rustix::fs::access(nearest, needed).is_err()
}
