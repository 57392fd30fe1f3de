//! Turns rules into Landlock's.
//!
//! Landlock only allows, and a rule on a folder holds for all below it. So a folder with a barrier in it gets no
//! rule. Each of its entries gets one instead, except those on the way to the barrier.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::path::Path;
use std::{fs, io};

use landlock::{
    ABI, Access as _, AccessFs, BitFlags, PathBeneath, RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetError,
    Scope,
};
use rustix::fs::{FileType, Mode, OFlags, Stat};

use super::coverage::Coverage;
use super::lookup;
use crate::rules::{Access, Rules};

/// An older kernel enforces the part that it knows.
const WANTED: ABI = ABI::V9;
/// Of one folder. The broker opens the rest, so a huge `/tmp` does not slow the start.
const MAX_ENTRIES: usize = 4096;
/// These make a new inode whenever nothing holds the old one open, and the rule would be lost: 9P (WSL's drives),
/// FUSE and procfs.
const FORGETFUL_FILE_SYSTEMS: [u32; 3] = [0x0102_1997, 0x6573_5546, 0x9fa0];
/// Each costs one of our descriptors.
const MAX_PINNED: usize = 128;

pub struct Ruleset {
    pub landlock: RulesetCreated,
    pub coverage: Coverage,
    /// Files that must stay open for their rules to hold.
    pub pinned: Vec<OwnedFd>,
    is_forgetful: HashMap<u64, bool>,
}

impl Ruleset {
    pub fn new(rules: &Rules) -> io::Result<Self> {
        let landlock = create(rules.is_strict).map_err(io::Error::other)?;
        let mut ruleset =
            Self { landlock, coverage: Coverage::default(), pinned: Vec::new(), is_forgetful: HashMap::new() };
        for access in [Access::Write, Access::Read, Access::List] {
            let grants = rules.grants.iter().filter(|grant| grant.access >= access);
            for grant in grants.filter(|grant| rules.allows(&grant.path, access)) {
                let barriers: Vec<&Path> = rules.barriers_within(&grant.path, access).map(|it| &*it.path).collect();
                ruleset.allow_around(&grant.path, access, &barriers);
            }
        }
        Ok(ruleset)
    }

    fn allow_around(&mut self, path: &Path, access: Access, barriers: &[&Path]) {
        if self.coverage.covered(path, access) || barriers.contains(&path) {
            return;
        }
        if barriers.is_empty() {
            self.allow(path, access);
            return;
        }
        // A folder may let us through and not let us list it.
        let mut entries: BTreeMap<OsString, Vec<&Path>> = BTreeMap::new();
        for barrier in barriers {
            if let Some(name) = barrier.strip_prefix(path).ok().and_then(|rest| rest.iter().next()) {
                entries.entry(name.to_owned()).or_default().push(barrier);
            }
        }
        match fs::read_dir(path) {
            Ok(listed) => {
                for entry in listed.flatten().take(MAX_ENTRIES) {
                    entries.entry(entry.file_name()).or_default();
                }
            }
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {}
            Err(_) => return,
        }
        for (name, barriers) in entries {
            self.allow_around(&path.join(name), access, &barriers);
        }
    }

    /// Gives the file's state if it got the rule. One that is missing, or is a link, gets none.
    pub fn allow(&mut self, path: &Path, access: Access) -> Option<Stat> {
        let file = lookup::open(path, OFlags::PATH, Mode::empty()).ok()?;
        let stat = rustix::fs::fstat(&file).ok()?;
        let is_forgetful = *self.is_forgetful.entry(stat.st_dev).or_insert_with(|| {
            rustix::fs::fstatfs(&file).is_ok_and(|system| FORGETFUL_FILE_SYSTEMS.contains(&(system.f_type as u32)))
        });
        let mut rights = rights(access);
        if FileType::from_raw_mode(stat.st_mode) != FileType::Directory {
            rights &= AccessFs::from_file(WANTED);
        }
        if rights.is_empty() || (is_forgetful && self.pinned.len() == MAX_PINNED) {
            return None;
        }
        (&mut self.landlock).add_rule(PathBeneath::new(&file, rights)).ok()?;
        self.coverage.insert(path, access, &stat);
        if is_forgetful {
            self.pinned.push(file);
        }
        Some(stat)
    }
}

/// Signals stay inside at every level: SIGUSR1 makes any Node process open its debugger.
fn create(is_strict: bool) -> Result<RulesetCreated, RulesetError> {
    let scopes = if is_strict { Scope::from_all(WANTED) } else { Scope::Signal.into() };
    landlock::Ruleset::default().handle_access(AccessFs::from_all(WANTED))?.scope(scopes)?.create()
}

fn rights(access: Access) -> BitFlags<AccessFs> {
    match access {
        Access::List => AccessFs::ReadDir.into(),
        Access::Read => AccessFs::from_read(WANTED),
        Access::Write => AccessFs::from_all(WANTED),
    }
}
