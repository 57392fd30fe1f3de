//! Finds the config files that count, and puts them in order of precedence.

use serde_json::{Map, Value};

use super::clients::{self, CLIENTS};
use super::consent::Gate;
use super::document::Document;
use super::machine::Machine;
use crate::wit::config::Consent;
use crate::wit::servers::Dialect;
use crate::{json, text};

/// Root members that are settings, not servers.
const SETTINGS: [&str; 5] = ["$schema", "autoEnableCodemode", "imports", "settings", "inputs"];

/// One list of servers in one file.
pub struct Source {
    pub path: String,
    pub dialect: Dialect,
    pub in_project: bool,
    /// The other client whose file this is. Such a file is never edited.
    pub client: Option<&'static str>,
    pub document: Document,
    /// The keys that lead to the servers.
    pub container: Vec<String>,
}

impl Source {
    pub fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        let servers = self.container.iter().fold(&self.document.root, |value, key| &value[key]);
        // JSON has no comments, so people write them as members.
        let is_remark = |name: &str, entry: &Value| !entry.is_object() && name.starts_with(['/', '_', '#']);
        let is_setting =
            |name: &str, entry: &Value| self.container.is_empty() && SETTINGS.contains(&name) && !is_server(entry);
        json::members(servers).filter(move |(name, entry)| !is_remark(name, entry) && !is_setting(name, entry))
    }
}

fn is_server(entry: &Value) -> bool {
    ["command", "url", "baseUrl", "serverUrl"].iter().any(|key| entry[key].is_string() || entry[key].is_array())
}

#[derive(Default)]
pub struct Found {
    /// The first to define a name wins.
    pub sources: Vec<Source>,
    pub problems: Vec<String>,
    pub notes: Vec<String>,
    pub consents: Vec<Consent>,
}

struct Finder<'a> {
    machine: &'a Machine,
    gate: Gate<'a>,
    found: Found,
    seen: Vec<String>,
}

/// The one file to read, if the user named one, and its dialect.
pub fn only_file(machine: &Machine) -> Option<(String, Dialect)> {
    let named = machine.context.only_file.as_deref().map(|path| (path, Dialect::Mcporter));
    named
        .or(machine.variable("PI_MCP_CONFIG").map(|path| (path, Dialect::Flat)))
        .map(|(path, dialect)| (machine.in_project(path), dialect))
}

pub fn find(machine: &Machine) -> Found {
    let mut finder = Finder { machine, gate: Gate::new(machine), found: Found::default(), seen: Vec::new() };
    if let Some((path, dialect)) = only_file(machine) {
        finder.named(&path, dialect);
        if finder.found.sources.iter().any(|source| !json::items(&source.document.root["imports"]).is_empty()) {
            finder.imports();
        }
        return finder.found;
    }
    // The user's files are read first, so that in the home folder they are not taken for a project's.
    finder.own(&machine.in_agent("mcp.json"), Dialect::Pi, false);
    finder.own(&machine.in_pi("mcp.json"), Dialect::Flat, false);
    let explicit = machine.variable("MCPORTER_CONFIG").map(|path| machine.in_project(path));
    match &explicit {
        Some(path) => finder.named(path, Dialect::Mcporter),
        None => {
            let folders = [machine.in_variable("XDG_CONFIG_HOME", "mcporter"), Some(machine.in_home(".mcporter"))];
            let mut paths = folders
                .iter()
                .flatten()
                .flat_map(|folder| ["json", "jsonc"].map(|end| format!("{folder}/mcporter.{end}")));
            paths
                .find(|path| machine.exists(path))
                .into_iter()
                .for_each(|path| finder.own(&path, Dialect::Mcporter, false));
        }
    }
    finder.own(&machine.in_project(".pi/mcp.json"), Dialect::Pi, true);
    if explicit.is_none() {
        finder.own(&machine.in_project("config/mcporter.json"), Dialect::Mcporter, true);
    }
    finder.imports();
    finder.found.sources.sort_by_key(|source| !source.in_project);
    finder.found
}

impl Finder<'_> {
    fn named(&mut self, path: &str, dialect: Dialect) {
        if self.machine.files.stat(path).is_none() && self.machine.files.read(path).is_ok() {
            self.found.problems.push(format!("{}: no such file; create it, or name another", self.machine.show(path)));
        }
        self.own(path, dialect, false);
    }

    fn own(&mut self, path: &str, dialect: Dialect, in_project: bool) {
        let sources = self.read(path, dialect, in_project, None).unwrap_or_else(|problem| {
            self.found.problems.push(problem);
            Vec::new()
        });
        self.found.problems.extend(sources.first().and_then(|source| source.document.repetition(self.machine, path)));
        self.admit(sources);
    }

    fn read(
        &mut self,
        path: &str,
        dialect: Dialect,
        in_project: bool,
        client: Option<&'static str>,
    ) -> Result<Vec<Source>, String> {
        if self.seen.iter().any(|seen| seen == path) {
            return Ok(Vec::new());
        }
        if in_project && self.gate.is_closed() {
            let note = || format!("{} is not used, because pi does not trust this project", self.machine.show(path));
            self.found.notes.extend((client.is_none() && self.machine.exists(path)).then(note));
            return Ok(Vec::new());
        }
        self.seen.push(path.to_owned());
        read(self.machine, path, dialect, in_project, client)
    }

    fn admit(&mut self, sources: Vec<Source>) {
        match sources.first().filter(|first| first.in_project).and_then(|_| self.gate.withholds_servers(&sources)) {
            Some(consent) => self.found.consents.push(consent),
            None => self.found.sources.extend(sources),
        }
    }

    fn imports(&mut self) {
        let machine = self.machine;
        let mcporter: Vec<&Source> =
            self.found.sources.iter().filter(|source| source.dialect == Dialect::Mcporter).collect();
        let wanted = !mcporter.is_empty() || !super::policy::load(machine).0.files.is_empty();
        let listed = mcporter.iter().rev().find_map(|source| source.document.root["imports"].as_array()).cloned();
        if listed.as_ref().is_some_and(Vec::is_empty) || (!wanted && self.gate.is_closed()) {
            return;
        }
        let mut order = CLIENTS.to_vec();
        order.sort_by_key(|client| listed.iter().flatten().position(|name| name == client).unwrap_or(usize::MAX));
        for unknown in listed.iter().flatten().filter(|name| !CLIENTS.iter().any(|client| *name == client)) {
            let name = text::line(&unknown.to_string(), 60);
            self.found.problems.push(format!("unknown import {name}; choose from {}", CLIENTS.join(", ")));
        }
        let user = order
            .iter()
            .flat_map(|client| clients::user_files(machine, client).into_iter().map(|path| (path, *client, false)));
        let shared = (machine.in_project(clients::SHARED_PROJECT_FILE), "claude-code", true);
        let project = order.iter().flat_map(|client| {
            clients::project_files(client).iter().map(|path| (machine.in_project(path), *client, true))
        });
        for (path, client, in_project) in user.chain([shared.clone()]).chain(project) {
            let applies = wanted || path == shared.0;
            match self.read(&path, Dialect::Mcporter, in_project, Some(client)) {
                Ok(sources) if applies => self.admit(sources),
                Ok(sources) => self.mention(&sources, client),
                Err(problem) if applies => self.found.problems.push(problem),
                Err(_) => {}
            }
        }
    }

    /// Says what another client has that is not in use here.
    fn mention(&mut self, sources: &[Source], client: &str) {
        let is_ours = |name: &String| self.found.sources.iter().flat_map(Source::entries).any(|(ours, _)| ours == name);
        let names: Vec<&str> = sources
            .iter()
            .flat_map(Source::entries)
            .filter(|(name, _)| !is_ours(name))
            .map(|(name, _)| name.as_str())
            .collect();
        if let (Some(source), false) = (sources.first(), names.is_empty()) {
            let how = if source.in_project {
                "create ~/.mcporter/mcporter.json".into()
            } else {
                format!("run {}", crate::advice::adopt(self.machine.context.surface, client))
            };
            self.found.notes.push(format!(
                "{} has {}; to use them, {how}",
                self.machine.show(&source.path),
                text::line(&names.join(", "), 300)
            ));
        }
    }
}

/// The lists of servers in one file.
pub fn read(
    machine: &Machine,
    path: &str,
    dialect: Dialect,
    in_project: bool,
    client: Option<&'static str>,
) -> Result<Vec<Source>, String> {
    let is_claude_state = path.ends_with(".claude.json");
    let document = if is_claude_state { claude_state(machine, path)? } else { Document::read(machine, path)? };
    let Some(document) = document else { return Ok(Vec::new()) };
    let holds_servers = |keys: &Vec<String>| {
        let value = keys.iter().fold(&document.root, |value, key| &value[key]);
        value.is_object() && (keys.is_empty() || !is_server(value))
    };
    let mut containers: Vec<_> =
        clients::containers(path, &machine.context.project).into_iter().filter(holds_servers).collect();
    if client.is_none() && containers.is_empty() {
        containers.push(Vec::new());
    }
    // Servers typed beside the wrapper, and not in it, count too.
    let has_strays = json::members(&document.root).any(|(_, entry)| is_server(entry));
    // The root, or `mcp`, holds servers only if nothing inside it does.
    let all = containers.clone();
    containers.retain(|outer| !all.iter().any(|inner| inner != outer && inner.starts_with(outer)));
    let mut sources: Vec<Source> = Vec::new();
    if client.is_none() && has_strays && !containers[0].is_empty() {
        let strays: Map<_, _> = json::members(&document.root)
            .filter(|(_, entry)| is_server(entry))
            .map(|(k, v)| (k.clone(), v.clone()))
            .collect();
        let document = Document { root: strays.into(), ..document.clone() };
        let dialect = if dialect == Dialect::Pi { Dialect::Flat } else { dialect };
        sources.push(Source { path: path.to_owned(), dialect, in_project, client, document, container: Vec::new() });
    }
    for container in containers.into_iter().rev() {
        // pi reads only `mcpServers`, so its path with a flat file in it was written for pi-mcp-bridge.
        let dialect = if dialect == Dialect::Pi && container.is_empty() { Dialect::Flat } else { dialect };
        sources.insert(
            0,
            Source { path: path.to_owned(), dialect, in_project, client, document: document.clone(), container },
        );
    }
    Ok(sources)
}

/// `~/.claude.json` also holds history, often megabytes of it, which is skipped without being built.
fn claude_state(machine: &Machine, path: &str) -> Result<Option<Document>, String> {
    #[derive(serde::Deserialize, serde::Serialize)]
    #[serde(rename_all = "camelCase")]
    struct State {
        #[serde(default)]
        mcp_servers: Value,
        #[serde(default)]
        projects: std::collections::BTreeMap<String, State>,
        #[serde(default)]
        disabled_mcp_servers: Vec<String>,
    }
    let Some((text, damaged)) = super::document::read_text(machine, path)? else { return Ok(None) };
    match serde_json::from_str::<State>(&text).and_then(serde_json::to_value) {
        Ok(mut root) => {
            let project = &machine.context.project;
            for name in json::strings(&root["projects"][project]["disabledMcpServers"].clone()) {
                let disable = |servers: &mut Value| {
                    drop(
                        servers
                            .get_mut(name)
                            .and_then(Value::as_object_mut)
                            .map(|entry| entry.insert("enabled".into(), false.into())),
                    )
                };
                disable(&mut root["mcpServers"]);
                disable(&mut root["projects"][project]["mcpServers"]);
            }
            Ok(Some(Document { text: String::new(), root, damaged }))
        }
        Err(_) => Document::read(machine, path),
    }
}
