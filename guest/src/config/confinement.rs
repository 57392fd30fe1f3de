//! Whose `sandbox` counts for a server that several files speak of.
//!
//! The user's override comes first. Next is the user's choice in the panel, then in the consent dialog.
//! A project may tighten what the
//! user's own entry of that name has, and needs their word to loosen it, however far it is trusted.

use serde_json::{Value, json};

use super::consent::Gate;
use super::entry::{self, Place};
use super::machine::Machine;
use super::sandbox_rules::SandboxRules;
use super::source::{self, Source};
use super::translation;
use crate::wit::config::Consent;
use crate::wit::servers::SandboxLevel;
use crate::{advice, text};

pub struct Settled {
    pub rules: SandboxRules,
    /// The question on what the project would loosen.
    pub consent: Option<Consent>,
    pub note: Option<String>,
}

pub struct Confinements<'a> {
    machine: &'a Machine,
    gate: &'a Gate<'a>,
    sources: &'a [Source],
    /// The overrides that have a `sandbox`, the one that counts first.
    overrides: Vec<(&'a Source, String, &'a Value)>,
}

impl<'a> Confinements<'a> {
    pub fn new(machine: &'a Machine, gate: &'a Gate<'a>, sources: &'a [Source]) -> Self {
        let own = sources.iter().filter(|source| source.client.is_none());
        let entries = own.flat_map(|source| source.entries().map(move |(name, entry)| (source, name, entry)));
        let confining =
            entries.filter(|(.., entry)| entry::is_override(entry) && SandboxRules::read(entry) != Ok(None));
        let overrides = confining.map(|(source, name, entry)| (source, source::identity(name), entry)).collect();
        Self { machine, gate, sources, overrides }
    }

    /// `entry` is the definition that has won.
    pub fn settle(&self, name: &str, entry: &Value, place: &Place) -> Result<Settled, String> {
        let defined = of_definition(self.machine, entry)?;
        let plainly = |rules| Settled { rules, consent: None, note: None };
        if let Some((path, rules)) = self.overriding(name, false)? {
            return Ok(self.by_user(rules.over(&defined), path));
        }
        let users_file = self.machine.in_pi("mcp.json");
        let chosen = json!({ "sandbox": self.gate.chosen_level(&place.path, name) });
        if let Some(rules) = SandboxRules::read(&chosen)?.filter(|_| place.in_project) {
            return Ok(self.by_user(rules.over(&defined), &users_file));
        }
        let (path, wished) = match self.overriding(name, true)? {
            Some((path, rules)) => (path, rules.over(&defined)),
            None if place.in_project => (&*place.path, defined.clone()),
            None => return Ok(plainly(defined)),
        };
        let users = if place.in_project { self.users(name) } else { Some(defined) };
        if place.in_project && self.gate.confines(&place.path) {
            let strict = SandboxRules::of_level(SandboxLevel::Strict).over(&wished);
            return Ok(self.by_user(users.map_or(strict.clone(), |users| strict.within(&users)), &users_file));
        }
        let Some(users) = users else { return Ok(plainly(wished)) };
        let kept = wished.within(&users);
        let summary = format!("It would loosen your own {name}, from {} to {}.", users.describe(), wished.describe());
        let question = || self.gate.withholds_despite_trust(&format!("{path}#{name}"), text::line(&summary, 3000));
        let Some(consent) = (kept != wished).then(question).flatten() else { return Ok(plainly(wished)) };
        let how = advice::consent(self.machine.context.surface);
        let note = format!("{} does not loosen its confinement until you agree; run {how}", self.machine.show(path));
        Ok(Settled { rules: kept, consent: Some(consent), note: Some(note) })
    }

    /// `file` is where an override for it stands, or would go.
    fn by_user(&self, mut rules: SandboxRules, file: &str) -> Settled {
        rules.place = Some(format!("an entry of its name in {}", self.machine.show(file)));
        Settled { rules, consent: None, note: Some("you have set its confinement, and its own entry does not".into()) }
    }

    /// The file and the rules of the user's override, or the project's.
    fn overriding(&self, name: &str, in_project: bool) -> Result<Option<(&'a str, SandboxRules)>, String> {
        let identity = source::identity(name);
        let found = self.overrides.iter().find(|(source, own, _)| source.in_project == in_project && *own == identity);
        let Some((source, _, entry)) = found else { return Ok(None) };
        let rules = of_definition(self.machine, entry)
            .map_err(|why| format!("in {}, {why}", self.machine.show(&source.path)))?;
        Ok(Some((&source.path, rules)))
    }

    /// The rules of the user's own definition of this name. If they cannot be read, they may have closed anything.
    fn users(&self, name: &str) -> Option<SandboxRules> {
        let mut mentions = source::mentions(self.sources, name);
        let (source, name, entry) =
            mentions.find(|(source, _, entry)| !source.in_project && !entry::is_override(entry))?;
        let closed = SandboxRules { hosts: Some(Vec::new()), ..SandboxRules::of_level(SandboxLevel::Strict) };
        Some(of_definition(self.machine, &translation::translate(self.machine, source, name, entry)).unwrap_or(closed))
    }
}

pub fn of_definition(machine: &Machine, entry: &Value) -> Result<SandboxRules, String> {
    let rules = SandboxRules::read(entry)?.unwrap_or(SandboxRules::of_level(SandboxLevel::Default));
    Ok(if entry::is_component(machine, entry) { rules.made_strict() } else { rules })
}
