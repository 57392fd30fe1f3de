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
    if !settings.relays {
        return progress_text(params);
    }
    let mut members = json!({ "progress": params["progress"].as_number() });
    if params["total"].is_number() {
        members["total"] = params["total"].clone();
    }
    if let Some(message) = params["message"].as_str() {
        members["message"] = text::line(message, MAX_PROGRESS_CHARS).into();
    }
    members.to_string()
}

pub fn progress_text(params: &Value) -> String {
    let message = params["message"].as_str().unwrap_or("Progress");
    let total = params["total"].as_number().map(|total| format!("/{total}")).unwrap_or_default();
    text::line(&format!("{message} ({}{total})", params["progress"]), MAX_PROGRESS_CHARS)
}

pub fn log_entry(params: &Value) -> String {
    let logger = params["logger"].as_str().map(|name| format!(" {name}")).unwrap_or_default();
    let level = params["level"].as_str().unwrap_or("info");
    text::line(&format!("{level}{logger}: {}", json::plain(&params["data"])), MAX_LOG_CHARS)
}
