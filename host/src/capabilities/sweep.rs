//! Removes the files of ours that nothing needs any more.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::files::TEMPORARY_PREFIX;
use super::process::package;
use super::sandbox::SPARES_FOLDER;
use super::storage::{CACHE_FOLDER, PINS_FOLDER};
use super::{component, machine_code};
use crate::wit::config::Folders;

pub const OUTPUT_PREFIX: &str = "pi-mcp-output-";
/// Of a saved output, and of a cached listing that no host has renewed.
const LIFETIME: Duration = Duration::from_secs(24 * 3600);
/// No write takes this long, so its temporary file was left by a killed process.
const WRITE_TIME: Duration = Duration::from_secs(600);
/// The temporary folder is often in memory. Past this the oldest outputs go, though never the newest.
const MAX_OUTPUT_BYTES: u64 = 512 << 20;

struct Found {
    path: PathBuf,
    age: Duration,
    bytes: u64,
}

pub fn sweep(folders: &Folders) {
    let own = Path::new(&folders.pi);
    remove_older(&own.join(CACHE_FOLDER), "", LIFETIME);
    remove_older(&own.join(package::FOLDER), "", package::LIFETIME);
    // The cache was once one file.
    remove_older(own, "mcp-cache.json", LIFETIME);
    for folder in [own.into(), own.join(PINS_FOLDER), own.join(machine_code::FOLDER), PathBuf::from(&folders.agent)] {
        remove_older(&folder, TEMPORARY_PREFIX, WRITE_TIME);
    }
    // A host that was killed leaves these, and one that still runs can do without them.
    for spares in find(&own.join(SPARES_FOLDER), "").iter().filter(|found| found.age > 7 * LIFETIME) {
        let _ = fs::remove_dir_all(&spares.path);
    }
    // That of a component which is still in use is made again.
    let compiled = find(&component::cache_folder(folders), "");
    for code in compiled.iter().filter(|found| found.age > 90 * LIFETIME) {
        let _ = fs::remove_dir_all(&code.path);
    }
    sweep_outputs();
}

pub fn sweep_outputs() {
    let mut outputs = find(&std::env::temp_dir(), OUTPUT_PREFIX);
    outputs.sort_by_key(|output| output.age);
    let mut total_bytes = 0;
    for (rank, output) in outputs.iter().enumerate() {
        total_bytes += output.bytes;
        if output.age > LIFETIME || (rank > 0 && total_bytes > MAX_OUTPUT_BYTES) {
            let _ = fs::remove_file(&output.path);
        }
    }
}

fn remove_older(folder: &Path, prefix: &str, age: Duration) {
    for found in find(folder, prefix).iter().filter(|found| found.age > age) {
        let _ = fs::remove_file(&found.path);
    }
}

fn find(folder: &Path, prefix: &str) -> Vec<Found> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let describe = |entry: fs::DirEntry| {
        let metadata = entry.metadata().ok()?;
        let age = metadata.modified().ok()?.elapsed().unwrap_or_default();
        Some(Found { path: entry.path(), age, bytes: metadata.len() })
    };
    entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix)).filter_map(describe).collect()
}
