//! What a README leaves for its reader to fill in, such as `<YOUR_TOKEN>` or `/path/to/folder`.

use std::ops::Range;

use serde_json::{Value, json};

use crate::config::credentials;
use crate::config::inputs::names_credential;
use crate::config::values::{self, Ids, Kind};
use crate::json;

const WORDS: [&str; 7] = ["YOUR", "YOURS", "HERE", "CHANGEME", "PLACEHOLDER", "REPLACE", "INSERT"];
const PATHS: [&str; 5] = ["path/to/", "/users/username", "/home/username", "path\\to\\", "\\users\\username"];

/// Puts a `${input:…}` in place of each, and describes those that are no secret.
pub fn replace(entry: &mut Value) {
    let mut ids = Ids::beside(entry);
    let mut declared = json::items(&entry["inputs"]).to_vec();
    let before = declared.len();
    values::visit(entry, |kind, name, text| {
        let Some(place) = find(kind, name, text).filter(|_| !text.contains("${")) else { return };
        let sample = &text[place.clone()];
        let is_secret = names_credential(&format!("{name} {text}")) || credentials::is_credential(name, text);
        let is_secret = is_secret && !is_path(sample);
        let id = ids.next(
            name,
            &text[..place.start],
            if is_secret {
                "secret"
            } else if is_path(sample) {
                "path"
            } else {
                "value"
            },
        );
        if !is_secret {
            declared.push(json!({ "id": id, "description": format!("in place of {sample}"), "password": false }));
        }
        text.replace_range(place, &format!("${{input:{id}}}"));
    });
    if declared.len() > before {
        entry["inputs"] = declared.into();
    }
}

fn find(kind: Kind, name: &str, text: &str) -> Option<Range<usize>> {
    let value = match kind {
        // Only a part of a URL is asked for, so that the config still shows where it leads.
        Kind::Url => text.split(['/', '?', '&', '=']).find(|part| is_stand_in(part))?,
        Kind::Named => credentials::without_scheme(text),
        Kind::Argument => {
            let assigned = text.split_once('=').filter(|(key, _)| !key.contains(['/', ' ']));
            let header = text.split_once(':').filter(|_| name == "--header");
            credentials::without_scheme(header.or(assigned).map_or(text, |(_, value)| value.trim()))
        }
    };
    let is_blank_secret = (value.is_empty() || value == name || value.ends_with("...")) && names_credential(name);
    (is_blank_secret || is_stand_in(value)).then(|| json::range_in(text, value))
}

fn is_stand_in(text: &str) -> bool {
    let is_bracketed = |open, close| text.split_once(open).is_some_and(|(_, rest)| rest.contains(close));
    let is_telling = |word: &String| WORDS.contains(&word.as_str()) || word.starts_with("XXX");
    is_bracketed("<", ">")
        || is_bracketed("{{", "}}")
        || is_path(text)
        || credentials::words(text).iter().any(is_telling)
}

fn is_path(text: &str) -> bool {
    PATHS.iter().any(|path| text.to_lowercase().contains(path))
}
