//! Typed access to an entry's keys, under every spelling that the supported formats use.

use std::cell::RefCell;
use std::collections::BTreeSet;

use serde_json::Value;

use crate::wit::servers::Exposure;
use crate::{json, text};

pub struct Keys<'a> {
    /// Each key as written, without case and separators, and its value.
    members: Vec<(&'a str, String, &'a Value)>,
    asked: RefCell<BTreeSet<&'static str>>,
}

/// `baseUrl`, `base_url` and `base-url` are one key.
fn is_spelling(squashed: &str, name: &str) -> bool {
    squashed.eq_ignore_ascii_case(name)
}

impl<'a> Keys<'a> {
    pub fn new(entry: &'a Value) -> Self {
        let members =
            json::members(entry).map(|(key, value)| (key.as_str(), key.replace(['_', '-'], ""), value)).collect();
        Self { members, asked: RefCell::default() }
    }

    /// The first of `names` that is present and not null, with the key as it was written.
    pub fn find(&self, names: &[&'static str]) -> Option<(&'a str, &'a Value)> {
        self.asked.borrow_mut().extend(names);
        let lookup =
            |name: &&str| self.members.iter().find(|(_, key, value)| is_spelling(key, name) && !value.is_null());
        names.iter().find_map(lookup).map(|(key, _, value)| (*key, *value))
    }

    pub fn get(&self, names: &[&'static str]) -> Option<&'a Value> {
        self.find(names).map(|(_, value)| value)
    }

    /// Fails with `"key" must be <expected>` if `read` refuses the value.
    pub fn read<T>(
        &self,
        names: &[&'static str],
        expected: &str,
        read: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<Option<T>, String> {
        self.find(names)
            .map(|(key, value)| read(value).ok_or_else(|| format!("\"{key}\" must be {expected}")))
            .transpose()
    }

    pub fn text(&self, names: &[&'static str]) -> Result<Option<&'a str>, String> {
        Ok(self.read(names, "a string", Value::as_str)?.filter(|text| !text.trim().is_empty()))
    }

    pub fn flag(&self, names: &[&'static str]) -> Result<Option<bool>, String> {
        self.read(names, "true or false", |value| json::plain(value).parse().ok())
    }

    /// A duration in milliseconds, from a number of `unit_ms`.
    pub fn duration(&self, names: &[&'static str], unit_ms: f64) -> Result<Option<u32>, String> {
        let number = |value| json::plain(value).parse::<f64>().ok().filter(|n| *n >= 0.0);
        Ok(self
            .read(names, "a number that is not negative", number)?
            .map(|n| (n * unit_ms).ceil() as u32)
            .filter(|&ms| ms > 0))
    }

    pub fn list(&self, names: &[&'static str]) -> Result<Option<Vec<String>>, String> {
        self.read(names, "a list of strings", |value| value.as_array()?.iter().map(scalar).collect())
    }

    /// A null leaves its name out.
    pub fn pairs(&self, names: &[&'static str]) -> Result<Vec<(String, String)>, String> {
        let pairs = |value: &Value| {
            value
                .as_object()?
                .iter()
                .filter(|(_, it)| !it.is_null())
                .map(|(name, it)| Some((name.clone(), scalar(it)?)))
                .collect()
        };
        Ok(self.read(names, "an object of strings", pairs)?.unwrap_or_default())
    }

    /// Keys that nothing asked for and that look like a slip for one that was.
    pub fn slips(&self) -> Vec<String> {
        let asked = self.asked.borrow();
        let unknown = self.members.iter().filter(|(_, key, _)| !asked.iter().any(|name| is_spelling(key, name)));
        let suggest = |(key, ..): &(&str, String, &Value)| {
            let near = asked
                .iter()
                .find(|name| strsim::osa_distance(&name.to_lowercase(), &key.to_lowercase()) <= 1 + key.len() / 8)?;
            Some(format!("\"{}\" is not a known key; did you mean \"{near}\"?", text::line(key, 60)))
        };
        unknown.filter_map(suggest).collect()
    }
}

/// People leave the quotes off ports and flags.
pub fn scalar(value: &Value) -> Option<String> {
    (!value.is_array() && !value.is_object() && !value.is_null()).then(|| json::plain(value))
}

pub const EXPOSURES: &str = "one of direct, native, codemode, deferred, match, index, on-demand, hidden";

pub fn exposure(value: &Value) -> Option<Exposure> {
    Some(match value.as_str()? {
        "direct" | "native" => Exposure::Native,
        "codemode" | "codemode-deferred" => Exposure::Codemode,
        "deferred" => Exposure::Deferred,
        "match" => Exposure::Match,
        "index" => Exposure::Index,
        "on-demand" => Exposure::OnDemand,
        "hidden" => Exposure::Hidden,
        _ => return None,
    })
}
