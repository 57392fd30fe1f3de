//! Reads `places.txt`, and fills in its variables.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::system;
use crate::wit::config::Folders;

const TABLE: &str = include_str!("places.txt");

/// Each XDG variable with its usual value, below the home folder.
pub const XDG_FOLDERS: [(&str, &str); 4] = [
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
    ("XDG_CACHE_HOME", ".cache"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Credentials,
    Tokens,
    RunsLater,
    Sealed,
    Unasked,
    Unreported,
    Open,
    Own,
    Launcher,
    Readable,
    Linked,
    Writable,
    MadeFirst,
}

pub struct Place {
    pub kind: Kind,
    /// What follows the kind in its heading.
    pub words: &'static str,
    /// As in the table.
    #[cfg_attr(not(unix), expect(dead_code))]
    pub written: &'static str,
    /// Absolute. Its links are not followed.
    pub path: PathBuf,
}

/// What a server's paths depend on.
pub struct Surroundings<'a> {
    pub folders: &'a Folders,
    pub cwd: &'a Path,
    /// Those that the entry sets. The last of a name counts.
    pub variables: &'a [(String, String)],
    pub private_folder: Option<&'a Path>,
}

impl Surroundings<'_> {
    /// As the server gets it.
    pub fn variable(&self, name: &str) -> Option<OsString> {
        self.own_variable(name).or_else(|| std::env::var_os(name))
    }

    fn own_variable(&self, name: &str) -> Option<OsString> {
        self.variables.iter().rfind(|(own, _)| own == name).map(|(_, value)| value.into())
    }

    pub fn places(&self) -> Vec<Place> {
        let place = |(kind, words, written)| {
            self.expand(written).into_iter().map(move |path| Place { kind, words, written, path })
        };
        lines().flat_map(place).collect()
    }

    fn expand(&self, written: &str) -> Vec<PathBuf> {
        let (start, rest) = written.split_once('/').unwrap_or((written, ""));
        let starts = match start {
            "" => vec!["/".into()],
            "~" => vec![PathBuf::from(&self.folders.home)],
            variable => self.values(&variable[1..]),
        };
        let mut paths: Vec<PathBuf> = starts.into_iter().map(|start| start.join(rest).components().collect()).collect();
        paths.dedup();
        paths
    }

    fn values(&self, name: &str) -> Vec<PathBuf> {
        let home = Path::new(&self.folders.home);
        let usual = match name {
            "PI" => return vec![PathBuf::from(&self.folders.pi)],
            "AGENT" => return vec![PathBuf::from(&self.folders.agent)],
            "BRIDGE" => return own_installation().into_iter().collect(),
            "XDG_RUNTIME_DIR" => system::user_id().map(|user| format!("/run/user/{user}").into()),
            _ => XDG_FOLDERS.iter().find(|(own, _)| *own == name).map(|(_, usual)| home.join(usual)),
        };
        let given = [std::env::var_os(name), self.own_variable(name)].into_iter().flatten();
        let listed = given.flat_map(|value| std::env::split_paths(&value).collect::<Vec<_>>());
        let absolute =
            |path: PathBuf| path.strip_prefix("~").map_or_else(|_| self.cwd.join(&path), |rest| home.join(rest));
        let is_users = |path: &PathBuf| self.private_folder.is_none_or(|private| !path.starts_with(private));
        usual.into_iter().chain(listed.filter(|path| !path.is_empty()).map(absolute).filter(is_users)).collect()
    }
}

/// In a package, `dist` holds the component, the shim and the folder of this program.
fn own_installation() -> Option<PathBuf> {
    let program = std::env::current_exe().ok()?;
    let dist = program.ancestors().take(3).find(|folder| folder.ends_with("dist"));
    Some(dist.unwrap_or(&program).to_owned())
}

/// Each path of the table, with the kind and the words of its heading.
fn lines() -> impl Iterator<Item = (Kind, &'static str, &'static str)> {
    let mut heading = None;
    TABLE.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).filter_map(move |line| {
        if let Some((name, words)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            heading = Some((kind(name), words.trim()));
            return None;
        }
        heading.map(|(kind, words)| (kind, words, line))
    })
}

fn kind(name: &str) -> Kind {
    match name {
        "credentials" => Kind::Credentials,
        "tokens" => Kind::Tokens,
        "runs-later" => Kind::RunsLater,
        "sealed" => Kind::Sealed,
        "unasked" => Kind::Unasked,
        "unreported" => Kind::Unreported,
        "open" => Kind::Open,
        "own" => Kind::Own,
        "launcher" => Kind::Launcher,
        "readable" => Kind::Readable,
        "linked" => Kind::Linked,
        "writable" => Kind::Writable,
        "made-first" => Kind::MadeFirst,
        _ => unreachable!("the table is ours, and a test reads all of it"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_is_a_path_that_starts_somewhere() {
        let strays: Vec<_> =
            lines().filter(|(.., path)| !path.starts_with(['/', '$']) && !path.starts_with("~/")).collect();
        assert_eq!(strays, []);
        assert!(lines().any(|line| line == (Kind::Credentials, "SSH keys", "~/.ssh")));
    }
}
