//! Remembers each tool's definition as it was first seen or last accepted, to notice a change.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::known::Tool;
use crate::wit::servers::Profile;
use crate::wit::storage::{File, Patch};
use crate::{digest, json, text};

const MAX_DIFFERENCE_LINES: usize = 200;

#[derive(Deserialize, Serialize)]
pub struct Definition {
    pub hash: String,
    /// To show what changed.
    lines: Vec<String>,
}

impl Definition {
    pub fn of(mut whole: Value) -> Self {
        whole.sort_all_objects();
        let mut lines = Vec::new();
        flatten("", &whole, &mut lines);
        Self { hash: digest::sha256(lines.join("\n")), lines }
    }
}

#[derive(Deserialize, Serialize)]
struct Pin {
    accepted: Definition,
    /// The change that the user has been told of.
    #[serde(skip_serializing_if = "Option::is_none")]
    told: Option<Definition>,
}

/// By tool.
pub type Definitions = BTreeMap<String, Definition>;
type Record = BTreeMap<String, Pin>;

#[derive(Default)]
pub struct Review {
    /// Each changed tool, with the lines that went (`-`) and came (`+`).
    pub changed: BTreeMap<String, String>,
    /// Those that the user has not been told of.
    pub untold: Vec<String>,
}

pub struct Pins {
    /// Not parsed until a record is needed, which most starts never do.
    bytes: Vec<u8>,
    records: BTreeMap<String, Box<RawValue>>,
    unsaved: BTreeSet<String>,
}

impl Pins {
    pub fn new(bytes: Vec<u8>) -> Self {
        Self { bytes, records: BTreeMap::new(), unsaved: BTreeSet::new() }
    }

    /// Pins tools that are new, and with `accept` those that changed. A withdrawn tool keeps its pin, so
    /// that it cannot come back changed as a new one. `listed` is empty for tools from the cache.
    pub fn review(&mut self, profile: &Profile, tools: &[Tool], mut listed: Definitions, accept: bool) -> Review {
        if !self.bytes.is_empty() {
            self.records = serde_json::from_slice(&std::mem::take(&mut self.bytes)).unwrap_or_default();
        }
        let key = format!("{}|{}", profile.name, profile.source);
        let mut record: Record =
            self.records.get(&key).and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default();
        let (mut review, mut is_altered) = (Review::default(), false);
        for tool in tools {
            let is_present = |definition: &Definition| definition.hash == tool.hash;
            let mut present =
                || listed.remove(&tool.name).unwrap_or(Definition { hash: tool.hash.clone(), lines: Vec::new() });
            match record.get_mut(&tool.name) {
                Some(pin) if is_present(&pin.accepted) => continue,
                Some(pin) if accept => pin.accepted = pin.told.take().filter(is_present).unwrap_or_else(present),
                Some(Pin { accepted, told }) => {
                    told.take_if(|told| !is_present(told));
                    let is_news = told.is_none();
                    let lines = &told.get_or_insert_with(present).lines;
                    review.changed.insert(tool.name.clone(), difference(&accepted.lines, lines));
                    if !is_news {
                        continue;
                    }
                    review.untold.push(tool.shown_name());
                }
                None => drop(record.insert(tool.name.clone(), Pin { accepted: present(), told: None })),
            }
            is_altered = true;
        }
        if let Some(raw) = is_altered.then(|| serde_json::value::to_raw_value(&record).ok()).flatten() {
            self.records.insert(key.clone(), raw);
            self.unsaved.insert(key);
        }
        review
    }

    pub fn patch(&mut self) -> Option<Patch> {
        let member = |key: String| (key.clone(), self.records.get(&key).map(|raw| raw.get().to_owned()));
        let members: Vec<_> = std::mem::take(&mut self.unsaved).into_iter().map(member).collect();
        (!members.is_empty()).then_some(Patch { file: File::Pins, clear: false, members })
    }
}

/// One line for each value, or each line of a text, behind its path.
fn flatten(path: &str, value: &Value, lines: &mut Vec<String>) {
    // A path is repeated on every line below it, so a long one is cut.
    let below = |key: &str| {
        let whole = if path.is_empty() { key.to_owned() } else { format!("{path}.{key}") };
        if whole.len() > 200 { format!("…{}", &digest::sha256(whole)[..16]) } else { whole }
    };
    match value {
        Value::Null => {}
        Value::Object(members) if !members.is_empty() => {
            members.iter().for_each(|(key, member)| flatten(&below(key), member, lines))
        }
        // Servers build these from sets, in any order.
        Value::Array(items) if path.ends_with(".required") || path.ends_with(".enum") => {
            lines.push(format!(
                "{path}: {}",
                items.iter().map(Value::to_string).collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join(", ")
            ));
        }
        Value::Array(items) if !items.is_empty() => {
            items.iter().enumerate().for_each(|(i, item)| flatten(&below(&i.to_string()), item, lines))
        }
        other => lines.push(format!("{path}: {}", json::plain(other))),
    }
}

/// Invisible characters are spelt out, since they may be the whole of the change.
fn difference(before: &[String], after: &[String]) -> String {
    let split = |lines: &[String]| lines.iter().flat_map(|line| line.lines()).map(str::to_owned).collect::<Vec<_>>();
    let (before, after) = (split(before), split(after));
    let only = |mark: char, these: &[String], those: &[String]| {
        let those: BTreeSet<&String> = those.iter().collect();
        let visible = |c: char| {
            if text::is_plain(c.encode_utf8(&mut [0; 4])) { c.to_string() } else { c.escape_unicode().to_string() }
        };
        let show = |line: &String| {
            format!("{mark} {}", line.chars().take(2 * text::MAX_DESCRIPTION_CHARS).map(visible).collect::<String>())
        };
        these.iter().filter(|line| !those.contains(line)).take(MAX_DIFFERENCE_LINES).map(show).collect::<Vec<_>>()
    };
    [only('-', &before, &after), only('+', &after, &before)].concat().join("\n")
}
