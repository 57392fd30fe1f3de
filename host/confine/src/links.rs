//! Follows the symbolic links in a path that need not exist.

use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};

/// The kernel's own limit.
const MAX_LINKS: usize = 40;

pub struct Resolved {
    pub path: PathBuf,
    /// The links that were followed, each by its own real path.
    pub links: Vec<PathBuf>,
}

/// `None` if the links form a loop. `path` is absolute.
pub fn resolve(path: &Path) -> Option<Resolved> {
    resolve_with(path, true, |link| fs::read_link(link).ok())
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
