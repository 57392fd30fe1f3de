//! What the drivers of one bridge share.

use std::sync::Arc;

use crate::capabilities::http::client::Clients;
use crate::capabilities::sandbox::SharedConfigFiles;
use crate::embedder::Embedder;
use crate::sync::TaskTracker;
use crate::wasm::Runtime;
use crate::wit::config::Folders;

pub struct Services {
    pub runtime: Arc<Runtime>,
    pub embedder: Arc<Embedder>,
    pub folders: Arc<Folders>,
    pub config_files: SharedConfigFiles,
    pub clients: Arc<Clients>,
    pub tasks: TaskTracker,
    pub is_traced: bool,
}
