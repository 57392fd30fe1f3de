//! The barriers of one start: the protected places by their real paths.

use std::fs;
use std::path::{Path, PathBuf};

use confine::links::Resolver;
use confine::{Access, Barrier, is_within};

use super::places::{Kind, Place};
use super::system::{self, is_socket, is_systems};
use crate::capabilities::files;
use crate::wit::config::ConfigFiles;

const CONFIG_WORDS: &str = "the settings of pi or of MCP servers";
/// Of one protected folder.
const MAX_INNER_LINKS: usize = 256;
/// How the name of a setting that holds a token ends, in lower case.
const TOKEN_SETTINGS: [&str; 5] = ["_auth", "_authtoken", "_password", "npmauthtoken", "npmauthident"];

pub struct Protected {
    pub barrier: Barrier,
    pub kind: Kind,
    pub words: &'static str,
}

pub struct Protection<'a> {
    links: &'a Resolver,
    home: PathBuf,
    pub protected: Vec<Protected>,
    /// Each with the access that it refuses, and its links not followed.
    as_written: Vec<(PathBuf, Access)>,
    pub stand_ins: Vec<(PathBuf, Vec<u8>)>,
}

impl<'a> Protection<'a> {
    /// `home` is a real path.
    pub fn new(
        links: &'a Resolver,
        home: &Path,
        places: &[Place],
        config_files: &ConfigFiles,
        denied: &[String],
    ) -> Self {
        let mut protection =
            Self { links, home: home.to_owned(), protected: Vec::new(), as_written: Vec::new(), stand_ins: Vec::new() };
        for Place { kind, words, path, .. } in places {
            match kind {
                Kind::Credentials | Kind::RunsLater | Kind::Sealed | Kind::Unasked => {
                    protection.add(path, *kind, words)
                }
                Kind::Tokens => protection.add_if_it_has_tokens(path, words),
                _ => {}
            }
        }
        for path in &config_files.secret {
            protection.add(path.as_ref(), Kind::Credentials, CONFIG_WORDS);
        }
        for path in &config_files.readable {
            protection.add(path.as_ref(), Kind::RunsLater, CONFIG_WORDS);
        }
        for path in denied {
            protection.add(path.as_ref(), Kind::Sealed, "\"deny\" in its entry");
        }
        for disk in disks_of_root() {
            protection.add(&disk, Kind::Credentials, "a whole disk");
        }
        protection
    }

    fn add(&mut self, path: &Path, kind: Kind, words: &'static str) {
        let Some(resolved) = self.links.resolve(path) else { return };
        // To connect is to write. A barrier to reading would keep new programs in a socket's folder, often `/tmp`, from
        // running.
        let is_socket = kind != Kind::Sealed && self.links.exists(&resolved.path) && is_socket(&resolved.path);
        let access = if kind == Kind::RunsLater || is_socket { Access::Write } else { Access::Read };
        self.as_written.push((path.to_owned(), access));
        // A link on the way could be replaced by one that leads elsewhere.
        for link in resolved.links.iter().filter(|link| !self.home.starts_with(link)).cloned().collect::<Vec<_>>() {
            self.push(link, Access::Write, kind, words);
        }
        // A variable may name the home folder, and a history may be linked to /dev/null.
        let is_too_wide = kind != Kind::Sealed && self.home.starts_with(&resolved.path);
        if is_too_wide
            || resolved.path == Path::new("/dev/null")
            || (resolved.path != path && is_systems(&resolved.path))
        {
            return;
        }
        for file in self.linked_files(&resolved.path) {
            self.push(file, access, kind, words);
        }
        self.push(resolved.path, access, kind, words);
    }

    /// The files that a folder's entries link to, as a manager of dotfiles leaves them.
    fn linked_files(&self, folder: &Path) -> Vec<PathBuf> {
        let may_have_links = is_within(folder, &self.home) && self.links.exists(folder);
        let entries = may_have_links.then(|| fs::read_dir(folder).ok()).flatten().into_iter().flatten();
        let links = entries.flatten().take(MAX_INNER_LINKS).filter(|it| it.file_type().is_ok_and(|it| it.is_symlink()));
        let targets = links.filter_map(|link| link.path().canonicalize().ok());
        // The links in a folder of programs lead into installations, which their tools must update.
        targets.filter(|file| !folder.ends_with("bin") && file.is_file() && !is_systems(file)).collect()
    }

    fn push(&mut self, path: PathBuf, access: Access, kind: Kind, words: &'static str) {
        let barrier = Barrier { path, access, is_final: kind == Kind::Sealed && access == Access::Read };
        self.protected.push(Protected { barrier, kind, words });
    }

    fn add_if_it_has_tokens(&mut self, path: &Path, words: &'static str) {
        let Ok(real) = path.canonicalize() else { return };
        let Ok(Some(bytes)) = files::read(&real, 1 << 20) else { return };
        let text = String::from_utf8_lossy(&bytes);
        if text.lines().any(holds_token) {
            self.add(path, Kind::Credentials, words);
            let kept: String = text.split_inclusive('\n').filter(|line| !holds_token(line)).collect();
            self.stand_ins.push((real, kept.into_bytes()));
        }
    }

    /// Whether a link on the way from `written` to `real` leads into a protected place.
    pub fn is_entered_by_link(&self, written: &Path, real: &Path, access: Access) -> bool {
        let is_meant = || self.as_written.iter().any(|(path, least)| *least <= access && written.starts_with(path));
        written != real && self.around(real, access).next().is_some() && !is_meant()
    }

    pub fn around(&self, path: &Path, access: Access) -> impl Iterator<Item = &Protected> {
        self.protected.iter().filter(move |it| it.barrier.access <= access && is_within(path, &it.barrier.path))
    }
}

/// A value such as `${NPM_TOKEN}` only names a token.
fn holds_token(line: &str) -> bool {
    let line = line.to_ascii_lowercase();
    let value_of = |setting: &&str| line.split_once(setting)?.1.trim_start().strip_prefix(['=', ':']);
    let is_literal = |value: &str| !value.trim_start_matches([' ', '"', '\'']).starts_with("${");
    let has_login =
        line.split_once("://").and_then(|(_, rest)| rest.split('/').next()).is_some_and(|it| it.contains('@'));
    has_login || TOKEN_SETTINGS.iter().filter_map(value_of).any(is_literal)
}

/// Root could read any file from these, whatever its capabilities.
fn disks_of_root() -> Vec<PathBuf> {
    if system::user_id() != Some(0) {
        return Vec::new();
    }
    files::names("/sys/class/block".as_ref()).iter().map(|name| Path::new("/dev").join(name)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_holds_a_token_only_if_the_token_itself_is_there() {
        for line in
            ["//a.example/:_authToken=abc", "; _auth = YTpi", "  npmAuthToken: abc", "registry=https://u:p@a.example/"]
        {
            assert!(holds_token(line), "{line}");
        }
        for line in ["//a.example/:_authToken=${TOKEN}", "@a:registry=https://a.example/@a", "always-auth=true"] {
            assert!(!holds_token(line), "{line}");
        }
    }
}
