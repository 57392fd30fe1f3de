//! What a server has been allowed and refused in this session.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use confine::Permission;

use super::wording::Refused;

/// The oldest are forgotten.
const MAX_REFUSALS: usize = 40;
/// After so many questions that came to nothing, the server asks no more until it is called again.
const MAX_UNWANTED_QUESTIONS: usize = 3;
/// Until it is called again.
const MAX_PAGES: usize = 5;
const MAX_LISTED: usize = 100_000;

struct Entry {
    refused: Refused,
    /// When it last happened, in a count of all refusals.
    number: u64,
    is_told: bool,
}

#[derive(Default)]
pub struct Ledger {
    pub allowed: Vec<Permission>,
    pub denied: Vec<Permission>,
    /// The stored answers that the present process has.
    pub stored_in_use: Vec<Permission>,
    /// Not allowed since the last call began.
    unwanted: Vec<Permission>,
    /// The folders that it has opened since then, each with the last process that did.
    listed: HashMap<PathBuf, Option<i32>>,
    pages: usize,
    refusals: Vec<Entry>,
    refusal_count: u64,
    asking_since: Option<Instant>,
    asked_for: Duration,
}

impl Ledger {
    /// Gives the mark to pass to [`Self::tell_since`].
    pub fn begin_call(&mut self) -> u64 {
        self.unwanted.clear();
        self.listed.clear();
        self.pages = 0;
        self.refusal_count
    }

    pub fn begin_run(&mut self, stored: Vec<Permission>) {
        self.stored_in_use = stored;
        self.refusals.retain(|entry| matches!(entry.refused, Refused::Wanted(_)) && !entry.is_told);
    }

    pub fn refuse(&mut self, refused: Refused) {
        self.refusal_count += 1;
        self.refusals.retain(|entry| entry.refused != refused);
        self.refusals.push(Entry { refused, number: self.refusal_count, is_told: false });
        if self.refusals.len() > MAX_REFUSALS {
            self.refusals.remove(0);
        }
    }

    pub fn forget_refusal(&mut self, permission: &Permission) {
        self.refusals.retain(|entry| !matches!(&entry.refused, Refused::Wanted(wanted) if wanted == permission));
    }

    /// What was refused since the mark, and what no call has been told of yet.
    pub fn tell_since(&mut self, mark: u64) -> Vec<Refused> {
        let due = self.refusals.iter_mut().filter(|entry| entry.number > mark || !entry.is_told);
        due.map(|entry| {
            entry.is_told = true;
            entry.refused.clone()
        })
        .collect()
    }

    pub fn refusals(&self) -> Vec<Refused> {
        self.refusals.iter().map(|entry| entry.refused.clone()).collect()
    }

    pub fn may_ask(&self, wanted: &Permission) -> bool {
        !self.denied.contains(wanted) && !self.unwanted.contains(wanted) && self.unwanted.len() < MAX_UNWANTED_QUESTIONS
    }

    pub fn note_unwanted(&mut self, permission: Permission) {
        self.unwanted.push(permission);
    }

    /// False if it has opened too many.
    pub fn count_page(&mut self) -> bool {
        self.pages += 1;
        self.pages <= MAX_PAGES
    }

    pub fn note_listed(&mut self, folder: &Path, process: Option<i32>) {
        if self.listed.len() < MAX_LISTED {
            self.listed.insert(folder.to_owned(), process);
        }
    }

    /// Whether it came to a protected path by listing its way there from outside, and not because it wants it.
    pub fn has_walked_to(&self, path: &Path, barrier: &Path, process: Option<i32>) -> bool {
        let lister = |path: &Path| self.listed.get(path.parent()?).copied();
        // One `ls` and then a `cat` is no search, and `find` with `xargs` is.
        lister(barrier).is_some() && lister(path).is_some_and(|lister| lister == process || self.listed.len() > 1)
    }

    pub fn begin_question(&mut self) {
        self.asking_since = Some(Instant::now());
    }

    pub fn end_question(&mut self) {
        self.asked_for = self.time_asking();
        self.asking_since = None;
    }

    pub fn is_asking(&self) -> bool {
        self.asking_since.is_some()
    }

    /// How long the server has waited for the user in all.
    pub fn time_asking(&self) -> Duration {
        self.asked_for + self.asking_since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}
