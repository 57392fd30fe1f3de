//! The values of an entry that go to its server, and that may hold a `${input:…}`.

use serde_json::Value;

use super::entry::is_shell_script;
use super::keys::{Keys, table};
use crate::json;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A variable, a header or a token.
    Named,
    Argument,
    Url,
}

/// Visits each with the name that it goes by, which for an argument is the flag before it, or else empty.
pub fn visit(entry: &mut Value, mut visit: impl FnMut(Kind, &str, &mut String)) {
    let original = entry.clone();
    let keys = Keys::new(&original);
    for key in keys.written(table::ENV).chain(keys.written(table::HEADERS)) {
        for (name, value) in entry[key].as_object_mut().into_iter().flatten() {
            json::for_each_string(value, &mut |text| visit(Kind::Named, name, text));
        }
    }
    for key in keys.written(table::BEARER_TOKEN).chain(keys.written(table::FLAT_CLIENT_SECRET)) {
        json::for_each_string(&mut entry[key], &mut |text| visit(Kind::Named, key, text));
    }
    for (object, secret) in [(table::OAUTH, table::CLIENT_SECRET), (table::AUTH, table::CURSOR_CLIENT_SECRET)] {
        let Some(written) = keys.written(object).next() else { continue };
        for key in keys.within(object).written(secret) {
            json::for_each_string(&mut entry[written][key], &mut |text| visit(Kind::Named, key, text));
        }
    }
    for key in keys.written(table::URL) {
        json::for_each_string(&mut entry[key], &mut |text| visit(Kind::Url, "", text));
    }
    let mut words: Vec<String> = Vec::new();
    for key in keys.written(table::COMMAND).chain(keys.written(table::ARGS)) {
        json::for_each_string(&mut entry[key], &mut |word| {
            let flag = words.last().filter(|last| last.starts_with('-') && !last.contains('=')).cloned();
            words.push(word.clone());
            // A shell's script is left to that shell.
            if !is_shell_script(&words, words.len() - 1) {
                visit(Kind::Argument, &flag.filter(|_| !word.starts_with('-')).unwrap_or_default(), word);
            }
        });
    }
}

/// Gives each `${input:…}` of one entry an ID of its own.
#[derive(Default)]
pub struct Ids(Vec<String>);

impl Ids {
    /// Without those that the entry has already.
    pub fn beside(entry: &Value) -> Self {
        let text = entry.to_string();
        Self(text.split("${input:").skip(1).filter_map(|rest| Some(rest.split_once('}')?.0.to_owned())).collect())
    }

    /// `name` is what [`visit`] gave, and `before` the text in front of the value, such as `--key=`.
    pub fn next(&mut self, name: &str, before: &str, otherwise: &str) -> String {
        let is_part = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        let assigned = before.strip_suffix('=').and_then(|lead| lead.rsplit(|c| !is_part(c)).next());
        let stem = assigned.unwrap_or(name).trim_start_matches('-').replace(|c| !is_part(c), "_");
        let stem = if stem.len() > 1 { stem } else { otherwise.to_owned() };
        let numbered = (2..).map(|number| format!("{stem}-{number}"));
        let id = [stem.clone()].into_iter().chain(numbered).find(|id| !self.0.contains(id)).unwrap_or_default();
        self.0.push(id.clone());
        id
    }
}
