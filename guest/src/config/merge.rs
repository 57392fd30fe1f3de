//! Merges the entries of all sources by name, and applies overrides to the winners.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use serde_json::Value;

use super::confinement::Confinements;
use super::consent::Gate;
use super::entry::{self, Entry, Place, Reader};
use super::keys::{Keys, table};
use super::machine::Machine;
use super::source::{Source, identity};
use super::{inputs, own_command, protected, sources, translation};
use crate::wit::config::{Consent, FollowUps, Loaded, Supplied};
use crate::wit::servers::{Dialect, Inventory};
use crate::{advice, json, text};

struct Merger<'a> {
    machine: &'a Machine,
    reader: Reader<'a>,
    confinements: Confinements<'a>,
    /// By name with `-` as `_`. `None` holds the name for a bad entry, so that a server which it was
    /// meant to replace does not run in its place.
    winners: BTreeMap<String, Option<Entry>>,
    problems: Vec<String>,
    notes: Vec<String>,
}

pub fn load(machine: &Machine) -> Loaded {
    let found = sources::find(machine);
    let gate = Gate::new(machine);
    let own_sources = || found.sources.iter().filter(|source| source.client.is_none());
    // They add up, so that a project's file cannot lift the user's.
    let settings: Vec<&Value> = own_sources().map(|source| &source.document.root["settings"]).collect();
    let mut merger = Merger {
        machine,
        reader: Reader::new(machine, &gate, &settings),
        confinements: Confinements::new(machine, &gate, &found.sources),
        winners: BTreeMap::new(),
        problems: [machine.last_good.take_problems(), found.problems].concat(),
        notes: found.notes,
    };
    found.sources.iter().for_each(|source| merger.define_all(source));
    machine.context.supplied.iter().for_each(|supplied| merger.define_supplied(supplied));
    own_sources().rev().for_each(|source| merger.override_all(source));
    let Merger { winners, problems, mut notes, .. } = merger;
    let mut consents = found.consents;
    for consent in &consents {
        let how = advice::consent(machine.context.surface);
        notes.push(format!("{} is not used until you agree to it; run {how}", machine.show(&consent.path)));
    }
    let entries: Vec<Entry> = winners.into_values().flatten().collect();
    if !gate.is_closed() {
        consents.extend(consents_for(&entries, &gate));
    }
    let mut servers = Vec::new();
    let mut profiles = Vec::new();
    let mut inputs = Vec::new();
    let mut watched = [found.watched, vec![inputs::path(machine)]].concat();
    for entry in entries {
        let Entry { server, profile, .. } = entry;
        inputs.extend(entry.inputs.into_iter().filter(|_| profile.enabled));
        watched.extend(entry.files);
        servers.extend((profile.enabled && profile.defect.is_none()).then_some(server));
        profiles.push(profile);
    }
    let mut files: Vec<String> = found.sources.iter().map(|source| machine.show(&source.path)).collect();
    files.dedup();
    let auto_enable_codemode =
        found.sources.iter().find_map(|source| source.document.root["autoEnableCodemode"].as_bool()).unwrap_or(true);
    let inventory = Inventory { profiles, files, problems, notes, auto_enable_codemode };
    let follow_ups = FollowUps { inputs, importable: found.importable, is_setup_declined: gate.is_setup_declined() };
    let config_files = protected::config_files(machine, &found.sources);
    Loaded { servers, inventory, consents, config_files, watched, follow_ups }
}

/// The questions on the project's files and code that enabled servers raise.
fn consents_for(entries: &[Entry], gate: &Gate) -> Vec<Consent> {
    let enabled = || entries.iter().filter(|entry| entry.profile.enabled);
    let mut consents: Vec<Consent> = enabled().flat_map(|entry| entry.consents.clone()).collect();
    consents.sort_by(|a, b| a.path.cmp(&b.path));
    consents.dedup_by(|a, b| a.path == b.path);
    let describe = |entry: &Entry| {
        let files = [&entry.influence.unavoidable[..], &entry.influence.averted].concat().join(", ");
        (!files.is_empty())
            .then(|| text::line(&format!("{}: {} ({files})", entry.profile.name, entry.profile.summary), 700))
    };
    let uses: Vec<String> = enabled().filter_map(describe).collect();
    if !uses.is_empty() {
        let summary =
            format!("Your own servers would run with this project's packages and settings:\n{}", uses.join("\n"));
        let is_optional = enabled().all(|entry| entry.influence.unavoidable.is_empty());
        consents.push(gate.question_on_project(summary, is_optional));
    }
    consents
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
        let place = Place::of(self.machine, source);
        for (name, entry) in source.entries().filter(|(_, entry)| !entry::is_override(entry)) {
            let translated = translation::translate(self.machine, source, name, entry);
            let Some(translated) = own_command::unwrap(self.machine, translated, place.imported) else {
                self.notes.push(locate(name, "it is left out, since it runs pi-mcp serve"));
                continue;
            };
            let defined = match source.document.damaged && entry.to_string().contains('\u{fffd}') {
                true => Err("it holds bytes that are not UTF-8; save the file as UTF-8".to_owned()),
                false => self.define(name, &translated, &place),
            };
            // What another client can use and we cannot is no fault of the user's.
            let list = if place.imported { &mut self.notes } else { &mut self.problems };
            list.extend(defined.unwrap_or_else(|why| vec![why]).iter().map(|why| locate(name, why)));
        }
    }

    fn define_supplied(&mut self, supplied: &Supplied) {
        let place = Place {
            path: supplied.source.clone(),
            dialect: Dialect::Pi,
            in_project: false,
            is_for_project: supplied.is_for_project,
            imported: false,
        };
        if let Err(why) = self.define(&supplied.name, &json::parse(&supplied.entry_json).unwrap_or_default(), &place) {
            let source = self.machine.show(&supplied.source);
            self.problems.push(format!("{source}: server {}: {why}", json::quote(&supplied.name)));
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
                if let Some(winner) = winner {
                    winner.profile.notes.push(format!("shadows the entry in {source}"));
                }
                Ok(Vec::new())
            }
            None => {
                let read = self.read(name, entry, place);
                let remarks = read.as_ref().map(|entry| entry.remarks.clone()).map_err(String::clone);
                if read.is_ok() || !place.imported {
                    self.winners.insert(identity(name), read.ok());
                }
                remarks
            }
        }
    }

    fn read(&self, name: &str, entry: &Value, place: &Place) -> Result<Entry, String> {
        let confinement = self.confinements.settle(name, entry, place)?;
        let mut entry = self.reader.read(name, entry, place, &confinement.rules)?;
        if entry.profile.sandbox.is_some() {
            entry.consents.extend(confinement.consent);
            entry.profile.notes.extend(confinement.note);
        }
        Ok(entry)
    }

    fn override_all(&mut self, source: &Source) {
        let locate = locator(self.machine, source);
        for (name, entry) in source.entries().filter(|(_, entry)| entry::is_override(entry)) {
            let keys = Keys::new(entry);
            let foreign: Vec<_> = keys.others(table::OVERRIDE).collect();
            match self.winners.get_mut(&identity(name)) {
                Some(Some(winner)) => {
                    let mut adjusted = entry::adjust(&mut winner.profile, &keys);
                    if !foreign.is_empty() {
                        let own: Vec<&str> = table::OVERRIDE.iter().map(|key| key.names[0]).collect();
                        let others: Vec<&str> = foreign.iter().map(|key| key.written).collect();
                        let why = format!(
                            "an entry without a command or URL sets only {}; move {} to the server's own entry",
                            own.join(", "),
                            others.join(", ")
                        );
                        match foreign.iter().any(|key| key.may_restrict(table::SERVER)) {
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
                None => self.problems.push(locate(name, entry::NEEDS_TARGET)),
            }
        }
    }
}
