//! One server's permissions beyond its entry: asking for them, keeping, listing and revoking them.

use std::sync::{Arc, Mutex, MutexGuard};

use confine::Permission;
use serde::Serialize;
use ts_rs::TS;

use super::answers::Answers;
use super::ledger::Ledger;
use super::wording::{Refused, Wording};
use crate::capabilities::diagnostics::Diagnostics;
use crate::embedder::Question;
use crate::sync::{Finally, locked};
use crate::wit::dialogs::{Answer, Choice};

const FOR_SESSION: &str = "Allow for this session";
const ALWAYS: &str = "Always allow";
const DENY: &str = "Deny";

/// An answer of the user's to a server's question.
#[derive(Serialize, TS)]
pub struct Decided {
    pub server: String,
    /// The path or the host, which [`Bridge::revoke`](crate::Bridge::revoke) takes.
    pub target: String,
    /// Such as `always allowed to read ~/.aws`.
    pub text: String,
}

pub struct Permissions {
    pub wording: Wording,
    pub diagnostics: Arc<Diagnostics>,
    pub answers: Answers,
    ledger: Mutex<Ledger>,
}

impl Permissions {
    pub fn new(answers: Answers, wording: Wording, diagnostics: Arc<Diagnostics>) -> Self {
        Self { wording, diagnostics, answers, ledger: Mutex::default() }
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        locked(&self.ledger)
    }

    /// All that a new process has.
    pub fn begin_run(&self) -> Vec<Permission> {
        let stored = self.answers.read();
        let mut ledger = self.ledger();
        ledger.begin_run(stored.clone());
        [stored, ledger.allowed.clone()].concat()
    }

    /// An answer given since the process started, here or in another pi.
    pub fn find(&self, fits: impl Fn(&Permission) -> bool) -> Option<Permission> {
        let of_session = self.ledger().allowed.iter().find(|held| fits(held)).cloned();
        of_session.or_else(|| {
            let stored = self.answers.read().into_iter().find(&fits)?;
            self.ledger().stored_in_use.push(stored.clone());
            Some(stored)
        })
    }

    /// True if the user allows it.
    pub async fn ask(&self, wanted: &Permission, title: String) -> bool {
        let Diagnostics { server, embedder, secrets, .. } = &*self.diagnostics;
        let options = [FOR_SESSION, ALWAYS, DENY].map(str::to_owned).into();
        self.ledger().begin_question();
        let _end = Finally(|| self.ledger().end_question());
        let answer = embedder.ask(server, Question::Access(Choice { title: secrets.mask(title), options })).await;
        let chosen = if let Answer::Text(option) = &answer { option.as_str() } else { "" };
        match chosen {
            FOR_SESSION => self.ledger().allowed.push(wanted.clone()),
            ALWAYS => self.keep(wanted).await,
            _ => {
                let mut ledger = self.ledger();
                ledger.note_unwanted(wanted.clone());
                ledger.denied.extend((chosen == DENY).then(|| wanted.clone()));
                return false;
            }
        }
        self.ledger().forget_refusal(wanted);
        true
    }

    async fn keep(&self, permission: &Permission) {
        let added = permission.clone();
        match self.answers.change(move |stored| stored.extend((!stored.contains(&added)).then_some(added))).await {
            Ok(()) => self.ledger().stored_in_use.push(permission.clone()),
            Err(why) => {
                self.diagnostics.warn(format!("it is allowed for this session only, because {why}"));
                self.ledger().allowed.push(permission.clone());
            }
        }
    }

    pub fn decided(&self) -> Vec<Decided> {
        let stored = self.answers.read();
        let ledger = self.ledger();
        let lists = [
            ("always allowed to", &stored),
            ("allowed for this session to", &ledger.allowed),
            ("denied for this session to", &ledger.denied),
        ];
        let describe = |verdict: &str, permission: &Permission| Decided {
            server: self.diagnostics.server.clone(),
            target: self.wording.target(permission),
            text: format!("{verdict} {}", self.wording.action(permission)),
        };
        lists.into_iter().flat_map(|(verdict, list)| list.iter().map(move |it| describe(verdict, it))).collect()
    }

    /// Forgets the answers on one target, or all. True if a process may have had one of them.
    pub async fn revoke(&self, target: Option<&str>) -> Result<bool, String> {
        let is_meant = |permission: &Permission| target.is_none_or(|target| self.wording.target(permission) == target);
        let revoked: Vec<Permission> = self.answers.read().into_iter().filter(is_meant).collect();
        if !revoked.is_empty() {
            self.answers.change(move |stored| stored.retain(|it| !revoked.contains(it))).await?;
        }
        let mut ledger = self.ledger();
        let was_held = ledger.allowed.iter().chain(&ledger.stored_in_use).any(is_meant);
        ledger.allowed.retain(|it| !is_meant(it));
        ledger.denied.retain(|it| !is_meant(it));
        Ok(was_held)
    }

    /// Whether the process has an answer that another pi or the command line has revoked.
    pub fn is_outdated(&self) -> bool {
        let in_use = self.ledger().stored_in_use.clone();
        let stored = if in_use.is_empty() { Vec::new() } else { self.answers.read() };
        !in_use.iter().all(|permission| stored.contains(permission))
    }

    pub fn notes(&self, refused: &[Refused]) -> Vec<String> {
        let notes = self.wording.notes(&self.diagnostics.server, refused);
        notes.into_iter().map(|note| self.diagnostics.secrets.mask(note)).collect()
    }
}
