//! The rules of a component, which the host applies to each of its reaches. No help from the system is needed.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use confine::{Access, Arbiter as _, Host, Permission, Reach, Rules};

use super::arbiter::Arbiter;
use crate::sync::locked;

/// Its paths are real ones.
pub struct Enclosure {
    rules: Mutex<Rules>,
    arbiter: Arc<Arbiter>,
}

impl Enclosure {
    pub fn new(rules: Rules, arbiter: Arc<Arbiter>) -> Self {
        Self { rules: Mutex::new(rules), arbiter }
    }

    /// Without asking.
    pub fn allows(&self, path: &Path, access: Access) -> bool {
        locked(&self.rules).allows(path, access)
    }

    /// Asks, if the rules leave it open.
    pub async fn admits(&self, path: &Path, access: Access) -> bool {
        // What is in `/proc/self` is the host's.
        if path.starts_with("/proc") {
            return false;
        }
        let reach = || {
            let barrier = locked(&self.rules).barrier(path, access).cloned();
            Reach::Path { path: path.to_owned(), access, barrier, process: None }
        };
        self.allows(path, access) || (self.ask(reach()).await && self.allows(path, access))
    }

    pub async fn admits_host(&self, host: Host) -> bool {
        let is_listed =
            locked(&self.rules).hosts.as_ref().is_none_or(|hosts| hosts.iter().any(|it| it.includes(&host)));
        is_listed || self.ask(Reach::Host(host)).await
    }

    /// Whether a folder must be made before something that may be written can be.
    pub fn leads_to_writable(&self, folder: &Path) -> bool {
        locked(&self.rules).leads_to_writable(folder)
    }

    /// The protected places that would move with a folder.
    pub fn barriers_within(&self, folder: &Path) -> Vec<PathBuf> {
        locked(&self.rules).barriers_within(folder, Access::Write).map(|barrier| barrier.path.clone()).collect()
    }

    /// A search that comes upon a protected place is refused without a question.
    pub fn note_listed(&self, folder: &Path) {
        self.arbiter.listed(folder, None);
    }

    /// True if the rules have grown.
    async fn ask(&self, reach: Reach) -> bool {
        let arbiter = self.arbiter.clone();
        match tokio::task::spawn_blocking(move || arbiter.decide(&reach)).await.ok().flatten() {
            Some(Permission::Path(grant)) => locked(&self.rules).grants.push(grant),
            Some(Permission::Host(host)) => locked(&self.rules).hosts.get_or_insert_default().push(host),
            None => return false,
        }
        true
    }
}
