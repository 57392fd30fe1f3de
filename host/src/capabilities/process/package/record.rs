//! What a launcher last said, in a file that is named after all that could change its answer on this machine.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::lookup::Found;
use crate::capabilities::files;
use crate::capabilities::process::launcher::Launcher;
use crate::capabilities::sandbox::Launch;
use crate::clock::now_ms;
use crate::digest::sha256;
use crate::wit::grants::Package;

/// In our own folder.
pub const FOLDER: &str = "mcp-packages";
/// Of an answer that nothing has confirmed.
pub const LIFETIME: Duration = Duration::from_secs(7 * 24 * 3600);
/// Short runs end before their check. For this long they go on using the answer all the same.
const UNCHECKED_MS: u64 = 10 * 60_000;

pub struct Record(PathBuf);

#[derive(Serialize, Deserialize)]
struct Contents {
    found: Found,
    confirmed_at: u64,
    /// The first start since then.
    used_at: Option<u64>,
}

impl Record {
    pub fn of(launcher: &Launcher, launch: &Launch, package: &Package) -> Self {
        let decides = |name: &str| {
            ["PATH", "HOME", "NODE_OPTIONS", "NODE_COMPILE_CACHE"].contains(&name)
                || ["npm_config_", "uv_"].iter().any(|start| name.to_lowercase().starts_with(start))
        };
        let inherited = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(decides));
        let mut inherited: Vec<_> = inherited.collect();
        inherited.sort();
        let own: Vec<_> = launch.variables.iter().filter(|(name, _)| decides(name)).collect();
        let in_folder = |folder| package.deciding_files.iter().map(move |name| Path::join(folder, name));
        let mut deciding: BTreeSet<PathBuf> = launch.cwd.ancestors().flat_map(in_folder).collect();
        deciding.insert(launch.executable.clone());
        let times: Vec<_> = deciding.iter().map(|path| fs::metadata(path).and_then(|it| it.modified()).ok()).collect();
        let command = (&launcher.diagnostics.server, &launch.executable, &package.lookup_args, &launch.cwd);
        let name = sha256(format!("{command:?} {inherited:?} {own:?} {times:?}"));
        Self(Path::new(&launcher.folders.pi).join(FOLDER).join(format!("{name}.json")))
    }

    /// `None` if the launcher must be asked first.
    pub fn take_for_start(&self, is_pinned: bool) -> Option<Found> {
        let mut contents: Contents = serde_json::from_slice(&fs::read(&self.0).ok()?).ok()?;
        let now = now_ms();
        let is_recent = now.abs_diff(contents.confirmed_at) < LIFETIME.as_millis() as u64
            && contents.used_at.is_none_or(|at| now.abs_diff(at) < UNCHECKED_MS);
        if !is_recent || !contents.found.is_unchanged() {
            return None;
        }
        if contents.used_at.is_none() && !is_pinned {
            contents.used_at = Some(now);
            self.write(&contents);
        }
        Some(contents.found)
    }

    pub fn confirm(&self, found: &Found) {
        self.write(&Contents { found: found.clone(), confirmed_at: now_ms(), used_at: None });
    }

    pub fn remove(&self) {
        let _ = fs::remove_file(&self.0);
    }

    /// Without the file, a start is only slower.
    fn write(&self, contents: &Contents) {
        let _ = serde_json::to_vec(contents).map(|bytes| files::replace_without_sync(&self.0, &bytes));
    }
}
