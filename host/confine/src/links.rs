//! Follows the symbolic links in a path that need not exist.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

/// The kernel's own limit.
const MAX_LINKS: usize = 40;

pub struct Resolved {
    pub path: PathBuf,
    /// The links that were followed, each by its own real path.
    pub links: Vec<PathBuf>,
}

/// Resolves many paths, and looks at each file on their way once.
#[derive(Default)]
pub struct Resolver(RefCell<HashMap<OsString, Node>>);

#[derive(Clone, PartialEq)]
enum Node {
    Link(PathBuf),
    Missing,
    Other,
}

impl Resolver {
    /// `None` if the links form a loop. `path` is absolute.
    pub fn resolve(&self, path: &Path) -> Option<Resolved> {
        self.resolve_up_to(path, true)
    }

    /// Without `follows_last`, a link at the end of the path stays.
    pub fn resolve_up_to(&self, path: &Path, follows_last: bool) -> Option<Resolved> {
        let target_of = |path: &Path| if let Node::Link(target) = self.node(path) { Some(target) } else { None };
        let Resolved { path, links } = resolve_with(path, follows_last, target_of)?;
        Some(Resolved { path: as_on_disk(path), links: links.into_iter().map(as_on_disk).collect() })
    }

    /// A path whose links form a loop stays as it is.
    pub fn real(&self, path: impl AsRef<Path>) -> PathBuf {
        self.resolve(path.as_ref()).map_or_else(|| path.as_ref().to_owned(), |resolved| resolved.path)
    }

    /// For a real path.
    pub fn exists(&self, path: &Path) -> bool {
        self.node(path) != Node::Missing
    }

    fn node(&self, path: &Path) -> Node {
        let mut nodes = self.0.borrow_mut();
        if let Some(node) = nodes.get(path.as_os_str()) {
            return node.clone();
        }
        let is_in_missing = path.parent().is_some_and(|folder| nodes.get(folder.as_os_str()) == Some(&Node::Missing));
        let node = match (!is_in_missing).then(|| fs::read_link(path)) {
            Some(Ok(target)) => Node::Link(target),
            Some(Err(error)) if error.kind() != io::ErrorKind::NotFound => Node::Other,
            _ => Node::Missing,
        };
        nodes.insert(path.into(), node.clone());
        node
    }
}

/// Windows and macOS take a name in any case, and Windows also in its short form.
#[cfg(not(target_os = "linux"))]
fn as_on_disk(path: PathBuf) -> PathBuf {
    let existing = path.ancestors().find(|it| it.symlink_metadata().is_ok_and(|it| !it.is_symlink()));
    let respelt = |existing: &Path| Some(dunce::canonicalize(existing).ok()?.join(path.strip_prefix(existing).ok()?));
    existing.and_then(respelt).map_or(path.clone(), |path| path.components().collect())
}

#[cfg(target_os = "linux")]
fn as_on_disk(path: PathBuf) -> PathBuf {
    path
}

/// `target_of` gives `None` for anything but a link.
pub(crate) fn resolve_with(
    path: &Path,
    follows_last: bool,
    target_of: impl Fn(&Path) -> Option<PathBuf>,
) -> Option<Resolved> {
    let mut resolved = Resolved { path: PathBuf::new(), links: Vec::new() };
    let mut ahead = reversed(path);
    while let Some(name) = ahead.pop() {
        if name == ".." {
            resolved.path.pop();
            continue;
        }
        resolved.path.push(name);
        if ahead.is_empty() && !follows_last {
            break;
        }
        if let Some(target) = target_of(&resolved.path) {
            if resolved.links.len() == MAX_LINKS {
                return None;
            }
            resolved.links.push(resolved.path.clone());
            resolved.path.pop();
            ahead.extend(reversed(&target));
        }
    }
    Some(resolved)
}

fn reversed(path: &Path) -> Vec<OsString> {
    let parts = path.components().rev().filter(|part| *part != Component::CurDir);
    parts.map(|part| part.as_os_str().to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolved(path: &str, follows_last: bool) -> Option<String> {
        let links = [("/a/near", "../b"), ("/b/far", "/c/d"), ("/loop", "/loop")];
        let target_of = |path: &Path| links.iter().find(|(link, _)| path == *link).map(|(_, target)| target.into());
        resolve_with(path.as_ref(), follows_last, target_of).map(|resolved| resolved.path.display().to_string())
    }

    #[test]
    fn links_are_followed_before_the_dots_that_come_after_them() {
        assert_eq!(resolved("/a/./near/far/../e", true).unwrap(), "/c/e");
        assert_eq!(resolved("/a/near/far", true).unwrap(), "/c/d");
        assert_eq!(resolved("/a/near/far", false).unwrap(), "/b/far");
        assert_eq!(resolved("/../..", true).unwrap(), "/");
        assert_eq!(resolved("/loop/a", true), None);
    }
}
