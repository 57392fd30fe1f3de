//! Prompts and completion. Of several servers, a prompt is named `server__prompt`.

use std::collections::BTreeSet;

use futures::future::join_all;
use serde_json::{Value, json};

use super::context::Context;
use super::resources;
use crate::connection::jsonrpc::{self, RpcError};
use crate::gateway::sink::Reply;
use crate::json;

fn full_name(server: &str, prompt: &str) -> String {
    format!("{server}__{prompt}")
}

pub async fn list(context: &Context<'_>) -> Reply {
    if let Some(server) = context.state.only_server() {
        return context.forward_list(server, "prompts").await;
    }
    let offer = context.offer(true).await?;
    let of_server = async |server: &str| {
        let mut prompts = context.whole_list(server, "prompts/list", "prompts").await;
        prompts.iter_mut().for_each(|prompt| prompt["name"] = full_name(server, &json::plain(&prompt["name"])).into());
        prompts
    };
    let servers: BTreeSet<&str> = offer.prompts.iter().map(|prompt| &*prompt.server).collect();
    Ok(json!({ "prompts": join_all(servers.into_iter().map(of_server)).await.concat() }).to_string())
}

pub async fn get(context: &Context<'_>) -> Reply {
    let (server, name) = locate(context, &context.request().text("name")?).await?;
    let members = format!(",\"name\":{}{}", json::quote(&name), context.request().members(&["arguments"]));
    context.forward(&server, Some(&name), &members).await
}

pub async fn complete(context: &Context<'_>) -> Reply {
    let mut reference = context.request().value("ref");
    let (key, (server, own)) = match (reference["name"].as_str(), reference["uri"].as_str()) {
        (Some(name), _) => ("name", locate(context, name).await?),
        (_, Some(uri)) => ("uri", resources::locate(context, uri).await?),
        _ => return Err(RpcError::new(jsonrpc::INVALID_PARAMS, "\"ref\" needs a prompt's name or a resource's URI")),
    };
    reference[key] = Value::from(own);
    let members = format!(",\"ref\":{reference}{}", context.request().members(&["argument", "context"]));
    match context.forward(&server, None, &members).await {
        Err(error) if error.code == jsonrpc::METHOD_NOT_FOUND => {
            Ok(json!({ "completion": { "values": [] } }).to_string())
        }
        reply => reply,
    }
}

/// The server, and its own name for the prompt.
async fn locate(context: &Context<'_>, name: &str) -> Result<(String, String), RpcError> {
    if let Some(server) = context.state.only_server() {
        return Ok((server.to_owned(), name.to_owned()));
    }
    let offer = context.offer(true).await?;
    let found = offer.prompts.iter().find(|prompt| full_name(&prompt.server, &prompt.prompt) == name);
    let unknown = || RpcError::new(jsonrpc::INVALID_PARAMS, format!("Unknown prompt: {name}"));
    found.map(|prompt| (prompt.server.clone(), prompt.prompt.clone())).ok_or_else(unknown)
}
