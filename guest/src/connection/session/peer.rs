//! One JSON-RPC conversation over one wire: matches answers to requests, keeps their timeouts, and
//! answers what the server asks.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::{Rc, Weak};

use futures::channel::mpsc::{self, UnboundedReceiver, UnboundedSender};
use futures::{StreamExt, future};
use serde_json::{Value, json};

use super::revision::Revision;
use super::watches::Watches;
use super::{headers, hold, notices};
use crate::connection::failure::Failure;
use crate::connection::io::Io;
use crate::connection::jsonrpc::{self, Json, Message, RpcError};
use crate::connection::server_requests;
use crate::connection::transport::Wire;
use crate::connection::transport::inbox::{Arrival, Inbox};
use crate::connection::transport::message::{Headers, Outgoing};
use crate::executor::{Task, race};
use crate::json;
use crate::wit::connection::{Action, Relay};
use crate::wit::servers::{Settings, Transport};

/// Progress holds off a timeout, but not for ever.
pub const MAX_REQUEST_MS: u64 = 24 * 3600 * 1000;
/// Progress is shown at most this often.
const PROGRESS_INTERVAL_MS: u64 = 100;
/// Requests from the server that may be open at once.
const MAX_OPEN_ASKS: usize = 16;

/// What the owner of a peer must react to.
pub enum Change {
    Lists,
    Ended(Failure),
}

enum Note {
    Answer(Result<Json, Failure>),
    Progress(Option<String>),
    /// The server has put a question to the user.
    Asked,
}

pub struct RequestSpec<'a> {
    pub method: &'static str,
    /// The members of `params`, as JSON without the braces.
    pub members: &'a str,
    pub timeout_ms: u64,
    /// The call to show progress under.
    pub call: Option<u64>,
    /// Sent only under the stateless revision.
    pub headers: Headers,
    /// The MCP client's request that this carries out.
    pub relay: Option<&'a Relay>,
}

pub struct Answered {
    /// The request's, which is also its progress token.
    pub id: u64,
    pub result: Json,
}

pub struct Peer {
    pub io: Rc<Io>,
    pub settings: Rc<Settings>,
    pub wire: Wire,
    pub revision: RefCell<Revision>,
    pub watches: Watches,
    inbox: Inbox,
    last_id: Cell<u64>,
    pending: RefCell<BTreeMap<u64, UnboundedSender<Note>>>,
    /// An error without an id may be about a notification, until a later request has been answered.
    notified_after: Cell<Option<u64>>,
    /// By the id of the server's request, as JSON.
    asks: RefCell<BTreeMap<String, Task>>,
    ended: RefCell<Option<Failure>>,
    changes: UnboundedSender<Change>,
}

impl Peer {
    pub async fn open(
        io: &Rc<Io>,
        settings: &Rc<Settings>,
        transport: Transport,
    ) -> Result<(Rc<Self>, UnboundedReceiver<Change>), Failure> {
        let (sender, arrivals) = mpsc::unbounded();
        let (changes, watcher) = mpsc::unbounded();
        let inbox = Inbox(sender);
        let after_ms = settings.startup_timeout_ms.into();
        hold::wait(io).await?;
        let wire = io.within(after_ms, Wire::open(io, transport, inbox.clone())).await;
        let peer = Rc::new(Self {
            io: io.clone(),
            settings: settings.clone(),
            wire: wire.ok_or(Failure::TimedOut { after_ms })?.inspect_err(|failure| hold::note(io, failure))?,
            revision: RefCell::new(Revision::Unsettled),
            watches: Watches::default(),
            inbox,
            last_id: Cell::default(),
            pending: RefCell::default(),
            notified_after: Cell::default(),
            asks: RefCell::default(),
            ended: RefCell::default(),
            changes,
        });
        io.detach(dispatch(Rc::downgrade(&peer), arrivals));
        Ok((peer, watcher))
    }

    pub fn is_stateless(&self) -> bool {
        matches!(*self.revision.borrow(), Revision::Stateless(_))
    }

    pub fn has_ended(&self) -> bool {
        self.ended.borrow().is_some()
    }

    /// A request that is no part of a call, such as the handshake or a list.
    pub fn spec<'a>(&self, method: &'static str, members: &'a str) -> RequestSpec<'a> {
        RequestSpec {
            method,
            members,
            timeout_ms: self.settings.startup_timeout_ms.into(),
            call: None,
            headers: Vec::new(),
            relay: None,
        }
    }

    pub async fn request(self: &Rc<Self>, spec: RequestSpec<'_>) -> Result<Json, Failure> {
        Ok(self.send(spec).await?.result)
    }

    /// Dropping the future cancels the request.
    pub async fn send(self: &Rc<Self>, spec: RequestSpec<'_>) -> Result<Answered, Failure> {
        hold::wait(&self.io).await?;
        if let Some(failure) = self.ended.borrow().clone() {
            return Err(failure);
        }
        let id = self.next_id();
        let (sender, notes) = mpsc::unbounded();
        self.pending.borrow_mut().insert(id, sender);
        scopeguard::defer! { self.abandon(id, spec.method); }
        let message = self.outgoing(id, &spec);
        let delivery = async {
            if let Err(failure) = self.wire.send(message).await {
                self.pending.borrow_mut().remove(&id);
                hold::note(&self.io, &failure);
                return Err(failure);
            }
            future::pending().await
        };
        Ok(Answered { id, result: race(self.await_answer(notes, &spec), delivery).await? })
    }

    /// For a request whose answer nobody needs. It goes out even if the session is closed next.
    pub fn send_unawaited(self: &Rc<Self>, spec: &RequestSpec) {
        let message = self.outgoing(self.next_id(), spec);
        let peer = self.clone();
        self.io.detach(async move {
            peer.io.within(peer.settings.startup_timeout_ms.into(), peer.wire.send(message)).await;
        });
    }

    fn next_id(&self) -> u64 {
        self.last_id.update(|id| id + 1);
        self.last_id.get()
    }

    /// Stops passing on notifications about this call's task.
    pub fn unwatch(&self, call: u64) {
        self.watches.remove(call);
        self.withdraw_orphaned_questions();
    }

    /// Once nothing is open, no question of the server's can be about anything.
    fn withdraw_orphaned_questions(&self) {
        if self.pending.borrow().is_empty() && self.watches.is_empty() {
            self.asks.take();
        }
    }

    fn outgoing(&self, id: u64, spec: &RequestSpec) -> Outgoing {
        let revision = self.revision.borrow();
        let mut meta: Vec<String> = spec.call.map(|_| format!("\"progressToken\":{id}")).into_iter().collect();
        let mut headers = headers::version(&revision);
        if let Revision::Stateless(version) = &*revision {
            meta.push(server_requests::stateless_meta(&self.settings, version, spec.relay));
            headers.push(("mcp-method".into(), spec.method.into()));
            headers.extend(spec.headers.iter().cloned());
        }
        let comma = if spec.members.is_empty() { "" } else { "," };
        let meta = if meta.is_empty() { String::new() } else { format!("{comma}\"_meta\":{{{}}}", meta.join(",")) };
        let body =
            format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{}","params":{{{}{meta}}}}}"#, spec.method, spec.members);
        Outgoing { id: Some(id), body, headers, is_handshake: matches!(spec.method, "initialize" | "server/discover") }
    }

    async fn await_answer(&self, mut notes: UnboundedReceiver<Note>, spec: &RequestSpec<'_>) -> Result<Json, Failure> {
        let give_up = self.io.now().saturating_add(MAX_REQUEST_MS.max(spec.timeout_ms));
        let mut show_from = 0;
        let mut was_asked = false;
        while self.io.now() < give_up {
            match self.io.within(spec.timeout_ms, notes.next()).await {
                Some(Some(Note::Answer(answer))) => return answer,
                Some(Some(Note::Progress(progress))) => {
                    if let Some(shown) = spec.call.zip(progress).filter(|_| self.io.now() >= show_from) {
                        show_from = self.io.now() + if self.settings.relays { 0 } else { PROGRESS_INTERVAL_MS };
                        self.io.act(Action::Progress(shown));
                    }
                }
                Some(Some(Note::Asked)) => was_asked = true,
                // The server is waiting for the user, not the other way round.
                None if was_asked && !self.asks.borrow().is_empty() => {}
                None => return Err(Failure::TimedOut { after_ms: spec.timeout_ms }),
                Some(None) => return Err(Failure::Closed),
            }
        }
        Err(Failure::TimedOut { after_ms: MAX_REQUEST_MS })
    }

    /// Tells the server of a request that is given up while it is still open.
    fn abandon(self: &Rc<Self>, id: u64, method: &str) {
        if self.pending.borrow_mut().remove(&id).is_none() {
            return;
        }
        self.withdraw_orphaned_questions();
        // Under the stateless revision, closing the response is the cancellation.
        let closing_says_it = self.is_stateless() && !matches!(self.wire, Wire::Stdio(_));
        if method != "initialize" && !closing_says_it {
            let params = json!({ "requestId": id, "reason": "The client stopped waiting" });
            self.post(json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": params }));
        }
    }

    /// Sends a notification or a response, and waits until the server has it.
    pub async fn tell(&self, message: Value) -> Result<(), Failure> {
        self.notified_after.set(Some(self.last_id.get()));
        let headers = headers::version(&self.revision.borrow());
        let sent = self.wire.send(Outgoing { id: None, body: message.to_string(), headers, is_handshake: false });
        let after_ms = self.settings.startup_timeout_ms.into();
        self.io.within(after_ms, sent).await.ok_or(Failure::TimedOut { after_ms })?
    }

    fn post(self: &Rc<Self>, message: Value) {
        let peer = self.clone();
        self.io.detach(async move {
            let _ = peer.tell(message).await;
        });
    }

    /// Fails everything that is open, once what has already arrived is read.
    pub fn end(&self, failure: Failure) {
        self.inbox.end(failure);
    }

    fn receive(self: &Rc<Self>, arrival: Arrival) {
        match arrival {
            Arrival::Message(Message::Response { id, answer }) => self.settle(id, answer),
            Arrival::Message(Message::Request { id, method, params }) => self.serve(id, method, params),
            Arrival::Message(Message::Notification { method, params }) => self.notice(&method, &params),
            Arrival::Ended(_) if self.has_ended() => {}
            Arrival::Ended(failure) => {
                self.ended.replace(Some(failure.clone()));
                self.asks.take();
                // Over Streamable HTTP each request has its own response, and learns its own fate there.
                if !matches!(self.wire, Wire::Streamable(_)) || failure == Failure::Closed {
                    // They were sent, so they must not look refused and be sent again.
                    let fate = if failure == Failure::SessionLost {
                        Failure::Cut(failure.to_string())
                    } else {
                        failure.clone()
                    };
                    for sender in self.pending.take().into_values() {
                        let _ = sender.unbounded_send(Note::Answer(Err(fate.clone())));
                    }
                }
                let _ = self.changes.unbounded_send(Change::Ended(failure));
            }
        }
    }

    fn settle(&self, id: Option<u64>, answer: Result<Json, RpcError>) {
        let mut pending = self.pending.borrow_mut();
        let blameless = answer.is_ok() || self.notified_after.get().is_some() || pending.len() != 1;
        let Some(id) = id.or_else(|| pending.keys().next().copied().filter(|_| !blameless)) else { return };
        self.notified_after.update(|after| after.filter(|after| id <= *after));
        if let Some(sender) = pending.remove(&id) {
            let _ =
                sender.unbounded_send(Note::Answer(answer.map_err(|error| Failure::of_error(error, &self.settings))));
        }
    }

    fn serve(self: &Rc<Self>, id: Value, method: String, params: Value) {
        let key = id.to_string();
        let weak = Rc::downgrade(self);
        let io = self.io.clone();
        let settings = self.settings.clone();
        let crowded = jsonrpc::needs_user(&method) && self.asks.borrow().len() >= MAX_OPEN_ASKS;
        let waits = jsonrpc::needs_user(&method) && !crowded;
        let work = async move {
            let answer = match crowded {
                true => Err(RpcError::new(jsonrpc::INTERNAL_ERROR, "Too many open requests")),
                false => server_requests::answer(&io, &settings, &method, &params, None).await,
            };
            let Some(peer) = weak.upgrade() else { return };
            if peer.asks.borrow_mut().remove(&id.to_string()).is_some() {
                peer.tell_pending(|| Note::Progress(None));
            }
            peer.post(match answer {
                Ok(result) => json!({ "jsonrpc": "2.0", "id": id, "result": result }),
                Err(error) => json!({ "jsonrpc": "2.0", "id": id, "error": error.to_json() }),
            });
        };
        if waits {
            self.tell_pending(|| Note::Asked);
            self.asks.borrow_mut().insert(key, self.io.spawn(work));
        } else {
            self.io.detach(work);
        }
    }

    fn tell_pending(&self, note: impl Fn() -> Note) {
        for sender in self.pending.borrow().values() {
            let _ = sender.unbounded_send(note());
        }
    }

    fn notice(&self, method: &str, params: &Value) {
        notices::relay(&self.io, &self.settings, method, params);
        match method {
            "notifications/progress" => {
                let Some(token) = jsonrpc::our_id(json::field(params, "progressToken")) else { return };
                if let Some(sender) = self.pending.borrow().get(&token) {
                    let _ = sender.unbounded_send(Note::Progress(Some(notices::progress(&self.settings, params))));
                }
                self.watches.note_progress(token, params);
            }
            "notifications/tasks/status" | "notifications/tasks" => self.watches.note_status(params),
            "notifications/cancelled" if self.is_stateless() => {
                self.settle(
                    jsonrpc::our_id(json::field(params, "requestId")).or(Some(0)),
                    Err(RpcError::new(0, "Cancelled by the server")),
                );
            }
            "notifications/cancelled" => {
                self.asks.borrow_mut().remove(&json::field(params, "requestId").to_string());
            }
            "notifications/tools/list_changed" | "notifications/prompts/list_changed" => {
                let _ = self.changes.unbounded_send(Change::Lists);
            }
            "notifications/message" => self.io.act(Action::Log(notices::log_entry(params))),
            _ => {}
        }
    }
}

async fn dispatch(peer: Weak<Peer>, mut arrivals: UnboundedReceiver<Arrival>) {
    while let Some((arrival, peer)) = arrivals.next().await.zip(peer.upgrade()) {
        peer.receive(arrival);
    }
}
