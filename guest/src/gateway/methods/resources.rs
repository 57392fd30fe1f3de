//! Resources. Of several servers each keeps its URI, so that a link in a result can be read. One that an earlier
//! server has too is listed as `mcp://SERVER/URI`.

use std::rc::Rc;

use futures::future::join_all;
use serde_json::{Value, json};

use super::context::Context;
use crate::connection::jsonrpc::{self, RpcError};
use crate::gateway::sink::Reply;
use crate::json;

const SCHEME: &str = "mcp://";
/// What revisions before 2026-07-28 answer for a missing resource.
const OLD_NOT_FOUND: i64 = -32002;

#[derive(Clone, Copy)]
pub struct List {
    method: &'static str,
    key: &'static str,
    address: &'static str,
}

pub const RESOURCES: List = List { method: "resources/list", key: "resources", address: "uri" };
pub const TEMPLATES: List =
    List { method: "resources/templates/list", key: "resourceTemplates", address: "uriTemplate" };

pub async fn list(context: &Context<'_>, list: List) -> Reply {
    match context.state.only_server() {
        Some(server) => context.forward_list(server, list.key).await,
        None => Ok(json!({ list.key: merged(context, list).await? }).to_string()),
    }
}

async fn merged(context: &Context<'_>, list: List) -> Result<Vec<Value>, RpcError> {
    let servers = &context.offer(true).await?.resource_servers;
    let lists = join_all(servers.iter().map(|server| context.whole_list(server, list.method, list.key))).await;
    let mut owners = context.state.resource_owners.borrow_mut();
    let mut all = Vec::new();
    for (server, items) in servers.iter().zip(lists) {
        for mut item in items {
            let uri = json::plain(&item[list.address]);
            if uri.starts_with(SCHEME) || owners.entry(uri.clone()).or_insert_with(|| server.clone()) != server {
                item[list.address] = format!("{SCHEME}{server}/{uri}").into();
            }
            all.push(item);
        }
    }
    Ok(all)
}

/// The server, and its own URI for the resource.
pub async fn locate(context: &Context<'_>, uri: &str) -> Result<(String, String), RpcError> {
    if let Some(server) = context.state.only_server() {
        return Ok((server.to_owned(), uri.to_owned()));
    }
    let servers = &context.offer(true).await?.resource_servers;
    let own_uri =
        |server: &String| Some(uri.strip_prefix(SCHEME)?.strip_prefix(&**server)?.strip_prefix('/')?.to_owned());
    if let Some(named) = servers.iter().find_map(|server| Some((server.clone(), own_uri(server)?))) {
        return Ok(named);
    }
    if let [only] = &servers[..] {
        return Ok((only.clone(), uri.to_owned()));
    }
    if owner(context, uri).is_none() {
        merged(context, RESOURCES).await?;
        merged(context, TEMPLATES).await?;
    }
    let why = format!("No server lists this resource; to name one, write {SCHEME}SERVER/URI");
    let unknown = || RpcError { data: json!({ "uri": uri }), ..RpcError::new(jsonrpc::INVALID_PARAMS, why) };
    owner(context, uri).map(|server| (server, uri.to_owned())).ok_or_else(unknown)
}

/// The server that lists it, or else the one whose template shares the longest start with it.
fn owner(context: &Context<'_>, uri: &str) -> Option<String> {
    let owners = context.state.resource_owners.borrow();
    let starts = owners.iter().filter_map(|(template, server)| Some((template.split_once('{')?.0, server)));
    let by_template = || starts.filter(|(start, _)| uri.starts_with(start)).max_by_key(|(start, _)| start.len());
    owners.get(uri).or_else(|| Some(by_template()?.1)).cloned()
}

pub async fn read(context: &Context<'_>) -> Reply {
    let asked = context.request().text("uri")?;
    let (server, uri) = locate(context, &asked).await?;
    match context.forward(&server, Some(&uri), &uri_member(&uri)).await {
        Err(error) if error.code == OLD_NOT_FOUND && context.exchange.is_stateless => {
            Err(RpcError { code: jsonrpc::INVALID_PARAMS, data: json!({ "uri": asked }), ..error })
        }
        reply => reply,
    }
}

pub async fn subscribe(context: &Context<'_>, asked: &str) -> Reply {
    let (server, uri) = locate(context, asked).await?;
    context.ask(&server, "resources/subscribe", &uri_member(&uri)).await?;
    context.exchange.client.subscriptions.borrow_mut().insert((server, uri, asked.to_owned()));
    Ok("{}".into())
}

/// The server hears of it only from the last client that wants the resource.
pub async fn unsubscribe(context: &Context<'_>) -> Reply {
    let asked = context.request().text("uri")?;
    let (server, uri) = locate(context, &asked).await?;
    let client = &context.exchange.client;
    client.subscriptions.borrow_mut().remove(&(server.clone(), uri.clone(), asked));
    let listeners = context.state.exchanges().into_iter().map(|exchange| exchange.client.clone());
    let mut others =
        context.state.clients.borrow().clone().into_iter().chain(listeners).filter(|it| !Rc::ptr_eq(it, client));
    if !others.any(|other| other.subscriptions.borrow().iter().any(|it| it.0 == server && it.1 == uri)) {
        context.forward(&server, None, &uri_member(&uri)).await?;
    }
    Ok("{}".into())
}

fn uri_member(uri: &str) -> String {
    format!(",\"uri\":{}", json::quote(uri))
}
