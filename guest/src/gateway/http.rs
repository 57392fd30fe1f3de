//! Streamable HTTP: sessions for the stateful revisions, and the checks of headers for the stateless one.

use std::rc::Rc;

use base64::Engine;

use super::client::Client;
use super::exchange::Target;
use super::io::random_token;
use super::message::{self, Message, Request};
use super::requests;
use super::sink::Sink;
use super::state::State;
use crate::connection::jsonrpc::{self, RpcError};
use crate::revisions::{STATEFUL, STATELESS};
use crate::wit::gateway::HttpRequest;

/// Many clients never end theirs. Past this the one unused for longest goes, and its client starts another.
const MAX_SESSIONS: usize = 256;

struct Headers(Vec<(String, String)>);

impl Headers {
    fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(own, _)| own == name).map(|(_, value)| value.trim())
    }
}

pub fn receive(state: &Rc<State>, channel: u64, request: HttpRequest) {
    let headers = Headers(request.headers);
    let sink = Sink::response(&state.io, channel, None);
    if request.method == "POST" {
        return match message::parse(request.body) {
            Ok(Some(message)) => post(state, &sink, &headers, message),
            Ok(None) => sink.end_with(400),
            Err(error) => sink.reply("null", Err(error), 400),
        };
    }
    match (&*request.method, session(state, &headers)) {
        ("GET", Ok(client)) => {
            sink.begin_events();
            client.standing.replace(Some(sink)).iter().for_each(|earlier| earlier.end_with(204));
        }
        ("DELETE", Ok(client)) => {
            state.forget(&client);
            sink.end_with(204);
        }
        (_, Err(404)) => sink.end_with(404),
        _ => sink.end_with(405),
    }
}

/// For a stateless client, that is how it cancels.
pub fn close(state: &State, channel: u64) {
    state.cancel_where(|exchange| exchange.is_stateless && exchange.sink().is_some_and(|it| it.channel == channel));
    for client in state.clients.borrow().iter() {
        client.standing.borrow_mut().take_if(|sink| sink.channel == channel);
    }
}

fn post(state: &Rc<State>, sink: &Rc<Sink>, headers: &Headers, message: Message) {
    let version = headers.get("mcp-protocol-version");
    let is_of_session = headers.get("mcp-session-id").is_some();
    match message {
        Message::Request { id, request }
            if version == Some(STATELESS) || (!is_of_session && requests::is_stateless(&request)) =>
        {
            if let Err(error) = check_headers(headers, &request) {
                return sink.reply(&id, Err(error), 400);
            }
            let target = Target::new(id, sink, &request);
            requests::begin(state, &Client::new(None), target, request, true);
        }
        Message::Notification(_) if version == Some(STATELESS) => sink.end_with(202),
        Message::Request { ref request, .. } if request.method == "initialize" => {
            let (id, client) = open_session(state);
            requests::receive(state, &client, &Sink::response(&state.io, sink.channel, Some(id)), message);
        }
        _ if version.is_some_and(|version| !STATEFUL.contains(&version)) => {
            sink.reply("null", Err(RpcError::new(jsonrpc::INVALID_REQUEST, "Unsupported MCP-Protocol-Version")), 400);
        }
        message => match session(state, headers) {
            Ok(client) => requests::receive(state, &client, sink, message),
            Err(status) => {
                let error = RpcError::new(jsonrpc::INVALID_REQUEST, "No such session; send initialize first");
                sink.reply("null", Err(error), status);
            }
        },
    }
}

fn open_session(state: &State) -> (String, Rc<Client>) {
    let oldest = state.sessions.borrow().first().map(|(_, client)| client.clone());
    if let Some(oldest) = oldest.filter(|_| state.sessions.borrow().len() >= MAX_SESSIONS) {
        state.forget(&oldest);
    }
    let session = (random_token(), Client::new(None));
    state.clients.borrow_mut().push(session.1.clone());
    state.sessions.borrow_mut().push(session.clone());
    session
}

/// Fails with the status to answer with.
fn session(state: &State, headers: &Headers) -> Result<Rc<Client>, u16> {
    let id = headers.get("mcp-session-id").ok_or(400u16)?;
    let mut sessions = state.sessions.borrow_mut();
    let at = sessions.iter().position(|(own, _)| own == id).ok_or(404u16)?;
    let client = sessions[at].1.clone();
    sessions[at..].rotate_left(1);
    Ok(client)
}

/// A request without a version in `_meta` gets the error for that.
fn check_headers(headers: &Headers, request: &Request) -> Result<(), RpcError> {
    let Some(version) = request.standard_meta("protocolVersion").as_str() else { return Ok(()) };
    let name = match &*request.method {
        "tools/call" | "prompts/get" => request.text("name").ok(),
        "resources/read" => request.text("uri").ok(),
        _ => None,
    };
    let expected =
        [("mcp-protocol-version", Some(version)), ("mcp-method", Some(&request.method)), ("mcp-name", name.as_deref())];
    let differs = |(header, value): &(&str, Option<&str>)| {
        value.is_some() && headers.get(header).and_then(decoded).as_deref() != *value
    };
    match expected.into_iter().find(differs) {
        Some((header, _)) => Err(RpcError::new(jsonrpc::HEADER_MISMATCH, format!("{header} does not match the body"))),
        None => Ok(()),
    }
}

fn decoded(value: &str) -> Option<String> {
    match value.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) {
        Some(encoded) => String::from_utf8(base64::prelude::BASE64_STANDARD.decode(encoded).ok()?).ok(),
        None => Some(value.to_owned()),
    }
}
