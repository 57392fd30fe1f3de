//! Questions and refusals in words. A path or a name comes from the server, so it is escaped.

use std::path::{Path, PathBuf};

use confine::{Access, Permission, Refusal};
use serde_json::{Value, json};

use super::scope;
use super::system::is_socket;
use crate::capabilities::escape;

const MAX_PATH_CHARS: usize = 400;

/// Something that was refused.
#[derive(Clone, PartialEq)]
pub enum Refused {
    /// A rule could allow it.
    Wanted(Permission),
    /// It is in a place that these words name, and that nothing opens.
    Sealed(PathBuf, &'static str),
    Other(Refusal),
}

pub struct Wording {
    /// Its real path.
    pub home: PathBuf,
    pub is_strict: bool,
    pub place_of_rules: String,
}

impl Wording {
    pub fn path(&self, path: &Path) -> String {
        let shown = path.strip_prefix(&self.home).map_or_else(|_| path.to_owned(), |rest| Path::new("~").join(rest));
        let text = shown.components().collect::<PathBuf>().to_string_lossy().into_owned();
        let cut = if text.chars().count() > MAX_PATH_CHARS { "…" } else { "" };
        escape::visible(text.chars().take(MAX_PATH_CHARS)) + cut
    }

    pub fn target(&self, permission: &Permission) -> String {
        match permission {
            Permission::Path(grant) => self.path(&grant.path),
            Permission::Host(host) => host.to_string(),
        }
    }

    /// `read ~/.aws`
    pub fn action(&self, permission: &Permission) -> String {
        format!("{} {}", verb(permission), self.target(permission))
    }

    /// `words` say what is in the place, and `tried` is the path that raised the question.
    pub fn question(&self, server: &str, wanted: &Permission, words: Option<&str>, tried: Option<&Path>) -> String {
        let is_home = matches!(wanted, Permission::Path(grant) if grant.path == self.home);
        let words = words.or(is_home.then_some("your whole home folder, but for credentials"));
        let contents = words.map(|words| format!(" ({words})")).unwrap_or_default();
        let tried = tried.map(|path| self.path(path)).filter(|path| *path != self.target(wanted));
        let cause = tried.map(|path| format!("\nIt is waiting at {path}")).unwrap_or_default();
        format!("Allow MCP server {server} to {}{contents}?{cause}", self.action(wanted))
    }

    /// One note for all that a rule could allow, and one for each of the rest.
    pub fn notes(&self, server: &str, refused: &[Refused]) -> Vec<String> {
        let mut wanted = Vec::new();
        let mut notes = Vec::new();
        for refused in refused {
            match refused {
                Refused::Wanted(permission) => wanted.push(permission),
                Refused::Sealed(path, words) => {
                    notes.push(format!("The sandbox keeps {server} from {} ({words}).", self.path(path)));
                }
                Refused::Other(refusal) => notes.push(self.other(server, refusal)),
            }
        }
        if !wanted.is_empty() {
            let all = wanted.clone();
            wanted.retain(|one| !all.iter().any(|other| other != one && scope::includes(other, one, true)));
            wanted.sort_by_key(|permission| verb(permission));
            let action = |group: &[&Permission]| {
                let targets: Vec<String> = group.iter().map(|permission| self.target(permission)).collect();
                format!("{} {}", verb(group[0]), targets.join(", "))
            };
            let actions: Vec<String> = wanted.chunk_by(|one, other| verb(one) == verb(other)).map(action).collect();
            let rule = self.rule(wanted.iter().map(|permission| (key(permission), self.target(permission))));
            notes.insert(
                0,
                format!("The sandbox did not let {server} {}. {}", actions.join(", or "), self.remedy(&rule)),
            );
        }
        notes
    }

    fn other(&self, server: &str, refusal: &Refusal) -> String {
        let (what, rule) = match refusal {
            Refusal::Program(path) => {
                return format!("The sandbox lets {server} run {} only from its next start.", self.path(path));
            }
            Refusal::StandIn(path) => {
                (format!("read the tokens in {}", self.path(path)), self.rule([("read", self.path(path))].into_iter()))
            }
            Refusal::OtherProcess => {
                ("look into other processes".to_owned(), self.rule([("read", "/proc".to_owned())].into_iter()))
            }
            Refusal::Network => ("use the network beyond its list".to_owned(), json!({ "network": true })),
            Refusal::Privileges => ("gain privileges or mount anything".to_owned(), json!(false)),
            Refusal::Signal => ("signal another process".to_owned(), json!(false)),
        };
        format!("The sandbox did not let {server} {what}. {}", self.remedy(&rule))
    }

    fn remedy(&self, rule: &Value) -> String {
        format!("To allow that, the user can add \"sandbox\": {rule} to {}.", self.place_of_rules)
    }

    fn rule<'a>(&self, items: impl Iterator<Item = (&'a str, String)>) -> Value {
        let mut rule = if self.is_strict { json!({}) } else { json!({ "level": "default" }) };
        for (key, target) in items {
            match &mut rule[key] {
                Value::Array(targets) => targets.push(target.into()),
                empty => *empty = json!([target]),
            }
        }
        rule
    }
}

/// Whether a note is one of those made here.
pub fn is_refusal(note: &str) -> bool {
    note.starts_with("The sandbox ")
}

fn key(permission: &Permission) -> &'static str {
    match permission {
        Permission::Path(grant) if grant.access == Access::Write => "write",
        Permission::Path(_) => "read",
        Permission::Host(_) => "network",
    }
}

fn verb(permission: &Permission) -> &'static str {
    match permission {
        Permission::Path(grant) if is_socket(&grant.path) => "connect to",
        Permission::Path(grant) if grant.access == Access::Write => "read and write",
        Permission::Path(_) => "read",
        Permission::Host(_) => "connect to",
    }
}
