//! A component's file, and all that its instances need from one start.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use tokio::task::spawn_blocking;
use wasmtime::component::InstancePre;

use super::exports::{self, Kind};
use super::memory::Budget;
use super::state::{self, State, World};
use crate::capabilities::diagnostics::Diagnostics;
use crate::capabilities::http::client::Clients;
use crate::capabilities::sandbox::{Launch, Presence, Sandbox};
use crate::capabilities::{files, machine_code};
use crate::digest::sha256;
use crate::sync::locked;
use crate::wit::config::Folders;

const MAX_BYTES: u64 = 256 << 20;

pub struct Source {
    pub path: PathBuf,
    pub sandbox: Arc<Sandbox>,
    pub cache: PathBuf,
    pub clients: Arc<Clients>,
    pub diagnostics: Arc<Diagnostics>,
    /// A start that is given up still compiles to the end, and the next one waits for that.
    pub loading: Mutex<()>,
}

pub struct Loaded {
    pub(super) linked: InstancePre<State>,
    pub(super) world: Arc<World>,
    pub(super) presence: Presence,
}

/// It has a folder of machine code for each path.
pub fn cache_folder(folders: &Folders) -> PathBuf {
    Path::new(&folders.pi).join(machine_code::FOLDER).join("servers")
}

impl Source {
    /// False also for a file that cannot be used, whose start then says why.
    pub async fn is_handler(self: &Arc<Self>) -> bool {
        let source = self.clone();
        spawn_blocking(move || source.read().is_ok_and(|(_, kind)| kind == Kind::Handler)).await.unwrap_or(false)
    }

    /// `withheld` are those of the host's variables that it does not get.
    pub async fn load(self: &Arc<Self>, launch: Arc<Launch>, withheld: &[String]) -> Result<Loaded, String> {
        let inherited = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .filter(|(name, _)| !withheld.contains(name));
        let mut variables: BTreeMap<String, String> = inherited.collect();
        variables.insert("PWD".into(), launch.cwd.to_string_lossy().into_owned());
        variables.extend(launch.variables.iter().cloned());
        let source = self.clone();
        let load = move || {
            let linked = source.link()?;
            let (enclosure, presence) = source.sandbox.enclose(&launch)?;
            source.diagnostics.clear_stderr();
            let world = World {
                launch,
                variables: variables.into_iter().collect(),
                enclosure: Arc::new(enclosure),
                budget: Budget::default(),
                clients: source.clients.clone(),
                diagnostics: source.diagnostics.clone(),
            };
            Ok(Loaded { linked, world: Arc::new(world), presence })
        };
        spawn_blocking(load).await.map_err(|error| error.to_string())?
    }

    fn read(&self) -> Result<(Vec<u8>, Kind), String> {
        let path = self.path.display();
        let bytes = files::read(&self.path, MAX_BYTES).map_err(|error| format!("{path} cannot be read: {error}"))?;
        let bytes = bytes.ok_or(format!("the component {path} was not found; give its full path"))?;
        let kind = exports::kind(&bytes).map_err(|why| format!("{path} {why}"))?;
        Ok((bytes, kind))
    }

    fn link(&self) -> Result<InstancePre<State>, String> {
        let _loading = locked(&self.loading);
        let path = self.path.display();
        let (bytes, _) = self.read()?;
        let folder = self.cache.join(format!("{:.16}", sha256(self.path.as_os_str().as_encoded_bytes())));
        let name = format!("{}.cwasm", sha256(&bytes));
        // With an engine of its own, stopping it interrupts no other server.
        let component = machine_code::engine(false)
            .and_then(|engine| machine_code::load(&engine, &folder, &name, || Ok(bytes)))
            .map_err(|error| format!("{path} cannot be compiled: {}", error.root_cause()))?;
        let linker = state::linker(component.engine()).map_err(|error| error.to_string())?;
        linker.instantiate_pre(&component).map_err(|error| {
            format!("{path} needs more than WASI 0.2, which is all that it gets; build it without that import: {error}")
        })
    }
}
