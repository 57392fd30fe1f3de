//! One request of a client, until it is answered.
//!
//! A stateless client cannot be sent a request. To ask it something, the exchange is parked: the client gets an
//! input-required result while the server's call stays open, and its next request takes the exchange up again.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use futures::channel::oneshot;
use serde_json::{Value, json};

use super::client::Client;
use super::io::random_token;
use super::message::Request;
use super::sink::{Reply, Sink};
use crate::connection::jsonrpc;
use crate::executor::Signal;
use crate::json;

/// Tells our request states from a server's.
pub const STATE_PREFIX: &str = "pi-mcp-wasm:";
const QUESTION_KEY: &str = "question";

/// Where the reply goes.
pub struct Target {
    /// As JSON.
    pub id: String,
    pub sink: Rc<Sink>,
    pub progress_token: Value,
}

impl Target {
    pub fn new(id: String, sink: &Rc<Sink>, request: &Request) -> Self {
        Self { id, sink: sink.clone(), progress_token: request.meta["progressToken"].clone() }
    }
}

/// The servers that an exchange is waiting for.
#[derive(Default, PartialEq)]
pub enum Concern {
    #[default]
    None,
    One(String),
    Any,
}

struct Parked {
    state: String,
    question: Value,
    answer: oneshot::Sender<Value>,
}

pub struct Exchange {
    pub tag: u64,
    pub client: Rc<Client>,
    pub request: Request,
    pub is_stateless: bool,
    pub concern: RefCell<Concern>,
    /// For `subscriptions/listen`: what the client has been granted.
    pub listens_to: RefCell<Value>,
    /// A question was declined because it may have been meant for another client.
    pub has_missed_question: Cell<bool>,
    target: RefCell<Option<Target>>,
    parked: RefCell<Option<Parked>>,
    is_over: Cell<bool>,
    changed: Signal,
}

impl Exchange {
    pub fn new(tag: u64, client: Rc<Client>, request: Request, is_stateless: bool, target: Target) -> Rc<Self> {
        Rc::new(Self {
            tag,
            client,
            request,
            is_stateless,
            concern: RefCell::default(),
            listens_to: RefCell::default(),
            has_missed_question: Cell::default(),
            target: Some(target).into(),
            parked: RefCell::default(),
            is_over: Cell::default(),
            changed: Signal::default(),
        })
    }

    pub fn capabilities(&self) -> Value {
        match self.is_stateless {
            true => self.request.standard_meta("clientCapabilities").clone(),
            false => self.client.capabilities.borrow().clone(),
        }
    }

    pub fn concerns(&self, server: &str) -> bool {
        match &*self.concern.borrow() {
            Concern::None => false,
            Concern::One(own) => own == server,
            Concern::Any => true,
        }
    }

    /// `None` while it is parked, and once it is over.
    pub fn sink(&self) -> Option<Rc<Sink>> {
        self.target.borrow().as_ref().map(|target| target.sink.clone())
    }

    pub fn id(&self) -> Option<String> {
        self.target.borrow().as_ref().map(|target| target.id.clone())
    }

    pub fn show_progress(&self, params_json: &str) {
        if let Some(target) = self.target.borrow().as_ref().filter(|target| !target.progress_token.is_null())
            && let Some(Value::Object(mut params)) = json::parse(params_json)
        {
            params.insert("progressToken".into(), target.progress_token.clone());
            target.sink.notify("notifications/progress", &params.into());
        }
    }

    /// Waits while it is parked.
    pub async fn finish(&self, reply: Reply) {
        let Some(target) = self.take_target().await else { return };
        let status = match reply.as_ref().err().filter(|_| self.is_stateless).map(|error| error.code) {
            Some(jsonrpc::METHOD_NOT_FOUND) => 404,
            Some(jsonrpc::MISSING_CAPABILITY) => 400,
            _ => 200,
        };
        target.sink.reply(&target.id, reply, status);
    }

    /// Whatever waits for it gives up.
    pub fn end(&self) {
        self.is_over.set(true);
        self.target.take().iter().for_each(|target| target.sink.end_with(202));
        self.parked.take();
        self.changed.raise();
    }

    /// `None` if the exchange ends first.
    pub async fn park(&self, method: &str, params: &Value) -> Option<Value> {
        let target = self.take_target().await?;
        let (answer, answered) = oneshot::channel();
        let question = json!({ "method": method, "params": params });
        let parked = Parked { state: format!("{STATE_PREFIX}{}", random_token()), question, answer };
        parked.require_input(&target);
        self.parked.replace(Some(parked));
        answered.await.ok()
    }

    pub fn is_parked_with(&self, state: &str) -> bool {
        self.parked.borrow().as_ref().is_some_and(|parked| parked.state == state)
    }

    /// Asks again if the answer is missing, unless the server has withdrawn the question.
    pub fn resume(&self, target: Target, responses: &Value) {
        let response = &responses[QUESTION_KEY];
        let is_due = |parked: &mut Parked| response.is_object() || parked.answer.is_canceled();
        let Some(parked) = self.parked.borrow_mut().take_if(is_due) else {
            return self.parked.borrow().iter().for_each(|parked| parked.require_input(&target));
        };
        self.target.replace(Some(target));
        let _ = parked.answer.send(response.clone());
        self.changed.raise();
    }

    async fn take_target(&self) -> Option<Target> {
        while !self.is_over.get() {
            if let Some(target) = self.target.take() {
                return Some(target);
            }
            self.changed.wait().await;
        }
        None
    }

    pub async fn ended(&self) {
        while !self.is_over.get() {
            self.changed.wait().await;
        }
    }
}

impl Parked {
    fn require_input(&self, target: &Target) {
        let requests = json!({ QUESTION_KEY: self.question });
        let result = json!({ "resultType": "input_required", "inputRequests": requests, "requestState": self.state });
        target.sink.reply(&target.id, Ok(result.to_string()), 200);
    }
}
