//! The connections of all configured servers, by name.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use tokio::sync::{mpsc, oneshot};

use super::driver::{self, Reports};
use super::grant::Grant;
use super::job::{Caller, Job, Progress};
use crate::capabilities::sandbox::{self, Sandbox};
use crate::output;
use crate::roles::services::Services;
use crate::sync::{Finally, locked};
use crate::wit::config::Server;
use crate::wit::connection::{Fault, Outcome, Request};
use crate::wit::reports::Command;

/// Dropping it closes the connection.
struct Connection {
    grant: Arc<Grant>,
    /// Its driver starts with the first job, since most servers of a session get none.
    jobs: OnceLock<mpsc::UnboundedSender<Job>>,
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
        Connection { grant: Arc::new(Grant::new(&self.services, server)), jobs: OnceLock::new() }
    }

    fn start_driver(&self, grant: &Arc<Grant>) -> mpsc::UnboundedSender<Job> {
        let (jobs, queue) = mpsc::unbounded_channel();
        self.services.tasks.spawn(driver::serve(self.services.clone(), grant.clone(), self.reports.clone(), queue));
        jobs
    }

    /// Gives a way to send more jobs to this very connection, which does not keep it open. `None` for a name without
    /// a grant.
    pub fn send(&self, name: &str, job: Job) -> Option<mpsc::WeakUnboundedSender<Job>> {
        let by_name = locked(&self.by_name);
        let Connection { grant, jobs } = by_name.get(name)?;
        let jobs = jobs.get_or_init(|| self.start_driver(grant));
        let _ = jobs.send(job);
        Some(jobs.downgrade())
    }

    /// Also gives what the sandbox refused meanwhile, which is among the outcome's notes too. Dropping the future
    /// cancels the call.
    pub async fn call(
        &self,
        server: &str,
        request: Request,
        policy_timeout_ms: Option<u32>,
        progress: Progress,
    ) -> (Outcome, Vec<String>) {
        let grant = self.grant(server);
        let call = grant.as_ref().and_then(|grant| grant.sandbox()).map(|sandbox| (sandbox, sandbox.begin_call()));
        let mut outcome = self.await_outcome(server, request, policy_timeout_ms, progress).await;
        // A holder has the sandbox, and has put them there.
        if grant.as_ref().is_some_and(|grant| grant.holding().is_some()) {
            let refusals = outcome.notes.iter().filter(|note| sandbox::is_refusal(note)).cloned().collect();
            return (outcome, refusals);
        }
        let refusals = call.map(|(sandbox, mark)| sandbox.end_call(mark, outcome.fault.is_some())).unwrap_or_default();
        outcome.notes.extend(refusals.iter().cloned());
        (outcome, refusals)
    }

    async fn await_outcome(
        &self,
        server: &str,
        request: Request,
        policy_timeout_ms: Option<u32>,
        progress: Progress,
    ) -> Outcome {
        let id = self.services.embedder.next_id();
        let (outcome, answer) = oneshot::channel();
        let jobs = self.send(server, Job::Call(id, request, policy_timeout_ms, Caller { outcome, progress }));
        let _cancellation = Finally(|| {
            if let Some(jobs) = jobs.as_ref().and_then(|jobs| jobs.upgrade()) {
                let _ = jobs.send(Job::Cancel(id));
            }
        });
        answer.await.unwrap_or_else(|_| {
            let why = format!("{server}: the connection was closed, and the outcome of this call is unknown.");
            output::text(why, Some(Fault::Unavailable))
        })
    }

    pub fn anticipate(&self, server: &str) {
        self.send(server, Job::Command(Command::Anticipate));
    }

    /// Starts anew each process that has an answer which another process has revoked.
    pub fn apply_revocations(&self) {
        self.grants().iter().for_each(|grant| self.apply_revocations_to(&grant.diagnostics.server));
    }

    pub fn apply_revocations_to(&self, server: &str) {
        let is_outdated = |sandbox: &Sandbox| sandbox.is_running() && sandbox.permissions.is_outdated();
        if self.grant(server).is_some_and(|grant| grant.sandbox().is_some_and(is_outdated)) {
            self.send(server, Job::Command(Command::Restart));
        }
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
