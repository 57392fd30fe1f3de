//! Finds the config files that count, and puts them in order of precedence.

use super::clients::{self, CLIENTS};
use super::consent::Gate;
use super::keys::{Keys, table};
use super::machine::Machine;
use super::source::{self, Source};
use super::{entry, packages};
use crate::wit::config::Consent;
use crate::wit::servers::Dialect;
use crate::{json, text};

const PI_PROJECT_FILE: &str = ".pi/mcp.json";
const MCPORTER_PROJECT_FILE: &str = "config/mcporter.json";
const ADAPTER_PROJECT_FILE: &str = ".pi/mcp-adapter.json";
pub const PROJECT_FILES: [&str; 3] = [PI_PROJECT_FILE, MCPORTER_PROJECT_FILE, ADAPTER_PROJECT_FILE];

#[derive(Default)]
pub struct Found {
    /// The first to define a name wins.
    pub sources: Vec<Source>,
    pub problems: Vec<String>,
    pub notes: Vec<String>,
    pub consents: Vec<Consent>,
    /// The clients whose user files have servers that are not in use here.
    pub importable: Vec<String>,
    /// Other files that decide which sources there are.
    pub watched: Vec<String>,
}

struct Finder<'a> {
    machine: &'a Machine,
    gate: Gate<'a>,
    found: Found,
    seen: Vec<String>,
    /// The servers that each file of `found.consents` defines.
    withheld_names: Vec<Vec<String>>,
}

/// The one file to read, if the user named one, and its dialect.
pub fn only_file(machine: &Machine) -> Option<(String, Dialect)> {
    let named = machine.context.only_file.as_deref().map(|path| (path, Dialect::Mcporter));
    named
        .or(machine.variable("PI_MCP_CONFIG").map(|path| (path, Dialect::Flat)))
        .map(|(path, dialect)| (machine.in_project(path), dialect))
}

/// The first that exists counts.
pub fn mcporter_files(machine: &Machine) -> Vec<String> {
    let folders = [machine.in_variable("XDG_CONFIG_HOME", "mcporter"), Some(machine.in_home(".mcporter"))];
    folders
        .iter()
        .flatten()
        .flat_map(|folder| ["json", "jsonc"].map(|end| format!("{folder}/mcporter.{end}")))
        .collect()
}

/// The one that wins comes first.
pub fn adapter_files(machine: &Machine) -> Vec<String> {
    let shared = [".agents/mcp/mcp.json", ".agents/mcp.json", ".config/mcp/mcp.json"].map(|path| machine.in_home(path));
    [machine.in_agent("mcp-adapter.json")].into_iter().chain(shared).collect()
}

pub fn find(machine: &Machine) -> Found {
    let mut finder = Finder {
        machine,
        gate: Gate::new(machine),
        found: Found::default(),
        seen: Vec::new(),
        withheld_names: Vec::new(),
    };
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
    if let Some(path) = machine.file_beside_agent() {
        finder.own(&path, Dialect::Flat, false);
    }
    let explicit = machine.variable("MCPORTER_CONFIG").map(|path| machine.in_project(path));
    match &explicit {
        Some(path) => finder.named(path, Dialect::Mcporter),
        None => {
            mcporter_files(machine)
                .into_iter()
                .find(|path| machine.exists(path))
                .into_iter()
                .for_each(|path| finder.own(&path, Dialect::Mcporter, false));
        }
    }
    for path in adapter_files(machine) {
        finder.own(&path, Dialect::Pi, false);
    }
    finder.own(&machine.in_project(PI_PROJECT_FILE), Dialect::Pi, true);
    if explicit.is_none() {
        finder.own(&machine.in_project(MCPORTER_PROJECT_FILE), Dialect::Mcporter, true);
    }
    finder.own(&machine.in_project(ADAPTER_PROJECT_FILE), Dialect::Pi, true);
    finder.imports();
    finder.packages();
    finder.tell_of_replacements();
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
        source::read(self.machine, path, dialect, in_project, client)
    }

    fn admit(&mut self, sources: Vec<Source>) {
        match self.gate.withholds_servers(&sources) {
            Some(mut consent) => {
                let defined = || sources.iter().flat_map(Source::entries).filter(|(_, it)| !entry::is_override(it));
                let is_local = |entry| Keys::new(entry).get(table::COMMAND).is_some();
                consent.confinable = sources[0].in_project && defined().any(|(_, entry)| is_local(entry));
                self.withheld_names.push(defined().map(|(name, _)| name.clone()).collect());
                self.found.consents.push(consent);
            }
            None => self.found.sources.extend(sources),
        }
    }

    /// Adds to each question which of the user's own servers the file would replace.
    fn tell_of_replacements(&mut self) {
        let Found { sources, consents, .. } = &mut self.found;
        for (consent, names) in consents.iter_mut().zip(&self.withheld_names) {
            let users = |name| {
                source::mentions(sources, name).find(|(it, _, entry)| !it.in_project && !entry::is_override(entry))
            };
            for (source, name, _) in names.iter().filter_map(|name| users(name)) {
                let line = format!("It replaces your own {name}, of {}.", self.machine.show(&source.path));
                consent.summary += &format!("\n{}", text::line(&line, 500));
            }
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

    fn packages(&mut self) {
        for in_project in [false, true] {
            let settings = packages::settings_file(self.machine, in_project);
            if (in_project && self.gate.is_closed()) || self.found.watched.contains(&settings) {
                continue;
            }
            for file in packages::read(self.machine, &settings, in_project) {
                match file {
                    Ok(sources) => self.admit(sources),
                    Err(problem) => self.found.problems.push(problem),
                }
            }
            self.found.watched.push(settings);
        }
    }

    /// Says what another client has that is not in use here.
    fn mention(&mut self, sources: &[Source], client: &str) {
        let is_ours = |name: &String| self.found.sources.iter().flat_map(Source::entries).any(|(ours, _)| ours == name);
        let names: Vec<&str> = sources
            .iter()
            .flat_map(Source::entries)
            .filter(|(name, entry)| !is_ours(name) && !entry::is_override(entry))
            .map(|(name, _)| name.as_str())
            .collect();
        if let (Some(source), false) = (sources.first(), names.is_empty()) {
            let how = if source.in_project {
                "create ~/.mcporter/mcporter.json".into()
            } else {
                if !self.found.importable.iter().any(|known| known == client) {
                    self.found.importable.push(client.to_owned());
                }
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
