//! One client: a stream, an HTTP session, or the sender of one stateless HTTP request.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use futures::channel::oneshot;
use serde_json::{Value, json};

use super::sink::Sink;
use crate::connection::jsonrpc::RpcError;
use crate::executor::Signal;

pub type ClientAnswer = Result<Value, RpcError>;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Stage {
    /// It has not sent `initialize`, as a stateless client never does.
    #[default]
    New,
    Initializing,
    Ready,
}

#[derive(Default)]
pub struct Client {
    /// For what belongs to none of its requests.
    pub standing: RefCell<Option<Rc<Sink>>>,
    pub capabilities: RefCell<Value>,
    pub log_level: RefCell<Option<String>>,
    /// Each server and URI, with the URI as the client has it.
    pub subscriptions: RefCell<BTreeSet<(String, String, String)>>,
    stage: Cell<Stage>,
    advanced: Signal,
    last_id: Cell<u64>,
    pending: RefCell<BTreeMap<u64, oneshot::Sender<ClientAnswer>>>,
}

impl Client {
    pub fn new(standing: Option<Rc<Sink>>) -> Rc<Self> {
        Rc::new(Self { standing: standing.into(), ..Self::default() })
    }

    pub fn stage(&self) -> Stage {
        self.stage.get()
    }

    pub fn advance(&self, stage: Stage) {
        self.stage.set(stage);
        self.advanced.raise();
    }

    /// No request may be sent to a client before its `notifications/initialized`.
    pub async fn initialized(&self) {
        while self.stage() == Stage::Initializing {
            self.advanced.wait().await;
        }
    }

    /// `None` if the client goes first. Dropping the future cancels the request.
    pub async fn request(&self, sink: &Sink, method: &str, params: &Value) -> Option<ClientAnswer> {
        self.last_id.update(|id| id + 1);
        let id = self.last_id.get();
        let (sender, answer) = oneshot::channel();
        self.pending.borrow_mut().insert(id, sender);
        sink.send(&json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }));
        scopeguard::defer! {
            if self.pending.borrow_mut().remove(&id).is_some() {
                sink.notify("notifications/cancelled", &json!({ "requestId": id }));
            }
        }
        answer.await.ok()
    }

    pub fn settle(&self, id: &Value, answer: ClientAnswer) {
        if let Some(sender) = id.as_u64().and_then(|id| self.pending.borrow_mut().remove(&id)) {
            let _ = sender.send(answer);
        }
    }

    pub fn end(&self) {
        self.standing.take().iter().for_each(|sink| sink.end_with(204));
        self.pending.take();
        self.advance(Stage::New);
    }
}
