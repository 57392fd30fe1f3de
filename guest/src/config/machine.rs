//! What the config role can see: files, variables and folders. Paths are text, because the component
//! is the same file on Windows, where `std::path` in WASI would misread them.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use super::credentials;
use super::last_good::LastGood;
use crate::wit::config::{Context, Folders};
use crate::wit::files::{self, Stamp};

pub trait Files {
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>, String>;
    fn stat(&self, path: &str) -> Option<Stamp>;
    fn is_folder(&self, path: &str) -> bool;
    fn names(&self, folder: &str) -> Vec<String>;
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

    fn is_folder(&self, path: &str) -> bool {
        files::is_folder(path)
    }

    fn names(&self, folder: &str) -> Vec<String> {
        files::names(folder)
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
    pub last_good: LastGood,
    credentials: OnceCell<Vec<(String, Vec<String>)>>,
}

impl Machine {
    pub fn real(folders: Folders, context: Context) -> Self {
        Self::new(Box::new(Host), std::env::vars().collect(), folders, context)
    }

    pub fn new(files: Box<dyn Files>, env: BTreeMap<String, String>, folders: Folders, context: Context) -> Self {
        Self { files, env, folders, context, last_good: LastGood::default(), credentials: OnceCell::new() }
    }

    /// The variables that hold credentials, each with what to mask of it.
    pub fn credentials(&self) -> &[(String, Vec<String>)] {
        self.credentials.get_or_init(|| {
            let held = self.env.iter().filter(|(name, value)| credentials::is_credential(name, value));
            held.map(|(name, value)| (name.clone(), credentials::secrets_in(name, value))).collect()
        })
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

    pub fn is_absolute(&self, path: &str) -> bool {
        path.starts_with(['/', '\\']) || (self.is_windows() && path.get(1..2) == Some(":"))
    }

    /// What parts the folders in `PATH`.
    pub fn path_separator(&self) -> &'static str {
        if self.is_windows() { ";" } else { ":" }
    }

    /// `path` made absolute, starting from `base`.
    pub fn resolve(&self, base: &str, path: &str) -> String {
        let path = self.expand_home(path);
        match path.trim_start_matches("./") {
            _ if self.is_absolute(&path) => path,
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

    /// The file that a command of this name runs, by `PATH`.
    pub fn find_program(&self, name: &str) -> Option<String> {
        let folders = self.variable("PATH").unwrap_or("").split(self.path_separator());
        folders.map(|folder| self.resolve(folder, name)).find(|path| self.exists(path))
    }

    /// Whether a folder is the home folder or one above it, and so no project.
    pub fn holds_home(&self, folder: &str) -> bool {
        is_within(&self.folders.home, folder)
    }

    pub fn is_in_project(&self, path: &str) -> bool {
        is_within(path, &self.context.project) && !self.holds_home(&self.context.project)
    }

    /// The flat file beside an agent folder that was moved, which pi-mcp-bridge reads.
    pub fn file_beside_agent(&self) -> Option<String> {
        self.folders.beside_agent.as_ref().map(|folder| self.resolve(folder, "mcp.json"))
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

/// The names along a path, with `.` and `..` worked out.
pub fn segments(path: &str) -> Vec<&str> {
    let mut segments = Vec::new();
    for segment in path.split(['/', '\\']) {
        match segment {
            "" | "." => {}
            ".." => segments.truncate(segments.len().saturating_sub(1)),
            name => segments.push(name),
        }
    }
    segments
}

pub fn is_within(path: &str, folder: &str) -> bool {
    segments(path).starts_with(&segments(folder))
}
