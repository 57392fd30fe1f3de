//! The engine's settings, and the files that hold a component's machine code for them.

use std::io;
use std::path::{Path, PathBuf};

use wasmtime::component::Component;
use wasmtime::{Config, Engine};

use super::files;

/// In our own folder.
pub const FOLDER: &str = "mcp-compiled";
const NEWEST_EXTENSIONS: [&str; 7] =
    ["avx512f", "avx512vl", "avx512dq", "avx512vbmi", "avx512bitalg", "avx512vnni", "avx_vnni"];

/// By default each instance reserves over 4 GiB of addresses, for which `ulimit -v` may leave no room.
#[cfg(unix)]
fn is_address_space_limited() -> bool {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the call writes only to `limit`.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &raw mut limit) };
    limit.rlim_cur != libc::RLIM_INFINITY
}

#[cfg(not(unix))]
fn is_address_space_limited() -> bool {
    false
}

/// Without its compiler an engine starts sooner, and leaves a third of the program unread.
pub fn engine(compiler: bool) -> anyhow::Result<Engine> {
    let mut config = Config::new();
    config
        .enable_compiler(compiler)
        .epoch_interruption(true)
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false);
    if is_address_space_limited() {
        // Each access is then checked by code, which is slower.
        config.memory_reservation(0).memory_guard_size(0).memory_reservation_for_growth(16 << 20);
    }
    // The code is shipped, and should fit processors that lack the newest extensions of the one it was built on.
    for flag in NEWEST_EXTENSIONS.iter().filter(|_| compiler && cfg!(target_arch = "x86_64")) {
        // SAFETY: code that does without an extension runs wherever code with it would.
        unsafe { config.cranelift_flag_set(&format!("has_{flag}"), "false") };
    }
    Ok(Engine::new(&config)?)
}

pub fn compile(component: &[u8]) -> anyhow::Result<Vec<u8>> {
    Ok(engine(true)?.precompile_component(component)?)
}

/// `None` if there is none, or if it does not fit the engine.
pub fn read(engine: &Engine, path: &Path) -> Option<Component> {
    // SAFETY: this is machine code, so it is taken only from beside this program and from the user's own pi
    // folder. Whoever can write to either can already run code as the user.
    unsafe {
        // Code cannot be mapped from a disk that is mounted `noexec`, or in Wine.
        let copied = || Component::deserialize(engine, std::fs::read(path).ok()?).ok();
        Component::deserialize_file(engine, path).ok().or_else(copied)
    }
}

/// Writes machine code into `folder`, in place of any that is there.
pub fn save(folder: &Path, name: &str, code: &[u8]) -> io::Result<PathBuf> {
    let others = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    for stale in others.filter(|path| path.extension().is_some_and(|end| end == "cwasm") && !path.ends_with(name)) {
        let _ = std::fs::remove_file(stale);
    }
    files::replace(&folder.join(name), code).map(|()| folder.join(name))
}

/// Uses the code under this name in the user's `folder`, and otherwise compiles what `component` gives into it.
pub fn load(
    engine: &Engine,
    folder: &Path,
    name: &str,
    component: impl FnOnce() -> io::Result<Vec<u8>>,
) -> anyhow::Result<Component> {
    // The two kinds of code are kept apart, so that neither replaces the other.
    let folder = if is_address_space_limited() { folder.join("checked") } else { folder.into() };
    if let Some(component) = read(engine, &folder.join(name)) {
        return Ok(component);
    }
    let code = compile(&component()?)?;
    // Code that is mapped from its file takes memory only where it runs. In a read-only home it is only slower.
    match save(&folder, name, &code).ok().and_then(|path| read(engine, &path)) {
        Some(component) => Ok(component),
        // SAFETY: the code was compiled just now.
        None => Ok(unsafe { Component::deserialize(engine, code)? }),
    }
}
