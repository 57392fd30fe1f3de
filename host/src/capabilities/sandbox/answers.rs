//! What the user has allowed a server for good. No confined server can read or write the file.

use std::io;
use std::path::{Path, PathBuf};

use confine::{Access, Grant, Host, Permission};
use serde::{Deserialize, Serialize};

use crate::capabilities::json_file::{self, Members};
use crate::capabilities::lock::OWN_LOCK_STALE;
use crate::wit::config::Folders;
use crate::wit::grants::Sandbox;

const FILE: &str = "mcp-access/answers.json";

/// A path is a real one, and no link is followed when it is used.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Stored {
    Read(String),
    Write(String),
    Connect { host: String, port: Option<u16> },
}

/// One server's member of the file.
#[derive(PartialEq)]
pub struct Answers {
    file: PathBuf,
    key: String,
}

impl Answers {
    pub fn of(folders: &Folders, grant: &Sandbox) -> Self {
        let key = serde_json::json!([grant.owner.server, grant.program, grant.owner.project]).to_string();
        Self { file: Path::new(&folders.pi).join(FILE), key }
    }

    /// Each with the name of its server.
    pub fn all(folders: &Folders) -> Vec<(String, Self)> {
        let file = Path::new(&folders.pi).join(FILE);
        let named = |key: String| {
            let (server, ..): (String, String, Option<String>) = serde_json::from_str(&key).ok()?;
            Some((server, Self { file: file.clone(), key }))
        };
        json_file::read(&file).unwrap_or_default().into_keys().filter_map(named).collect()
    }

    /// A file that cannot be read allows nothing.
    pub fn read(&self) -> Vec<Permission> {
        json_file::read(&self.file).and_then(|members| parse(&members, &self.key)).unwrap_or_default()
    }

    /// Leaves a damaged file as it is.
    pub async fn change(&self, change: impl FnOnce(&mut Vec<Permission>) + Send + 'static) -> Result<(), String> {
        let key = self.key.clone();
        let rewrite = move |members: io::Result<Members>| {
            let mut members = members?;
            let mut permissions = parse(&members, &key)?;
            change(&mut permissions);
            let stored: Vec<Stored> = permissions.iter().map(to_stored).collect();
            let json = (!stored.is_empty()).then(|| serde_json::to_string(&stored)).transpose()?;
            json_file::set(&mut members, key, json)?;
            Ok(members)
        };
        let changed = json_file::update(self.file.clone(), OWN_LOCK_STALE, rewrite).await;
        changed.map_err(|error| format!("{} cannot be changed ({error}); fix or delete it", self.file.display()))
    }
}

fn parse(members: &Members, key: &str) -> io::Result<Vec<Permission>> {
    let stored: Vec<Stored> = serde_json::from_str(members.get(key).map_or("[]", |json| json.get()))?;
    Ok(stored.into_iter().map(from_stored).collect())
}

fn from_stored(stored: Stored) -> Permission {
    match stored {
        Stored::Read(path) => Permission::Path(Grant { path: path.into(), access: Access::Read }),
        Stored::Write(path) => Permission::Path(Grant { path: path.into(), access: Access::Write }),
        Stored::Connect { host, port } => Permission::Host(Host { name: host, port }),
    }
}

fn to_stored(permission: &Permission) -> Stored {
    match permission {
        Permission::Path(Grant { path, access: Access::Write }) => Stored::Write(path.to_string_lossy().into()),
        Permission::Path(Grant { path, .. }) => Stored::Read(path.to_string_lossy().into()),
        Permission::Host(Host { name, port }) => Stored::Connect { host: name.clone(), port: *port },
    }
}
