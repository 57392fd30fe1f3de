//! The files that a program needs in order to run.

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

/// The parts of an install prefix that hold programs. A prefix such as `~/.local` or `~/.cargo` has the
/// user's data and credentials beside them.
const PROGRAM_PARTS: &[&str] = &["bin", "lib", "lib64", "libexec", "include", "ssl", "pyvenv.cfg"];
/// A folder with one of these is a package.
const MANIFESTS: &[&str] = &["package.json", "pyproject.toml", "setup.py", "requirements.txt", "deno.json", "go.mod"];

/// The program that a script's `#!` line names.
pub fn interpreter(script: &Path) -> Option<String> {
    let line = BufReader::new(std::fs::File::open(script).ok()?.take(256)).lines().next()?.ok()?;
    line.strip_prefix("#!")?
        .split_whitespace()
        .find(|word| !word.ends_with("/env") && !word.starts_with('-'))
        .map(str::to_owned)
}

/// The program, its package, the packages that Node would find from there, and the program folders of its prefix.
pub fn of_program(program: &Path) -> Vec<PathBuf> {
    let is_package = |folder: &&Path| MANIFESTS.iter().any(|name| folder.join(name).exists());
    let folders = || program.ancestors().skip(1);
    let mut paths = vec![program.to_owned()];
    match program.parent().filter(|folder| folder.ends_with("bin")) {
        Some(folder) => paths.extend(of_search_folder(folder)),
        None => paths.extend(folders().find(is_package).map(Path::to_owned)),
    }
    paths.extend(folders().map(|folder| folder.join("node_modules")).filter(|folder| folder.is_dir()));
    paths
}

/// The programs that the links in a folder of `PATH` lead to, where that is outside the folder's prefix or in no
/// usual part of it.
pub fn linked_programs(folder: &Path) -> Vec<PathBuf> {
    let parts = of_search_folder(folder);
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
    let targets = links.filter_map(|link| link.path().canonicalize().ok());
    targets
        .filter(|target| !parts.iter().any(|part| target.starts_with(part)) && which::which(target).is_ok())
        .collect()
}

/// A folder of `PATH`, and the program folders beside it.
pub fn of_search_folder(folder: &Path) -> Vec<PathBuf> {
    let prefix = folder.parent().filter(|_| folder.ends_with("bin"));
    let parts = prefix.into_iter().flat_map(|prefix| PROGRAM_PARTS.iter().map(|part| prefix.join(part)));
    // A version manager's shims run what is beside them.
    let of_shims = folder.parent().filter(|_| folder.ends_with("shims"));
    // Go keeps its library and its compiler beside `bin`.
    let of_go = prefix.filter(|prefix| prefix.join("pkg/tool").is_dir());
    [folder].into_iter().chain(of_shims).chain(of_go).map(Path::to_owned).chain(parts).collect()
}
