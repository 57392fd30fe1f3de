//! The config files that a confined server is kept from.

use serde_json::Value;

use super::clients::{self, CLIENTS};
use super::document::Document;
use super::machine::Machine;
use super::source::Source;
use super::{credentials, sources};
use crate::json;
use crate::wit::config::ConfigFiles;

/// A project's file is part of its ordinary work, which git and searches read, unless it holds a credential.
pub fn config_files(machine: &Machine, sources: &[Source]) -> ConfigFiles {
    let mut paths: Vec<String> = sources.iter().map(|source| source.path.clone()).collect();
    paths.extend(sources::only_file(machine).map(|(path, _)| path));
    paths.extend([machine.in_agent("mcp.json"), machine.in_pi("mcp.json")]);
    paths.extend(machine.file_beside_agent());
    paths.extend(sources::mcporter_files(machine));
    paths.extend(sources::adapter_files(machine));
    paths.extend(CLIENTS.iter().flat_map(|client| clients::user_files(machine, client)));
    let of_clients = CLIENTS.iter().flat_map(|client| clients::project_files(client));
    let of_project = sources::PROJECT_FILES.iter().chain([&clients::SHARED_PROJECT_FILE]).chain(of_clients);
    paths.extend(of_project.map(|path| machine.in_project(path)));
    paths.sort();
    paths.dedup();
    let is_secret = |path: &String| {
        let is_clean = |document: Option<Document>| document.is_none_or(|it| !holds_credential("", &it.root));
        !machine.is_in_project(path) || !Document::read(machine, path).is_ok_and(is_clean)
    };
    let (secret, mut readable): (_, Vec<_>) = paths.into_iter().partition(is_secret);
    // pi runs the extensions in there, and takes its settings from there.
    readable.push(machine.in_project(".pi"));
    ConfigFiles { secret, readable }
}

fn holds_credential(name: &str, value: &Value) -> bool {
    let is_literal =
        |text: &String| !text.starts_with(['!', '$']) && !["${", "{env:", "{file:"].iter().any(|it| text.contains(it));
    match value {
        Value::String(text) => is_literal(text) && credentials::is_credential(name, text),
        Value::Array(items) => {
            let words: Vec<String> = json::strings(value).map(str::to_owned).collect();
            credentials::secrets_in_args(&words).iter().any(is_literal)
                || items.iter().any(|item| holds_credential("", item))
        }
        Value::Object(members) => members.iter().any(|(name, value)| holds_credential(name, value)),
        _ => false,
    }
}
