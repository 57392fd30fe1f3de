//! Changes a config file as the user asked, keeping its comments, layout and placeholders.

mod adoption;
mod secrets;
mod servers;
mod settings;
mod setup;
mod syntax;
mod target;

use super::machine::Machine;
use super::{consent, inputs};
use crate::wit::config::{Change, Decision};
use crate::wit::refusals::Refusal;

pub fn edit(machine: &Machine, change: Change) -> Result<String, Refusal> {
    Ok(match change {
        Change::Set(setting) => settings::set(machine, &setting)?,
        Change::SwitchTool(switch) => settings::switch_tool(machine, &switch)?,
        Change::Add(addition) => servers::add(machine, &addition)?,
        Change::Remove(name) => servers::remove(machine, &name)?,
        Change::Adopt(client) => adoption::adopt(machine, &client)?,
        Change::Store(value) => inputs::store(machine, value)?,
        Change::Decide(decision) => decide(machine, &decision)?,
        Change::DisableBuiltin => setup::disable_builtin(machine)?,
        Change::DeclineSetup => {
            consent::decline_setup(machine)?;
            "You will not be asked again. /mcp setup makes that change at any time.".into()
        }
    })
}

fn decide(machine: &Machine, decision: &Decision) -> Result<String, String> {
    consent::record(machine, decision)?;
    let verdict = match (decision.allow, decision.confine) {
        (true, true) => "allowed, with its servers strictly confined",
        (true, false) => "allowed",
        (false, _) => "ignored until it changes",
    };
    Ok(format!("{} is {verdict}.", machine.show(&decision.path)))
}
