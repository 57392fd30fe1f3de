//! The bridge component's machine code: beside this program, or else in the user's folder.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Context;
use wasmtime::component::Component;

use crate::capabilities::{files, machine_code};
use crate::digest::sha256;

/// The name says which component the code is for. Whether it fits the engine, wasmtime checks on loading.
fn compiled_name(component: &Path) -> anyhow::Result<String> {
    let hash = fs::read(component)
        .map(sha256)
        .with_context(|| format!("cannot read the component {}; build it with `npm run build`", component.display()))?;
    Ok(format!("bridge-{hash:.16}.cwasm"))
}

/// To hash the component would add a fifth or more to a start, so its name is kept while its file is unchanged.
fn remembered_name(component: &Path, private_folder: &Path) -> anyhow::Result<String> {
    let times = |it: fs::Metadata| (it.len(), it.modified().ok(), it.created().ok());
    let stamp = format!("{component:?} {:?} ", fs::metadata(component).ok().map(times));
    let record = private_folder.join("bridge-name");
    if let Some(name) = fs::read_to_string(&record).unwrap_or_default().strip_prefix(&stamp) {
        return Ok(name.to_owned());
    }
    let name = compiled_name(component)?;
    let _ = files::replace_without_sync(&record, (stamp + &name).as_bytes());
    Ok(name)
}

/// Compiles the component for this machine into `folder`, unless that is done, and gives the file.
/// [`Bridge::start`](crate::Bridge::start) finds it beside the running program.
pub fn precompile(component: &Path, folder: &Path) -> anyhow::Result<PathBuf> {
    let name = compiled_name(component)?;
    if machine_code::read(&machine_code::engine(false)?, &folder.join(&name)).is_some() {
        return Ok(folder.join(name));
    }
    let path = machine_code::save(folder, &name, &machine_code::compile(&fs::read(component)?)?)?;
    // Part of an installation, which other users may run.
    fs::set_permissions(&path, fs::metadata(component)?.permissions())?;
    Ok(path)
}

/// Uses precompiled code if some fits, and otherwise compiles into `private_folder`.
pub fn load(component: &Path, private_folder: &Path) -> anyhow::Result<Component> {
    let engine = machine_code::engine(false)?;
    let name = remembered_name(component, private_folder)?;
    let installed = std::env::current_exe().ok().map(|program| program.with_file_name(&name));
    match installed.and_then(|path| machine_code::read(&engine, &path)) {
        Some(component) => Ok(component),
        None => machine_code::load(&engine, private_folder, &name, || fs::read(component)),
    }
}
