//! Recognises a command line with which a launcher runs a registry's package, so that the host can start that directly.

mod npx;
mod uvx;

pub use self::npx::FOLDER as NPX_FOLDER;
use super::command_line::program_name;
use crate::config::machine::Machine;
use crate::wit::grants::Program;

/// Call it before anything changes the program's folder.
pub fn note(machine: &Machine, program: &mut Program) {
    program.package = match &*program_name(&program.command) {
        // Each is asked through a POSIX shell.
        _ if machine.is_windows() => None,
        "npx" => npx::package(machine, program),
        "uvx" => uvx::package(program),
        _ => None,
    };
    let has_script = program.package.as_ref().is_some_and(|package| package.lookup_script.is_some());
    if let Some(sandbox) = program.sandbox.as_mut().filter(|_| has_script) {
        sandbox.code.push(machine.in_pi(NPX_FOLDER));
    }
}
