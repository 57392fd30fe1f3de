//! A block of JSON or TOML from a README, whole or as a fragment, written for any client.

use serde_json::Value;

use super::draft::Draft;
use crate::config::{clients, document, entry, translation};
use crate::json;

pub fn is_block(text: &str) -> bool {
    let text = text.trim_start();
    let is_member = text.starts_with(['"', '“'])
        && text.split_once(':').is_some_and(|(key, _)| key.trim_end().ends_with(['"', '”']));
    text.starts_with(['{', '[']) || text.starts_with("//") || text.starts_with("/*") || is_member
}

pub fn read(text: &str) -> Result<Vec<Draft>, String> {
    let root = parse(text.trim()).map_err(|(line, cause)| {
        format!("line {line} of the block: {}", cause.replace("fix the file", "copy the whole block"))
    })?;
    let is_server = |value: &Value| value.is_object() && !entry::is_override(value);
    let draft = |name: Option<&str>, entry: &Value| {
        let mut entry = entry.clone();
        translation::translate_pasted(&root, &mut entry);
        entry.as_object_mut().map(|members| members.shift_remove("name"));
        Draft { name: name.map(str::to_owned), entry, in_project: false }
    };
    // A server may itself be named `url` or `type`.
    if is_server(&root) && json::members(&root).all(|(key, value)| key == "env" || !is_server(value)) {
        return Ok(vec![draft(root["name"].as_str(), &root)]);
    }
    let containers = clients::CONTAINERS.iter().map(|keys| keys.iter().fold(&root, |value, key| &value[key]));
    let lists = containers.filter(|list| !is_server(list)).chain([&root]);
    let servers_of = |list| json::members(list).filter(|(_, entry)| is_server(entry)).collect::<Vec<_>>();
    let servers = lists.map(servers_of).find(|servers| !servers.is_empty());
    let servers =
        servers.ok_or(format!("the block has no server: {}", entry::NEEDS_TARGET.replacen("it", "one", 1)))?;
    Ok(servers.into_iter().map(|(name, entry)| draft(Some(name), entry)).collect())
}

fn parse(text: &str) -> Result<Value, (usize, String)> {
    if text.starts_with('[') {
        return document::parse_toml(text);
    }
    let as_fragment = || document::parse_json(&format!("{{{text}\n}}"));
    if text.starts_with('"') || text.starts_with('“') {
        return as_fragment();
    }
    // After a comment it may be either.
    document::parse_json(text.trim_end_matches(',')).or_else(|error| as_fragment().map_err(|_| error))
}
