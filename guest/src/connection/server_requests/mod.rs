//! Answers what a server may ask of a client, whether as a request or in an input-required round.

pub mod elicitation;
mod form;
mod sampling;

use serde_json::{Value, json};

use super::failure::Failure;
use super::io::Io;
use super::jsonrpc::{self, RpcError};
use crate::revisions::{IMPLEMENTATION, TASKS_EXTENSION};
use crate::wit::connection::Relay;
use crate::wit::dialogs::{Answer, Dialog, Relayed};
use crate::wit::servers::Settings;
use crate::{holder, json};

/// After this many, a server gets no dialog until it is called again.
const MAX_REFUSALS: u32 = 3;

pub fn capabilities(settings: &Settings) -> &'static str {
    match settings.roots {
        Some(_) => r#"{"roots":{},"elicitation":{"form":{},"url":{}},"sampling":{}}"#,
        None => r#"{"elicitation":{"form":{},"url":{}},"sampling":{}}"#,
    }
}

/// The `_meta` members that every request carries under the stateless revision.
pub fn stateless_meta(settings: &Settings, version: &str, relay: Option<&Relay>) -> String {
    let of_client = relay.and_then(|relay| relay.capabilities_json.as_deref());
    let mut declared =
        json::parse(of_client.unwrap_or(capabilities(settings))).filter(Value::is_object).unwrap_or(json!({}));
    // We follow a task ourselves, whatever a client of ours can do. The server decides whether to make one, so it
    // cannot be asked for only where it is required.
    let mut extensions = declared["extensions"].as_object().cloned().unwrap_or_default();
    extensions.shift_remove(TASKS_EXTENSION);
    extensions.extend(settings.prefers_tasks.then(|| (TASKS_EXTENSION.to_owned(), json!({}))));
    declared["extensions"] = extensions.into();
    let members = [
        ("protocolVersion", &*json::quote(version)),
        ("clientCapabilities", &declared.to_string()),
        ("clientInfo", IMPLEMENTATION),
        ("logLevel", "\"info\""),
    ];
    members.map(|(key, value)| format!("\"io.modelcontextprotocol/{key}\":{value}")).join(",")
}

/// One of the `inputRequests` of a result or a task.
pub async fn answer_input(
    io: &Io,
    settings: &Settings,
    request: &Value,
    relay: Option<&Relay>,
) -> Result<Value, Failure> {
    let method = request["method"].as_str().unwrap_or("");
    let answered = answer(io, settings, method, &request["params"], relay.map(|relay| relay.tag)).await;
    answered.map_err(|error| Failure::Protocol(format!("the server asked for input: {}", error.message)))
}

/// `tag` is that of the relayed call which the request is part of, if that is known.
pub async fn answer(
    io: &Io,
    settings: &Settings,
    method: &str,
    params: &Value,
    tag: Option<u64>,
) -> Result<Value, RpcError> {
    match method {
        "ping" => Ok(json!({})),
        "roots/list" if let Some(roots) = &settings.roots => {
            let root = |uri: &String| {
                let name = uri.rsplit('/').next().unwrap_or("");
                json!({ "uri": uri, "name": percent_encoding::percent_decode_str(name).decode_utf8_lossy() })
            };
            Ok(json!({ "roots": roots.iter().map(root).collect::<Vec<_>>() }))
        }
        _ if jsonrpc::needs_user(method) => ask_user(io, settings, method, params, tag).await,
        _ => Err(RpcError::new(jsonrpc::METHOD_NOT_FOUND, "Method not found")),
    }
}

async fn ask_user(
    io: &Io,
    settings: &Settings,
    method: &str,
    params: &Value,
    tag: Option<u64>,
) -> Result<Value, RpcError> {
    let is_sampling = method == "sampling/createMessage";
    if io.refusals.get() >= MAX_REFUSALS {
        return if is_sampling { Err(sampling::refusal()) } else { Ok(elicitation::refusal(&Answer::Declined)) };
    }
    // A question that the server withdraws counts too.
    let refused = scopeguard::guard((), |()| io.refusals.update(|count| count + 1));
    let answer = match params["mode"].as_str() {
        _ if settings.relays => relay(io, method, params, tag, is_sampling).await,
        _ if let Some(choice) = holder::choice_in(params).filter(|_| settings.is_held) => {
            Ok(elicitation::choose(io, choice).await)
        }
        _ if is_sampling => sampling::sample(io, params).await,
        Some("url") => Ok(elicitation::visit(io, params).await),
        _ => Ok(form::fill(io, params).await),
    };
    if answer.as_ref().is_ok_and(|answer| is_sampling || answer["action"] == "accept") {
        scopeguard::ScopeGuard::into_inner(refused);
        io.refusals.set(0);
    }
    answer
}

async fn relay(io: &Io, method: &str, params: &Value, tag: Option<u64>, is_sampling: bool) -> Result<Value, RpcError> {
    match io.ask(Dialog::Relay(Relayed { method: method.to_owned(), params_json: params.to_string(), tag })).await {
        Answer::Text(result) => Ok(json::parse(&result).unwrap_or_default()),
        Answer::Failed(error) => Err(RpcError::read(json::parse(&error).unwrap_or_default())),
        _ if is_sampling => Err(sampling::refusal()),
        other => Ok(elicitation::refusal(&other)),
    }
}
