//! Which calls run as tasks. Under revision 2025-11-25 the client asks for one, and under the extension the server
//! decides.

use serde_json::value::RawValue;

use super::Session;
use crate::json::{self, Fields};

#[derive(PartialEq)]
enum Support {
    Forbidden,
    Optional,
    Required,
}

fn support(tool: &RawValue) -> Support {
    match json::field(&Fields::of(tool.get()).value("execution"), "taskSupport").as_str() {
        Some("required") => Support::Required,
        Some("optional") => Support::Optional,
        _ => Support::Forbidden,
    }
}

impl Session {
    /// Whether a call of this tool has the `task` parameter.
    pub fn asks_for_task(&self, tool: &str) -> bool {
        self.may_ask_for_tasks()
            && self.has_core_tasks()
            && self.tools.borrow().get(tool).is_some_and(|it| self.wants_task(it))
    }

    /// A server of both eras may list tools as tasks, and have tasks only under the stateless revision.
    pub fn needs_stateless_for_tasks(&self) -> bool {
        self.may_ask_for_tasks() && !self.has_core_tasks() && self.tools.borrow().values().any(|it| self.wants_task(it))
    }

    /// A holder follows tasks itself.
    fn may_ask_for_tasks(&self) -> bool {
        !self.peer.is_stateless() && !self.peer.settings.is_held
    }

    fn has_core_tasks(&self) -> bool {
        self.greeting["capabilities"]["tasks"].is_object()
    }

    fn wants_task(&self, tool: &RawValue) -> bool {
        match support(tool) {
            Support::Required => true,
            Support::Optional => self.peer.settings.prefers_tasks,
            Support::Forbidden => false,
        }
    }
}
