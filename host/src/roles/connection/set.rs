//! The connections of all configured servers, by name.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::mpsc;

use super::driver::{self, Reports};
use super::grant::Grant;
use super::job::Job;
use crate::roles::services::Services;
use crate::sync::locked;
use crate::wit::config::Server;

/// Dropping it closes the connection.
struct Connection {
    grant: Arc<Grant>,
    jobs: mpsc::UnboundedSender<Job>,
}

pub struct Connections {
    services: Arc<Services>,
    reports: Reports,
    by_name: Mutex<HashMap<String, Connection>>,
}

impl Connections {
    pub fn new(services: Arc<Services>, reports: Reports) -> Self {
        Self { services, reports, by_name: Mutex::default() }
    }

    /// A server whose entry is unchanged keeps running. Gives the names of those that were closed.
    pub fn configure(&self, servers: Vec<Server>) -> Vec<String> {
        let mut by_name = locked(&self.by_name);
        let mut before = std::mem::take(&mut *by_name);
        for server in servers {
            let name = server.settings.name.clone();
            let is_unchanged = before.get(&name).is_some_and(|connection| connection.grant.config == server);
            let kept = if is_unchanged { before.remove(&name) } else { None };
            by_name.insert(name, kept.unwrap_or_else(|| self.open(server)));
        }
        before.into_keys().collect()
    }

    fn open(&self, server: Server) -> Connection {
        let grant = Arc::new(Grant::new(&self.services, server));
        let (jobs, queue) = mpsc::unbounded_channel();
        self.services.tasks.spawn(driver::serve(self.services.clone(), grant.clone(), self.reports.clone(), queue));
        Connection { grant, jobs }
    }

    /// Gives a way to send more jobs to this very connection, which does not keep it open. `None` for a name without
    /// a grant.
    pub fn send(&self, name: &str, job: Job) -> Option<mpsc::WeakUnboundedSender<Job>> {
        let by_name = locked(&self.by_name);
        let jobs = &by_name.get(name)?.jobs;
        let _ = jobs.send(job);
        Some(jobs.downgrade())
    }

    pub fn grant(&self, name: &str) -> Option<Arc<Grant>> {
        locked(&self.by_name).get(name).map(|connection| connection.grant.clone())
    }

    /// Sorted by name.
    pub fn grants(&self) -> Vec<Arc<Grant>> {
        let mut grants: Vec<Arc<Grant>> = locked(&self.by_name).values().map(|it| it.grant.clone()).collect();
        grants.sort_by(|one, other| one.diagnostics.server.cmp(&other.diagnostics.server));
        grants
    }
}
