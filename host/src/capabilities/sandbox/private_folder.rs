//! The folders of strictly confined servers. `ID.json` beside the folder `ID` records its owner.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

#[cfg(unix)]
use super::places::{Kind, Place, Surroundings};
use crate::capabilities::files;
use crate::wit::config::Folders;
use crate::wit::grants::PrivateFolder;

/// The folder of a strictly confined server.
#[derive(Serialize)]
pub struct FolderUse {
    pub path: PathBuf,
    /// `None` for a folder of format version 1 whose server has not started since.
    pub server: Option<String>,
    /// Set for a server that one project defines.
    pub project: Option<String>,
    pub bytes: u64,
}

#[derive(Default, Deserialize)]
struct Record {
    server: Option<String>,
    project: Option<String>,
}

pub fn claim(folder: &PrivateFolder) -> io::Result<()> {
    let path = Path::new(&folder.path);
    files::create_private_folder(path)?;
    let record = path.with_extension("json");
    if !record.exists() {
        let mut file =
            tempfile::Builder::new().prefix(files::TEMPORARY_PREFIX).tempfile_in(path.parent().unwrap_or(path))?;
        file.write_all(folder.owner_json.as_bytes())?;
        file.as_file().sync_all()?;
        // Another pi may have been quicker.
        let _ = file.persist_noclobber(&record);
    }
    match fs::read(&record)? == folder.owner_json.as_bytes() {
        true => Ok(()),
        false => Err(io::Error::other("another project's server has just taken this folder; reload the config")),
    }
}

/// Lets the server find the user's settings of git and its toolchains where its XDG variables point.
#[cfg(unix)]
pub fn link_settings(places: &[Place], surroundings: &Surroundings) {
    // The value of a variable comes after its usual one, and wins.
    for place in places.iter().rev().filter(|place| place.kind == Kind::Linked && place.path.exists()) {
        let Some((variable, rest)) = place.written[1..].split_once('/') else { continue };
        let link = Path::new(&surroundings.variable(variable).unwrap_or_default()).join(rest);
        // The server may have put a link of its own on the way.
        let is_inside = |private: &Path| {
            let links = confine::links::Resolver::default();
            link.parent().is_some_and(|folder| links.real(folder).starts_with(links.real(private)))
        };
        if let Some(folder) = link.parent().filter(|_| surroundings.private_folder.is_some_and(is_inside)) {
            let _ = files::create_private_folder(folder).and_then(|()| std::os::unix::fs::symlink(&place.path, &link));
        }
    }
}

/// The largest first. It reads every folder below them.
pub fn survey(folders: &Folders) -> Vec<FolderUse> {
    let entries = fs::read_dir(Path::new(&folders.pi).join("mcp-sandbox")).into_iter().flatten().flatten();
    let describe = |path: PathBuf| {
        let record = fs::read(path.with_extension("json")).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let Record { server, project } = record.unwrap_or_default();
        FolderUse { bytes: size(&path), path, server, project }
    };
    let mut uses: Vec<FolderUse> =
        entries.map(|entry| entry.path()).filter(|path| path.is_dir()).map(describe).collect();
    uses.sort_by_key(|folder| std::cmp::Reverse(folder.bytes));
    uses
}

fn size(folder: &Path) -> u64 {
    let mut bytes = 0;
    let mut ahead = vec![folder.to_owned()];
    while let Some(folder) = ahead.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            match entry.metadata() {
                Ok(metadata) if metadata.is_dir() => ahead.push(entry.path()),
                Ok(metadata) => bytes += metadata.len(),
                Err(_) => {}
            }
        }
    }
    bytes
}
