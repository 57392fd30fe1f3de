//! Polls one task until it ends, over as many sessions as that takes.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::rc::Rc;

use futures::StreamExt;
use futures::channel::mpsc::{self, UnboundedReceiver, UnboundedSender};
use futures::channel::oneshot;
use serde_json::{Map, Value};

use super::display::Display;
use super::snapshot::{Snapshot, Status};
use crate::connection::calls::call::Call;
use crate::connection::failure::Failure;
use crate::connection::jsonrpc::{self, Json, RpcError};
use crate::connection::server_requests;
use crate::connection::session::peer::{MAX_REQUEST_MS, RequestSpec};
use crate::connection::session::watches::{TaskEvent, Watch};
use crate::connection::session::{Session, headers, notices};
use crate::executor::{Task, race};
use crate::json;

/// The server's interval is obeyed within these, so that it can neither spin nor stall us.
const POLL_MS: RangeInclusive<u64> = 20..=60_000;
const DEFAULT_POLL_MS: u64 = 1000;
/// The wait after a poll that failed.
const RETRY_MS: u64 = 1000;
/// A server gets the call's timeout to come back, but no more than this.
const MAX_OUTAGE_MS: u64 = 5 * 60_000;
const MAX_INPUT_REQUESTS: usize = 1000;

pub struct Follower<'a> {
    call: &'a Call<'a>,
    display: Rc<Display<'a>>,
    id: String,
    session: Rc<Session>,
    events: UnboundedReceiver<TaskEvent>,
    event_sender: UnboundedSender<TaskEvent>,
    started_at: u64,
    /// When it last showed progress, or waited for the user.
    advanced_at: u64,
    poll_interval_ms: u64,
    last_message: Option<String>,
    /// The keys of the input requests that have been put to the user. A snapshot may list them again.
    asked: BTreeSet<String>,
    /// Answers that the server has not yet acknowledged.
    unsent: Map<String, Value>,
    /// Revision 2025-11-25 delivers a task's questions on an open `tasks/result`.
    early_result: Option<(Task, oneshot::Receiver<Result<Json, Failure>>)>,
    has_ended: bool,
}

impl<'a> Follower<'a> {
    pub fn new(call: &'a Call<'a>, created: &Snapshot, progress_token: u64) -> Result<Self, Failure> {
        let Value::String(id) = created.value("taskId") else {
            return Err(Failure::TaskLost(Failure::Protocol("the server started a task without an id".into()).into()));
        };
        let (event_sender, events) = mpsc::unbounded();
        let mut follower = Self {
            call,
            display: Rc::new(Display::new(call)),
            id,
            session: call.session.clone(),
            events,
            event_sender,
            started_at: call.supervisor.io.now(),
            advanced_at: call.supervisor.io.now(),
            poll_interval_ms: DEFAULT_POLL_MS,
            last_message: None,
            asked: BTreeSet::new(),
            unsent: Map::new(),
            early_result: None,
            has_ended: false,
        };
        follower.watch(Some(progress_token));
        follower.note(created);
        Ok(follower)
    }

    pub async fn follow(mut self) -> Result<Json, Failure> {
        let display = self.display.clone();
        race(self.poll_until_end(), display.keep_fresh()).await
    }

    /// Whatever goes wrong here, the call has reached the server, so no failure may look like a refusal.
    async fn poll_until_end(&mut self) -> Result<Json, Failure> {
        let io = &self.call.supervisor.io;
        let mut answered_at = io.now();
        while io.now() - self.started_at < MAX_REQUEST_MS {
            match self.poll().await {
                Ok(Some(outcome)) => {
                    self.has_ended = true;
                    return outcome;
                }
                Ok(None) if self.time_left_ms() == 0 => {
                    return Err(Failure::TimedOut { after_ms: self.call.timeout_ms });
                }
                Ok(None) => {
                    self.pause().await;
                    answered_at = io.now();
                }
                Err(failure) if is_outage(&failure) && io.now() - answered_at < self.patience_ms() => {
                    self.display.set("Waiting for the server to come back");
                    self.last_message = None;
                    io.sleep(failure.retry_after_ms().unwrap_or(RETRY_MS).min(self.patience_ms())).await;
                }
                Err(failure) => return Err(Failure::TaskLost(failure.into())),
            }
        }
        Err(Failure::TaskLost(Failure::TimedOut { after_ms: MAX_REQUEST_MS }.into()))
    }

    /// A timeout from a config is for the server's answers. One given with the call is for the work too.
    fn time_left_ms(&self) -> u64 {
        let quiet_ms = self.call.supervisor.io.now() - self.advanced_at;
        if self.call.has_own_timeout { self.call.timeout_ms.saturating_sub(quiet_ms) } else { u64::MAX }
    }

    fn patience_ms(&self) -> u64 {
        self.call.timeout_ms.min(MAX_OUTAGE_MS)
    }

    /// The call's outcome, if the task has ended.
    async fn poll(&mut self) -> Result<Option<Result<Json, Failure>>, Failure> {
        self.reconnect().await?;
        self.send_answers().await?;
        let snapshot = Snapshot::read(self.request("tasks/get", "").await?);
        self.note(&snapshot);
        let is_extension = self.session.peer.is_stateless();
        match snapshot.status {
            Status::Working => {}
            Status::InputRequired if is_extension => self.answer(&snapshot).await?,
            Status::InputRequired => self.open_early_result(),
            Status::Cancelled => return Ok(Some(Err(ended("the server cancelled the task", &snapshot)))),
            Status::Completed | Status::Failed if is_extension => return Ok(Some(outcome_in(&snapshot))),
            Status::Completed | Status::Failed => return self.fetch_outcome(&snapshot).await.map(Some),
        }
        if snapshot.status == Status::InputRequired {
            self.advanced_at = self.call.supervisor.io.now();
        }
        Ok(None)
    }

    /// A young task is polled sooner than the server suggests, so that quick work is not kept waiting.
    async fn pause(&mut self) {
        let io = &self.call.supervisor.io;
        let wait_ms = self.poll_interval_ms.min((io.now() - self.started_at) / 2).min(self.time_left_ms());
        let status_change = async {
            while let Some(TaskEvent::Progress(params)) = self.events.next().await {
                self.display.set(&notices::progress_text(&params));
                self.advanced_at = io.now();
            }
        };
        io.sleep(*POLL_MS.start()).await;
        io.within(wait_ms.saturating_sub(*POLL_MS.start()), status_change).await;
    }

    fn note(&mut self, snapshot: &Snapshot) {
        if let Some(ms) = snapshot.poll_interval_ms {
            self.poll_interval_ms = ms.clamp(*POLL_MS.start(), *POLL_MS.end());
        }
        // An unchanged status must not replace newer progress.
        let message = snapshot.message.clone().unwrap_or_else(|| "Working".into());
        if self.last_message.as_ref() != Some(&message) {
            self.display.set(&message);
            self.last_message = Some(message);
            self.advanced_at = self.call.supervisor.io.now();
        }
    }

    async fn reconnect(&mut self) -> Result<(), Failure> {
        let supervisor = self.call.supervisor;
        let after_ms = self.patience_ms();
        let session = supervisor.io.within(after_ms, supervisor.session(None)).await;
        let session = session.ok_or(Failure::StillConnecting { after_ms })??;
        if !Rc::ptr_eq(&session, &self.session) {
            self.early_result = None;
            self.session.peer.unwatch(self.call.id);
            self.session = session;
            self.watch(None);
        }
        Ok(())
    }

    fn watch(&self, progress_token: Option<u64>) {
        let watch = Watch { task_id: self.id.clone(), progress_token, events: self.event_sender.clone() };
        self.session.peer.watches.add(self.call.id, watch);
    }

    async fn answer(&mut self, snapshot: &Snapshot) -> Result<(), Failure> {
        let requests = snapshot.value("inputRequests");
        for (key, request) in json::members(&requests) {
            if !self.asked.insert(key.clone()) {
                continue;
            }
            if self.asked.len() > MAX_INPUT_REQUESTS {
                return Err(Failure::TooLarge("too many requests for input"));
            }
            let peer = &self.session.peer;
            let response = server_requests::answer_input(&peer.io, &peer.settings, request, self.call.relay).await?;
            self.unsent.insert(key.clone(), response);
        }
        self.send_answers().await
    }

    async fn send_answers(&mut self) -> Result<(), Failure> {
        if !self.unsent.is_empty() {
            self.request("tasks/update", &format!(",\"inputResponses\":{}", Value::from(self.unsent.clone()))).await?;
            self.unsent.clear();
            // The work goes on now, and may be quick.
            self.started_at = self.call.supervisor.io.now();
        }
        Ok(())
    }

    fn open_early_result(&mut self) {
        if self.early_result.is_some() {
            return;
        }
        let session = self.session.clone();
        let members = self.members("");
        let (sender, result) = oneshot::channel();
        let task = self.call.supervisor.io.spawn(async move {
            let spec = RequestSpec { timeout_ms: MAX_REQUEST_MS, ..session.peer.spec("tasks/result", &members) };
            let _ = sender.send(session.peer.request(spec).await);
        });
        self.early_result = Some((task, result));
    }

    /// Under revision 2025-11-25.
    async fn fetch_outcome(&mut self, snapshot: &Snapshot) -> Result<Result<Json, Failure>, Failure> {
        // A server may give a result only once. FastMCP refuses an early request, where it should hold it.
        if let Some((_task, result)) = self.early_result.take()
            && let Some(Ok(Ok(result))) = self.call.supervisor.io.within(self.patience_ms(), result).await
        {
            return Ok(Ok(result));
        }
        match self.request("tasks/result", "").await {
            Ok(result) => Ok(Ok(result)),
            Err(Failure::Rpc(_)) if snapshot.status == Status::Failed && snapshot.message.is_some() => {
                Ok(Err(ended("the task failed", snapshot)))
            }
            Err(failure @ Failure::Rpc(_)) => Ok(Err(failure)),
            Err(failure) => Err(failure),
        }
    }

    /// `more` are further members, each behind a comma.
    async fn request(&self, method: &'static str, more: &str) -> Result<Json, Failure> {
        self.session.request(self.spec(method, &self.members(more))).await
    }

    fn members(&self, more: &str) -> String {
        format!("\"taskId\":{}{more}", json::quote(&self.id))
    }

    fn spec<'m>(&self, method: &'static str, members: &'m str) -> RequestSpec<'m> {
        let spec = self.session.peer.spec(method, members);
        RequestSpec { timeout_ms: self.patience_ms(), headers: headers::name(&self.id), ..spec }
    }
}

impl Drop for Follower<'_> {
    fn drop(&mut self) {
        if !self.has_ended && !self.session.peer.has_ended() {
            self.session.peer.send_unawaited(&self.spec("tasks/cancel", &self.members("")));
        }
        self.session.peer.unwatch(self.call.id);
    }
}

/// Whether a later poll may work. A server says that it does not know a task with "invalid params".
fn is_outage(failure: &Failure) -> bool {
    match failure.rpc() {
        Some(error) if [jsonrpc::INVALID_PARAMS, jsonrpc::METHOD_NOT_FOUND].contains(&error.code) => false,
        _ if matches!(failure, Failure::TooLarge(_)) => false,
        _ => failure.may_pass() || matches!(failure, Failure::Closed | Failure::StillConnecting { .. }),
    }
}

/// Under the extension, where the last snapshot holds it.
fn outcome_in(snapshot: &Snapshot) -> Result<Json, Failure> {
    match (snapshot.part("result"), snapshot.value("error")) {
        (Some(result), _) => Ok(result),
        (None, Value::Null) if snapshot.status == Status::Failed => Err(ended("the task failed", snapshot)),
        (None, Value::Null) => Err(ended("the task ended without a result", snapshot)),
        (None, error) => Err(Failure::Rpc(RpcError::read(error))),
    }
}

fn ended(how: &str, snapshot: &Snapshot) -> Failure {
    Failure::TaskEnded(snapshot.message.as_ref().map_or_else(|| how.to_owned(), |message| format!("{how}: {message}")))
}
