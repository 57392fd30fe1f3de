//! One list of servers in one file, and how a file is read into such lists.

use serde_json::{Map, Value};

use super::document::{self, Document};
use super::machine::Machine;
use super::{clients, keys};
use crate::json;
use crate::wit::servers::Dialect;

/// Root members that are settings, not servers.
const SETTINGS: [&str; 5] = ["$schema", "autoEnableCodemode", "imports", "settings", "inputs"];

pub struct Source {
    pub path: String,
    pub dialect: Dialect,
    pub in_project: bool,
    /// The other client whose file this is, or a package. Such a file is never edited.
    pub client: Option<&'static str>,
    pub document: Document,
    /// The keys that lead to the servers.
    pub container: Vec<String>,
}

impl Source {
    pub fn entries(&self) -> impl Iterator<Item = (&String, &Value)> {
        let servers = self.container.iter().fold(&self.document.root, |value, key| &value[key]);
        let is_remark = |name: &str, entry: &Value| !entry.is_object() && keys::is_comment(name);
        let is_setting = |name: &str, entry: &Value| {
            let is_opencodes = self.container == ["mcp"] && name == "timeout";
            (is_opencodes || (self.container.is_empty() && SETTINGS.contains(&name))) && !is_server(entry)
        };
        json::members(servers).filter(move |(name, entry)| !is_remark(name, entry) && !is_setting(name, entry))
    }

    /// Whether it is a list in the user's own file that Claude Code keeps for this project alone.
    pub fn is_for_one_project(&self) -> bool {
        self.container.first().is_some_and(|key| key == "projects")
    }
}

/// pi writes both as `_` in tool names, so they cannot tell two servers apart.
pub fn identity(name: &str) -> String {
    name.replace('-', "_")
}

/// The entries of this name with their sources, the one that counts first.
pub fn mentions<'a>(sources: &'a [Source], name: &'a str) -> impl Iterator<Item = (&'a Source, &'a String, &'a Value)> {
    let all = sources.iter().flat_map(|source| source.entries().map(move |(name, entry)| (source, name, entry)));
    all.filter(move |(_, other, _)| identity(other) == identity(name))
}

fn is_server(entry: &Value) -> bool {
    ["command", "url", "baseUrl", "serverUrl"].iter().any(|key| entry[key].is_string() || entry[key].is_array())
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
    let document =
        if is_claude_state { claude_state(machine, path)? } else { Document::read_or_last_good(machine, path)? };
    let Some(document) = document else { return Ok(Vec::new()) };
    let holds_servers = |keys: &Vec<String>| {
        let value = keys.iter().fold(&document.root, |value, key| &value[key]);
        value.is_object() && (keys.is_empty() || !is_server(value))
    };
    let mut containers: Vec<_> =
        clients::containers(client, path, &machine.context.project).into_iter().filter(holds_servers).collect();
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
    let Some((text, damaged)) = document::read_text(machine, path)? else { return Ok(None) };
    match serde_json::from_str::<State>(&text).and_then(serde_json::to_value) {
        Ok(mut root) => {
            let project = &machine.context.project;
            for name in json::strings(&root["projects"][project]["disabledMcpServers"].clone()) {
                let disable = |servers: &mut Value| {
                    if let Some(Value::Object(entry)) = servers.get_mut(name) {
                        entry.insert("enabled".into(), false.into());
                    }
                };
                disable(&mut root["mcpServers"]);
                disable(&mut root["projects"][project]["mcpServers"]);
            }
            Ok(Some(Document { text: String::new(), root, damaged }))
        }
        Err(_) => Document::read(machine, path),
    }
}
