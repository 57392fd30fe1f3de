//! Copies another client's servers into the user's own file.

use serde_json::{Value, json};

use super::secrets;
use super::syntax::put;
use super::target::Target;
use crate::config::machine::Machine;
use crate::config::source::{self, identity, mentions};
use crate::config::{clients, entry, inputs, own_command, sources, translation, variables};
use crate::wit::refusals::Refusal;
use crate::wit::servers::Dialect;
use crate::{json, text};

pub fn adopt(machine: &Machine, client: &str) -> Result<String, Refusal> {
    let known = clients::CLIENTS.into_iter().find(|known| *known == client);
    let client = known
        .ok_or(format!("unknown client {}; choose from {}", json::quote(client), clients::CLIENTS.join(", ")))
        .map_err(Refusal::invalid)?;
    let own = sources::find(machine).sources;
    let target = Target::default(machine, false)?;
    let mut adopted = serde_json::Map::new();
    let mut said = Vec::new();
    for path in clients::user_files(machine, client) {
        let sources = source::read(machine, &path, Dialect::Mcporter, false, Some(client))?;
        // What Claude Code keeps for one project must not become every project's.
        let everywhere = sources.iter().filter(|source| !source.is_for_one_project());
        let entries = everywhere.flat_map(|source| source.entries().map(move |(name, entry)| (source, name, entry)));
        for (source, name, entry) in entries.filter(|(.., entry)| entry.is_object() && !entry::is_override(entry)) {
            let is_new = adopted.keys().all(|other| identity(other) != identity(name))
                && mentions(&own, name).all(|(source, ..)| source.client.is_some());
            let translated = translation::translate(machine, source, name, entry);
            let Some(entry) = own_command::unwrap(machine, translated, true).map(as_ours) else {
                said.push(format!("Left out {}: it runs pi-mcp serve.", text::line(name, 200)));
                continue;
            };
            match target.check(machine, name, &entry) {
                _ if !is_new => said.push(format!("Left out {}: the name is taken.", text::line(name, 200))),
                Ok(()) => {
                    adopted.insert(name.clone(), entry);
                }
                Err(why) => said.push(format!("Left out {why}.")),
            }
        }
    }
    if adopted.is_empty() {
        said.push(format!("No new server was found in {client}'s user-level files."));
    } else {
        let mut has_secrets = false;
        target.change(machine, |servers| {
            for (name, entry) in &mut adopted {
                let secrets = secrets::take_out(entry, target.dialect);
                has_secrets |= !secrets.is_empty();
                inputs::replace_all(machine, &inputs::owner(&target.path, target.in_project, name, entry), secrets)?;
                put(servers, name, entry);
            }
            Ok(())
        })?;
        let names = adopted.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        said.push(format!("Added {} to {}.", text::line(&names, 1000), machine.show(&target.path)));
        said.extend(has_secrets.then(|| format!("The secrets went to {}.", machine.show(&inputs::path(machine)))));
    }
    Ok(said.join("\n"))
}

/// Spells out what would mean something else in our own file.
fn as_ours(mut entry: Value) -> Value {
    // There, a variable that only passes on another is optional.
    for value in entry.get_mut("env").and_then(Value::as_object_mut).into_iter().flat_map(|env| env.values_mut()) {
        let name = value
            .as_str()
            .and_then(|text| text.strip_prefix("${")?.strip_suffix('}'))
            .map(|name| name.trim_start_matches("env:"));
        if let Some(name) = name.filter(|name| variables::is_name(name)) {
            *value = json!(format!("${{{name}:-}}"));
        }
    }
    entry["exposure"] = json!("index");
    entry
}
