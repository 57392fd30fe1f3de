//! A task as its server last described it.

use serde_json::Value;

use crate::connection::jsonrpc::Json;
use crate::json::{self, Fields};
use crate::text;

const MAX_MESSAGE_CHARS: usize = 2000;

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Working,
    InputRequired,
    Completed,
    Failed,
    Cancelled,
}

pub struct Snapshot {
    pub status: Status,
    pub message: Option<String>,
    pub poll_interval_ms: Option<u64>,
    json: Json,
}

impl Snapshot {
    pub fn read(json: Json) -> Self {
        let mut snapshot = Self { status: Status::Working, message: None, poll_interval_ms: None, json };
        snapshot.status = match snapshot.value("status").as_str() {
            Some("input_required") => Status::InputRequired,
            Some("completed") => Status::Completed,
            Some("failed") => Status::Failed,
            Some("cancelled" | "canceled") => Status::Cancelled,
            _ => Status::Working,
        };
        let message = snapshot.value("statusMessage").as_str().map(|it| text::line(it, MAX_MESSAGE_CHARS));
        snapshot.message = message.filter(|message| !message.is_empty());
        let interval = ["pollIntervalMs", "pollInterval"].into_iter().find_map(|name| snapshot.value(name).as_f64());
        snapshot.poll_interval_ms = interval.map(|ms| ms as u64);
        snapshot
    }

    pub fn part(&self, name: &str) -> Option<Json> {
        Fields::of(self.json.outline()).raw(name).map(|raw| self.json.part(raw))
    }

    pub fn value(&self, name: &str) -> Value {
        self.part(name).and_then(|part| json::parse(&part)).unwrap_or_default()
    }
}
