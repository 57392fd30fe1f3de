//! What a bridge remembers of its config files between loads.

use std::collections::BTreeMap;
use std::path::Path;

use crate::capabilities::files;
use crate::wit::config::{ConfigFiles, FileText};
use crate::wit::files::Stamp;

#[derive(Default)]
pub struct LastLoad {
    pub good_texts: Vec<FileText>,
    stamps: BTreeMap<String, Option<Stamp>>,
}

impl LastLoad {
    /// Before the files are read, so that an edit during the load counts as a change.
    pub fn restamp(&mut self) {
        self.stamps.iter_mut().for_each(|(path, stamp)| *stamp = files::stamp(Path::new(path)));
    }

    pub fn watch(&mut self, config_files: &ConfigFiles) {
        for path in config_files.secret.iter().chain(&config_files.readable) {
            self.stamps.entry(path.clone()).or_insert_with(|| files::stamp(Path::new(path)));
        }
    }

    pub fn is_outdated(&self) -> bool {
        self.stamps.iter().any(|(path, stamp)| files::stamp(Path::new(path)) != *stamp)
    }
}
