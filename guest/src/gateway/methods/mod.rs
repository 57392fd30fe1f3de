//! The answer to each method.

mod context;
mod lifecycle;
mod prompts;
mod resources;
mod tools;

use std::rc::Rc;

use self::context::Context;
use super::exchange::Exchange;
use super::message::meta_key;
use super::sink::Reply;
use super::state::State;
use crate::connection::jsonrpc::{self, RpcError};
use crate::json::{self, Fields};
use crate::revisions::IMPLEMENTATION;

/// The results that the stateless revision wants cache hints on.
const CACHEABLE: [&str; 6] =
    ["server/discover", "tools/list", "prompts/list", "resources/list", "resources/templates/list", "resources/read"];

pub async fn answer(state: &State, exchange: &Rc<Exchange>) -> Reply {
    let context = Context { state, exchange };
    let method = &*exchange.request.method;
    let result = match (method, exchange.is_stateless) {
        ("initialize", false) => lifecycle::initialize(&context).await,
        ("ping", false) => Ok("{}".into()),
        ("logging/setLevel", false) => lifecycle::set_log_level(&context).await,
        ("resources/subscribe", false) => resources::subscribe(&context, &exchange.request.text("uri")?).await,
        ("resources/unsubscribe", false) => resources::unsubscribe(&context).await,
        ("server/discover", true) => lifecycle::discover(&context).await,
        ("subscriptions/listen", true) => lifecycle::listen(&context).await,
        ("tools/list", _) => tools::list(&context).await,
        ("tools/call", _) => tools::call(&context).await,
        ("prompts/list", _) => prompts::list(&context).await,
        ("prompts/get", _) => prompts::get(&context).await,
        ("completion/complete", _) => prompts::complete(&context).await,
        ("resources/list", _) => resources::list(&context, resources::RESOURCES).await,
        ("resources/templates/list", _) => resources::list(&context, resources::TEMPLATES).await,
        ("resources/read", _) => resources::read(&context).await,
        _ => Err(RpcError::new(jsonrpc::METHOD_NOT_FOUND, format!("Method not found: {}", json::quote(method)))),
    }?;
    Ok(if exchange.is_stateless { with_stateless_members(&result, method) } else { result })
}

/// Adds what a server of an older revision leaves out.
fn with_stateless_members(result: &str, method: &str) -> String {
    let fields = Fields::of(result);
    let server_info = format!("{{{}:{}}}", json::quote(&meta_key("serverInfo")), IMPLEMENTATION);
    let mut usual = vec![("resultType", "\"complete\""), ("_meta", &server_info)];
    if CACHEABLE.contains(&method) {
        usual.extend([("ttlMs", "0"), ("cacheScope", "\"private\"")]);
    }
    let lacking = usual.into_iter().filter(|(name, _)| fields.raw(name).is_none());
    let mut members: Vec<String> = lacking.map(|(name, value)| format!("\"{name}\":{value}")).collect();
    let own = result.trim().strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or("");
    members.extend((!own.trim().is_empty()).then(|| own.to_owned()));
    format!("{{{}}}", members.join(","))
}
