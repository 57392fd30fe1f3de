//! What a method works with: its exchange, the offer, and the servers.

use std::rc::Rc;

use serde_json::Value;

use crate::connection::jsonrpc::{self, RpcError};
use crate::gateway::exchange::{Concern, Exchange};
use crate::gateway::message::Request;
use crate::gateway::sink::Reply;
use crate::gateway::state::State;
use crate::listing::MAX_PAGES;
use crate::wit::catalog::Offer;
use crate::wit::connection::{self, Block, Operation, Outcome, RawRequest, Relay, RelaySubject};
use crate::wit::gateway::{Completion, Order};
use crate::{holder, json};

const MISSED_QUESTION: &str = "The server asked a question, which was declined unseen because another client was \
    using the server too. If this call needed the answer, try it again in a minute.";

pub struct Context<'a> {
    pub state: &'a State,
    pub exchange: &'a Rc<Exchange>,
}

impl Context<'_> {
    pub fn request(&self) -> &Request {
        &self.exchange.request
    }

    /// With `waits`, servers that have never listed are started. Clients are told when it changes from this.
    pub async fn offer(&self, waits: bool) -> Result<Rc<Offer>, RpcError> {
        self.exchange.concern.replace(Concern::Any);
        let offer = self.state.fetch_offer(waits).await.map_err(|why| RpcError::new(jsonrpc::INTERNAL_ERROR, why))?;
        self.state.offer.borrow_mut().get_or_insert_with(|| offer.clone());
        Ok(offer)
    }

    pub async fn order(&self, order: Order) -> Completion {
        let exchange = self.exchange.clone();
        self.state.io.order(order, move |progress| exchange.show_progress(progress)).await
    }

    /// The request itself goes on to this server.
    pub async fn relay(&self, server: &str, subject: RelaySubject, timeout_ms: Option<u32>) -> Outcome {
        self.exchange.concern.replace(Concern::One(server.to_owned()));
        let continuation = self.request().members(&["inputResponses", "requestState"]);
        let mut outcome = self.call(server, subject, continuation, timeout_ms).await;
        outcome.notes.extend(self.exchange.has_missed_question.take().then(|| MISSED_QUESTION.to_owned()));
        outcome
    }

    async fn call(
        &self,
        server: &str,
        subject: RelaySubject,
        continuation_json: String,
        timeout_ms: Option<u32>,
    ) -> Outcome {
        let exchange = self.exchange;
        let capabilities_json = exchange.is_stateless.then(|| exchange.capabilities().to_string());
        let relay = Relay { subject, tag: exchange.tag, capabilities_json, continuation_json };
        let request = connection::Request { operation: Operation::Relay(relay), timeout_ms, whole: true };
        match self.order(Order::Call((server.to_owned(), request))).await {
            Completion::Outcome(outcome) => outcome,
            _ => unreachable!("the host answers in kind"),
        }
    }

    /// The request's own method. `members` are its parameters, each behind a comma.
    pub async fn forward(&self, server: &str, name: Option<&str>, members: &str) -> Reply {
        let subject = raw_request(&self.request().method, name, members);
        self.reply(self.relay(server, subject, None).await)
    }

    /// A request of our own on the client's behalf.
    pub async fn ask(&self, server: &str, method: &str, members: &str) -> Reply {
        self.reply(self.call(server, raw_request(method, None, members), String::new(), None).await)
    }

    /// One page of the only server's list, which is empty if it has no such list.
    pub async fn forward_list(&self, server: &str, key: &str) -> Reply {
        match self.forward(server, None, &self.request().members(&["cursor"])).await {
            Err(error) if error.code == jsonrpc::METHOD_NOT_FOUND => Ok(format!("{{\"{key}\":[]}}")),
            reply => reply,
        }
    }

    /// As much of a list as the server gives. One that fails must not cost the others theirs.
    pub async fn whole_list(&self, server: &str, method: &str, key: &str) -> Vec<Value> {
        let mut items = Vec::new();
        let mut cursor = String::new();
        for _ in 0..MAX_PAGES {
            let Some(page) = self.ask(server, method, &cursor).await.ok().and_then(|page| json::parse(&page)) else {
                break;
            };
            items.extend(json::items(&page[key]).iter().filter(|item| item.is_object()).cloned());
            let next = format!(",\"cursor\":{}", page["nextCursor"]);
            if !page["nextCursor"].is_string() || std::mem::replace(&mut cursor, next) == cursor {
                break;
            }
        }
        items
    }

    /// The server's result or error, or an error for its failure.
    pub fn reply(&self, outcome: Outcome) -> Reply {
        answer_in(&outcome).unwrap_or_else(|| {
            let code = if self.state.is_holder() { holder::SERVER_FAILED } else { jsonrpc::INTERNAL_ERROR };
            Err(RpcError::new(code, text_of(&outcome)))
        })
    }
}

fn raw_request(method: &str, name: Option<&str>, members: &str) -> RelaySubject {
    let members_json = members.trim_start_matches(',').to_owned();
    RelaySubject::Request(RawRequest { method: method.to_owned(), name: name.map(str::to_owned), members_json })
}

/// `None` if the server did not answer, or if its result was cut.
pub fn answer_in(outcome: &Outcome) -> Option<Reply> {
    let whole = outcome.whole_json.as_deref()?;
    Some(match whole.strip_prefix("{\"result\":").and_then(|rest| rest.strip_suffix('}')) {
        Some(result) => Ok(result.to_owned()),
        None => Err(RpcError::read(json::parse(whole)?["error"].take())),
    })
}

pub fn text_of(outcome: &Outcome) -> String {
    let text = |block: &Block| {
        if let Block::Text(bytes) = block { Some(String::from_utf8_lossy(bytes).into_owned()) } else { None }
    };
    outcome.blocks.iter().filter_map(text).chain(outcome.notes.iter().cloned()).collect::<Vec<_>>().join("\n")
}
