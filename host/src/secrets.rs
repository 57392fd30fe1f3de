//! One server's secrets: resolving them, and masking them in what the server says.

use std::process::Stdio;
use std::sync::Mutex;
use std::time::Duration;

use crate::locked;
use crate::wit::connection::{Block, Outcome};
use crate::wit::grants::Value;

/// pi's limit for `!command`.
const COMMAND_TIMEOUT: Duration = Duration::from_secs(10);
/// Shorter values would be masked inside ordinary words.
const MIN_BYTES: usize = 6;

/// Has no `Debug` or `Display`, so that it cannot be printed by mistake.
pub struct Secrets(Mutex<Vec<String>>);

impl Secrets {
    pub fn new(known: Vec<String>) -> Self {
        Self(Mutex::new(known))
    }

    pub fn add(&self, secret: &str) {
        let secret = secret.strip_prefix("Bearer ").unwrap_or(secret);
        let mut known = locked(&self.0);
        if secret.len() >= MIN_BYTES && !known.iter().any(|it| it == secret) {
            known.insert(0, secret.to_owned());
        }
    }

    pub fn mask(&self, text: String) -> String {
        self.mask_where(text, |_| true)
    }

    /// For a failure alone. Any other result may be a file that the model will write back.
    pub fn mask_outcome(&self, outcome: &mut Outcome) {
        outcome.whole_json = outcome.whole_json.take().map(|json| self.mask_distinctive(json));
        for block in &mut outcome.blocks {
            if let Block::Text(bytes) = block {
                *bytes = self.mask(String::from_utf8_lossy(bytes).into_owned()).into_bytes();
            }
        }
    }

    /// For text that must keep its meaning. A password such as `postgres` may also be part of a tool's name.
    pub fn mask_distinctive(&self, text: String) -> String {
        let is_mixed =
            |secret: &str| secret.contains(|c: char| c.is_ascii_digit()) && secret.contains(char::is_alphabetic);
        self.mask_where(text, |secret| secret.len() >= 20 || (secret.len() >= 8 && is_mixed(secret)))
    }

    fn mask_where(&self, text: String, chosen: impl Fn(&str) -> bool) -> String {
        let mask =
            |text: String, secret: &String| if text.contains(secret) { text.replace(secret, "***") } else { text };
        locked(&self.0).iter().filter(|secret| !secret.is_empty() && chosen(secret)).fold(text, mask)
    }

    /// `name` says in an error whose value it is. The command and its output are never shown.
    pub async fn resolve(&self, name: &str, value: &Value) -> Result<String, String> {
        let line = match value {
            Value::Text(text) => return Ok(text.clone()),
            Value::Command(line) => line,
        };
        // pi runs these with bash on Windows too.
        let shell = if cfg!(windows) { "bash" } else { "/bin/sh" };
        let run =
            tokio::process::Command::new(shell).args(["-c", line]).stdin(Stdio::null()).kill_on_drop(true).output();
        let failed = |why: String| format!("the !command of {name} {why}; run it in a shell to see why");
        let output = match tokio::time::timeout(COMMAND_TIMEOUT, run).await {
            Ok(Ok(output)) if output.status.success() && !output.stdout.trim_ascii().is_empty() => output,
            Ok(Ok(output)) => return Err(failed(format!("gave no value ({})", output.status))),
            Ok(Err(error)) => return Err(failed(format!("could not be run ({error})"))),
            Err(_) => return Err(failed(format!("took more than {} s", COMMAND_TIMEOUT.as_secs()))),
        };
        let value = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        self.add(&value);
        Ok(value)
    }
}
