//! What a README leaves for its reader to fill in, such as `<YOUR_TOKEN>` or `/path/to/folder`.

use std::ops::Range;

use serde_json::{Value, json};

use super::naming::is_launcher;
use crate::config::credentials;
use crate::config::inputs::names_credential;
use crate::config::values::{self, Ids, Kind};
use crate::json;

const WORDS: [&str; 4] = ["YOUR", "YOURS", "CHANGEME", "PLACEHOLDER"];
/// Names of packages and tools have these too, so they count only beside a word for a credential, or one of the next.
const WEAK_WORDS: [&str; 3] = ["HERE", "REPLACE", "INSERT"];
const COMPANIONS: [&str; 4] = ["ME", "THIS", "GOES", "VALUE"];
const PATHS: [&str; 5] = ["path/to/", "/users/username", "/home/username", "path\\to\\", "\\users\\username"];
const LOGINS: [&str; 4] = ["username:password", "user:password", "user:pass", "myuser:mypassword"];

/// Puts a `${input:…}` in place of each, and describes those that are no secret.
pub fn replace(entry: &mut Value) {
    let mut ids = Ids::beside(entry);
    let mut declared = json::items(&entry["inputs"]).to_vec();
    let before = declared.len();
    values::visit(entry, |kind, name, text| {
        if text.contains("${") {
            return;
        }
        let value = value_in(kind, name, text);
        let (mut rewritten, mut copied) = (String::new(), 0);
        for sample in find(kind, name_before(name, text, value), value) {
            let Range { start, end } = json::range_in(text, sample);
            let is_whole = sample == value;
            let is_secret = !is_path(sample)
                && (names_credential(name_before(name, text, sample))
                    || names_credential(sample)
                    || credentials::parts(name, text).contains(&sample));
            let otherwise = match is_secret {
                _ if is_path(sample) => "path".to_owned(),
                _ if !is_whole => name_of(sample),
                true => "secret".to_owned(),
                false => "value".to_owned(),
            };
            let id = ids.next(if is_whole { name } else { "" }, &text[..start], &otherwise);
            if !is_secret {
                declared.push(json!({ "id": id, "description": format!("in place of {sample}"), "password": false }));
            }
            rewritten += &format!("{}${{input:{id}}}", &text[copied..start]);
            copied = end;
        }
        *text = rewritten + &text[copied..];
    });
    if declared.len() > before {
        entry["inputs"] = declared.into();
    }
}

/// The text less a `--flag=`, a header's name and a scheme such as `Bearer`.
fn value_in<'a>(kind: Kind, name: &str, text: &'a str) -> &'a str {
    let assigned = text.split_once('=').filter(|(key, _)| kind == Kind::Argument && !key.contains(['/', ' ', '<']));
    let header = text.split_once(':').filter(|_| name == "--header");
    credentials::without_scheme(header.or(assigned).map_or(text, |(_, value)| value.trim()))
}

/// The `key` of `key=part`, or else `name`.
fn name_before<'a>(name: &'a str, text: &'a str, part: &str) -> &'a str {
    let lead = text[..json::range_in(text, part).start].strip_suffix('=');
    lead.and_then(|lead| lead.rsplit(['?', '&', ',', ' ']).next()).unwrap_or(name)
}

/// `<your-host>` asks for `host`.
fn name_of(sample: &str) -> String {
    let words = credentials::words(sample).into_iter().filter(|word| !WORDS.contains(&word.as_str()));
    Some(words.take(4).collect::<Vec<_>>().join("-").to_lowercase())
        .filter(|it| !it.is_empty())
        .unwrap_or("value".into())
}

/// In order. Only the stand-in itself is asked for, so that the rest of a URL, a mount or a command line stays.
fn find<'a>(kind: Kind, name: &str, value: &'a str) -> Vec<&'a str> {
    let is_variable = value.bytes().all(|b| b.is_ascii_uppercase() || b == b'_') && names_credential(value);
    let is_unfilled = value.is_empty() || value == name || value.ends_with("...");
    if (is_unfilled && names_credential(name)) || (is_variable && credentials::is_credential(name, value)) {
        return vec![value];
    }
    let is_line = value.contains(" -") || value.split_once(' ').is_some_and(|(first, _)| is_launcher(first));
    let mut found = Vec::new();
    let mut rest = value;
    while !rest.is_empty() {
        let brackets = bracketed(rest).unwrap_or(rest.len()..rest.len());
        found.extend(unbracketed(&rest[..brackets.start], kind, is_line));
        found.extend(Some(&rest[brackets.clone()]).filter(|it| !it.is_empty()));
        rest = &rest[brackets.end..];
    }
    found
}

/// The first `<…>` or `{{…}}` that is no mail address.
fn bracketed(text: &str) -> Option<Range<usize>> {
    let between = |(open, close): (&str, &str)| {
        let start = text.find(open)?;
        Some(start..start + text[start..].find(close)? + close.len()).filter(|it| !text[it.clone()].contains('@'))
    };
    [("<", ">"), ("{{", "}}")].into_iter().filter_map(between).min_by_key(|place| place.start)
}

fn unbracketed(text: &str, kind: Kind, is_line: bool) -> Vec<&str> {
    let mut found = Vec::new();
    for field in text.split(|c| ",=?&@".contains(c) || (is_line && c == ' ')) {
        let login = field.rsplit("://").next().filter(|login| LOGINS.contains(login));
        if let Some(login) = login {
            found.extend(login.split(':'));
            continue;
        }
        for part in split_at_colons(field) {
            let is_on_disk = kind != Kind::Url && !part.starts_with("//");
            // A real folder may well be called `your-files`.
            let may_be_real =
                |name: &str| is_on_disk && part.starts_with(['/', '~']) && name.contains(char::is_lowercase);
            match is_on_disk && is_path(part) {
                true => found.push(part),
                false => found.extend(part.split('/').map(str::trim).filter(|it| is_telling(it) && !may_be_real(it))),
            }
        }
    }
    found
}

/// A drive's letter stays with its path.
fn split_at_colons(text: &str) -> Vec<&str> {
    let skipped = if matches!(text.get(1..3), Some(":\\" | ":/")) { 2 } else { 0 };
    match text[skipped..].find(':').map(|at| at + skipped) {
        Some(at) => [&text[..at]].into_iter().chain(text[at + 1..].split(':')).collect(),
        None => vec![text],
    }
}

fn is_telling(text: &str) -> bool {
    let words = credentials::words(text);
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(&word.as_str()));
    has(&WORDS)
        || (has(&WEAK_WORDS) && (has(&COMPANIONS) || names_credential(text)))
        || words.iter().any(|word| word.starts_with("XXX"))
        || text.contains("***")
}

fn is_path(text: &str) -> bool {
    PATHS.iter().any(|path| text.to_lowercase().contains(path))
}
