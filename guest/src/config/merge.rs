//! Merges the entries of all sources by name, and applies overrides to the winners.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use serde_json::Value;

use super::borrowed::Lender;
use super::entry::{self, Entry, Place};
use super::keys::Keys;
use super::machine::Machine;
use super::sources::{self, Source};
use crate::wit::config::Loaded;
use crate::wit::servers::{Dialect, Inventory};
use crate::{advice, json, text};

const OVERRIDE_KEYS: [&str; 4] = ["enabled", "disabled", "exposure", "toolExposure"];
const RESTRICTING_KEYS: [&str; 7] =
    ["sandbox", "pin", "inheritEnv", "allowedTools", "blockedTools", "includeTools", "excludeTools"];

struct Merger<'a> {
    machine: &'a Machine,
    lender: Lender<'a>,
    /// By name with `-` as `_`. `None` holds the name for a bad entry, so that a server which it was
    /// meant to replace does not run in its place.
    winners: BTreeMap<String, Option<Entry>>,
    problems: Vec<String>,
    notes: Vec<String>,
}

/// pi writes both as `_` in tool names, so they cannot tell two servers apart.
pub fn identity(name: &str) -> String {
    name.replace('-', "_")
}

pub fn load(machine: &Machine) -> Loaded {
    let found = sources::find(machine);
    let mut merger = Merger {
        machine,
        lender: Lender::new(machine),
        winners: BTreeMap::new(),
        problems: found.problems,
        notes: found.notes,
    };
    for source in &found.sources {
        merger.define_all(source);
    }
    for supplied in &machine.context.supplied {
        let place = Place { path: supplied.source.clone(), dialect: Dialect::Pi, in_project: false, imported: false };
        if let Err(why) = merger.define(&supplied.name, &json::parse(&supplied.entry_json).unwrap_or_default(), &place)
        {
            merger.problems.push(format!(
                "{}: server {}: {why}",
                machine.show(&supplied.source),
                json::quote(&supplied.name)
            ));
        }
    }
    for source in found.sources.iter().rev().filter(|source| source.client.is_none()) {
        merger.override_all(source);
    }
    let Merger { winners, problems, mut notes, .. } = merger;
    for consent in &found.consents {
        notes.push(format!(
            "{} is not used until you agree to it; run {}",
            machine.show(&consent.path),
            advice::consent(machine.context.surface)
        ));
    }
    let (mut servers, mut profiles) = (Vec::new(), Vec::new());
    for Entry { server, profile, .. } in winners.into_values().flatten() {
        servers.extend((profile.enabled && profile.defect.is_none()).then_some(server));
        profiles.push(profile);
    }
    let mut files: Vec<String> = found.sources.iter().map(|source| machine.show(&source.path)).collect();
    files.dedup();
    let auto_enable_codemode =
        found.sources.iter().find_map(|source| source.document.root["autoEnableCodemode"].as_bool()).unwrap_or(true);
    Loaded {
        servers,
        inventory: Inventory { profiles, files, problems, notes, auto_enable_codemode },
        consents: found.consents,
    }
}

/// Makes `file:line: server "name": cause`.
fn locator<'a>(machine: &'a Machine, source: &'a Source) -> impl Fn(&str, &str) -> String + 'a {
    let lines = OnceCell::new();
    move |name, why| {
        let line =
            lines.get_or_init(|| source.document.lines(&source.container)).get(name).map(|line| format!(":{line}"));
        text::line(
            &format!("{}{}: server {}: {why}", machine.show(&source.path), line.unwrap_or_default(), json::quote(name)),
            1000,
        )
    }
}

impl Merger<'_> {
    fn define_all(&mut self, source: &Source) {
        let locate = locator(self.machine, source);
        let place = Place {
            path: source.path.clone(),
            dialect: source.dialect,
            in_project: source.in_project,
            imported: source.client.is_some(),
        };
        for (name, entry) in source.entries().filter(|(_, entry)| !entry::is_override(entry)) {
            let defined = match source.document.damaged && entry.to_string().contains('\u{fffd}') {
                true => Err("it holds bytes that are not UTF-8; save the file as UTF-8".to_owned()),
                false => self.define(name, entry, &place),
            };
            // What another client can use and we cannot is no fault of the user's.
            let list = if place.imported { &mut self.notes } else { &mut self.problems };
            list.extend(defined.unwrap_or_else(|why| vec![why]).iter().map(|why| locate(name, why)));
        }
    }

    /// Gives remarks on an entry that is usable all the same.
    fn define(&mut self, name: &str, entry: &Value, place: &Place) -> Result<Vec<String>, String> {
        let source = self.machine.show(&place.path);
        match self.winners.get_mut(&identity(name)) {
            Some(Some(winner)) if winner.profile.source == source && winner.profile.name != name => {
                Err(format!("its name differs from \"{}\" only in - and _; rename one", winner.profile.name))
            }
            Some(winner) => {
                winner.iter_mut().for_each(|winner| winner.profile.shadowed.push(source.clone()));
                Ok(Vec::new())
            }
            None => {
                let read = entry::read(self.machine, &self.lender, name, entry, place);
                let remarks = read.as_ref().map(|entry| entry.remarks.clone()).map_err(String::clone);
                if read.is_ok() || !place.imported {
                    self.winners.insert(identity(name), read.ok());
                }
                remarks
            }
        }
    }

    fn override_all(&mut self, source: &Source) {
        let locate = locator(self.machine, source);
        for (name, entry) in source.entries().filter(|(_, entry)| entry::is_override(entry)) {
            let foreign: Vec<&str> = json::members(entry)
                .map(|(key, _)| &**key)
                .filter(|key| !OVERRIDE_KEYS.contains(key) && !key.starts_with(['/', '_', '#']))
                .collect();
            match self.winners.get_mut(&identity(name)) {
                Some(Some(winner)) => {
                    let keys = Keys::new(entry);
                    let mut adjusted = entry::adjust(&mut winner.profile, &keys);
                    if !foreign.is_empty() {
                        let why = format!(
                            "an entry without a command or URL sets only {}; move {} to the server's own entry",
                            OVERRIDE_KEYS.join(", "),
                            foreign.join(", ")
                        );
                        match keys.get(&RESTRICTING_KEYS).is_some() || !keys.slips().is_empty() {
                            true => adjusted = Err(why),
                            false => self.problems.push(locate(name, &why)),
                        }
                    }
                    if let Err(why) = adjusted {
                        // It may have been meant to switch the server off, or to hide a tool.
                        winner.profile.defect = Some(locate(name, &why));
                    }
                }
                Some(None) => {}
                // The server may be defined in another project, or on a colleague's machine.
                None if foreign.is_empty() && json::members(entry).next().is_some() => {
                    self.notes.push(locate(name, "no server has this name"))
                }
                None => {
                    self.problems.push(locate(name, "it needs \"command\" (a local server) or \"url\" (a remote one)"))
                }
            }
        }
    }
}
