//! What the drivers of one bridge, or of one holder, share.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::capabilities::http::client::Clients;
use crate::capabilities::machine_code;
use crate::capabilities::sandbox::SharedConfigFiles;
use crate::embedder::Embedder;
use crate::sync::TaskTracker;
use crate::wasm::Runtime;
use crate::wit::config::{ConfigFiles, Folders};

pub struct Services {
    pub runtime: Arc<Runtime>,
    pub embedder: Arc<Embedder>,
    pub folders: Arc<Folders>,
    pub config_files: SharedConfigFiles,
    pub clients: Arc<Clients>,
    pub tasks: TaskTracker,
    pub is_traced: bool,
    pub component: PathBuf,
    /// The `pi-mcp` program, which holds shared servers. Without it none is shared.
    pub holder_program: Option<PathBuf>,
}

impl Services {
    pub fn new(component: PathBuf, folders: Folders, embedder: Arc<Embedder>) -> anyhow::Result<Self> {
        Ok(Self {
            runtime: Arc::new(Runtime::load(&component, &Path::new(&folders.pi).join(machine_code::FOLDER))?),
            embedder,
            folders: Arc::new(folders),
            config_files: Arc::new(Mutex::new(ConfigFiles { secret: Vec::new(), readable: Vec::new() })),
            clients: Arc::default(),
            tasks: TaskTracker::default(),
            is_traced: false,
            component,
            holder_program: None,
        })
    }
}
