//! Takes a client's message: finds its era, and starts, resumes or cancels an exchange.

use std::rc::Rc;

use futures::future;
use serde_json::json;

use super::client::{Client, Stage};
use super::exchange::{Exchange, STATE_PREFIX, Target};
use super::message::{Message, Request, meta_key};
use super::methods;
use super::sink::Sink;
use super::state::{Open, State};
use crate::connection::jsonrpc::{self, RpcError};
use crate::executor::race;
use crate::revisions::{self, STATELESS};

/// Of all clients together.
const MAX_OPEN_REQUESTS: usize = 16_384;
/// An exchange that is found parked twice, this far apart, has been given up by its client.
const PARKING_MS: u64 = 10 * 60_000;

pub fn receive(state: &Rc<State>, client: &Rc<Client>, sink: &Rc<Sink>, message: Message) {
    match message {
        Message::Request { id, request } => {
            let is_stateless = client.stage() == Stage::New && is_stateless(&request);
            return begin(state, client, Target::new(id, sink, &request), request, is_stateless);
        }
        Message::Response { id, answer } => client.settle(&id, answer),
        Message::Notification(notification) => match &*notification.method {
            "notifications/initialized" => client.advance(Stage::Ready),
            "notifications/cancelled" => {
                let id = Some(notification.value("requestId").to_string());
                state.cancel_where(|exchange| Rc::ptr_eq(&exchange.client, client) && exchange.id() == id);
            }
            _ => {}
        },
    }
    sink.end_with(202);
}

pub fn is_stateless(request: &Request) -> bool {
    let has = |name| !request.standard_meta(name).is_null();
    request.method == "server/discover" || has("protocolVersion") || has("clientCapabilities")
}

pub fn begin(state: &Rc<State>, client: &Rc<Client>, target: Target, request: Request, is_stateless: bool) {
    if let Err(error) = check(state, &request, is_stateless) {
        return target.sink.reply(&target.id, Err(error), 400);
    }
    if let Some(ours) = request.text("requestState").ok().filter(|state| state.starts_with(STATE_PREFIX)) {
        return resume(state, target, &request, &ours);
    }
    let tag = state.io.next_id();
    let exchange = Exchange::new(tag, client.clone(), request, is_stateless, target);
    let task = state.io.spawn(serve(state.clone(), exchange.clone()));
    state.open.borrow_mut().insert(tag, Open { exchange, _task: task });
}

fn check(state: &State, request: &Request, is_stateless: bool) -> Result<(), RpcError> {
    if state.open.borrow().len() >= MAX_OPEN_REQUESTS {
        return Err(RpcError::new(jsonrpc::INTERNAL_ERROR, "Too many open requests; wait for some to end"));
    }
    if !is_stateless {
        return Ok(());
    }
    let lacks = |name: &str| RpcError::new(jsonrpc::INVALID_PARAMS, format!("_meta needs {}", meta_key(name)));
    let version = request.standard_meta("protocolVersion").as_str().ok_or_else(|| lacks("protocolVersion"))?;
    request.standard_meta("clientCapabilities").as_object().ok_or_else(|| lacks("clientCapabilities"))?;
    if version == STATELESS {
        return Ok(());
    }
    let data = json!({ "supported": revisions::all(), "requested": version });
    Err(RpcError { data, ..RpcError::new(jsonrpc::UNSUPPORTED_VERSION, "Unsupported protocol version") })
}

fn resume(state: &State, target: Target, request: &Request, ours: &str) {
    match state.exchanges().iter().find(|it| it.is_parked_with(ours) && it.request.method == request.method) {
        Some(exchange) => exchange.resume(target, &request.value("inputResponses")),
        None => {
            let error = RpcError::new(jsonrpc::INVALID_PARAMS, "No request is waiting with this requestState");
            target.sink.reply(&target.id, Err(error), 200);
        }
    }
}

async fn serve(state: Rc<State>, exchange: Rc<Exchange>) {
    let answer = async { exchange.finish(methods::answer(&state, &exchange).await).await };
    race(answer, abandoned(&state, &exchange)).await;
    state.open.borrow_mut().remove(&exchange.tag);
}

async fn abandoned(state: &State, exchange: &Exchange) {
    if !exchange.is_stateless {
        return future::pending().await;
    }
    let mut was_parked = false;
    loop {
        state.io.sleep(PARKING_MS).await;
        let is_parked = exchange.sink().is_none();
        if std::mem::replace(&mut was_parked, is_parked) && is_parked {
            return;
        }
    }
}
