//! The catalog's records in the host's files.

use crate::wit::storage::{self as host, Pins};

pub trait Storage {
    fn load_cached(&self, key: &str) -> Option<String>;
    fn save_cached(&self, key: &str, record: Option<&str>);
    fn clear_cache(&self);
    fn load_pins(&self, key: &str) -> Pins;
    fn save_pins(&self, key: &str, json: &str);
}

pub struct HostStorage;

impl Storage for HostStorage {
    fn load_cached(&self, key: &str) -> Option<String> {
        host::load_cached(key)
    }

    fn save_cached(&self, key: &str, record: Option<&str>) {
        host::save_cached(key, record);
    }

    fn clear_cache(&self) {
        host::clear_cache();
    }

    fn load_pins(&self, key: &str) -> Pins {
        host::load_pins(key)
    }

    fn save_pins(&self, key: &str, json: &str) {
        host::save_pins(key, json);
    }
}
