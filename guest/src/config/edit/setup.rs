//! Switches off pi's built-in MCP support.

use super::syntax::rewrite;
use crate::config::machine::Machine;

pub fn disable_builtin(machine: &Machine) -> Result<String, String> {
    const SWITCH: &str = "-builtin:mcp";
    let path = machine.in_agent("settings.json");
    rewrite(machine, &path, |settings| {
        let extensions = settings
            .array_value_or_create("extensions")
            .ok_or(format!("\"extensions\" in {} is not a list", machine.show(&path)))?;
        if !extensions.elements().iter().any(|item| item.to_serde_value().is_some_and(|item| item == SWITCH)) {
            extensions.append(SWITCH.into());
        }
        Ok(())
    })?;
    Ok(format!(
        "Added \"{SWITCH}\" to {}, so pi's warning is gone from the next start. Take it out if you remove this package.",
        machine.show(&path)
    ))
}
