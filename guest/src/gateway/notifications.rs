//! Tells clients of changes and log messages, each in its own era's way.

use std::rc::Rc;

use serde_json::{Value, json};

use super::addressee::{self, Addressee};
use super::client::Stage;
use super::message::meta_key;
use super::state::State;
use crate::json;
use crate::wit::connection::Notification;

/// From the least severe (RFC 5424).
const LOG_LEVELS: [&str; 8] = ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

pub fn relay(state: &State, server: &str, notification: &Notification) {
    let Some(params) = json::parse(&notification.params_json).filter(Value::is_object) else { return };
    match notification.method.strip_prefix("notifications/") {
        // A bridge's clients hear of these from the catalog, once a change has passed the pins.
        Some("tools/list_changed") if state.is_holder() => list_changed(state, "tools"),
        Some("prompts/list_changed") if state.is_holder() => list_changed(state, "prompts"),
        Some("resources/list_changed") => list_changed(state, "resources"),
        Some("resources/updated") => resource_updated(state, server, params["uri"].as_str().unwrap_or("")),
        Some("message") => log(state, server, &params),
        Some("elicitation/complete") => {
            let sink = addressee::find(state, server, None).and_then(|it| it.client.standing.borrow().clone());
            sink.iter().for_each(|sink| sink.notify(&notification.method, &params));
        }
        _ => {}
    }
}

pub async fn compare_offer(state: Rc<State>) {
    let Some(before) = state.offer.borrow().clone() else { return };
    let Ok(now) = state.fetch_offer(false).await else { return };
    let changes = [
        ("tools", now.tools != before.tools),
        ("prompts", now.prompts != before.prompts),
        ("resources", now.resource_servers != before.resource_servers),
    ];
    state.offer.replace(Some(now));
    changes.iter().filter(|(_, has_changed)| *has_changed).for_each(|(list, _)| list_changed(&state, list));
}

fn list_changed(state: &State, list: &str) {
    let method = format!("notifications/{list}/list_changed");
    for client in state.clients.borrow().iter().filter(|client| client.stage() == Stage::Ready) {
        client.standing.borrow().iter().for_each(|sink| sink.notify(&method, &json!({})));
    }
    tell_listeners(state, &method, |granted| (granted[format!("{list}ListChanged")] == true).then(|| json!({})));
}

fn resource_updated(state: &State, server: &str, uri: &str) {
    const METHOD: &str = "notifications/resources/updated";
    let stateless = state.exchanges().into_iter().filter(|it| it.is_stateless).map(|it| it.client.clone());
    let mut known_as = Vec::new();
    for client in state.clients.borrow().iter().cloned().chain(stateless) {
        let subscriptions = client.subscriptions.borrow();
        let Some((.., own)) = subscriptions.iter().find(|it| it.0 == server && it.1 == uri) else { continue };
        if let Some(sink) = client.standing.borrow().as_ref().filter(|_| client.stage() == Stage::Ready) {
            sink.notify(METHOD, &json!({ "uri": own }));
        }
        known_as.push(own.clone());
    }
    tell_listeners(state, METHOD, |granted| {
        let uri = json::strings(&granted["resourceSubscriptions"]).find(|uri| known_as.iter().any(|own| own == uri));
        uri.map(|uri| json!({ "uri": uri }))
    });
}

/// `params_for` gives the parameters for a `subscriptions/listen` that has been granted this notification.
fn tell_listeners(state: &State, method: &str, params_for: impl Fn(&Value) -> Option<Value>) {
    for exchange in state.exchanges() {
        if let Some(mut params) = params_for(&exchange.listens_to.borrow())
            && let Some((sink, id)) = exchange.sink().zip(exchange.id())
        {
            params["_meta"] = json!({ meta_key("subscriptionId"): json::parse(&id) });
            sink.notify(method, &params);
        }
    }
}

/// A holder keeps the log itself, so it sends messages only to a client that asks for them.
fn log(state: &State, server: &str, params: &Value) {
    let Some(Addressee { client, exchange }) = addressee::find(state, server, None) else { return };
    let least = match exchange.as_ref().filter(|exchange| exchange.is_stateless) {
        Some(exchange) => exchange.request.standard_meta("logLevel").as_str().map(str::to_owned),
        None if client.stage() != Stage::Ready => None,
        None => client.log_level.borrow().clone().or((!state.is_holder()).then(|| LOG_LEVELS[0].to_owned())),
    };
    let rank = |level: &str| LOG_LEVELS.iter().position(|known| *known == level);
    if least.is_some_and(|least| rank(params["level"].as_str().unwrap_or("")) >= rank(&least))
        && let Some(sink) = exchange.and_then(|exchange| exchange.sink()).or(client.standing.borrow().clone())
    {
        sink.notify("notifications/message", params);
    }
}
