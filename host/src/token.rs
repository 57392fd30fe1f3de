//! A secret that a client must show.

use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

/// Has no `Debug` or `Display`, so that it cannot be printed by mistake.
#[derive(Clone, Serialize, Deserialize)]
pub struct Token(String);

impl Token {
    pub fn random() -> Self {
        let half = || getrandom::u64().expect("the system has randomness");
        Self(format!("{:016x}{:016x}", half(), half()))
    }

    pub fn of(text: String) -> Self {
        Self(text)
    }

    pub fn reveal(&self) -> &str {
        &self.0
    }

    /// The time that it takes tells nothing of the token.
    pub fn is(&self, shown: &[u8]) -> bool {
        self.0.as_bytes().ct_eq(shown).into()
    }
}
