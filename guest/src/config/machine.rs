//! What the config role can see: files, variables and folders. Paths are text, because the component
//! is the same file on Windows, where `std::path` in WASI would misread them.

use std::collections::BTreeMap;

use crate::wit::config::{Context, Folders};
use crate::wit::files::{self, Stamp};

pub trait Files {
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>, String>;
    fn stat(&self, path: &str) -> Option<Stamp>;
    fn write(&self, path: &str, bytes: &[u8]) -> Result<(), String>;
}

struct Host;

impl Files for Host {
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>, String> {
        files::read(path)
    }

    fn stat(&self, path: &str) -> Option<Stamp> {
        files::stat(path)
    }

    fn write(&self, path: &str, bytes: &[u8]) -> Result<(), String> {
        files::write(path, bytes)
    }
}

pub struct Machine {
    pub files: Box<dyn Files>,
    pub env: BTreeMap<String, String>,
    pub folders: Folders,
    pub context: Context,
}

impl Machine {
    pub fn real(folders: Folders, context: Context) -> Self {
        Self { files: Box::new(Host), env: std::env::vars().collect(), folders, context }
    }

    pub fn is_windows(&self) -> bool {
        !self.folders.home.starts_with('/')
    }

    /// A variable that is set and not empty.
    pub fn variable(&self, name: &str) -> Option<&str> {
        let any_case = || {
            self.env.iter().find(|(key, _)| self.is_windows() && key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
        };
        self.env.get(name).or_else(any_case).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// `path` with a leading `~` replaced.
    pub fn expand_home(&self, path: &str) -> String {
        match path.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with(['/', '\\']) => format!("{}{rest}", self.folders.home),
            _ => path.to_owned(),
        }
    }

    /// `path` made absolute, starting from `base`.
    pub fn resolve(&self, base: &str, path: &str) -> String {
        let path = self.expand_home(path);
        let is_absolute = path.starts_with(['/', '\\']) || (self.is_windows() && path.get(1..2) == Some(":"));
        match path.trim_start_matches("./") {
            _ if is_absolute => path,
            "" | "." => base.to_owned(),
            relative => format!("{}/{relative}", base.trim_end_matches(['/', '\\'])),
        }
    }

    pub fn in_home(&self, path: &str) -> String {
        self.resolve(&self.folders.home, path)
    }

    pub fn in_agent(&self, path: &str) -> String {
        self.resolve(&self.folders.agent, path)
    }

    pub fn in_pi(&self, path: &str) -> String {
        self.resolve(&self.folders.pi, path)
    }

    pub fn in_project(&self, path: &str) -> String {
        self.resolve(&self.context.project, path)
    }

    /// `path` under the folder that a variable names, if it is set.
    pub fn in_variable(&self, name: &str, path: &str) -> Option<String> {
        self.variable(name).map(|folder| self.resolve(&self.in_project(folder), path))
    }

    pub fn exists(&self, path: &str) -> bool {
        self.files.stat(path).is_some()
    }

    /// A path for the user to read, with `~` for the home folder.
    pub fn show(&self, path: &str) -> String {
        let in_home = path.strip_prefix(&self.folders.home).filter(|rest| rest.starts_with(['/', '\\']));
        crate::text::line(&in_home.map_or_else(|| path.to_owned(), |rest| format!("~{rest}")), 1000)
    }
}

pub fn parent(path: &str) -> Option<&str> {
    let at = path.trim_end_matches(['/', '\\']).rfind(['/', '\\'])?;
    Some(&path[..at.max(1)])
}
