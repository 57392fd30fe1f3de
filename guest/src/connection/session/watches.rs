//! Passes a server's notifications on to the calls that wait for its tasks.

use std::cell::RefCell;
use std::collections::BTreeMap;

use futures::channel::mpsc::UnboundedSender;
use serde_json::Value;

use crate::json;

pub enum TaskEvent {
    StatusChanged,
    /// The parameters of a progress notification.
    Progress(Value),
}

pub struct Watch {
    pub task_id: String,
    /// That of the request which made the task. It holds for the task's life, on that request's session.
    pub progress_token: Option<u64>,
    pub events: UnboundedSender<TaskEvent>,
}

/// By the id of the call.
#[derive(Default)]
pub struct Watches(RefCell<BTreeMap<u64, Watch>>);

impl Watches {
    pub fn add(&self, call: u64, watch: Watch) {
        self.0.borrow_mut().insert(call, watch);
    }

    pub fn remove(&self, call: u64) {
        self.0.borrow_mut().remove(&call);
    }

    pub fn is_empty(&self) -> bool {
        self.0.borrow().is_empty()
    }

    pub fn note_status(&self, params: &Value) {
        for watch in self.0.borrow().values().filter(|watch| *json::field(params, "taskId") == *watch.task_id) {
            let _ = watch.events.unbounded_send(TaskEvent::StatusChanged);
        }
    }

    pub fn note_progress(&self, token: u64, params: &Value) {
        for watch in self.0.borrow().values().filter(|watch| watch.progress_token == Some(token)) {
            let _ = watch.events.unbounded_send(TaskEvent::Progress(params.clone()));
        }
    }
}
