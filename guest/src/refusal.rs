//! The two kinds of refusal that need no more than a message.

use crate::wit::refusals::{Refusal, RefusalKind};

impl Refusal {
    /// The user can put it right by asking differently.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self { kind: RefusalKind::Invalid, message: message.into() }
    }
}

impl From<String> for Refusal {
    fn from(message: String) -> Self {
        Self { kind: RefusalKind::Failed, message }
    }
}
