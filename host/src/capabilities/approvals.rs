//! Asks the user before a call of a tool that needs approval.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde_json::value::RawValue;

use super::diagnostics::Diagnostics;
use super::escape;
use super::secrets::Secrets;
use crate::embedder::Question;
use crate::sync::locked;
use crate::wit::connection::{Preparation, ToolCall};
use crate::wit::dialogs::{Answer, Choice};

const ONCE: &str = "Allow once";
const FOR_SESSION: &str = "Allow for this session";
const DENY: &str = "Deny";
/// Each argument is cut by itself, so that a long one does not hide the next.
const MAX_ARGUMENT_CHARS: usize = 600;
const MAX_ARGUMENTS: usize = 30;

/// Of one server. They end with its entry, so a changed one asks again.
#[derive(Default)]
pub struct Approvals {
    /// Whether each tool is allowed for the session. Its calls ask in turn, since one answer may settle them all.
    by_tool: Mutex<BTreeMap<String, Arc<tokio::sync::Mutex<bool>>>>,
}

impl Approvals {
    /// The error is for whoever made the call.
    pub async fn obtain(&self, diagnostics: &Diagnostics, call: &ToolCall) -> Result<(), String> {
        let turn = locked(&self.by_tool).entry(call.tool.clone()).or_default().clone();
        let mut is_allowed = turn.lock().await;
        if *is_allowed {
            return Ok(());
        }
        let Diagnostics { server, embedder, secrets, .. } = diagnostics;
        let tool = format!("{server}.{}", shown(&call.tool));
        let title = format!("Call the MCP tool {tool}?\n\n{}", arguments(call, secrets));
        let options = [ONCE, FOR_SESSION, DENY].map(str::to_owned).into();
        match embedder.ask(server, Question::Approval(Choice { title, options })).await {
            Answer::Text(chosen) if chosen == ONCE || chosen == FOR_SESSION => {
                *is_allowed = chosen == FOR_SESSION;
                Ok(())
            }
            Answer::Declined => Err(format!(
                "{tool} was not called: it needs the user's approval, and there is no way to ask here. The user can \
                 call it where there is a dialog or a terminal, or take it out of \"approveTools\"."
            )),
            _ => Err(format!("{tool} was not called: the user did not allow it.")),
        }
    }
}

/// One to a line, as they were written in JSON or typed in a shell.
fn arguments(call: &ToolCall, secrets: &Secrets) -> String {
    let json = secrets.mask(call.arguments_json.clone());
    let mut lines: Vec<String> = match serde_json::from_str::<BTreeMap<String, &RawValue>>(&json) {
        Ok(members) => members.iter().map(|(name, value)| format!("{}: {}", shown(name), shown(value.get()))).collect(),
        Err(_) => vec![shown(&json)],
    };
    if let Preparation::Typed(typed) = &call.preparation {
        lines.extend(typed.words.iter().map(|word| shown(&secrets.mask(word.clone()))));
    }
    match lines.len() {
        0 => "It gets no arguments.".into(),
        1..=MAX_ARGUMENTS => lines.join("\n"),
        count => format!("{}\n({} more arguments)", lines[..MAX_ARGUMENTS].join("\n"), count - MAX_ARGUMENTS),
    }
}

fn shown(text: &str) -> String {
    let start = escape::visible(text.chars().take(MAX_ARGUMENT_CHARS));
    match text.chars().skip(MAX_ARGUMENT_CHARS).count() {
        0 => start,
        rest => format!("{start}… ({rest} more characters)"),
    }
}
