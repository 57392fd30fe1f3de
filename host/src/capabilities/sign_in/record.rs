//! One server's record in pi's credentials file, under pi's locks.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::capabilities::json_file::{self, Members};
use crate::capabilities::lock::Lock;
use crate::digest::sha256;
use crate::wit::config::Folders;

/// pi's own ages at which a lock counts as abandoned.
const FILE_STALE: Duration = Duration::from_secs(10);
const REFRESH_STALE: Duration = Duration::from_secs(20);

pub fn credentials_file(folders: &Folders) -> PathBuf {
    Path::new(&folders.agent).join("mcp-auth.json")
}

/// Dropping it releases the refresh lock.
pub struct Record {
    path: PathBuf,
    key: String,
    /// The server's URL alone, under which pi once kept it.
    old_key: String,
    refresh_lock: Option<Lock>,
}

impl Record {
    pub fn new(folders: &Folders, key: String, old_key: String) -> Self {
        Self { path: credentials_file(folders), key, old_key, refresh_lock: None }
    }

    pub async fn load(&self) -> Result<Option<String>, String> {
        // pi rewrites the file in place, so it is whole only under the lock. A read-only home has no lock to take.
        let _lock = if self.path.exists() { Lock::acquire(&self.path, FILE_STALE).await.ok() } else { None };
        let all = json_file::read(&self.path).map_err(|error| self.describe(&error))?;
        Ok(all.get(&self.key).or(all.get(&self.old_key)).map(|record| record.get().to_owned()))
    }

    pub async fn save(&self, record: Option<String>) -> Result<(), String> {
        let key = self.key.clone();
        let old_key = self.old_key.clone();
        // A damaged file is not replaced, since other sign-ins may yet be saved from it.
        let change = move |all: io::Result<Members>| {
            let mut all = all?;
            if !all.contains_key(&key) {
                all.remove(&old_key);
            }
            json_file::set(&mut all, key, record)?;
            Ok(all)
        };
        json_file::update(self.path.clone(), FILE_STALE, change).await.map_err(|error| self.describe(&error))
    }

    pub async fn lock(&mut self) -> Result<(), String> {
        if self.refresh_lock.is_none() {
            let hash = sha256(&self.key);
            let name = self.path.with_file_name(format!("mcp-auth-refresh-{hash:.16}"));
            let lock = Lock::acquire(&name, REFRESH_STALE).await.map_err(|error| self.describe(&error))?;
            self.refresh_lock = Some(lock);
        }
        Ok(())
    }

    fn describe(&self, error: &io::Error) -> String {
        format!("{}: {error}", self.path.display())
    }
}
