//! A folder with one file per record, which several hosts share. Writes are made in the background.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::{fs, io};

use sha2::{Digest, Sha256};

use crate::capabilities::files;
use crate::capabilities::lock::{Lock, OWN_LOCK_STALE};
use crate::digest::sha256;
use crate::embedder::Embedder;
use crate::sync::{TaskTracker, locked};

type Hash = [u8; 32];

#[derive(Clone, Copy, PartialEq)]
pub enum Durability {
    /// The last write wins, and a crash of the system may lose it.
    Disposable,
    /// A write is void if another host has changed the record since this one read it.
    Durable,
}

#[derive(Default)]
struct State {
    /// By file name. `None` removes the record.
    unsaved: BTreeMap<String, Option<Arc<str>>>,
    /// Each durable record as this host last read or wrote it.
    seen: BTreeMap<String, Option<Hash>>,
    is_writing: bool,
    has_warned: bool,
}

pub struct Records {
    folder: PathBuf,
    durability: Durability,
    embedder: Arc<Embedder>,
    tasks: TaskTracker,
    state: Mutex<State>,
}

fn file_name(key: &str) -> String {
    format!("{:.32}.json", sha256(key))
}

fn hash(bytes: impl AsRef<[u8]>) -> Hash {
    Sha256::digest(bytes).into()
}

impl Records {
    pub fn new(folder: PathBuf, durability: Durability, embedder: Arc<Embedder>, tasks: TaskTracker) -> Arc<Self> {
        Arc::new(Self { folder, durability, embedder, tasks, state: Mutex::default() })
    }

    pub fn path(&self, key: &str) -> PathBuf {
        self.folder.join(file_name(key))
    }

    pub fn load(&self, key: &str) -> io::Result<Option<String>> {
        let name = file_name(key);
        let mut state = locked(&self.state);
        if let Some(unsaved) = state.unsaved.get(&name) {
            return Ok(unsaved.as_deref().map(str::to_owned));
        }
        let bytes = files::read(&self.folder.join(&name), files::MAX_STORE_BYTES)?;
        if self.durability == Durability::Durable {
            state.seen.insert(name, bytes.as_ref().map(hash));
        }
        bytes.map(|bytes| String::from_utf8(bytes).map_err(io::Error::other)).transpose()
    }

    pub fn save(self: &Arc<Self>, key: &str, json: Option<String>) {
        let mut state = locked(&self.state);
        state.unsaved.insert(file_name(key), json.map(Arc::from));
        if !std::mem::replace(&mut state.is_writing, true) {
            self.tasks.spawn(self.clone().write_all());
        }
    }

    pub fn clear(self: &Arc<Self>) {
        let mut state = locked(&self.state);
        state.unsaved.values_mut().for_each(|json| *json = None);
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let _ = fs::remove_file(entry.path());
        }
    }

    /// What cannot be written stays in memory, and holds for this run.
    async fn write_all(self: Arc<Self>) {
        while let Some((name, json)) = self.next_unsaved() {
            if let Err(error) = self.write(&name, json.clone()).await {
                return self.give_up(&error);
            }
            let mut state = locked(&self.state);
            if state.unsaved.get(&name) == Some(&json) {
                state.unsaved.remove(&name);
            }
        }
    }

    fn next_unsaved(&self) -> Option<(String, Option<Arc<str>>)> {
        let mut state = locked(&self.state);
        let next = state.unsaved.first_key_value().map(|(name, json)| (name.clone(), json.clone()));
        state.is_writing = next.is_some();
        next
    }

    async fn write(&self, name: &str, json: Option<Arc<str>>) -> io::Result<()> {
        let path = self.folder.join(name);
        if self.durability == Durability::Disposable {
            return tokio::task::spawn_blocking(move || write_disposable(&path, json.as_deref())).await?;
        }
        let _lock = Lock::acquire(&path, OWN_LOCK_STALE).await?;
        let seen = locked(&self.state).seen.get(name).copied();
        let replace = move || {
            let present = files::read(&path, files::MAX_STORE_BYTES)?.map(hash);
            let json = json.filter(|_| seen.is_none_or(|seen| seen == present));
            json.map(|json| files::replace(&path, json.as_bytes()).map(|()| hash(&*json))).transpose()
        };
        if let Some(written) = tokio::task::spawn_blocking(replace).await?? {
            locked(&self.state).seen.insert(name.to_owned(), Some(written));
        }
        Ok(())
    }

    fn give_up(&self, error: &io::Error) {
        let mut state = locked(&self.state);
        state.is_writing = false;
        let consequence = match self.durability {
            Durability::Disposable => "Everything works, but tools are not remembered",
            Durability::Durable => "A changed tool may go unnoticed",
        };
        if !std::mem::replace(&mut state.has_warned, true) {
            let folder = self.folder.display();
            self.embedder.warn(format!("MCP: cannot write in {folder} ({error}). {consequence} until it can."));
        }
    }
}

fn write_disposable(path: &Path, json: Option<&str>) -> io::Result<()> {
    match json {
        Some(json) => files::replace_without_sync(path, json.as_bytes()),
        None => fs::remove_file(path).or_else(|error| if path.exists() { Err(error) } else { Ok(()) }),
    }
}
