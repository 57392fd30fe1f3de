//! Shows a task's status as the progress of its call.

use std::cell::{Cell, RefCell};

use serde_json::json;

use crate::connection::calls::call::Call;
use crate::text;
use crate::wit::connection::Action;

/// The status is shown anew this often, which also holds off the timeout of an MCP client that waits for the call.
const REFRESH_MS: u64 = 1000;
/// A new status is shown no sooner than this after the last.
const MIN_GAP_MS: u64 = 100;
const MAX_STATUS_CHARS: usize = 300;

pub struct Display<'a> {
    call: &'a Call<'a>,
    started_at: u64,
    shown_at: Cell<Option<u64>>,
    status: RefCell<String>,
}

impl<'a> Display<'a> {
    pub fn new(call: &'a Call<'a>) -> Self {
        let started_at = call.supervisor.io.now();
        Self { call, started_at, shown_at: Cell::default(), status: RefCell::new("Working".into()) }
    }

    pub fn set(&self, status: &str) {
        let status = text::line(status, MAX_STATUS_CHARS);
        if self.status.replace(status.clone()) != status {
            self.show();
        }
    }

    pub async fn keep_fresh<T>(&self) -> T {
        loop {
            self.call.supervisor.io.sleep(REFRESH_MS).await;
            self.show();
        }
    }

    fn show(&self) {
        let supervisor = self.call.supervisor;
        let now = supervisor.io.now();
        if self.shown_at.get().is_some_and(|at| now - at < MIN_GAP_MS) {
            return;
        }
        self.shown_at.set(Some(now));
        let elapsed_ms = now - self.started_at;
        let status = self.status.borrow();
        let progress = match supervisor.settings.relays {
            // MCP wants a number that only grows.
            true => json!({ "progress": elapsed_ms as f64 / 1000.0, "message": *status }).to_string(),
            false => format!("{status} ({} s)", elapsed_ms / 1000),
        };
        supervisor.io.act(Action::Progress((self.call.id, progress)));
    }
}
