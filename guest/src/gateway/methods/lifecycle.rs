//! The handshakes of both eras, the log level and `subscriptions/listen`.

use futures::future;
use serde_json::{Map, Value, json};

use super::context::Context;
use super::resources;
use crate::connection::jsonrpc::RpcError;
use crate::gateway::client::Stage;
use crate::gateway::exchange::Concern;
use crate::gateway::message::meta_key;
use crate::gateway::sink::Reply;
use crate::json;
use crate::revisions::{self, STATEFUL};
use crate::wit::connection::RelaySubject;
use crate::wit::gateway::Scope;

/// For the instructions of a server that has never listed. It may be waiting for an answer, which the client can
/// give only after the handshake.
const INSTRUCTIONS_WAIT_MS: u64 = 3000;

pub async fn initialize(context: &Context<'_>) -> Reply {
    let client = &context.exchange.client;
    client.capabilities.replace(context.request().value("capabilities"));
    // A holder's client takes a question at any time.
    client.advance(if context.state.is_holder() { Stage::Ready } else { Stage::Initializing });
    let mut result = description(context).await?;
    let asked = context.request().value("protocolVersion");
    result["protocolVersion"] = STATEFUL.into_iter().find(|ours| asked == *ours).unwrap_or(STATEFUL[0]).into();
    result["serverInfo"] = json::parse(revisions::IMPLEMENTATION).unwrap_or_default();
    Ok(result.to_string())
}

pub async fn discover(context: &Context<'_>) -> Reply {
    let mut result = description(context).await?;
    result["supportedVersions"] = json!(revisions::all());
    Ok(result.to_string())
}

/// The capabilities and the instructions. A bridge claims all, since its servers may not have started yet.
async fn description(context: &Context<'_>) -> Result<Value, RpcError> {
    let mut capabilities = json!({
        "tools": { "listChanged": true },
        "prompts": { "listChanged": true },
        "resources": { "listChanged": true, "subscribe": true },
        "completions": {},
        "logging": {},
    });
    let instructions = match &context.state.scope {
        Scope::All => context.offer(false).await?.instructions.clone(),
        Scope::One(_) => {
            let offer = context.state.io.within(INSTRUCTIONS_WAIT_MS, context.offer(true)).await.transpose()?;
            offer.and_then(|offer| offer.instructions.clone())
        }
        Scope::Held(server) => {
            let greeting = context.reply(context.relay(server, RelaySubject::Greeting, None).await)?;
            let mut greeting = json::parse(&greeting).filter(Value::is_object).unwrap_or_default();
            capabilities = greeting["capabilities"].take();
            greeting["instructions"].as_str().map(str::to_owned)
        }
    };
    let mut description = json!({ "capabilities": capabilities });
    instructions.into_iter().for_each(|instructions| description["instructions"] = instructions.into());
    Ok(description)
}

/// Messages below the level are dropped here, so it holds for a server that does not take it.
pub async fn set_log_level(context: &Context<'_>) -> Reply {
    context.exchange.client.log_level.replace(Some(context.request().text("level")?));
    if let Scope::One(server) = &context.state.scope {
        let _ = context.forward(server, None, &context.request().members(&["level"])).await;
    }
    Ok("{}".into())
}

/// It ends when the client cancels it.
pub async fn listen(context: &Context<'_>) -> Reply {
    let exchange = context.exchange;
    let wanted = context.request().value("notifications");
    let lists = ["toolsListChanged", "promptsListChanged", "resourcesListChanged"];
    let mut granted: Map<_, _> =
        lists.into_iter().filter(|it| wanted[it] == true).map(|it| (it.into(), true.into())).collect();
    let mut uris = Vec::new();
    for uri in json::strings(&wanted["resourceSubscriptions"]) {
        uris.extend(resources::subscribe(context, uri).await.is_ok().then_some(uri));
    }
    granted.extend((!uris.is_empty()).then(|| ("resourceSubscriptions".into(), json!(uris))));
    // A change is one from the offer that was last fetched.
    if !context.state.is_holder() {
        context.offer(false).await?;
    }
    exchange.concern.replace(Concern::None);
    if let Some((sink, id)) = exchange.sink().zip(exchange.id()) {
        let params = json!({ "notifications": granted, "_meta": { meta_key("subscriptionId"): json::parse(&id) } });
        sink.notify("notifications/subscriptions/acknowledged", &params);
    }
    exchange.listens_to.replace(granted.into());
    future::pending().await
}
