//! Decides, for one process, which of its reaches past the rules become a question.

use std::io;
use std::net::{IpAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use confine::{Access, Permission, Reach, Refusal};
use tokio::runtime::Handle;
use tokio::sync::watch;

use super::permissions::Permissions;
use super::places::Kind;
use super::protection::Protected;
use super::scope::{self, Scopes};
use super::wording::Refused;
use crate::capabilities::browser;
use crate::sync::locked;

pub struct Arbiter {
    pub permissions: Arc<Permissions>,
    pub scopes: Scopes,
    pub protected: Vec<Protected>,
    pub unreported: Vec<PathBuf>,
    pub runtime: Handle,
    /// Closes when the process has ended, which withdraws its question.
    pub running: watch::Receiver<()>,
    /// Held for a question, so that the threads of a process that want one folder ask once.
    pub turn: Mutex<()>,
}

impl confine::Arbiter for Arbiter {
    fn decide(&self, reach: &Reach) -> Option<Permission> {
        let wanted = self.scopes.of(reach);
        let mut tried = None;
        let mut protected = None;
        if let Reach::Path { path, access, barrier, .. } = reach {
            if self.is_unreported(path, *access) {
                return None;
            }
            tried = Some(&**path);
            protected = self.protected.iter().find(|protected| barrier.as_ref() == Some(&protected.barrier));
        }
        if let Some(Protected { barrier, words, kind: Kind::Sealed }) = protected {
            self.permissions.ledger().refuse(Refused::Sealed(barrier.path.clone(), words));
            return None;
        }
        let _turn = locked(&self.turn);
        if let Some(held) = self.permissions.find(|held| scope::includes(held, &wanted, protected.is_some())) {
            return Some(held);
        }
        if self.is_worth_asking(&wanted, reach, protected) && self.ask(&wanted, tried, protected) {
            return Some(wanted);
        }
        self.permissions.ledger().refuse(Refused::Wanted(wanted));
        None
    }

    fn refused(&self, refusal: Refusal) {
        self.permissions.ledger().refuse(Refused::Other(refusal));
    }

    fn listed(&self, folder: &Path, process: Option<i32>) {
        self.permissions.ledger().note_listed(folder, process);
    }

    fn open_page(&self, url: &str) -> bool {
        let is_page = url.starts_with("https://") || url.starts_with("http://");
        if is_page && self.permissions.ledger().count_page() {
            let _runtime = self.runtime.enter();
            browser::open(url);
        }
        is_page
    }

    fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>> {
        Ok((name, 0).to_socket_addrs()?.map(|address| address.ip()).collect())
    }
}

impl Arbiter {
    /// Python compiles a module beside its source, and Java keeps counters in `/tmp`. Both do as well without.
    fn is_unreported(&self, path: &Path, access: Access) -> bool {
        let is_bytecode = access == Access::Write && path.iter().any(|name| name == "__pycache__");
        let is_counters = path.as_os_str().as_encoded_bytes().starts_with(b"/tmp/hsperfdata_");
        is_bytecode || is_counters || self.unreported.iter().any(|place| path.starts_with(place))
    }

    fn is_worth_asking(&self, wanted: &Permission, reach: &Reach, protected: Option<&Protected>) -> bool {
        let home = &self.scopes.home;
        // Bundlers and some runtimes list every folder up to the root.
        let is_above_home = matches!(wanted, Permission::Path(it) if home.starts_with(&it.path) && *home != it.path);
        let ledger = self.permissions.ledger();
        let is_incidental = match (reach, protected) {
            (Reach::Path { path, process, .. }, Some(protected)) => {
                protected.kind == Kind::Unasked || ledger.has_walked_to(path, &protected.barrier.path, *process)
            }
            _ => false,
        };
        !is_above_home && !is_incidental && ledger.may_ask(wanted)
    }

    fn ask(&self, wanted: &Permission, tried: Option<&Path>, protected: Option<&Protected>) -> bool {
        let permissions = &self.permissions;
        let title =
            permissions.wording.question(&permissions.diagnostics.server, wanted, protected.map(|it| it.words), tried);
        let mut running = self.running.clone();
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                _ = running.changed() => false,
                is_allowed = permissions.ask(wanted, title) => is_allowed,
            }
        })
    }
}
