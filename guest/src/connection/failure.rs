//! Why a request or a connection failed, and what the user can do about it.

use serde_json::Value;

use super::jsonrpc::{self, RpcError};
use super::withheld;
use crate::revisions::{STATELESS, TASKS_EXTENSION};
use crate::wit::connection::Fault;
use crate::wit::http;
use crate::wit::servers::Settings;
use crate::{advice, holder, text};

const MAX_STDERR_LINES: usize = 12;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Failure {
    #[error("{0}")]
    NotStarted(String),
    #[error("the server exited ({status}){}", stderr_note(stderr_tail))]
    Exited { status: String, stderr_tail: String },
    #[error("{0}")]
    Denied(String),
    #[error("cannot connect: {0}")]
    Unreachable(String),
    #[error("the connection was cut: {0}")]
    Cut(String),
    #[error("HTTP {status}{}", body_note(body))]
    Status { status: u16, body: String, error: Option<RpcError>, retry_after_ms: Option<u64> },
    #[error("the server has asked to be left alone for now")]
    HeldBack { remaining_ms: u64 },
    #[error("{}", if *more_scope { "needs a sign-in with more permissions" } else { "needs sign-in" })]
    NeedsSignIn { more_scope: bool },
    #[error("the server no longer knows this session")]
    SessionLost,
    #[error("no answer within {} s", *after_ms as f64 / 1000.0)]
    TimedOut { after_ms: u64 },
    #[error("still connecting after {} s", after_ms / 1000)]
    StillConnecting { after_ms: u64 },
    #[error("{0}")]
    Rpc(RpcError),
    /// The server has failed behind its holder, which has explained it.
    #[error("{message}")]
    Held { message: String },
    /// The server has said how a task ended, and it has no result.
    #[error("{0}")]
    TaskEnded(String),
    /// Why a task could not be followed to its end.
    #[error("its task was lost: {0}")]
    TaskLost(Box<Self>),
    #[error("the server sent {0}")]
    TooLarge(&'static str),
    #[error("{0}")]
    Protocol(String),
    #[error("{0}")]
    Arguments(String),
    #[error("the connection was closed")]
    Closed,
}

fn stderr_note(tail: &str) -> String {
    let cleaned = text::clean(tail, usize::MAX);
    let lines: Vec<&str> = cleaned.lines().filter(|line| !line.trim().is_empty()).collect();
    // Runtimes print the cause first and a long stack after it.
    let is_frame = |line: &&str| line.starts_with("    at ");
    let lines: Vec<String> =
        lines.into_iter().filter(|line| !is_frame(line)).map(|line| text::clean(line, 400)).collect();
    match &lines[lines.len().saturating_sub(MAX_STDERR_LINES)..] {
        [] => String::new(),
        last => format!(". Its stderr ends:\n{}", last.join("\n")),
    }
}

fn body_note(body: &str) -> String {
    match text::line(body, 400) {
        body if body.is_empty() => body,
        body if body.starts_with('<') => " with a web page".into(),
        body => format!(": {body}"),
    }
}

impl From<http::Error> for Failure {
    fn from(error: http::Error) -> Self {
        match error {
            http::Error::Denied(why) => Self::Denied(why),
            http::Error::Unreachable(why) => Self::Unreachable(why),
            http::Error::Cut(why) => Self::Cut(why),
        }
    }
}

impl Failure {
    /// The failure of a request that was answered with this error.
    pub fn of_error(error: RpcError, settings: &Settings) -> Self {
        if !settings.is_held || error.code != holder::SERVER_FAILED {
            return Self::Rpc(error);
        }
        let message = error.message.strip_prefix(&format!("{}: ", settings.name)).unwrap_or(&error.message);
        Self::Held { message: message.to_owned() }
    }

    /// The JSON-RPC error that the server sent, under any HTTP status.
    pub fn rpc(&self) -> Option<&RpcError> {
        match self {
            Self::Rpc(error) | Self::Status { error: Some(error), .. } => Some(error),
            _ => None,
        }
    }

    /// The `data` of the server's error, if it has this code.
    pub fn data_of(&self, code: i64) -> Option<&Value> {
        self.rpc().filter(|error| error.code == code).map(|error| &error.data)
    }

    /// How long the server wants no request.
    pub fn retry_after_ms(&self) -> Option<u64> {
        match self {
            Self::Status { retry_after_ms, .. } => *retry_after_ms,
            Self::HeldBack { remaining_ms } => Some(*remaining_ms),
            _ => None,
        }
    }

    /// Whether a server that gave us a session says that it has none. A server on the TypeScript SDK says so with
    /// a 400 after its restart.
    pub fn denies_session(&self) -> bool {
        match self {
            Self::Status { status: 404 | 410, error: None, .. } => true,
            Self::Status { status: 400, error, body, .. } => {
                let message = error.as_ref().map_or(body, |error| &error.message).to_lowercase();
                message.trim().trim_start_matches("bad request: ") == "server not initialized"
            }
            _ => false,
        }
    }

    /// A redirect that the host did not follow. The next handshake learns where the server is.
    pub fn is_redirect(&self) -> bool {
        matches!(self, Self::Status { status: 301..=303, .. })
    }

    /// Worth another try at once, for a request that changes nothing.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Cut(_) | Self::Status { status: 408 | 429 | 500..=599, .. })
    }

    /// Worth reconnecting for. The others need the user.
    pub fn may_pass(&self) -> bool {
        self.is_transient()
            || self.is_redirect()
            || self.retry_after_ms().is_some()
            || matches!(self, Self::Held { .. })
            || matches!(
                self,
                Self::Exited { .. } | Self::TimedOut { .. } | Self::SessionLost | Self::TooLarge(_) | Self::Rpc(_)
            )
    }

    /// Whether no later request of this session can succeed.
    pub fn ends_session(&self) -> bool {
        matches!(self, Self::Exited { .. } | Self::SessionLost | Self::NeedsSignIn { .. } | Self::Closed)
    }

    /// Whether a call that failed this way may have taken effect without saying so.
    pub fn leaves_outcome_unknown(&self) -> bool {
        matches!(
            self,
            Self::Exited { .. }
                | Self::Cut(_)
                | Self::TimedOut { .. }
                | Self::TooLarge(_)
                | Self::TaskLost(_)
                | Self::Closed
                | Self::Status { status: 301..=303 | 408 | 500..=599, .. }
        )
    }

    pub fn fault(&self) -> Fault {
        match self {
            Self::NeedsSignIn { .. } => Fault::SignIn,
            Self::TimedOut { .. } | Self::StillConnecting { .. } => Fault::Timeout,
            Self::Arguments(_) => Fault::Arguments,
            _ if self.data_of(jsonrpc::INVALID_PARAMS).is_some() => Fault::Arguments,
            Self::Rpc(_) | Self::TaskEnded(_) => Fault::Tool,
            Self::TaskLost(cause) if cause.rpc().is_none() => cause.fault(),
            _ => Fault::Unavailable,
        }
    }

    /// The cause, then the next step.
    pub fn explain(&self, settings: &Settings) -> String {
        let retry = advice::retry(settings.surface, &settings.name);
        let step = match self {
            Self::NeedsSignIn { .. } => match &settings.denied_advice {
                Some(advice) => return format!("the server refused the credentials; {advice}"),
                None => return format!("{self}; run {}", advice::log_in(settings.surface, &settings.name)),
            },
            Self::NotStarted(_) | Self::Denied(_) => format!("Fix the entry, then run {retry}"),
            Self::Exited { .. } if settings.is_held => "The next call starts it again".into(),
            Self::Exited { .. } => match withheld::advice(settings, &self.to_string()) {
                Some(advice) => format!("{advice}\nThen run {retry}"),
                None if settings.is_component => "The next call starts it again".into(),
                None => format!("If it keeps failing, run its command in a shell to see why, then {retry}"),
            },
            Self::Unreachable(_) => {
                format!("Check that the server is running and that you are online, then run {retry}")
            }
            _ if let Some(ms) = self.retry_after_ms() => format!("Try again in {} s, as it asks", ms.div_ceil(1000)),
            _ if self.is_redirect() => {
                "The server redirects, and a request that it may have run is not sent again".into()
            }
            Self::Status { status: 404 | 405, .. } => "Check the URL: it often ends in /mcp or /sse".into(),
            Self::Status { status: 403, .. } => "Check that the credentials allow this".into(),
            Self::Status { status: 408 | 429 | 500..=599, .. } | Self::StillConnecting { .. } => {
                "Try again shortly".into()
            }
            Self::TimedOut { .. } => {
                "If the server needs longer, raise the call's own limit, or \"timeout\" (seconds) in its entry".into()
            }
            Self::TaskLost(cause) => return format!("its task was lost: {}", cause.explain(settings)),
            _ if self
                .data_of(jsonrpc::MISSING_CAPABILITY)
                .is_some_and(|it| it.to_string().contains(TASKS_EXTENSION)) =>
            {
                format!("Set \"protocol\": \"{STATELESS}\" and \"tasks\": true in its entry")
            }
            Self::TooLarge(_) => "Ask for less at a time".into(),
            Self::Rpc(error) if let Some(advice) = withheld::advice(settings, &error.to_string()) => {
                return format!("{self}\n{advice}");
            }
            _ => return self.to_string(),
        };
        format!("{self}\n{step}.")
    }
}
