//! Decides whether a project's file may be used. pi calls a project trusted, unasked, when it holds none
//! of pi's own files, so the others need the user's word on their very contents.

use serde_json::{Value, json};

use super::document::Document;
use super::machine::{self, Machine};
use super::sources::Source;
use crate::wit::config::{Consent, Decision};
use crate::wit::servers::Dialect;
use crate::{digest, json, text};

const FILE: &str = "mcp-consents.json";
const MAX_ENTRY_CHARS: usize = 1500;

pub struct Gate<'a> {
    machine: &'a Machine,
    /// A decision on the whole project.
    verdict: Option<bool>,
}

impl<'a> Gate<'a> {
    pub fn new(machine: &'a Machine) -> Self {
        let context = &machine.context;
        let refused_in_pi = context.trusted_by_pi.filter(|trusted| !trusted);
        // pi may trust for one session a project whose saved decision is no.
        let saved = || saved_in_pi(machine).filter(|&trusted| trusted || context.trusted_by_pi.is_none());
        Self { machine, verdict: context.approve.or(refused_in_pi).or_else(saved) }
    }

    /// No file of the project counts, and the user is not to be asked.
    pub fn is_closed(&self) -> bool {
        self.verdict == Some(false)
    }

    /// The question that stands between these lists of one file and their use.
    pub fn withholds_servers(&self, sources: &[Source]) -> Option<Consent> {
        let path = &sources.first()?.path;
        if self.machine.context.trusted_by_pi == Some(true) && *path == self.machine.in_project(".pi/mcp.json") {
            return None;
        }
        let (contents, summary) = servers_of(sources);
        // An empty file of another client changes nothing; an empty MCPorter file turns imports on.
        let is_idle = summary.is_empty() && (sources[0].dialect != Dialect::Mcporter || sources[0].client.is_some());
        if is_idle { None } else { self.withholds(path, &contents, summary) }
    }

    pub fn withholds(&self, path: &str, contents: &Value, summary: String) -> Option<Consent> {
        let hash = digest::sha256(contents.to_string());
        let decided = || Some(decisions(self.machine).ok()?[path].clone()).filter(|decision| decision["hash"] == hash);
        match self.verdict.or_else(|| decided()?["allow"].as_bool()) {
            Some(true) => None,
            decision => Some(Consent { path: path.to_owned(), hash, summary, refused: decision.is_some() }),
        }
    }
}

/// What a consent to a file covers, and the same for the user to read.
pub fn servers_of(sources: &[Source]) -> (Value, String) {
    let entries: Vec<_> = sources.iter().flat_map(Source::entries).collect();
    let describe = |(name, entry): &(&String, &Value)| {
        let command = std::iter::once(&entry["command"])
            .chain(json::items(&entry["args"]))
            .filter(|word| !word.is_null())
            .map(json::plain);
        let rest = json::members(entry).filter(|(key, value)| {
            !matches!(key.as_str(), "command" | "type" | "description") && (*key != "args" || !value.is_array())
        });
        let words: Vec<String> =
            command.chain(rest.map(|(key, value)| format!("{key}={}", json::plain(value)))).collect();
        let line = text::line(&format!("{name}: {}", words.join(" ")), MAX_ENTRY_CHARS);
        if line.ends_with('…') { line + " (cut: read the file)" } else { line }
    };
    let imports = sources.first().map(|source| &source.document.root["imports"]);
    let dialects: Vec<_> = sources.iter().map(|source| source.container.clone()).collect();
    (json!([entries, imports, dialects]), entries.iter().map(describe).collect::<Vec<_>>().join("\n"))
}

/// The nearest decision in pi's `trust.json`, for the project or a folder above it.
fn saved_in_pi(machine: &Machine) -> Option<bool> {
    let store = Document::read(machine, &machine.in_agent("trust.json")).ok()??.root;
    std::iter::successors(Some(machine.context.project.as_str()), |folder| machine::parent(folder))
        .find_map(|folder| store[folder].as_bool())
}

fn decisions(machine: &Machine) -> Result<Value, String> {
    Ok(Document::read(machine, &machine.in_pi(FILE))?.map_or_else(|| json!({}), |document| document.root))
}

pub fn record(machine: &Machine, decision: &Decision) -> Result<(), String> {
    let mut all = decisions(machine)?;
    all[&decision.path] = json!({ "hash": decision.hash, "allow": decision.allow });
    let path = machine.in_pi(FILE);
    machine.files.write(&path, format!("{all:#}\n").as_bytes()).map_err(|why| format!("{}: {why}", machine.show(&path)))
}
