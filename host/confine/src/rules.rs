//! What a confined process may reach. Every path is absolute and has no link in it, but need not exist.

use std::path::{Path, PathBuf};

use crate::hosts::Host;

const SEPARATOR: u8 = std::path::MAIN_SEPARATOR as u8;

/// Each includes the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// The names in a folder.
    List,
    /// Read and run.
    Read,
    /// Write, make, remove, change the mode or owner, and connect to a socket.
    Write,
}

/// Opens a file, or a folder with all that is in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Grant {
    pub path: PathBuf,
    pub access: Access,
}

/// Closes a part of a grant. Of a barrier and a grant, the one with the longer path wins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Barrier {
    pub path: PathBuf,
    /// The least access that it refuses. Names cannot be hidden, so this is `Read` or `Write`.
    pub access: Access,
    /// It also wins against a grant of its very path.
    pub is_final: bool,
}

/// What the first process may reach beside, while it fetches the program that it will run as its child.
#[derive(Clone, Debug, Default)]
pub struct Launcher {
    pub read: Vec<PathBuf>,
    pub hosts: Vec<Host>,
}

#[derive(Clone, Debug, Default)]
pub struct Rules {
    pub grants: Vec<Grant>,
    pub barriers: Vec<Barrier>,
    /// `None` leaves the network open.
    pub hosts: Option<Vec<Host>>,
    /// Also closes abstract sockets, and `/proc` where nothing can be asked.
    pub is_strict: bool,
    pub launcher: Launcher,
    /// Contents that the process gets in place of a file that it may not read.
    pub stand_ins: Vec<(PathBuf, Vec<u8>)>,
    /// A folder of ours for the spare folders, on the file system of the barriers.
    pub spares: Option<PathBuf>,
}

impl Rules {
    pub fn allows(&self, path: &Path, access: Access) -> bool {
        self.nearest_grant(path, access).is_some() && self.barrier(path, access).is_none()
    }

    /// The barrier that stands in the way, if one does.
    pub fn barrier(&self, path: &Path, access: Access) -> Option<&Barrier> {
        let rank = |barrier: &Barrier| (length(&barrier.path), barrier.is_final);
        let around = self.barriers.iter().filter(|barrier| barrier.access <= access && is_within(path, &barrier.path));
        let nearest = around.max_by_key(|barrier| rank(barrier))?;
        let is_lifted = self.nearest_grant(path, access).is_some_and(|grant| (grant, false) >= rank(nearest));
        (!is_lifted).then_some(nearest)
    }

    /// The barriers inside a folder that no grant lifts.
    pub fn barriers_within(&self, folder: &Path, access: Access) -> impl Iterator<Item = &Barrier> {
        let is_inside = move |path: &Path| length(path) > length(folder) && is_within(path, folder);
        let inside = self.barriers.iter().filter(move |barrier| barrier.access <= access && is_inside(&barrier.path));
        inside.filter(move |barrier| !self.is_lifted(barrier, access))
    }

    /// Whether a folder must be made before something that may be written can be.
    pub fn leads_to_writable(&self, folder: &Path) -> bool {
        self.grants.iter().any(|grant| grant.access == Access::Write && is_within(&grant.path, folder))
    }

    fn is_lifted(&self, barrier: &Barrier, access: Access) -> bool {
        let lifts = |grant: &Grant| grant.access >= access && grant.path.as_os_str() == barrier.path.as_os_str();
        !barrier.is_final && self.grants.iter().any(lifts)
    }

    /// The length of its path.
    fn nearest_grant(&self, path: &Path, access: Access) -> Option<usize> {
        let around = self.grants.iter().filter(|grant| grant.access >= access && is_within(path, &grant.path));
        around.map(|grant| length(&grant.path)).max()
    }
}

/// `Path::starts_with` for real paths. It is many times quicker, and a start asks it thousands of times.
pub fn is_within(path: &Path, folder: &Path) -> bool {
    let folder = folder.as_os_str().as_encoded_bytes();
    let Some((start, rest)) = path.as_os_str().as_encoded_bytes().split_at_checked(folder.len()) else { return false };
    // Elsewhere a protected name that does not exist yet could be made in another case.
    let is_same = if cfg!(target_os = "linux") { start == folder } else { start.eq_ignore_ascii_case(folder) };
    is_same && (folder.last() == Some(&SEPARATOR) || matches!(rest, [] | [SEPARATOR, ..]))
}

fn length(path: &Path) -> usize {
    path.as_os_str().len()
}

#[cfg(test)]
mod tests {
    use super::Access::{List, Read, Write};
    use super::*;

    fn rules(grants: &[(&str, Access)], barriers: &[(&str, Access, bool)]) -> Rules {
        let grant = |&(path, access): &(&str, Access)| Grant { path: path.into(), access };
        let barrier =
            |&(path, access, is_final): &(&str, Access, bool)| Barrier { path: path.into(), access, is_final };
        Rules {
            grants: grants.iter().map(grant).collect(),
            barriers: barriers.iter().map(barrier).collect(),
            ..Rules::default()
        }
    }

    fn most(rules: &Rules, path: &str) -> Option<Access> {
        [Write, Read, List].into_iter().find(|access| rules.allows(path.as_ref(), *access))
    }

    #[test]
    fn the_longer_path_wins() {
        let rules =
            rules(&[("/h", Write), ("/h/keys/own", Write)], &[("/h/keys", Read, false), ("/h/rc", Write, false)]);
        assert_eq!(most(&rules, "/h/keys/a"), Some(List));
        assert_eq!(most(&rules, "/h/keys/own/a"), Some(Write));
        assert_eq!(most(&rules, "/h/keys2"), Some(Write));
        assert_eq!(most(&rules, "/h/rc"), Some(Read));
        assert_eq!(most(&rules, "/other"), None);
    }

    #[test]
    fn a_grant_of_the_same_path_lifts_a_barrier_as_far_as_it_goes_unless_that_is_final() {
        let rules = rules(&[("/", Write), ("/a", Read), ("/b", Write)], &[("/a", Read, false), ("/b", Read, true)]);
        assert_eq!(most(&rules, "/a/file"), Some(Read));
        assert_eq!(most(&rules, "/b/file"), Some(List));
        let within = |access| rules.barriers_within("/".as_ref(), access).count();
        assert_eq!([within(List), within(Read), within(Write)], [0, 1, 2]);
    }
}
