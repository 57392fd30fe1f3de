//! The `sandbox` of an entry, as written: a level and the rules that add to it.

use serde_json::Value;

use super::keys::{self, Keys, table};
use crate::wit::servers::SandboxLevel;

#[derive(Clone, Debug, PartialEq)]
pub struct SandboxRules {
    pub level: SandboxLevel,
    pub read: Vec<String>,
    pub write: Vec<String>,
    pub deny: Vec<String>,
    /// `None` leaves the network open.
    pub hosts: Option<Vec<String>>,
    /// Where a rule must be written to count, if not in the server's own entry.
    pub place: Option<String>,
}

impl SandboxRules {
    pub fn of_level(level: SandboxLevel) -> Self {
        Self { level, read: Vec::new(), write: Vec::new(), deny: Vec::new(), hosts: None, place: None }
    }

    /// `None` if the entry says nothing of confinement.
    pub fn read(entry: &Value) -> Result<Option<Self>, String> {
        let keys = Keys::new(entry);
        let level = |value: &Value| if value.is_object() { Some(SandboxLevel::Strict) } else { level(value) };
        let Some(mut rules) = keys.read(table::SANDBOX, level)?.map(Self::of_level) else {
            let of_vs_code = Self { hosts: Some(Vec::new()), ..Self::of_level(SandboxLevel::Strict) };
            return Ok((keys.flag(table::SANDBOX_ENABLED)? == Some(true)).then_some(of_vs_code));
        };
        let keys = keys.within(table::SANDBOX);
        // A misspelt rule must not leave a server less confined than was meant.
        if let Some(unknown) = keys.others(table::SANDBOX_KEYS).next() {
            let known: Vec<&str> = table::SANDBOX_KEYS.iter().map(|key| key.names[0]).collect();
            return Err(format!(
                "\"sandbox\" has the unknown key \"{}\"; it takes {}",
                unknown.written,
                known.join(", ")
            ));
        }
        rules.level = keys.read(table::LEVEL, self::level)?.unwrap_or(rules.level);
        rules.read = keys.list(table::READ)?.unwrap_or_default();
        rules.write = keys.list(table::WRITE)?.unwrap_or_default();
        rules.deny = keys.list(table::DENY)?.unwrap_or_default();
        rules.hosts = keys.read(table::NETWORK, hosts)?.flatten();
        if rules.level == SandboxLevel::Default && rules.hosts.is_some() {
            return Err("\"network\" holds only at the strict level; take it out of \"sandbox\", or \"level\"".into());
        }
        Ok(Some(rules))
    }

    /// A component has no other level.
    pub fn made_strict(self) -> Self {
        Self { level: SandboxLevel::Strict, ..self }
    }

    /// These rules in place of a definition's. What that closes stays closed, as far as this level can close it.
    pub fn over(mut self, defined: &Self) -> Self {
        self.deny.extend(defined.deny.iter().cloned());
        if self.level == SandboxLevel::Strict && defined.level == SandboxLevel::Strict {
            self.hosts = self.hosts.or(defined.hosts.clone());
        }
        self
    }

    /// As much of these rules as opens nothing that `limit` keeps closed.
    pub fn within(&self, limit: &Self) -> Self {
        if limit.level == SandboxLevel::Off {
            return self.clone();
        }
        let is_open = |path: &String| limit.level == SandboxLevel::Default && is_plain_part_of_project(path);
        let writable = |path: &&String| limit.write.contains(path) || is_open(path);
        let readable = |path: &&String| limit.read.contains(path) || writable(path);
        let hosts = match (&self.hosts, &limit.hosts) {
            (Some(own), Some(limit)) => Some(own.iter().filter(|host| limit.contains(host)).cloned().collect()),
            (own, limit) => own.clone().or(limit.clone()),
        };
        let also_denied = limit.deny.iter().filter(|path| !self.deny.contains(path));
        let rules = Self {
            level: self.level,
            read: self.read.iter().filter(readable).cloned().collect(),
            write: self.write.iter().filter(writable).cloned().collect(),
            deny: self.deny.iter().chain(also_denied).cloned().collect(),
            hosts,
            place: None,
        };
        if (self.level as u8) < limit.level as u8 { limit.clone().over(&rules) } else { rules }
    }

    /// For the user to read.
    pub fn describe(&self) -> String {
        let mut parts = vec![match self.level {
            SandboxLevel::Off => return "no confinement".to_owned(),
            SandboxLevel::Default => "the default level".to_owned(),
            SandboxLevel::Strict => "the strict level".to_owned(),
        }];
        let lists = [("reading", &self.read), ("writing", &self.write), ("denied", &self.deny)];
        let given = lists.into_iter().filter(|(_, paths)| !paths.is_empty());
        parts.extend(given.map(|(verb, paths)| format!("{verb} {}", paths.join(" "))));
        let network = |hosts: &Vec<String>| match hosts.is_empty() {
            true => "no network".to_owned(),
            false => format!("reaching {}", hosts.join(" ")),
        };
        parts.extend(self.hosts.as_ref().map(network));
        parts.join(", ")
    }
}

fn level(value: &Value) -> Option<SandboxLevel> {
    match (keys::flag(value), value.as_str()) {
        (Some(true), _) | (_, Some("strict")) => Some(SandboxLevel::Strict),
        (Some(false), _) | (_, Some("off")) => Some(SandboxLevel::Off),
        (_, Some("default")) => Some(SandboxLevel::Default),
        _ => None,
    }
}

fn hosts(value: &Value) -> Option<Option<Vec<String>>> {
    match keys::flag(value) {
        Some(is_open) => Some((!is_open).then(Vec::new)),
        None => keys::list(value).map(Some),
    }
}

/// Whether the path is the project or a visible part of it, which the default level opens anyway.
fn is_plain_part_of_project(path: &str) -> bool {
    let mut names = path.split('/').filter(|name| *name != ".");
    !path.starts_with(['/', '~']) && !path.contains(['$', '{']) && names.all(|name| !name.starts_with('.'))
}
