//! Recognises a command line with which a launcher runs a registry's package, so that the host can start that directly.

mod npx;
mod uvx;

pub use self::npx::folder as npx_folder;
use super::command_line::program_name;
use crate::config::machine::Machine;
use crate::wit::grants::Program;

/// Call it before anything changes the program's folder.
pub fn note(machine: &Machine, program: &mut Program) {
    program.package = match &*program_name(&program.command) {
        // Each is asked through a POSIX shell.
        _ if machine.is_windows() => None,
        "npx" => npx::package(machine, program),
        "uvx" => uvx::package(machine, program),
        _ => None,
    };
}

/// Lets the sandbox run the shells that npx is given, if there are any.
pub fn allow_scripts(machine: &Machine, program: &mut Program) {
    let looks_up = program.package.as_ref().is_some_and(|package| package.lookup_script.is_some());
    if let Some(sandbox) = &mut program.sandbox
        && (looks_up || program.launch_script.is_some())
    {
        sandbox.code.push(npx_folder(machine));
    }
}
