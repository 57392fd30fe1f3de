//! Empty folders that got a Landlock rule before the start.
//!
//! The broker can open a file for the process, but cannot run one for it. A rule stays with its inode, so a spare is
//! moved into place where the process makes a folder beside a barrier, and programs inside it can then run.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Mode, RenameFlags, Stat};
use tempfile::TempDir;

use super::lookup;
use super::ruleset::Ruleset;
use crate::rules::Access;

/// A program has a folder each for its settings, data, state and cache, and its launcher may have as many.
const COUNT: usize = 8;

/// Dropping it removes those that are left.
pub struct Spares {
    _folder: TempDir,
    left: Vec<(PathBuf, Stat)>,
    placed: Vec<(PathBuf, Stat)>,
}

impl Spares {
    /// `None` if `parent` cannot be written.
    pub fn new(parent: &Path, ruleset: &mut Ruleset) -> Option<Self> {
        let folder = tempfile::tempdir_in(parent).ok()?;
        let mut make = |number: usize| {
            let path = folder.path().join(number.to_string());
            rustix::fs::mkdir(&path, Mode::RWXU).ok()?;
            ruleset.allow(&path, Access::Write).map(|stat| (path, stat))
        };
        let left = (0..COUNT).filter_map(&mut make).collect();
        Some(Self { _folder: folder, left, placed: Vec::new() })
    }

    /// `None` if none is left, or if `path` is on another file system.
    pub fn place(&mut self, path: &Path, mode: Mode) -> Option<Stat> {
        let (spare, _) = self.left.last()?;
        let (parent, name) = lookup::open_parent(path).ok()?;
        rustix::fs::chmod(spare, mode).ok()?;
        rustix::fs::renameat_with(CWD, spare, parent, name, RenameFlags::NOREPLACE).ok()?;
        self.placed.extend(self.left.pop());
        self.placed.last().map(|(_, stat)| *stat)
    }

    /// In place of removing an empty folder that was a spare, so that a build can make it again and again.
    pub fn take_back(&mut self, path: &Path) -> Option<()> {
        let (parent, name) = lookup::open_parent(path).ok()?;
        let found = rustix::fs::statat(&parent, name, AtFlags::SYMLINK_NOFOLLOW).ok()?;
        let at = self.placed.iter().position(|(_, it)| it.st_dev == found.st_dev && it.st_ino == found.st_ino)?;
        fs::read_dir(path).ok()?.next().is_none().then_some(())?;
        rustix::fs::renameat_with(parent, name, CWD, &self.placed[at].0, RenameFlags::NOREPLACE).ok()?;
        let spare = self.placed.swap_remove(at);
        // The process may have put a link there meanwhile, and we would follow it.
        self.left.extend(spare.0.symlink_metadata().is_ok_and(|it| it.is_dir()).then_some(spare));
        Some(())
    }
}
