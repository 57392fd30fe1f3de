//! Access tokens that MCPorter or pi-mcp-bridge stored. Their refresh tokens are never read: spending one
//! would sign that program out.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::Value;

use super::document::Document;
use super::machine::Machine;
use crate::json;

pub struct Lender<'a> {
    machine: &'a Machine,
    /// MCPorter's shared file, and when it was written.
    vault: std::cell::OnceCell<Option<(Value, u64)>>,
}

impl<'a> Lender<'a> {
    pub fn new(machine: &'a Machine) -> Self {
        Self { machine, vault: Default::default() }
    }

    /// A token that MCPorter stored for this very URL.
    pub fn for_url(&self, name: &str, url: &str) -> Option<String> {
        let path = || {
            self.machine
                .in_variable("XDG_DATA_HOME", "mcporter/credentials.json")
                .filter(|path| self.machine.exists(path))
        };
        let (vault, written_ms) = self
            .vault
            .get_or_init(|| self.read(&path().unwrap_or(self.machine.in_home(".mcporter/credentials.json"))))
            .as_ref()?;
        let same_url = |entry: &Value| {
            entry["serverUrl"].as_str().and_then(|it| url::Url::parse(it).ok()).is_some_and(|it| it.as_str() == url)
        };
        let mut entries = json::members(&vault["entries"])
            .map(|(_, entry)| entry)
            .filter(|entry| entry["serverName"] == name && same_url(entry));
        entries.find_map(|entry| unexpired(&entry["tokens"], *written_ms))
    }

    /// A token in a file that names no URL. Only for an entry of the user's own, written for that program.
    pub fn in_file(&self, path: &str) -> Option<String> {
        let (stored, written_ms) = self.read(path)?;
        unexpired(stored.get("tokens").unwrap_or(&stored), written_ms)
    }

    fn read(&self, path: &str) -> Option<(Value, u64)> {
        let written_ms = self.machine.files.stat(path)?.modified_ms;
        Some((Document::read(self.machine, path).ok()??.root, written_ms))
    }
}

fn unexpired(tokens: &Value, written_ms: u64) -> Option<String> {
    let now_s = SystemTime::now().duration_since(UNIX_EPOCH).ok()?.as_secs_f64();
    let stated = tokens["expires_at"]
        .as_f64()
        .or(tokens["expiresAt"].as_f64())
        .map(|at| if at > 1e11 { at / 1000.0 } else { at });
    let expiry_s = stated.or(tokens["expires_in"].as_f64().map(|life| written_ms as f64 / 1000.0 + life));
    tokens["access_token"].as_str().filter(|_| expiry_s.is_none_or(|at| at > now_s)).map(str::to_owned)
}
