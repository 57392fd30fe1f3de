//! Why a command failed, and its exit status.

use std::io;

use pi_mcp::Error;
use pi_mcp::wit::refusals::RefusalKind;
use serde_json::{Value, json};

/// The exit statuses, as `--help` lists them.
pub const FAILED: u8 = 1;
pub const USAGE: u8 = 2;
pub const SIGN_IN: u8 = 3;
pub const UNAVAILABLE: u8 = 4;
pub const TIMEOUT: u8 = 5;
pub const INTERRUPTED: u8 = 130;

pub struct Failure {
    pub code: u8,
    pub message: String,
    /// The server and the tool of a call.
    pub tool: Option<(String, String)>,
}

impl Failure {
    pub fn new(code: u8, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), tool: None }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(USAGE, message)
    }

    /// It has the members of MCPorter's errors, which scripts read.
    pub fn to_json(&self) -> Value {
        let kind = match self.code {
            SIGN_IN => "auth",
            UNAVAILABLE | TIMEOUT => "offline",
            _ => "other",
        };
        let mut json = json!({ "error": self.message, "status": self.code, "issue": { "kind": kind } });
        if let Some((server, tool)) = &self.tool {
            json["server"] = json!(server);
            json["tool"] = json!(tool);
        }
        json
    }
}

impl<E: Into<anyhow::Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        let code = match error.downcast_ref() {
            Some(Error::Refused(refusal)) => status_of(refusal.kind),
            // Ctrl-C while a secret is typed.
            _ if error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::Interrupted) => {
                INTERRUPTED
            }
            _ => FAILED,
        };
        Self::new(code, format!("{error:#}"))
    }
}

fn status_of(kind: RefusalKind) -> u8 {
    match kind {
        RefusalKind::Invalid | RefusalKind::UnknownServer | RefusalKind::UnknownTool | RefusalKind::Ambiguous => USAGE,
        RefusalKind::NeedsSignIn => SIGN_IN,
        RefusalKind::Unavailable => UNAVAILABLE,
        RefusalKind::Withheld | RefusalKind::Failed => FAILED,
    }
}
