//! Changes a config file as the user asked, keeping its comments, layout and placeholders.

use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::{Value, json};

use super::clients;
use super::consent::{self, Gate};
use super::document::{self, Document, JSONC};
use super::entry::{self, Place, Reader};
use super::machine::Machine;
use super::source::{self, Source, identity, mentions};
use super::{confinement, own_command, sources, translation, variables};
use crate::wit::config::{Addition, Change, Decision, Setting};
use crate::wit::servers::Dialect;
use crate::{json, text};

pub fn edit(machine: &Machine, change: Change) -> Result<String, String> {
    match change {
        Change::Set(setting) => set(machine, &setting),
        Change::Add(addition) => add(machine, &addition),
        Change::Remove(name) => remove(machine, &name),
        Change::Adopt(client) => adopt(machine, &client),
        Change::Decide(decision) => {
            consent::record(machine, &decision)?;
            Ok(format!(
                "{} is {}.",
                machine.show(&decision.path),
                match (decision.allow, decision.confine) {
                    (true, true) => "allowed, with its servers strictly confined",
                    (true, false) => "allowed",
                    (false, _) => "ignored until it changes",
                }
            ))
        }
        Change::DisableBuiltin => disable_builtin(machine),
    }
}

/// A list of servers that may be edited.
struct Target {
    path: String,
    container: Vec<String>,
    dialect: Dialect,
    in_project: bool,
}

impl Target {
    fn of(source: &Source) -> Self {
        Self {
            path: source.path.clone(),
            container: source.container.clone(),
            dialect: source.dialect,
            in_project: source.in_project,
        }
    }

    /// Where new entries go.
    fn default(machine: &Machine, in_project: bool) -> Result<Self, String> {
        let (path, dialect, in_project) = match sources::only_file(machine) {
            Some((path, dialect)) => (path, dialect, false),
            None if in_project => (machine.in_project(".pi/mcp.json"), Dialect::Pi, true),
            None => (machine.in_pi("mcp.json"), Dialect::Flat, false),
        };
        let container = if dialect == Dialect::Flat { Vec::new() } else { vec!["mcpServers".to_owned()] };
        let existing = source::read(machine, &path, dialect, in_project, None)?;
        let in_use = existing.first().filter(|source| json::members(&source.document.root).next().is_some());
        Ok(in_use.map_or(Self { path, container, dialect, in_project }, Self::of))
    }

    /// Fails if the entry would not load from here.
    fn check(&self, machine: &Machine, name: &str, entry: &Value) -> Result<(), String> {
        let in_project = self.in_project;
        let place = Place {
            path: self.path.clone(),
            dialect: self.dialect,
            in_project,
            is_for_project: in_project,
            imported: false,
        };
        let gate = Gate::new(machine);
        let reader = Reader::new(machine, &gate, &[]);
        let read = confinement::of_definition(entry).and_then(|sandbox| reader.read(name, entry, &place, &sandbox));
        read.map(drop).map_err(|why| text::line(&format!("server {}: {why}", json::quote(name)), 1000))
    }

    /// The user's own edit does not cost them the consent that the file had.
    fn change(&self, machine: &Machine, change: impl FnOnce(&CstObject) -> Result<(), String>) -> Result<(), String> {
        let read = || source::read(machine, &self.path, self.dialect, self.in_project, None);
        let was_allowed = Gate::new(machine).withholds_servers(&read()?).is_none();
        rewrite(machine, &self.path, |root| {
            change(&self.container.iter().fold(root.clone(), |object, key| object.object_value_or_set(key)))
        })?;
        if was_allowed && Gate::new(machine).withholds_servers(&read()?).is_some() {
            let hash = consent::hash_of_servers(&read()?);
            let confine = Gate::new(machine).confines(&self.path);
            consent::record(machine, &Decision { path: self.path.clone(), hash, allow: true, confine })?;
        }
        Ok(())
    }
}

fn rewrite(machine: &Machine, path: &str, change: impl FnOnce(&CstObject) -> Result<(), String>) -> Result<(), String> {
    let untouched = |why: String| format!("{why}. Nothing was changed");
    let text = match Document::read(machine, path).map_err(untouched)? {
        Some(document) if document.damaged => return Err(untouched(format!("{} is not UTF-8", machine.show(path)))),
        Some(document) if let Some(why) = document.repetition(machine, path) => return Err(untouched(why)),
        Some(document) => document.text,
        None => "{\n}\n".to_owned(),
    };
    let root = CstRootNode::parse(&text, &JSONC).map_err(|error| untouched(error.to_string()))?;
    change(&root.object_value_or_set())?;
    machine
        .files
        .write(path, root.to_string().as_bytes())
        .map_err(|why| untouched(format!("{}: {why}", machine.show(path))))
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(members) => {
            CstInputValue::Object(members.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}

/// The last of a name, which is the one that counts.
fn member(object: &CstObject, name: &str) -> Option<jsonc_parser::cst::CstObjectProp> {
    object
        .properties()
        .into_iter()
        .rfind(|member| member.name().and_then(|it| it.decoded_value().ok()).as_deref() == Some(name))
}

fn put(object: &CstObject, key: &str, value: &Value) {
    match member(object, key) {
        Some(member) => member.set_value(input(value)),
        None => {
            object.append(key, input(value));
        }
    }
}

fn set(machine: &Machine, setting: &Setting) -> Result<String, String> {
    let sources = sources::find(machine).sources;
    let mut value = json::parse(&setting.value_json).ok_or("the value is not JSON")?;
    if setting.key == "sandbox"
        && let Some(done) = set_level(machine, &sources, &setting.server, &value)?
    {
        return Ok(done);
    }
    let ours = || {
        mentions(&sources, &setting.server)
            .filter(|(source, ..)| source.client.is_none() && (source.in_project || !setting.in_project))
            .filter(|(source, ..)| setting.key != "sandbox" || !source.in_project)
    };
    let is_imported = mentions(&sources, &setting.server)
        .find(|(.., entry)| !entry::is_override(entry))
        .is_some_and(|(source, ..)| source.client.is_some());
    // An override beats the definition. A server that is imported gets one, as its own file is not ours.
    let holder =
        ours().find(|(.., entry)| entry::is_override(entry)).or_else(|| ours().next().filter(|_| !is_imported));
    let (target, name) = match holder {
        Some((source, name, _)) => (Target::of(source), name),
        None => (Target::default(machine, setting.in_project)?, &setting.server),
    };
    if value == "native" && target.dialect == Dialect::Pi {
        value = "direct".into();
    }
    target.change(machine, |servers| {
        let entry = member(servers, name)
            .and_then(|member| member.object_value())
            .unwrap_or_else(|| servers.object_value_or_set(name));
        match (setting.key.as_str(), member(&entry, "disabled"), member(&entry, "enabled")) {
            ("enabled", Some(disabled), enabled) => {
                disabled.set_value(CstInputValue::Bool(value == false));
                enabled.into_iter().for_each(|enabled| enabled.set_value(input(&value)));
            }
            // The rules stay, for when the level is changed back.
            ("sandbox", ..) if let Some(rules) = entry.object_value("sandbox") => {
                put(&rules, "level", &value);
                let changed = entry.to_serde_value().unwrap_or_default();
                confinement::of_definition(&changed).map_err(|why| format!("{why}. Nothing was changed"))?;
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

fn add(machine: &Machine, addition: &Addition) -> Result<String, String> {
    let name = &addition.name;
    let target = Target::default(machine, addition.in_project)?;
    let entry = json::parse(&addition.entry_json).ok_or("the entry is not JSON")?;
    target.check(machine, name, &entry)?;
    let sources = sources::find(machine).sources;
    let taken = |path: &str| {
        format!(
            "{} already has a server {}; remove it first, or choose another name",
            machine.show(path),
            json::quote(name)
        )
    };
    if let Some((source, ..)) =
        mentions(&sources, name).find(|(source, ..)| source.client.is_none() && source.in_project == target.in_project)
    {
        return Err(taken(&source.path));
    }
    target.change(machine, |servers| {
        if member(servers, name).is_some() {
            return Err(taken(&target.path));
        }
        put(servers, name, &entry);
        Ok(())
    })?;
    Ok(format!("Added {name} to {}.", machine.show(&target.path)))
}

fn remove(machine: &Machine, name: &str) -> Result<String, String> {
    let found = sources::find(machine);
    let Some((source, name, _)) = mentions(&found.sources, name).next() else {
        return Err([format!("no config file in use has a server {}", json::quote(name))]
            .into_iter()
            .chain(found.problems)
            .collect::<Vec<_>>()
            .join("\n"));
    };
    if let Some(client) = source.client {
        return Err(format!(
            "{name} belongs to {client}; remove it in {}, or disable it here",
            machine.show(&source.path)
        ));
    }
    // A project file that is broken or not yet trusted may hold the entry that the user means.
    let is_unread = |path: &String| found.sources.iter().all(|source| source.path != *path);
    let names_it = |path: &String| {
        document::read_text(machine, path)
            .is_ok_and(|read| read.is_some_and(|(text, _)| text.contains(&json::quote(name))))
    };
    let project_files = sources::PROJECT_FILES.map(|path| machine.in_project(path));
    if let Some(path) = project_files
        .iter()
        .find(|path| !source.in_project && sources::only_file(machine).is_none() && is_unread(path) && names_it(path))
    {
        return Err(format!(
            "{name} is also in {}, which is not in use. Fix or trust that file, or run this in another folder",
            machine.show(path)
        ));
    }
    Target::of(source).change(machine, |servers| {
        std::iter::from_fn(|| member(servers, name)).for_each(|member| member.remove());
        Ok(())
    })?;
    Ok(format!("Removed {name} from {}.", machine.show(&source.path)))
}

fn adopt(machine: &Machine, client: &str) -> Result<String, String> {
    let known = clients::CLIENTS.into_iter().find(|known| *known == client);
    let client =
        known.ok_or(format!("unknown client {}; choose from {}", json::quote(client), clients::CLIENTS.join(", ")))?;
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
        target.change(machine, |servers| {
            adopted.iter().for_each(|(name, entry)| put(servers, name, entry));
            Ok(())
        })?;
        let names = adopted.keys().map(String::as_str).collect::<Vec<_>>().join(", ");
        said.push(format!("Added {} to {}.", text::line(&names, 1000), machine.show(&target.path)));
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

fn disable_builtin(machine: &Machine) -> Result<String, String> {
    const SWITCH: &str = "-builtin:mcp";
    let path = machine.in_agent("settings.json");
    rewrite(machine, &path, |settings| {
        let extensions = settings
            .array_value_or_create("extensions")
            .ok_or(format!("\"extensions\" in {} is not a list", machine.show(&path)))?;
        if !extensions.elements().iter().any(|item| item.to_serde_value().is_some_and(|item| item == SWITCH)) {
            extensions.append(SWITCH.into());
        }
        Ok(())
    })?;
    Ok(format!(
        "Added \"{SWITCH}\" to {}, so pi's warning is gone from the next start. Take it out if you remove this package.",
        machine.show(&path)
    ))
}
