//! The engine and the compiled component, which all instances share.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Thread};
use std::time::Duration;

use anyhow::Context;
use sha2::{Digest, Sha256};
use wasmtime::component::{Component, HasSelf, Linker};
use wasmtime::{Config, Engine};

use crate::bindings::BridgePre;
use crate::instance::State;
use crate::{files, wit};

/// A busy instance lets the others run this often.
pub const TICK: Duration = Duration::from_millis(5);
/// The clock stops after this many ticks without a call, so that an idle host never wakes.
const IDLE_TICKS: u32 = 40;

pub struct Runtime {
    pub bridge: BridgePre<State>,
    /// The number of calls into instances now under way.
    running: Arc<AtomicUsize>,
    clock: Thread,
}

/// Counts as a call under way until it is dropped.
pub struct Running(Arc<AtomicUsize>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

fn engine() -> anyhow::Result<Engine> {
    Ok(Engine::new(Config::new().epoch_interruption(true).wasm_backtrace_max_frames(None).generate_address_map(false))?)
}

/// Machine code fits one component and one engine, so its name holds a hash of both.
fn compiled_name(engine: &Engine, wasm: &[u8]) -> String {
    let mut hasher = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut hasher);
    Sha256::digest(wasm).hash(&mut hasher);
    format!("bridge-{:016x}.cwasm", hasher.finish())
}

fn read(component: &Path) -> anyhow::Result<Vec<u8>> {
    std::fs::read(component)
        .with_context(|| format!("cannot read the component {}; build it with `npm run build`", component.display()))
}

/// Writes machine code into `folder`, in place of any that is there.
fn save(folder: &Path, name: &str, code: &[u8]) -> std::io::Result<PathBuf> {
    let others = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    for stale in others.filter(|path| path.extension().is_some_and(|end| end == "cwasm") && !path.ends_with(name)) {
        let _ = std::fs::remove_file(stale);
    }
    files::replace(&folder.join(name), code).map(|()| folder.join(name))
}

/// Compiles the component for this machine into `folder`, unless that is done, and gives the file.
/// [`Bridge::start`](crate::Bridge::start) finds it beside the running program.
pub fn precompile(component: &Path, folder: &Path) -> anyhow::Result<PathBuf> {
    let (engine, wasm) = (engine()?, read(component)?);
    let name = compiled_name(&engine, &wasm);
    if folder.join(&name).exists() {
        return Ok(folder.join(name));
    }
    let path = save(folder, &name, &engine.precompile_component(&wasm)?)?;
    // Part of an installation, which other users may run.
    std::fs::set_permissions(&path, std::fs::metadata(component)?.permissions())?;
    Ok(path)
}

impl Runtime {
    /// Uses precompiled code if some fits, and otherwise compiles into `private_folder`.
    pub fn load(component: &Path, private_folder: &Path) -> anyhow::Result<Self> {
        let (engine, wasm) = (engine()?, read(component)?);
        let name = compiled_name(&engine, &wasm);
        let installed = std::env::current_exe().map(|program| program.with_file_name(&name));
        // SAFETY: this is machine code, so it is taken only from beside this program and from the user's
        // own pi folder. Whoever can write to either can already run code as the user.
        let precompiled = installed
            .into_iter()
            .chain([private_folder.join(&name)])
            .find_map(|path| unsafe { Component::deserialize_file(&engine, path) }.ok());
        let component = match precompiled {
            Some(component) => component,
            None => {
                let compiled = Component::new(&engine, &wasm)?;
                // In a read-only home it is only slower.
                let _ = save(private_folder, &name, &compiled.serialize()?);
                compiled
            }
        };
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        wit::files::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
        wit::sign_in::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
        let bridge = BridgePre::new(linker.instantiate_pre(&component)?)?;
        let running = Arc::default();
        let (weak, calls) = (engine.weak(), Arc::clone(&running));
        let clock = thread::Builder::new().stack_size(64 << 10).spawn(move || tick(&weak, &calls))?.thread().clone();
        Ok(Self { bridge, running, clock })
    }

    pub fn enter(&self) -> Running {
        self.running.fetch_add(1, Ordering::Relaxed);
        self.clock.unpark();
        Running(self.running.clone())
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        self.clock.unpark();
    }
}

fn tick(engine: &wasmtime::EngineWeak, running: &AtomicUsize) {
    let mut idle_ticks = 0;
    loop {
        thread::sleep(TICK);
        match engine.upgrade() {
            Some(engine) => engine.increment_epoch(),
            None => return,
        }
        idle_ticks = if running.load(Ordering::Relaxed) == 0 { idle_ticks + 1 } else { 0 };
        if idle_ticks > IDLE_TICKS {
            thread::park();
            idle_ticks = 0;
        }
    }
}
