//! A connected server: its lists, kept current, and requests that may need more input or a new session.

mod handshake;
pub mod headers;
pub mod hold;
mod listing;
pub mod notices;
pub mod pages;
pub mod peer;
mod plan;
mod revision;
mod rounds;
mod task_support;
pub mod watches;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use futures::channel::mpsc::UnboundedReceiver;
use futures::channel::oneshot;
use futures::{FutureExt, StreamExt};
use serde_json::{Map, Value};

use self::handshake::Opened;
use self::listing::Definitions;
use self::peer::{Answered, Change, Peer, RequestSpec};
use self::plan::Plan;
use self::rounds::Rounds;
use super::failure::Failure;
use super::io::Io;
use super::jsonrpc::{self, Json};
use super::transport::Wire;
use crate::executor::race;
use crate::json;
use crate::wit::connection::Action;
use crate::wit::reports::{Listing, Report};
use crate::wit::servers::{Era, Settings};

/// A storm of change notifications costs one listing in this time, doubling while the storm lasts.
const RELIST_PAUSE_MS: std::ops::RangeInclusive<u64> = 250..=8000;
const RESUBSCRIBE_MS: std::ops::RangeInclusive<u64> = 1000..=60_000;
const PING_TIMEOUT_MS: u64 = 5000;
/// What a server asks during a call is lost if its stream is not open yet, so the first call waits for that.
/// Not for long, because some servers send no headers until they have an event.
const STREAM_WAIT_MS: u64 = 500;

pub struct Session {
    pub peer: Rc<Peer>,
    pub greeting: Value,
    pub listing_id: Cell<u64>,
    tools: RefCell<Definitions>,
    prompts: RefCell<Definitions>,
    /// Made when a tool is first called.
    plans: RefCell<BTreeMap<String, Rc<Plan>>>,
}

impl Session {
    /// The future runs the session, and gives the reason why it ended.
    pub async fn open(
        io: &Rc<Io>,
        settings: &Rc<Settings>,
    ) -> Result<(Rc<Self>, impl Future<Output = Failure> + use<>), Failure> {
        let (mut session, mut listing, mut running) = Self::open_in(io, settings, settings.era).await?;
        if settings.era == Era::Any && session.needs_stateless_for_tasks() {
            // A stdio server keeps to the era of its first request, so this takes a new process.
            session.peer.end(Failure::Closed);
            (session, listing, running) = Self::open_in(io, settings, Era::LikelyStateless).await?;
        }
        io.act(Action::Report(Report::Listing(listing)));
        Ok((session, running))
    }

    async fn open_in(
        io: &Rc<Io>,
        settings: &Rc<Settings>,
        era: Era,
    ) -> Result<(Rc<Self>, Listing, impl Future<Output = Failure> + use<>), Failure> {
        let Opened { peer, changes, greeting } =
            pages::retrying(io, async || handshake::open(io, settings, era).await).await?;
        let (listing_id, tools, prompts, plans) = Default::default();
        let session = Rc::new(Self { peer, greeting, listing_id, tools, prompts, plans });
        // Listening starts before listing, so that no change falls between the two.
        let (opening, opened) = oneshot::channel();
        let listener = io.spawn(session.clone().listen(opening));
        let listing = session.list().await?;
        io.within(STREAM_WAIT_MS, opened).await;
        let running = session.clone().follow(changes).map(move |failure| {
            drop(listener);
            failure
        });
        Ok((session, listing, running))
    }

    async fn list(&self) -> Result<Listing, Failure> {
        let lists = listing::read(&self.peer, &self.greeting, &self.tools).await?;
        self.tools.replace(lists.tools);
        self.prompts.replace(lists.prompts);
        self.plans.take();
        self.listing_id.set(lists.report.id);
        Ok(lists.report)
    }

    /// Lists again; on a failure the old lists stay.
    pub async fn refresh(&self) -> Result<(), Failure> {
        match self.list().await {
            Ok(listing) => self.peer.io.act(Action::Report(Report::Listing(listing))),
            Err(failure) => return Err(self.diagnose(failure).await),
        }
        Ok(())
    }

    pub fn plan(&self, tool: &str) -> Option<Rc<Plan>> {
        let mut plans = self.plans.borrow_mut();
        if !plans.contains_key(tool) {
            plans.insert(tool.to_owned(), Rc::new(Plan::new(&listing::input_schema(self.tools.borrow().get(tool)?))));
        }
        plans.get(tool).cloned()
    }

    /// As the server wrote them, by name.
    pub fn definitions(&self) -> Definitions {
        self.tools.borrow().clone()
    }

    pub fn prompt(&self, name: &str) -> Option<Value> {
        json::parse(self.prompts.borrow().get(name)?.get())
    }

    async fn follow(self: Rc<Self>, mut changes: UnboundedReceiver<Change>) -> Failure {
        let io = &self.peer.io;
        let mut pause_ms = *RELIST_PAUSE_MS.start();
        let mut due = false;
        loop {
            if !due {
                pause_ms = *RELIST_PAUSE_MS.start();
                match changes.next().await {
                    Some(Change::Lists) => {}
                    Some(Change::Ended(failure)) => return failure,
                    None => return Failure::Closed,
                }
            }
            due = false;
            let watch = async {
                while let Some(change) = changes.next().await {
                    match change {
                        Change::Lists => due = true,
                        Change::Ended(failure) => return Some(failure),
                    }
                }
                Some(Failure::Closed)
            };
            let relist = async {
                let _ = self.refresh().await;
                io.sleep(pause_ms).await;
                None
            };
            if let Some(failure) = race(watch, relist).await {
                return failure;
            }
            pause_ms = (pause_ms * 2).min(*RELIST_PAUSE_MS.end());
        }
    }

    /// Opens the channel on which the server speaks unasked, where the transport has none by itself.
    async fn listen(self: Rc<Self>, opening: oneshot::Sender<()>) {
        if !self.peer.is_stateless() {
            if let Wire::Streamable(http) = &self.peer.wire {
                http.listen(opening).await;
            }
            return;
        }
        drop(opening);
        let changing = |list: &&str| *json::field(&self.greeting["capabilities"][*list], "listChanged") == true;
        let wanted: Map<_, _> = ["tools", "prompts"]
            .into_iter()
            .chain(self.peer.settings.relays.then_some("resources"))
            .filter(changing)
            .map(|list| (format!("{list}ListChanged"), true.into()))
            .collect();
        let members = format!("\"notifications\":{}", Value::from(wanted.clone()));
        let mut wait_ms = *RESUBSCRIBE_MS.start();
        while !wanted.is_empty() && !self.peer.has_ended() {
            let since = self.peer.io.now();
            let ended = self
                .peer
                .request(RequestSpec {
                    timeout_ms: u64::from(u32::MAX),
                    ..self.peer.spec("subscriptions/listen", &members)
                })
                .await;
            if ended.is_err_and(|failure| failure.data_of(jsonrpc::METHOD_NOT_FOUND).is_some()) {
                return;
            }
            if self.peer.io.now() - since > *RESUBSCRIBE_MS.end() {
                wait_ms = *RESUBSCRIBE_MS.start();
            }
            self.peer.io.sleep(wait_ms).await;
            wait_ms = (wait_ms * 2).min(*RESUBSCRIBE_MS.end());
            // Changes in the gap were not announced. The new subscription does not wait for the listing.
            let session = self.clone();
            self.peer.io.detach(async move {
                let _ = session.refresh().await;
            });
        }
    }

    pub async fn request(&self, spec: RequestSpec<'_>) -> Result<Json, Failure> {
        Ok(self.send(spec).await?.result)
    }

    /// Sends a request, and sends it again with the input that the server asks for, as often as it asks.
    pub async fn send(&self, spec: RequestSpec<'_>) -> Result<Answered, Failure> {
        let mut rounds = Rounds::new(&self.peer, &spec);
        let mut continued: Option<String> = None;
        loop {
            let members = continued.as_deref().unwrap_or(spec.members);
            let answered = match self.peer.send(RequestSpec { members, headers: spec.headers.clone(), ..spec }).await {
                Ok(answered) => answered,
                Err(failure) => return Err(self.diagnose(failure).await),
            };
            match rounds.after(&answered.result).await? {
                Some(more) => continued = Some(format!("{}{more}", spec.members)),
                None => return Ok(answered),
            }
        }
    }

    /// Turns a refusal that means a lost session into [`Failure::SessionLost`], and ends a session that
    /// cannot go on.
    pub async fn diagnose(&self, failure: Failure) -> Failure {
        let failure = if self.is_lost(&failure).await { Failure::SessionLost } else { failure };
        if matches!(failure, Failure::SessionLost | Failure::Unreachable(_) | Failure::NeedsSignIn { .. })
            || failure.is_redirect()
        {
            self.peer.end(failure.clone());
        }
        failure
    }

    /// The standard sign is a bare 404, but servers use other statuses and plain errors too, and so do tools for
    /// sessions of their own. A ping that is refused in the same way shows that no tool was reached.
    async fn is_lost(&self, failure: &Failure) -> bool {
        let has_session = match &self.peer.wire {
            Wire::Stdio(_) => return false,
            Wire::Streamable(http) => http.has_session(),
            Wire::Legacy(_) => true,
        };
        if self.peer.is_stateless() || failure.data_of(jsonrpc::METHOD_NOT_FOUND).is_some() {
            return false;
        }
        let wording = failure.to_string().to_lowercase();
        let sounds_lost = wording.contains("session") || wording.contains("initializ");
        match failure {
            _ if has_session && failure.denies_session() => true,
            Failure::Status { status: 400 | 404 | 410, .. } if has_session => self.ping_fails_like(failure).await,
            Failure::Status { .. } | Failure::Rpc(_) if sounds_lost => self.ping_fails_like(failure).await,
            _ => false,
        }
    }

    async fn ping_fails_like(&self, failure: &Failure) -> bool {
        match (
            self.peer.request(RequestSpec { timeout_ms: PING_TIMEOUT_MS, ..self.peer.spec("ping", "") }).await,
            failure,
        ) {
            (Err(Failure::Rpc(now)), Failure::Rpc(then)) => now.code == then.code && now.message == then.message,
            (Err(Failure::Status { status: now, .. }), Failure::Status { status: then, .. }) => now == *then,
            _ => false,
        }
    }
}
