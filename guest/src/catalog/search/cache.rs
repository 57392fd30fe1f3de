//! The index of an earlier run. To build a large one takes longer than all the rest of a command.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::index::Index;
use crate::catalog::server::Server;
use crate::catalog::servers::Servers;
use crate::catalog::storage::Storage;
use crate::digest;

/// A smaller index is built in about the time that it takes to write it.
const MIN_ENTRIES: usize = 100;

pub struct Cache<'a> {
    storage: &'a dyn Storage,
    /// One record for each set of servers, so that two projects do not replace each other's.
    key: String,
    /// Of all that the index is built from. The record is this, and then the index in base64.
    stamp: String,
}

impl<'a> Cache<'a> {
    pub fn new(storage: &'a dyn Storage, servers: &Servers, excluded: &[String]) -> Self {
        let names: Vec<&str> = servers.iter().map(Server::name).collect();
        let stamps: String = servers.iter().map(Server::stamp).collect();
        let key = format!("search@{}@{}", digest::sha256(format!("{names:?}{excluded:?}")), env!("CARGO_PKG_VERSION"));
        Self { storage, key, stamp: digest::sha256(stamps) }
    }

    pub fn load(&self) -> Option<Index> {
        let record = self.storage.load_cached(&self.key)?;
        let bytes = STANDARD.decode(record.strip_prefix(&self.stamp)?).ok()?;
        postcard::from_bytes(&bytes).ok().filter(Index::is_consistent)
    }

    pub fn save(&self, index: &Index) {
        if index.entries.len() >= MIN_ENTRIES
            && let Ok(bytes) = postcard::to_allocvec(index)
        {
            let mut record = self.stamp.clone();
            STANDARD.encode_string(bytes, &mut record);
            self.storage.save_cached(&self.key, Some(&record));
        }
    }
}
