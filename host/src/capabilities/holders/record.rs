//! What is known of a holder.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::token::Token;

/// A running holder of a shared server.
#[derive(Clone, Serialize, Deserialize)]
pub struct Holder {
    pub server: String,
    /// The server's working folder.
    pub folder: String,
    pub process: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    #[serde(flatten)]
    pub holder: Holder,
    pub token: Token,
}

/// What a holder can be told from outside.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Signal {
    /// End, unless there are clients.
    Retire,
    Stop,
    /// The holder has no say in this one.
    Kill,
}

impl Record {
    pub fn read(path: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(path).ok()?).ok()
    }
}
