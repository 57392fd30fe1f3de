//! The names that the model calls tools by. Each depends on the config and on one server's own list,
//! never on which server answered first.

use std::collections::{BTreeMap, BTreeSet};

use crate::wit::servers::Dialect;
use crate::{digest, text};

/// The limit of the strictest providers.
const MAX_CHARS: usize = 64;

/// How one server's tools and prompts are named.
#[derive(Clone, Debug, PartialEq)]
pub struct Namespace {
    pub name: String,
    server: String,
    dialect: Dialect,
    /// The identifiers of namespaces that start with this one. A tool name that starts with one is theirs.
    longer: Vec<String>,
}

/// A namespace for each server, no two of which are the same, even as identifiers in a script.
pub fn namespaces(servers: &[(&str, Dialect)]) -> Vec<Namespace> {
    let mut users: BTreeMap<String, usize> = BTreeMap::new();
    for (server, _) in servers {
        *users.entry(identifier(server)).or_default() += 1;
    }
    let name = |&(server, dialect): &(&str, Dialect)| {
        // The config lets only one server have a name that loses nothing but its hyphens.
        let is_own = users[&identifier(server)] == 1 || server.replace('-', "_") == identifier(server);
        let name = if is_own { sanitize(dialect, &format!("mcp__{server}")) } else { marked(dialect, server) };
        Namespace { name, server: server.to_owned(), dialect, longer: Vec::new() }
    };
    let mut all: Vec<Namespace> = servers.iter().map(name).collect();
    let mut prefixes: Vec<String> = all.iter().map(Namespace::prefix).collect();
    prefixes.sort();
    for namespace in &mut all {
        let own = namespace.prefix();
        let after = &prefixes[prefixes.partition_point(|other| *other <= own)..];
        namespace.longer = after.iter().take_while(|other| other.starts_with(&own)).cloned().collect();
    }
    all
}

/// pi's rule makes an identifier for scripts; its predecessors kept hyphens.
fn sanitize(dialect: Dialect, text: &str) -> String {
    text.chars()
        .map(|c| if c.is_ascii_alphanumeric() || (c == '-' && dialect != Dialect::Pi) { c } else { '_' })
        .collect()
}

/// A name as a script must write it.
fn identifier(name: &str) -> String {
    sanitize(Dialect::Pi, name)
}

/// A namespace with a hash for what sanitizing took from the server's name.
fn marked(dialect: Dialect, server: &str) -> String {
    let hash = &digest::sha256(server)[..6];
    match sanitize(dialect, server).trim_matches('_') {
        "" => format!("mcp__{hash}"),
        stem => format!("mcp__{hash}_{stem}"),
    }
}

impl Namespace {
    fn prefix(&self) -> String {
        identifier(&self.name) + "__"
    }

    fn is_foreign(&self, name: &str) -> bool {
        self.longer.iter().any(|prefix| identifier(name).starts_with(prefix))
    }

    /// A name for each tool of a list. Tools that would share a plain one all get a hash.
    pub fn names<'a>(&self, tools: impl Iterator<Item = &'a str> + Clone) -> Vec<String> {
        let plain: Vec<_> = tools.clone().map(|tool| self.plain(tool)).collect();
        let mut seen = BTreeSet::new();
        let shared: BTreeSet<&String> = plain.iter().flatten().filter(|name| !seen.insert(*name)).collect();
        let name = |(tool, plain): (&str, &Option<String>)| {
            plain.clone().filter(|name| !shared.contains(name)).unwrap_or_else(|| self.hashed(tool))
        };
        tools.zip(&plain).map(name).collect()
    }

    /// The name without a hash, or `None` if it is too long, another server's, or odd for the dialect.
    pub fn plain(&self, tool: &str) -> Option<String> {
        let name = format!("{}__{}", self.name, sanitize(self.dialect, tool));
        let is_as_written = name == format!("mcp__{}__{tool}", self.server);
        let is_usable = name.len() <= MAX_CHARS && !self.is_foreign(&name);
        (is_usable && (self.dialect == Dialect::Pi || is_as_written)).then_some(name)
    }

    pub fn hashed(&self, tool: &str) -> String {
        let suffix = match self.dialect {
            Dialect::Pi => format!("_{}", &digest::sha256(format!("{}\0{tool}", self.server))[..8]),
            _ => format!("__{}", &digest::sha256(format!("{}.{tool}", self.server))[..10]),
        };
        let within = |namespace: &str| with_suffix(&format!("{namespace}__{}", sanitize(self.dialect, tool)), &suffix);
        let name = within(&self.name);
        // The other server could list a tool of just this name.
        if self.is_foreign(&name) { within(&marked(self.dialect, &self.server)) } else { name }
    }

    /// Whether `name` still says which server and tool it stands for.
    pub fn is_legible(&self, name: &str, tool: &str) -> bool {
        let letters = squash(name);
        letters.contains(&squash(&self.server)) && letters.contains(&squash(tool)) && !squash(tool).is_empty()
    }

    /// A slash command has no length limit, but must be one word.
    pub fn command(&self, prompt: &str) -> String {
        format!("{}__{}", self.name, text::line(prompt, 200).replace(|c: char| !c.is_alphanumeric() && c != '-', "_"))
    }
}

/// A second name, under which the proxy can call a declared tool that is switched off.
pub fn alias(name: &str) -> String {
    with_suffix(name, &format!("__{}", &digest::sha256(name)[..6]))
}

fn with_suffix(name: &str, suffix: &str) -> String {
    format!("{}{suffix}", &name[..name.len().min(MAX_CHARS - suffix.len())])
}

/// A name without case or punctuation, for telling what a model meant.
pub fn squash(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn alone(server: &str, dialect: Dialect) -> Namespace {
        namespaces(&[(server, dialect)]).remove(0)
    }

    #[test]
    fn each_dialect_keeps_the_names_of_its_product() {
        assert_eq!(alone("my-server", Dialect::Pi).plain("get.item").unwrap(), "mcp__my_server__get_item");
        assert_eq!(alone("my-server", Dialect::Flat).plain("get-item").unwrap(), "mcp__my-server__get-item");
        assert_eq!(alone("s", Dialect::Mcporter).plain("files/read"), None);
        assert_eq!(alone("s", Dialect::Pi).hashed(&"x".repeat(100)).len(), MAX_CHARS);
    }

    #[test]
    fn servers_never_share_a_name_and_a_plainly_named_one_keeps_its_own() {
        let names = ["a_b", "a.b", "a b", "高德地图", "百度搜索", "карты", "a", "a__b"];
        for dialect in [Dialect::Pi, Dialect::Flat] {
            let all = namespaces(&names.map(|name| (name, dialect)));
            let mut seen = std::collections::BTreeSet::new();
            for namespace in &all {
                assert!(seen.insert(namespace.prefix()), "{}", namespace.name);
                for tool in ["query", "b__query"] {
                    let name = namespace.plain(tool).unwrap_or_else(|| namespace.hashed(tool));
                    assert!(!namespace.is_foreign(&name) && seen.insert(identifier(&name)), "{name}");
                }
            }
            assert_eq!(all[0].plain("query").unwrap(), "mcp__a_b__query");
        }
    }
}
