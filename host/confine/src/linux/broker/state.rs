//! What the threads of one broker share.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::thread;

use rustix::fs::Mode;

use super::addresses::Addresses;
use crate::arbiter::{Arbiter, Permission, Reach};
use crate::links::Resolver;
use crate::linux::coverage::Coverage;
use crate::linux::keeper;
use crate::linux::listener::Listener;
use crate::linux::spares::Spares;
use crate::rules::{Access, Rules};
use crate::support::Support;

/// Calls that wait for an answer, a connection or a pipe's other end.
const MAX_WAITING: usize = 256;
/// Half of what a short program opens is in these, and no link in them leads to the user's files.
const LIBRARIES: [&str; 4] = ["/lib/", "/lib64/", "/usr/lib/", "/usr/share/"];

pub struct State {
    pub arbiter: Arc<dyn Arbiter>,
    pub limits_network: bool,
    /// The real path of `/etc/resolv.conf`, where we answer for the name server.
    pub resolver_settings: Option<PathBuf>,
    libraries: Vec<&'static str>,
    rules: Mutex<Rules>,
    coverage: Mutex<Coverage>,
    spares: Mutex<Option<Spares>>,
    addresses: Mutex<Addresses>,
    first_process: Mutex<Option<i32>>,
    listener: Mutex<Weak<Listener>>,
    programs: Mutex<VecDeque<(i32, u64)>>,
    is_launching: AtomicBool,
    waiting: AtomicUsize,
}

impl State {
    pub fn new(
        rules: Rules,
        coverage: Coverage,
        spares: Option<Spares>,
        support: Support,
        arbiter: Arc<dyn Arbiter>,
    ) -> Self {
        let limits_network = rules.hosts.is_some();
        let answers_for_names = limits_network && support == Support::AsksForHosts;
        let links = Resolver::default();
        let is_readable = |folder: &&str| coverage.covered(&links.real(folder), Access::Read);
        Self {
            arbiter,
            limits_network,
            resolver_settings: answers_for_names.then(|| links.real("/etc/resolv.conf")),
            libraries: LIBRARIES.into_iter().filter(is_readable).collect(),
            is_launching: AtomicBool::new(!rules.launcher.read.is_empty() || !rules.launcher.hosts.is_empty()),
            rules: Mutex::new(rules),
            coverage: Mutex::new(coverage),
            spares: Mutex::new(spares),
            addresses: Mutex::default(),
            first_process: Mutex::default(),
            listener: Mutex::default(),
            programs: Mutex::default(),
            waiting: AtomicUsize::new(0),
        }
    }

    pub fn begin(&self, first_process: i32, listener: &Arc<Listener>) {
        *locked(&self.listener) = Arc::downgrade(listener);
        *locked(&self.first_process) = Some(first_process);
    }

    pub fn end_launch(&self) {
        self.is_launching.store(false, Ordering::Relaxed);
    }

    /// The first process has ended, and its number may go to another.
    pub fn end(&self) {
        *locked(&self.first_process) = None;
        *locked(&self.spares) = None;
        let listener = locked(&self.listener).upgrade();
        if let Some(listener) = listener.filter(|listener| !listener.has_ended()) {
            keeper::start(&listener, self.limits_network);
        }
    }

    pub fn first_process(&self) -> Option<i32> {
        *locked(&self.first_process)
    }

    pub fn launcher(&self) -> Option<i32> {
        self.first_process().filter(|_| self.is_launching.load(Ordering::Relaxed))
    }

    pub fn rules(&self) -> MutexGuard<'_, Rules> {
        locked(&self.rules)
    }

    pub fn addresses(&self) -> MutexGuard<'_, Addresses> {
        locked(&self.addresses)
    }

    /// Whether a path as written can be left to the kernel to read, unresolved.
    pub fn is_library(&self, written: &OsStr) -> bool {
        let written = written.as_encoded_bytes();
        let climbs = || written.windows(2).any(|pair| pair == b"..");
        self.libraries.iter().any(|folder| written.starts_with(folder.as_bytes())) && !climbs()
    }

    pub fn covers(&self, path: &Path, access: Access) -> bool {
        locked(&self.coverage).covers(path, access)
    }

    /// Blocks until the arbiter has decided. True if the rules have grown.
    pub fn ask(&self, reach: &Reach) -> bool {
        match self.arbiter.decide(reach) {
            Some(Permission::Path(grant)) => self.rules().grants.push(grant),
            Some(Permission::Host(host)) => self.rules().hosts.get_or_insert_default().push(host),
            None => return false,
        }
        true
    }

    /// False if no spare folder could be put there.
    pub fn place_spare(&self, path: &Path, mode: Mode) -> bool {
        let Some(stat) = locked(&self.spares).as_mut().and_then(|spares| spares.place(path, mode)) else {
            return false;
        };
        locked(&self.coverage).insert(path, Access::Write, &stat);
        true
    }

    /// False unless it was an empty spare, and is now gone from there.
    pub fn take_back_spare(&self, path: &Path) -> bool {
        locked(&self.spares).as_mut().and_then(|spares| spares.take_back(path)).is_some()
    }

    /// The latest processes that ran a program, each with the time at which it began.
    pub fn programs(&self) -> MutexGuard<'_, VecDeque<(i32, u64)>> {
        locked(&self.programs)
    }

    /// Does work that may block on a thread of its own. False if there are too many.
    pub fn spawn(self: &Arc<Self>, work: impl FnOnce(&Arc<Self>) + Send + 'static) -> bool {
        let state = self.clone();
        let run = move || {
            work(&state);
            state.waiting.fetch_sub(1, Ordering::Relaxed);
        };
        let has_room = self.waiting.fetch_add(1, Ordering::Relaxed) < MAX_WAITING;
        let is_started = has_room && thread::Builder::new().spawn(run).is_ok();
        if !is_started {
            self.waiting.fetch_sub(1, Ordering::Relaxed);
        }
        is_started
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
