//! Changes one setting of a server, in its entry or in an override.

use jsonc_parser::cst::{CstInputValue, CstObject};
use serde_json::Value;

use super::syntax::{input, member, put};
use super::target::Target;
use crate::config::keys::{self, Keys, table};
use crate::config::machine::Machine;
use crate::config::source::{Source, mentions};
use crate::config::{confinement, consent, entry, sources};
use crate::json;
use crate::wit::config::{Setting, ToolSwitch};
use crate::wit::servers::Dialect;

pub fn set(machine: &Machine, setting: &Setting) -> Result<String, String> {
    let sources = sources::find(machine).sources;
    let mut value = json::parse(&setting.value_json).ok_or("the value is not JSON")?;
    let mut definitions = mentions(&sources, &setting.server).filter(|(.., entry)| !entry::is_override(entry));
    if setting.key == "sandbox" && definitions.next().is_some_and(|(.., entry)| entry::is_component(machine, entry)) {
        return Err(format!("{} is a component, and so always strictly confined. Nothing was changed", setting.server));
    }
    if setting.key == "sandbox"
        && let Some(done) = set_level(machine, &sources, &setting.server, &value)?
    {
        return Ok(done);
    }
    let is_eligible = |source: &Source| {
        (source.in_project || !setting.in_project) && (setting.key != "sandbox" || !source.in_project)
    };
    let (target, name) = holder(machine, &sources, &setting.server, setting.in_project, is_eligible)?;
    if value == "native" && target.dialect == Dialect::Pi {
        value = "direct".into();
    }
    target.change(machine, |servers| {
        let entry = entry_in(servers, name);
        match (setting.key.as_str(), member(&entry, "disabled"), member(&entry, "enabled")) {
            ("enabled", Some(disabled), enabled) => {
                disabled.set_value(CstInputValue::Bool(value == false));
                enabled.into_iter().for_each(|enabled| enabled.set_value(input(&value)));
            }
            // The rules stay, for when the level is changed back.
            ("sandbox", ..) if let Some(rules) = entry.object_value("sandbox") => {
                put(&rules, "level", &value);
                let changed = entry.to_serde_value().unwrap_or_default();
                confinement::of_definition(machine, &changed).map_err(|why| format!("{why}. Nothing was changed"))?;
            }
            (key, ..) => put(&entry, key, &value),
        }
        Ok(())
    })?;
    Ok(format!("Saved to {}.", machine.show(&target.path)))
}

/// Records the level of a server that the project defines, unless an override of the user's decides it.
fn set_level(machine: &Machine, sources: &[Source], server: &str, level: &Value) -> Result<Option<String>, String> {
    let decides = |(source, _, entry): (&Source, &String, &Value)| {
        !source.in_project && entry::is_override(entry) && !entry["sandbox"].is_null()
    };
    let definition = mentions(sources, server).find(|(.., entry)| !entry::is_override(entry));
    let Some((source, name, _)) = definition.filter(|(source, ..)| source.in_project) else { return Ok(None) };
    if mentions(sources, server).any(decides) {
        return Ok(None);
    }
    consent::record_level(machine, &source.path, name, level.clone())?;
    Ok(Some("Saved for this project.".into()))
}

/// The entry of ours that decides a setting of this server, or the place for a new override.
fn holder<'a>(
    machine: &Machine,
    sources: &'a [Source],
    server: &'a str,
    in_project: bool,
    is_eligible: impl Fn(&Source) -> bool,
) -> Result<(Target, &'a str), String> {
    let ours = || mentions(sources, server).filter(|(source, ..)| source.client.is_none() && is_eligible(source));
    let definition = mentions(sources, server).find(|(.., entry)| !entry::is_override(entry));
    let is_imported = definition.is_some_and(|(source, ..)| source.client.is_some());
    // An override beats the definition. A server that is imported gets one, as its own file is not ours.
    let found = ours().find(|(.., entry)| entry::is_override(entry)).or_else(|| ours().next().filter(|_| !is_imported));
    Ok(match found {
        Some((source, name, _)) => (Target::of(source), name),
        None => (Target::default(machine, in_project)?, server),
    })
}

fn entry_in(servers: &CstObject, name: &str) -> CstObject {
    member(servers, name).and_then(|member| member.object_value()).unwrap_or_else(|| servers.object_value_or_set(name))
}

/// It goes by `blockedTools`, so that the tool gets its own exposure back.
pub fn switch_tool(machine: &Machine, switch: &ToolSwitch) -> Result<String, String> {
    let sources = sources::find(machine).sources;
    if switch.on {
        return unblock(machine, &sources, switch);
    }
    let (target, name) = holder(machine, &sources, &switch.server, false, |_| true)?;
    target.change(machine, |servers| {
        let blocked = entry_in(servers, name).array_value_or_create("blockedTools");
        blocked.ok_or("\"blockedTools\" is not a list. Nothing was changed")?.append(switch.tool.as_str().into());
        Ok(())
    })?;
    Ok(format!("Saved to {}.", machine.show(&target.path)))
}

/// Takes the tool's own name out of each list of ours that hides it. A pattern stays, since it hides others too.
fn unblock(machine: &Machine, sources: &[Source], switch: &ToolSwitch) -> Result<String, String> {
    let tool = &switch.tool;
    let mut paths = Vec::new();
    for (source, name, entry) in mentions(sources, &switch.server).filter(|(source, ..)| source.client.is_none()) {
        let keys = Keys::new(entry);
        let is_blocked = keys.read_all(table::BLOCKED_TOOLS, keys::list)?.concat().contains(tool);
        let is_hidden = keys.get(table::TOOL_EXPOSURE).is_some_and(|by_tool| by_tool[tool] == "hidden");
        if !is_blocked && !is_hidden {
            continue;
        }
        Target::of(source).change(machine, |servers| {
            let entry = entry_in(servers, name);
            for list in keys.written(table::BLOCKED_TOOLS).filter_map(|key| entry.array_value(key)) {
                let named =
                    list.elements().into_iter().filter(|item| item.to_serde_value().is_some_and(|it| it == **tool));
                named.for_each(|item| item.remove());
            }
            for by_tool in keys.written(table::TOOL_EXPOSURE).filter_map(|key| entry.object_value(key)) {
                member(&by_tool, tool).filter(|_| is_hidden).into_iter().for_each(|member| member.remove());
            }
            Ok(())
        })?;
        paths.push(machine.show(&source.path));
    }
    if paths.is_empty() {
        return Err(format!(
            "{tool} is hidden by a pattern, a list of allowed tools, a pin or another client's file. Change that to show it"
        ));
    }
    Ok(format!("Saved to {}.", paths.join(" and ")))
}
