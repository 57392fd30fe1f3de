//! What an instance can import, and what the host keeps for it.

use std::sync::Arc;

use wasmtime::Engine;
use wasmtime::component::{Linker, ResourceTable};
use wasmtime_wasi::{WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use super::filesystem::{self, Filesystem};
use super::memory::{Budget, Share};
use super::network::Network;
use super::paths::Paths;
use super::poll::{self, Polls};
use super::stderr::Stderr;
use crate::capabilities::diagnostics::Diagnostics;
use crate::capabilities::http::client::Clients;
use crate::capabilities::sandbox::{Enclosure, Launch};

/// Files, streams and requests that one instance has open. The files count against the host's own limit.
const MAX_RESOURCES: usize = 512;

/// What the instances of one start share.
pub struct World {
    pub launch: Arc<Launch>,
    pub variables: Vec<(String, String)>,
    pub enclosure: Arc<Enclosure>,
    pub budget: Budget,
    pub clients: Arc<Clients>,
    pub diagnostics: Arc<Diagnostics>,
}

pub struct State {
    pub memory: Share,
    table: ResourceTable,
    wasi: WasiCtx,
    http: WasiHttpCtx,
    network: Network,
    paths: Paths,
    fruitless_polls: u32,
}

impl State {
    /// `connect` may give it a stdin and a stdout. What it prints otherwise counts as stderr.
    pub fn new(world: &World, connect: impl FnOnce(&mut WasiCtxBuilder)) -> Self {
        let Launch { executable, args, cwd, .. } = &*world.launch;
        let stderr = Stderr(world.diagnostics.clone());
        let mut wasi = WasiCtx::builder();
        wasi.arg(executable.to_string_lossy()).args(args).envs(&world.variables).initial_cwd(cwd.to_string_lossy());
        wasi.stdout(stderr.clone()).stderr(stderr);
        wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        // The thread is its own.
        wasi.allow_blocking_current_thread(true);
        connect(&mut wasi);
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_RESOURCES);
        Self {
            memory: world.budget.share(),
            table,
            wasi: wasi.build(),
            http: WasiHttpCtx::new(),
            network: Network { enclosure: world.enclosure.clone(), clients: world.clients.clone() },
            paths: Paths::new(world.enclosure.clone(), cwd),
            fruitless_polls: 0,
        }
    }
}

pub fn linker(engine: &Engine) -> wasmtime::Result<Linker<State>> {
    let mut linker = Linker::<State>::new(engine);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    wasmtime_wasi_http::p2::add_only_http_to_linker_async(&mut linker)?;
    linker.allow_shadowing(true);
    filesystem::add_to_linker(&mut linker, |state| Filesystem {
        context: state.wasi.filesystem(),
        table: &mut state.table,
        paths: &mut state.paths,
    })?;
    poll::add_to_linker(&mut linker, |state| Polls { table: &mut state.table, fruitless: &mut state.fruitless_polls })?;
    Ok(linker)
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { hooks: &mut self.network, table: &mut self.table, ctx: &mut self.http }
    }
}
