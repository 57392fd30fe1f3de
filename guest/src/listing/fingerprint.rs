//! A definition as lines that can be compared, and their hash. Stored pins depend on both.

use std::collections::BTreeSet;

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::wit::reports::Fingerprint;
use crate::{digest, json};

/// A path is repeated on every line below it, so a longer one is replaced by its hash.
const MAX_PATH_BYTES: usize = 200;

struct Lines {
    hasher: Sha256,
    is_first: bool,
    text: String,
    max_text_bytes: usize,
}

/// The hash covers all of the definition, and the text its first `max_text_bytes`.
pub fn fingerprint(mut definition: Value, max_text_bytes: usize) -> Fingerprint {
    definition.sort_all_objects();
    let mut lines = Lines { hasher: Sha256::new(), is_first: true, text: String::new(), max_text_bytes };
    lines.flatten("", &definition);
    Fingerprint { hash: hex::encode(lines.hasher.finalize()), text: lines.text }
}

impl Lines {
    /// One line for each value, behind its path.
    fn flatten(&mut self, path: &str, value: &Value) {
        let below = |key: &str| {
            let whole = if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
            if whole.len() > MAX_PATH_BYTES { format!("…{}", &digest::sha256(whole)[..16]) } else { whole }
        };
        match value {
            Value::Null => {}
            Value::Object(members) if !members.is_empty() => {
                members.iter().for_each(|(key, member)| self.flatten(&below(key), member));
            }
            // Servers build these from sets, in any order.
            Value::Array(items) if path.ends_with(".required") || path.ends_with(".enum") => {
                let sorted: BTreeSet<String> = items.iter().map(Value::to_string).collect();
                self.push(path, &Vec::from_iter(sorted).join(", "));
            }
            Value::Array(items) if !items.is_empty() => {
                items.iter().enumerate().for_each(|(i, item)| self.flatten(&below(&i.to_string()), item));
            }
            other => self.push(path, &json::plain(other)),
        }
    }

    fn push(&mut self, path: &str, value: &str) {
        let separator = if std::mem::take(&mut self.is_first) { "" } else { "\n" };
        for part in [separator, path, ": ", value] {
            self.hasher.update(part);
            self.text += &part[..part.floor_char_boundary(self.max_text_bytes - self.text.len())];
        }
    }
}
