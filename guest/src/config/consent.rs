//! Decides whether a project's file may be used. pi calls a project trusted, unasked, when it holds none
//! of pi's own files, so the others need the user's word on their very contents.

use std::cell::OnceCell;

use serde_json::{Value, json};

use super::document::Document;
use super::machine::{self, Machine};
use super::source::Source;
use super::summary;
use crate::digest;
use crate::wit::config::{Consent, Decision};
use crate::wit::servers::Dialect;

const FILE: &str = "mcp-consents.json";

/// The key of the answer on `/mcp setup`, which no path can have.
const SETUP: &str = "setup";

pub struct Gate<'a> {
    machine: &'a Machine,
    /// A decision on the whole project.
    verdict: Option<bool>,
    decisions: OnceCell<Value>,
}

impl<'a> Gate<'a> {
    pub fn new(machine: &'a Machine) -> Self {
        let context = &machine.context;
        let refused_in_pi = context.trusted_by_pi.filter(|trusted| !trusted);
        // pi may trust for one session a project whose saved decision is no.
        let saved = || saved_in_pi(machine).filter(|&trusted| trusted || context.trusted_by_pi.is_none());
        Self { machine, verdict: context.approve.or(refused_in_pi).or_else(saved), decisions: OnceCell::new() }
    }

    /// No file of the project counts, and the user is not to be asked.
    pub fn is_closed(&self) -> bool {
        self.verdict == Some(false)
    }

    /// Whether the project's own packages, settings and variables may decide what a server runs.
    pub fn trusts_project(&self) -> bool {
        let machine = self.machine;
        let is_agreed = || self.decision(&machine.context.project, &project_hash()) == Some(true);
        machine.holds_home(&machine.context.project)
            || self.verdict.unwrap_or_else(|| machine.context.trusted_by_pi == Some(true) || is_agreed())
    }

    /// The question whose yes makes [`Self::trusts_project`] true.
    pub fn question_on_project(&self, summary: String, optional: bool) -> Consent {
        let path = self.machine.context.project.clone();
        let hash = project_hash();
        Consent {
            refused: self.decision(&path, &hash).is_some(),
            path,
            hash,
            summary,
            optional,
            confinable: false,
            loosens: false,
        }
    }

    /// The question that stands between these lists of one file and their use.
    pub fn withholds_servers(&self, sources: &[Source]) -> Option<Consent> {
        let machine = self.machine;
        let first = sources.first()?;
        let is_beside_agent = machine.file_beside_agent().is_some_and(|path| path == first.path);
        let is_protected =
            machine.context.trusted_by_pi == Some(true) && first.path == machine.in_project(".pi/mcp.json");
        if (!first.in_project && !is_beside_agent) || is_protected {
            return None;
        }
        let summary = summary::of_entries(sources.iter().flat_map(Source::entries));
        // An empty file of another client changes nothing; an empty MCPorter file turns imports on.
        if summary.is_empty() && (first.dialect != Dialect::Mcporter || first.client.is_some()) {
            return None;
        }
        // A decision on the project says nothing of a folder outside it.
        let verdict = self.verdict.filter(|_| first.in_project || machine.is_in_project(&first.path));
        self.question(verdict, &first.path, hash_of_servers(sources), summary)
    }

    /// The question that stands between any other file of the project and its use.
    pub fn withholds(&self, path: &str, contents: &Value, summary: String) -> Option<Consent> {
        self.question(self.verdict, path, digest::sha256(contents.to_string()), summary)
    }

    /// The question on something that the project may not do unasked, however far it is trusted.
    pub fn withholds_despite_trust(&self, subject: &str, summary: String) -> Option<Consent> {
        self.question(None, subject, digest::sha256(&summary), summary).map(|it| Consent { loosens: true, ..it })
    }

    /// Whether the user last chose to confine this file's servers strictly. That outlasts a change of the file.
    pub fn confines(&self, path: &str) -> bool {
        self.record_of(path)["confine"] == true
    }

    /// The level that the user chose for a server of this file, in the form of `sandbox`.
    pub fn chosen_level(&self, path: &str, server: &str) -> &Value {
        &self.record_of(&levels_of(path))[server]
    }

    pub fn is_setup_declined(&self) -> bool {
        self.record_of(SETUP)["allow"] == false
    }

    fn record_of(&self, path: &str) -> &Value {
        &self.decisions.get_or_init(|| decisions(self.machine).unwrap_or_default())[path]
    }

    fn question(&self, verdict: Option<bool>, path: &str, hash: String, summary: String) -> Option<Consent> {
        let decision = verdict.or_else(|| self.decision(path, &hash));
        let refused = decision.is_some();
        (decision != Some(true)).then(|| Consent {
            path: path.to_owned(),
            hash,
            summary,
            refused,
            optional: false,
            confinable: false,
            loosens: false,
        })
    }

    /// What the user last said of these very contents.
    fn decision(&self, path: &str, hash: &str) -> Option<bool> {
        let decision = self.record_of(path);
        decision["allow"].as_bool().filter(|_| decision["hash"] == hash)
    }
}

/// A project's code changes all the time, so this consent is to the folder and not to its contents.
fn project_hash() -> String {
    digest::sha256("the project's packages and settings")
}

/// What a consent to a file of servers covers. Stored consents depend on this text.
pub fn hash_of_servers(sources: &[Source]) -> String {
    let entries: Vec<_> = sources.iter().flat_map(Source::entries).collect();
    let imports = sources.first().map(|source| &source.document.root["imports"]);
    let containers: Vec<_> = sources.iter().map(|source| &source.container).collect();
    digest::sha256(json!([entries, imports, containers]).to_string())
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
    let mut record = json!({ "hash": decision.hash, "allow": decision.allow });
    if decision.confine {
        record["confine"] = true.into();
    }
    change(machine, |all| all[&decision.path] = record)
}

/// It is kept here since a project's own file could undo it, and an override would hold in every project.
pub fn record_level(machine: &Machine, path: &str, server: &str, level: Value) -> Result<(), String> {
    change(machine, |all| all[levels_of(path)][server] = level)
}

pub fn decline_setup(machine: &Machine) -> Result<(), String> {
    change(machine, |all| all[SETUP] = json!({ "allow": false }))
}

fn levels_of(path: &str) -> String {
    format!("levels in {path}")
}

fn change(machine: &Machine, change: impl FnOnce(&mut Value)) -> Result<(), String> {
    let mut all = decisions(machine)?;
    change(&mut all);
    let path = machine.in_pi(FILE);
    machine.files.write(&path, format!("{all:#}\n").as_bytes()).map_err(|why| format!("{}: {why}", machine.show(&path)))
}
