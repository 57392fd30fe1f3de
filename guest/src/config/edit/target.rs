//! The file that an edit goes to.

use jsonc_parser::cst::CstObject;
use serde_json::Value;

use super::syntax::rewrite;
use crate::config::consent::{self, Gate};
use crate::config::entry::{Place, Reader};
use crate::config::machine::Machine;
use crate::config::source::{self, Source};
use crate::config::{confinement, sources};
use crate::wit::config::Decision;
use crate::wit::servers::Dialect;
use crate::{json, text};

/// A list of servers that may be edited.
pub struct Target {
    pub path: String,
    container: Vec<String>,
    pub dialect: Dialect,
    pub in_project: bool,
}

impl Target {
    pub fn of(source: &Source) -> Self {
        Self {
            path: source.path.clone(),
            container: source.container.clone(),
            dialect: source.dialect,
            in_project: source.in_project,
        }
    }

    /// Where new entries go.
    pub fn default(machine: &Machine, in_project: bool) -> Result<Self, String> {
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

    pub fn place(&self) -> Place {
        let in_project = self.in_project;
        Place {
            path: self.path.clone(),
            dialect: self.dialect,
            in_project,
            is_for_project: in_project,
            imported: false,
        }
    }

    /// Fails if the entry would not load from here.
    pub fn check(&self, machine: &Machine, name: &str, entry: &Value) -> Result<(), String> {
        let gate = Gate::new(machine);
        let reader = Reader::new(machine, &gate, &[]);
        let read = confinement::of_definition(machine, entry)
            .and_then(|sandbox| reader.read(name, entry, &self.place(), &sandbox));
        read.map(drop).map_err(|why| text::line(&format!("server {}: {why}", json::quote(name)), 1000))
    }

    /// The user's own edit does not cost them the consent that the file had.
    pub fn change(
        &self,
        machine: &Machine,
        change: impl FnOnce(&CstObject) -> Result<(), String>,
    ) -> Result<(), String> {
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
