//! `tools/list` and `tools/call`.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value, json};

use super::context::{self, Context};
use crate::connection::jsonrpc::{self, RpcError};
use crate::gateway::exchange::Concern;
use crate::gateway::sink::Reply;
use crate::wit::connection::{Block, Fault, Outcome, Preparation, RelaySubject, ToolCall, UncheckedCall};
use crate::wit::gateway::{Completion, Order, Scope};
use crate::wit::registration::{Behaviour, Hints, Tool};
use crate::{holder, json};

/// No output schema is declared, since a result that is cut could not keep to one.
pub async fn list(context: &Context<'_>) -> Reply {
    let tools: Vec<Value> = match &context.state.scope {
        Scope::All => context.offer(true).await?.tools.iter().map(declaration).collect(),
        Scope::One(server) => {
            let listed = context.reply(context.relay(server, RelaySubject::Definitions, None).await)?;
            let listed = json::parse(&listed).unwrap_or_default();
            let offer = context.offer(false).await?;
            let names: BTreeSet<&str> = offer.tools.iter().map(|tool| &*tool.name).collect();
            let is_offered = |tool: &&Value| tool["name"].as_str().is_some_and(|name| names.contains(name));
            json::items(&listed["tools"]).iter().filter(is_offered).map(as_defined).collect()
        }
        Scope::Held(server) => return context.forward_list(server, "tools").await,
    };
    Ok(json!({ "tools": tools }).to_string())
}

fn declaration(tool: &Tool) -> Value {
    let Hints { read_only, destructive, idempotent, open_world } = tool.hints;
    let hints = [
        ("readOnlyHint", read_only),
        ("destructiveHint", destructive),
        ("idempotentHint", idempotent),
        ("openWorldHint", open_world),
    ];
    let annotations: Map<_, _> = hints.into_iter().filter_map(|(name, it)| Some((name.into(), it?.into()))).collect();
    let schema = json::parse(&tool.parameters_json);
    json!({ "name": tool.name, "description": tool.description, "inputSchema": schema, "annotations": annotations })
}

/// A client refuses the whole list for one tool whose schema is not an object's.
fn as_defined(tool: &Value) -> Value {
    let is_kept =
        |(key, value): &(&String, &Value)| !value.is_null() && !["outputSchema", "execution"].contains(&key.as_str());
    let mut tool: Value = json::members(tool).filter(is_kept).map(|(key, value)| (key, value.clone())).collect();
    if !tool["inputSchema"].is_object() {
        tool["inputSchema"] = json!({});
    }
    tool["inputSchema"]["type"] = "object".into();
    tool
}

pub async fn call(context: &Context<'_>) -> Reply {
    let request = context.request();
    let name = request.text("name")?;
    let arguments = request.raw("arguments").unwrap_or("{}");
    let unknown = |why: String| RpcError::new(jsonrpc::INVALID_PARAMS, why);
    let outcome = match &context.state.scope {
        Scope::All => match behaviour(context, &name).await?.ok_or_else(|| unknown(format!("Unknown tool: {name}")))? {
            Behaviour::Remote(remote) => call_tool(context, &remote.server, remote.tool, arguments.into(), None).await,
            Behaviour::Builtin(_) => use_proxy(context, arguments).await,
        },
        Scope::One(server) => {
            let outcome = call_tool(context, server, name.clone(), arguments.into(), None).await;
            if outcome.fault == Some(Fault::Unavailable) && is_unknown(context, &name).await? {
                return Err(unknown(context::text_of(&outcome)));
            }
            outcome
        }
        Scope::Held(server) => {
            let members_json = request.members(&["name", "arguments"]).split_off(1);
            let call = UncheckedCall { tool: name, members_json };
            let outcome = context.relay(server, RelaySubject::UncheckedCall(call), None).await;
            let notes = outcome.notes.clone();
            return Ok(with_notes_in_meta(context.reply(outcome)?, &notes));
        }
    };
    result(outcome)
}

async fn behaviour(context: &Context<'_>, name: &str) -> Result<Option<Behaviour>, RpcError> {
    let find = |tools: &[Tool]| tools.iter().find(|tool| tool.name == name).map(|tool| tool.behaviour.clone());
    let known = context.state.offer.borrow().as_ref().and_then(|offer| find(&offer.tools));
    if known.is_some() { Ok(known) } else { Ok(find(&context.offer(true).await?.tools)) }
}

/// A server that has not listed may have any tool.
async fn is_unknown(context: &Context<'_>, name: &str) -> Result<bool, RpcError> {
    let offer = context.offer(false).await?;
    Ok(!offer.tools.is_empty() && offer.tools.iter().all(|tool| tool.name != name))
}

async fn call_tool(
    context: &Context<'_>,
    server: &str,
    tool: String,
    arguments_json: String,
    timeout_ms: Option<u32>,
) -> Outcome {
    let call = ToolCall { tool, arguments_json, preparation: Preparation::Written };
    context.relay(server, RelaySubject::CallTool(call), timeout_ms).await
}

async fn use_proxy(context: &Context<'_>, input: &str) -> Outcome {
    context.exchange.concern.replace(Concern::Any);
    match context.order(Order::UseProxy(input.to_owned())).await {
        Completion::Outcome(outcome) => outcome,
        Completion::Delegation(to) => {
            let mut outcome = call_tool(context, &to.server, to.tool, to.arguments_json, to.timeout_ms).await;
            outcome.notes.extend((outcome.fault == Some(Fault::Arguments)).then(|| to.usage.trim().to_owned()));
            outcome
        }
        Completion::Offer(_) | Completion::Refused(_) => unreachable!("the host answers in kind"),
    }
}

/// The server's own result where it fits, and otherwise what pi's model would get. Notes come after either.
fn result(outcome: Outcome) -> Reply {
    let text = |text: &str| json!({ "type": "text", "text": text });
    let notes = outcome.notes.iter().map(|note| text(&format!("[{note}]")));
    match context::answer_in(&outcome) {
        Some(Ok(result)) if !outcome.notes.is_empty() => Ok(changing(result, "content", |content| {
            *content = json::items(content).iter().cloned().chain(notes).collect();
        })),
        Some(Err(error)) => {
            let message = [&[error.message.clone()][..], &outcome.notes].concat().join("\n");
            Err(RpcError { message, ..error })
        }
        Some(reply) => reply,
        None => {
            let block = |block: &Block| match block {
                Block::Text(bytes) => Some(text(&String::from_utf8_lossy(bytes))),
                Block::Image(image) => {
                    Some(json!({ "type": "image", "mimeType": image.mime_type, "data": image.base64 }))
                }
                Block::Attachment(_) => None,
            };
            let content: Vec<Value> = outcome.blocks.iter().filter_map(block).chain(notes).collect();
            Ok(json!({ "content": content, "isError": outcome.fault.is_some() }).to_string())
        }
    }
}

fn with_notes_in_meta(result: String, notes: &[String]) -> String {
    if notes.is_empty() { result } else { changing(result, "_meta", |meta| *meta = json!({ holder::NOTES: notes })) }
}

/// The other members keep their text.
fn changing(result: String, name: &str, change: impl FnOnce(&mut Value)) -> String {
    let Ok(mut members) = serde_json::from_str::<BTreeMap<String, Box<RawValue>>>(&result) else { return result };
    let mut member = members.get(name).and_then(|raw| json::parse(raw.get())).unwrap_or_default();
    change(&mut member);
    members.extend(to_raw_value(&member).map(|raw| (name.to_owned(), raw)));
    serde_json::to_string(&members).unwrap_or(result)
}
