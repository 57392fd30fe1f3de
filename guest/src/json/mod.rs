//! JSON from servers: its fields in either spelling, and repair of what common encoders get wrong.

mod hollow;
mod nesting;

use std::collections::BTreeMap;
use std::ops::Range;

use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;

pub use self::hollow::Hollow;
pub use self::nesting::parse;
use self::nesting::with_context;

/// Where `part`, which must be a slice of `text`, lies in it.
pub fn range_in(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// `text` as a JSON string.
pub fn quote(text: &str) -> String {
    serde_json::to_string(text).expect("a string always serializes")
}

/// Overwrites each escape of half a surrogate pair, which JavaScript writes when a string is cut inside
/// an emoji, with `\ufffd`.
pub fn mend_surrogates(bytes: &mut [u8]) {
    let unit = |bytes: &[u8], at: usize| {
        let digits = bytes.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok()
    };
    let finder = memchr::memmem::Finder::new(b"\\u");
    let mut from = 0;
    while let Some(at) = finder.find(&bytes[from..]).map(|offset| from + offset) {
        from = at + 2;
        let is_escape = || bytes[..at].iter().rev().take_while(|&&b| b == b'\\').count() % 2 == 0;
        match unit(bytes, at) {
            Some(0xd800..=0xdbff) if is_escape() && matches!(unit(bytes, at + 6), Some(0xdc00..=0xdfff)) => {
                from = at + 12
            }
            Some(0xd800..=0xdfff) if is_escape() => bytes[at + 2..at + 6].copy_from_slice(b"fffd"),
            _ => {}
        }
    }
}

/// Turns Python's `NaN` and `Infinity` into `null`, and escapes raw control characters and stray
/// backslashes in strings.
pub fn mend_literals(text: &str) -> String {
    let mut mended = String::with_capacity(text.len());
    let mut after_backslash = false;
    for (c, in_string) in with_context(text) {
        if after_backslash && !"\"\\/bfnrtu".contains(c) {
            mended.push('\\');
        }
        after_backslash = in_string && c == '\\' && !after_backslash;
        if in_string && c < ' ' {
            mended.push_str(&format!("\\u{:04x}", u32::from(c)));
            continue;
        }
        mended.push(c);
        if !in_string && let Some(word) = ["-Infinity", "Infinity", "NaN"].iter().find(|word| mended.ends_with(**word))
        {
            mended.truncate(mended.len() - word.len());
            mended.push_str("null");
        }
    }
    mended
}

/// A value as a person would write it: a string without its quotes, anything else as JSON.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The strings of an array; nothing for any other value.
pub fn strings(value: &Value) -> impl Iterator<Item = &str> {
    items(value).iter().filter_map(Value::as_str)
}

/// The items of an array; nothing for any other value.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Visits every string in `value`, at any depth.
pub fn for_each_string(value: &mut Value, visit: &mut impl FnMut(&mut String)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter_mut().for_each(|item| for_each_string(item, visit)),
        Value::Object(members) => members.values_mut().for_each(|member| for_each_string(member, visit)),
        _ => {}
    }
}

/// The names in the text of an object, whose values are not built; nothing for any other text.
pub fn keys(text: &str) -> Vec<String> {
    serde_json::from_str::<BTreeMap<String, IgnoredAny>>(text).unwrap_or_default().into_keys().collect()
}

/// `isError` as `is_error`, which servers send when they serialize a Python model without its aliases.
fn snake_case(name: &str) -> String {
    let mut spelling = String::with_capacity(name.len() + 2);
    for c in name.chars() {
        if c.is_ascii_uppercase() {
            spelling.push('_');
        }
        spelling.push(c.to_ascii_lowercase());
    }
    spelling
}

/// A field of an MCP object, by its camelCase name or else in snake_case.
pub fn field<'a>(object: &'a Value, name: &str) -> &'a Value {
    match &object[name] {
        Value::Null => &object[snake_case(name)],
        value => value,
    }
}

/// The fields of an MCP object, left as text, so that one of the wrong type or too deep costs only itself.
#[derive(Default)]
pub struct Fields<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Fields<'a> {
    /// Empty if the text is not an object.
    pub fn of(text: &'a str) -> Self {
        Self(serde_json::from_str(text).unwrap_or_default())
    }

    /// The values that are not null under the camelCase name, and then in snake_case.
    pub fn spellings(&self, name: &str) -> impl Iterator<Item = &'a RawValue> {
        let found = [self.0.get(name), self.0.get(&snake_case(name))];
        found.into_iter().flatten().copied().filter(|raw| raw.get() != "null")
    }

    pub fn raw(&self, name: &str) -> Option<&'a RawValue> {
        self.spellings(name).next()
    }

    /// Null if the field is missing or too deep.
    pub fn value(&self, name: &str) -> Value {
        self.raw(name).and_then(|raw| parse(raw.get())).unwrap_or_default()
    }

    /// Whether any field is none of `names`, in either spelling.
    pub fn has_other_than(&self, names: &[&str]) -> bool {
        self.0.keys().any(|key| names.iter().all(|name| key != name && *key != snake_case(name)))
    }
}

/// The members of an object; nothing for any other value.
pub fn members(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_read_in_either_spelling_or_both() {
        for text in
            [r#"{"mime_type":"a"}"#, r#"{"mime_type":"b","mimeType":"a"}"#, r#"{"mimeType":null,"mime_type":"a"}"#]
        {
            assert_eq!(field(&parse(text).unwrap(), "mimeType"), "a", "{text}");
            assert_eq!(Fields::of(text).value("mimeType"), "a", "{text}");
        }
    }

    #[test]
    fn only_unpaired_surrogates_are_replaced() {
        let mut bytes = br#""\ud83d \ud83d\ude00 \uDE00 \\ud83d""#.to_vec();
        mend_surrogates(&mut bytes);
        assert_eq!(serde_json::from_slice::<String>(&bytes).unwrap(), "\u{fffd} 😀 \u{fffd} \\ud83d");
    }

    #[test]
    fn python_literals_become_null_outside_strings() {
        assert_eq!(mend_literals("[NaN,-Infinity,\"NaN\t\"]"), r#"[null,null,"NaN\u0009"]"#);
        assert_eq!(mend_literals(r#""C:\Users\\me\n""#), r#""C:\\Users\\me\n""#);
    }
}
