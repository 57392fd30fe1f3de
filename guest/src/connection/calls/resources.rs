//! Lists and reads resources, in the shapes of pi's three resource tools.

use serde_json::{Map, Value, json};

use super::call::Call;
use crate::connection::content::Content;
use crate::connection::failure::Failure;
use crate::connection::session::pages;
use crate::connection::{content, jsonrpc};
use crate::json;
use crate::wit::connection::{Outcome, ResourcePage};

pub async fn list(call: &Call<'_>, wanted: &ResourcePage) -> Result<Outcome, Failure> {
    let peer = &call.session.peer;
    let (method, key) = if wanted.templates {
        ("resources/templates/list", "resourceTemplates")
    } else {
        ("resources/list", "resources")
    };
    let listed = match wanted.all_pages {
        true => pages::all_pages(peer, method, key).await,
        false => pages::page(peer, method, key, wanted.cursor.as_deref()).await,
    };
    let listed = match listed {
        Ok(listed) => listed,
        Err(failure) if failure.data_of(jsonrpc::METHOD_NOT_FOUND).is_some() => pages::Pages::default(),
        Err(failure) => return Err(call.session.diagnose(failure).await),
    };
    let server = &peer.settings.name;
    let stamped = |item: Value| {
        let kept = json::members(&item).filter(|(key, _)| !matches!(key.as_str(), "_meta" | "icons" | "server"));
        let cleaned = kept.map(|(key, value)| (key.clone(), describe(key, value)));
        std::iter::once(("server".to_owned(), server.as_str().into())).chain(cleaned).collect::<Map<_, _>>()
    };
    let items: Vec<_> = listed
        .items
        .iter()
        .filter_map(|item| json::parse(item.get()))
        .filter(|item| item.is_object() && !is_app(item))
        .map(stamped)
        .collect();
    let mut payload = json!({ "server": server, key: items });
    if let Some(cursor) = listed.next_cursor.filter(|_| !wanted.all_pages) {
        payload["nextCursor"] = cursor.into();
    }
    if let Some(failure) = listed.interruption {
        let error = format!("only some could be listed: {failure}");
        payload["errors"] = json!([{ "server": server, "error": error }]);
    }
    Ok(content::data(&payload))
}

/// Prose is cleaned like a tool's description. A URI must stay as it is, to be read.
fn describe(key: &str, value: &Value) -> Value {
    match value.as_str() {
        Some(prose) if !key.starts_with("uri") => crate::text::clean(prose, crate::text::MAX_DESCRIPTION_CHARS).into(),
        _ => value.clone(),
    }
}

/// The user interface of an MCP App, which pi cannot show.
fn is_app(item: &Value) -> bool {
    let uri = item["uri"].as_str().or(json::field(item, "uriTemplate").as_str()).unwrap_or("");
    uri.starts_with("ui://")
        || json::field(item, "mimeType").as_str().is_some_and(|mime_type| mime_type.contains("mcp-app"))
}

pub async fn read(call: &Call<'_>, uri: &str) -> Result<Outcome, Failure> {
    let members = format!("\"uri\":{}", json::quote(uri));
    let read = async || call.session.request(call.spec("resources/read", uri, &members)).await;
    let result = json::parse(&pages::retrying(&call.session.peer.io, read).await?);
    let mut contents = match result.and_then(|mut result| result.get_mut("contents").map(Value::take)) {
        Some(Value::Array(contents)) => contents,
        _ => Vec::new(),
    };
    contents.retain_mut(|resource| resource.as_object_mut().map(|members| members.shift_remove("_meta")).is_some());
    let whole = call
        .whole
        .then(|| json!({ "server": call.session.peer.settings.name, "uri": uri, "contents": contents }).to_string());
    let mut shown = Content::default();
    let named = contents.len() > 1;
    contents.iter_mut().for_each(|resource| shown.push_resource(resource, named));
    Ok(shown.finish("The resource is empty.", None, whole))
}
