//! Typed access to an entry's keys, under every spelling that the supported formats use.

mod shape;
pub mod table;
mod unknown;

#[cfg(test)]
mod json_schema;

use serde_json::Value;

pub use self::shape::Key;
pub use self::unknown::Unknown;
use crate::json;
use crate::wit::servers::Exposure;

pub struct Keys<'a> {
    members: Vec<Member<'a>>,
}

struct Member<'a> {
    written: &'a str,
    squashed: String,
    value: &'a Value,
}

/// `baseUrl`, `base_url` and `base-url` are one key.
fn squash(name: &str) -> String {
    name.chars().filter(|c| !matches!(c, '_' | '-')).map(|c| c.to_ascii_lowercase()).collect()
}

impl Member<'_> {
    fn is_named(&self, name: &str) -> bool {
        name.bytes().filter(|&b| b != b'_').map(|b| b.to_ascii_lowercase()).eq(self.squashed.bytes())
    }
}

impl<'a> Keys<'a> {
    pub fn new(entry: &'a Value) -> Self {
        let member = |(written, value): (&'a String, _)| Member { written, squashed: squash(written), value };
        Self { members: json::members(entry).filter(|(_, value)| !value.is_null()).map(member).collect() }
    }

    /// The members that spell `key`, the one that counts first.
    fn spellings(&self, key: &Key) -> impl Iterator<Item = &Member<'a>> {
        key.names.iter().flat_map(|name| self.members.iter().filter(|member| member.is_named(name)))
    }

    pub fn get(&self, key: &Key) -> Option<&'a Value> {
        self.spellings(key).next().map(|member| member.value)
    }

    /// Each spelling of the key that is there, as it is written.
    pub fn written(&self, key: &Key) -> impl Iterator<Item = &'a str> {
        self.spellings(key).map(|member| member.written)
    }

    /// Whether the key is there under its first name.
    pub fn has_main_name(&self, key: &Key) -> bool {
        self.members.iter().any(|member| member.is_named(key.names[0]))
    }

    /// The keys of the object under `key`; none if it is not an object.
    pub fn within(&self, key: &Key) -> Self {
        Self::new(self.get(key).unwrap_or(&Value::Null))
    }

    /// The value under each spelling that is present. Fails with `"key" must be ...` if `read` refuses one.
    pub fn read_all<T>(&self, key: &Key, read: impl Fn(&'a Value) -> Option<T>) -> Result<Vec<T>, String> {
        self.spellings(key).map(|member| read(member.value).ok_or_else(|| refusal(member, key))).collect()
    }

    /// The value under the spelling that counts. Fails with `"key" must be ...` if `read` refuses it.
    pub fn read<T>(&self, key: &Key, read: impl FnOnce(&'a Value) -> Option<T>) -> Result<Option<T>, String> {
        self.spellings(key).next().map(|member| read(member.value).ok_or_else(|| refusal(member, key))).transpose()
    }

    pub fn text(&self, key: &Key) -> Result<Option<&'a str>, String> {
        Ok(self.read(key, Value::as_str)?.filter(|text| !text.trim().is_empty()))
    }

    pub fn flag(&self, key: &Key) -> Result<Option<bool>, String> {
        self.read(key, flag)
    }

    /// A duration in milliseconds, from a number of `unit_ms`. Zero counts as none.
    pub fn duration(&self, key: &Key, unit_ms: f64) -> Result<Option<u32>, String> {
        let number = self.read(key, |value| json::plain(value).parse::<f64>().ok().filter(|n| *n >= 0.0))?;
        Ok(number.map(|n| (n * unit_ms).ceil() as u32).filter(|&ms| ms > 0))
    }

    pub fn list(&self, key: &Key) -> Result<Option<Vec<String>>, String> {
        self.read(key, list)
    }

    /// A null leaves its name out.
    pub fn pairs(&self, key: &Key) -> Result<Vec<(String, String)>, String> {
        let pairs = |value: &Value| {
            let given = value.as_object()?.iter().filter(|(_, it)| !it.is_null());
            given.map(|(name, it)| Some((name.clone(), scalar(it)?))).collect()
        };
        Ok(self.read(key, pairs)?.unwrap_or_default())
    }

    /// The members that are none of `known`, less comments.
    pub fn others(&self, known: &[&Key]) -> impl Iterator<Item = Unknown<'a>> {
        let is_known = |member: &Member| known.iter().flat_map(|key| key.names).any(|name| member.is_named(name));
        let others = self.members.iter().filter(move |member| !is_known(member) && !is_comment(member.written));
        others.map(|member| Unknown::new(member.written, member.squashed.clone(), member.value))
    }
}

fn refusal(member: &Member, key: &Key) -> String {
    format!("\"{}\" must be {}", member.written, key.shape.expected())
}

/// JSON has no comments, so people write them as members.
pub fn is_comment(name: &str) -> bool {
    name.starts_with(['/', '_', '#'])
}

/// People leave the quotes off ports and flags.
fn scalar(value: &Value) -> Option<String> {
    (!value.is_array() && !value.is_object() && !value.is_null()).then(|| json::plain(value))
}

pub fn flag(value: &Value) -> Option<bool> {
    json::plain(value).parse().ok()
}

pub fn list(value: &Value) -> Option<Vec<String>> {
    value.as_array()?.iter().map(scalar).collect()
}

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
