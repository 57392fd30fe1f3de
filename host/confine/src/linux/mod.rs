//! Confinement on Linux.
//!
//! `ruleset` turns the rules into Landlock's, and `filter` picks the system calls that the `broker` sees.

mod bpf;
mod broker;
mod caller;
mod capabilities;
mod coverage;
mod filter;
mod identity;
mod keeper;
mod listener;
mod lookup;
mod probe;
mod ruleset;
mod spares;
mod syscalls;

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::{fs, io};

use self::broker::State;
pub use self::lookup::open_real_folder;
pub use self::probe::support;
use self::ruleset::Ruleset;
use self::spares::Spares;
use crate::arbiter::Arbiter;
use crate::rules::{Access, Barrier, Grant, Rules};
use crate::support::{Error, Support};

/// Keep it for as long as the first process runs.
pub struct Confinement {
    state: Option<Arc<State>>,
    _pinned: Vec<OwnedFd>,
}

impl Confinement {
    /// Takes from the first process what it has as a [`Launcher`](crate::Launcher).
    pub fn end_launch(&self) {
        if let Some(state) = &self.state {
            state.end_launch();
        }
    }
}

impl Drop for Confinement {
    fn drop(&mut self) {
        if let Some(state) = &self.state {
            state.end();
        }
    }
}

/// A command that runs `program` confined, once. The process must be made the leader of a group.
pub fn command(program: &Path, mut rules: Rules, arbiter: Arc<dyn Arbiter>) -> Result<(Command, Confinement), Error> {
    let support = support()?;
    if support < Support::AsksForHosts && rules.hosts.as_ref().is_some_and(|hosts| !hosts.is_empty()) {
        return Err(Error::HostsUnsupported);
    }
    let has_broker = support >= Support::AsksForPaths;
    close_other_processes(&mut rules, has_broker);
    if !has_broker {
        let for_launcher = rules.launcher.read.iter().map(|path| Grant { path: path.clone(), access: Access::Read });
        rules.grants.extend(for_launcher);
    }
    let mut ruleset = Ruleset::new(&rules)?;
    let spares = rules.spares.as_deref().filter(|_| has_broker).and_then(|folder| Spares::new(folder, &mut ruleset));
    let Ruleset { landlock, coverage, pinned, .. } = ruleset;
    let filter = filter::program(support, rules.hosts.is_some());

    let mut state = None;
    let mut to_broker = None;
    if has_broker {
        let (ours, theirs) = UnixStream::pair()?;
        let shared = Arc::new(State::new(rules, coverage, spares, support, arbiter));
        broker::start(shared.clone(), ours)?;
        state = Some(shared);
        to_broker = Some(theirs);
    }
    let mut landlock = Some(landlock);
    let confine = move || {
        capabilities::keep(capabilities::OF_PROCESS)?;
        landlock.take().ok_or(io::ErrorKind::Other)?.restrict_self().map_err(|_| io::Error::last_os_error())?;
        match &to_broker {
            Some(socket) => listener::send(socket, &bpf::install_with_listener(&filter)?),
            None => bpf::install(&filter),
        }
    };
    let mut command = Command::new(program);
    // SAFETY: everything was built before the fork, and the closure only makes system calls.
    unsafe { command.pre_exec(confine) };
    Ok((command, Confinement { state, _pinned: pinned }))
}

/// Landlock keeps a process from another's memory and variables, but not from its command line. No rule can name
/// the folders of processes to come, so the broker opens those.
fn close_other_processes(rules: &mut Rules, has_broker: bool) {
    if !has_broker && !rules.is_strict {
        return;
    }
    rules.barriers.push(Barrier { path: "/proc".into(), access: Access::Read, is_final: false });
    rules.grants.push(Grant { path: "/proc".into(), access: Access::List });
    if !has_broker {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        let of_system = entries.filter(|entry| lookup::process_of(&entry.path()).is_none());
        rules.grants.extend(of_system.map(|entry| Grant { path: entry.path(), access: Access::Read }));
    }
}
