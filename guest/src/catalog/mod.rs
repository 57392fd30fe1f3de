//! The catalog role: what every server offers, what the model sees of it, and which servers run.
//!
//! An event changes some `server`. A request reads the servers, through `selection`, `routes`, `search` or `status`.
//! After either, `poll` has `scheduler` start what is due, `registrations` bring the embedder up to date, and `waits`
//! release whoever has waited long enough.

mod briefing;
mod cache;
mod config;
mod exposure;
mod findings;
mod instructions;
mod listing;
mod naming;
mod offer;
mod pins;
mod registrations;
mod routes;
mod scheduler;
mod search;
mod selection;
mod server;
mod servers;
mod spelling;
mod state;
mod status;
mod storage;
mod tool;
mod waits;
mod warnings;

// These two add to `Catalog`: what changes it, and what is asked of it.
mod events;
mod requests;

#[cfg(test)]
mod tests;

use self::config::Config;
use self::registrations::Registrations;
use self::search::Search;
use self::servers::Servers;
pub use self::storage::HostStorage;
use self::storage::Storage;
use self::waits::Wait;
use self::warnings::Warnings;
use crate::wit::catalog::{Action, Opening, Step};
use crate::wit::registration::Notice;

pub struct Catalog {
    opening: Opening,
    storage: Box<dyn Storage>,
    config: Config,
    servers: Servers,
    /// When servers were first allowed to start in the background.
    begun_at: Option<u64>,
    waits: Vec<Wait>,
    registrations: Registrations,
    search: Search,
    warnings: Warnings,
    /// What the last prompt that matched any tools was told.
    last_matches: Option<String>,
    actions: Vec<Action>,
}

impl Catalog {
    pub fn new(opening: Opening, storage: Box<dyn Storage>) -> Self {
        Self {
            opening,
            storage,
            config: Config::default(),
            servers: Servers::default(),
            begun_at: None,
            waits: Vec::new(),
            registrations: Registrations::default(),
            search: Search::default(),
            warnings: Warnings::default(),
            last_matches: None,
            actions: Vec::new(),
        }
    }

    pub fn poll(&mut self, now: u64) -> Step {
        let next_start = scheduler::run(&mut self.servers, now, &mut self.actions);
        let is_over = |wait: &mut Wait| wait.next_check(&self.servers, now).is_none();
        let finished: Vec<Wait> = self.waits.extract_if(.., is_over).collect();
        finished.iter().for_each(|wait| wait.finish(&mut self.servers));
        let changed = self.take_changed();
        if !changed.is_empty() {
            self.publish(&changed);
        }
        if self.opening.registers_tools {
            let notices = self.registrations.update_pending(&self.servers);
            self.notify(notices);
        }
        if self.begun_at.is_some() {
            let notices = self.warnings.update(self.config.problems(), &self.servers);
            self.notify(notices);
        }
        // Last, so that whoever has waited finds the tools registered.
        self.actions.extend(finished.iter().map(|wait| Action::Ready(wait.id)));
        let next_checks = self.waits.iter().filter_map(|wait| wait.next_check(&self.servers, now));
        Step { wake_at: next_checks.chain(next_start).min(), actions: std::mem::take(&mut self.actions) }
    }

    fn take_changed(&mut self) -> Vec<String> {
        self.servers.iter_mut().filter_map(|server| server.take_dirty().then(|| server.name().to_owned())).collect()
    }

    /// Brings all that is derived from the servers up to date.
    fn publish(&mut self, changed: &[String]) {
        self.search.invalidate();
        self.actions.push(Action::RoutesChanged);
        if self.opening.registers_tools {
            let mut notices = self.registrations.update(&self.servers, changed, &self.opening.excluded);
            notices.extend(self.registrations.update_reach(&self.servers, self.config.auto_enable_codemode));
            self.notify(notices);
        }
    }

    fn notify(&mut self, notices: impl IntoIterator<Item = Notice>) {
        self.actions.extend(notices.into_iter().map(Action::Notify));
    }
}
