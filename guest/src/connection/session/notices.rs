//! A server's notifications in the form in which they are shown, logged or relayed.

use serde_json::{Value, json};

use crate::connection::io::Io;
use crate::wit::connection::{Action, Notification};
use crate::wit::servers::Settings;
use crate::{json, text};

const MAX_LOG_CHARS: usize = 8000;
const MAX_PROGRESS_CHARS: usize = 300;
/// Those that belong to no request.
const RELAYED: [&str; 6] = [
    "notifications/tools/list_changed",
    "notifications/prompts/list_changed",
    "notifications/resources/list_changed",
    "notifications/resources/updated",
    "notifications/message",
    "notifications/elicitation/complete",
];

pub fn relay(io: &Io, settings: &Settings, method: &str, params: &Value) {
    if settings.relays && RELAYED.contains(&method) {
        // Its `_meta` names our own subscription.
        let params: Value =
            json::members(params).filter(|(key, _)| *key != "_meta").map(|(k, v)| (k, v.clone())).collect();
        io.act(Action::Notify(Notification { method: method.to_owned(), params_json: params.to_string() }));
    }
}

pub fn progress(settings: &Settings, params: &Value) -> String {
    let total = params.get("total").filter(|total| total.is_number());
    let message = params["message"].as_str();
    if settings.relays {
        let mut members = json!({ "progress": params["progress"].as_number() });
        total.iter().for_each(|total| members["total"] = (*total).clone());
        message.iter().for_each(|message| members["message"] = text::line(message, MAX_PROGRESS_CHARS).into());
        return members.to_string();
    }
    let total = total.map(|total| format!("/{total}")).unwrap_or_default();
    text::line(&format!("{} ({}{total})", message.unwrap_or("Progress"), params["progress"]), MAX_PROGRESS_CHARS)
}

pub fn log_entry(params: &Value) -> String {
    let logger = params["logger"].as_str().map(|name| format!(" {name}")).unwrap_or_default();
    let level = params["level"].as_str().unwrap_or("info");
    text::line(&format!("{level}{logger}: {}", json::plain(&params["data"])), MAX_LOG_CHARS)
}
