//! What a bridge remembers of its config files between loads.

use std::collections::BTreeMap;
use std::path::Path;

use crate::capabilities::files;
use crate::wit::config::{FileText, FollowUps, Loaded};
use crate::wit::files::Stamp;

pub struct LastLoad {
    pub good_texts: Vec<FileText>,
    pub follow_ups: FollowUps,
    stamps: BTreeMap<String, Option<Stamp>>,
}

impl Default for LastLoad {
    fn default() -> Self {
        let follow_ups = FollowUps { inputs: Vec::new(), importable: Vec::new(), is_setup_declined: false };
        Self { good_texts: Vec::new(), follow_ups, stamps: BTreeMap::new() }
    }
}

impl LastLoad {
    /// Before the files are read, so that an edit during the load counts as a change.
    pub fn restamp(&mut self) {
        self.stamps.iter_mut().for_each(|(path, stamp)| *stamp = files::stamp(Path::new(path)));
    }

    pub fn note(&mut self, loaded: &Loaded) {
        self.follow_ups = loaded.follow_ups.clone();
        for path in loaded.config_files.secret.iter().chain(&loaded.config_files.readable).chain(&loaded.watched) {
            self.stamps.entry(path.clone()).or_insert_with(|| files::stamp(Path::new(path)));
        }
    }

    pub fn is_outdated(&self) -> bool {
        self.stamps.iter().any(|(path, stamp)| files::stamp(Path::new(path)) != *stamp)
    }
}
