//! What the catalog instance is granted: a cache, and a record of pins for each server.

mod pins;
mod records;

use std::path::Path;
use std::sync::Arc;

pub use self::pins::Pins;
use self::records::Durability;
pub use self::records::Records;
use crate::embedder::Embedder;
use crate::sync::TaskTracker;

pub const CACHE_FOLDER: &str = "mcp-cache";
pub const PINS_FOLDER: &str = "mcp-pins";

pub struct Storage {
    pub cache: Arc<Records>,
    pub pins: Pins,
}

impl Storage {
    pub fn new(folder: &Path, embedder: &Arc<Embedder>, tasks: &TaskTracker) -> Self {
        let records = |name, durability| Records::new(folder.join(name), durability, embedder.clone(), tasks.clone());
        Self {
            cache: records(CACHE_FOLDER, Durability::Disposable),
            pins: Pins::new(records(PINS_FOLDER, Durability::Durable), folder, embedder.clone()),
        }
    }
}
