//! What Landlock allows, so that the broker can leave that to the kernel.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::Path;

use rustix::fs::Stat;

use crate::rules::Access;

/// By the path that had the inode when it got its rule.
#[derive(Default)]
pub struct Coverage(HashMap<OsString, Rule>);

struct Rule {
    access: Access,
    device: u64,
    inode: u64,
}

impl Coverage {
    pub fn insert(&mut self, path: &Path, access: Access, stat: &Stat) {
        self.0.insert(path.into(), Rule { access, device: stat.st_dev, inode: stat.st_ino });
    }

    /// Whether this path or a folder above it was given such a rule.
    pub fn covered(&self, path: &Path, access: Access) -> bool {
        self.rules_over(path, access).next().is_some()
    }

    /// Whether one of them has it still. A rule stays with its inode, so a file that was replaced has none.
    pub fn covers(&self, path: &Path, access: Access) -> bool {
        self.rules_over(path, access).any(|(path, rule)| {
            rustix::fs::lstat(path).is_ok_and(|stat| stat.st_dev == rule.device && stat.st_ino == rule.inode)
        })
    }

    fn rules_over<'a>(&'a self, path: &'a Path, access: Access) -> impl Iterator<Item = (&'a Path, &'a Rule)> {
        let rules = path.ancestors().filter_map(|path| Some((path, self.0.get(path.as_os_str())?)));
        rules.filter(move |(_, rule)| rule.access >= access)
    }
}
