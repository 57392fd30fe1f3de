//! Whether a local server's process is kept by a holder, for more clients than this one.

use std::collections::BTreeSet;

use super::inheritance::Inheritance;
use crate::config::keys::{Keys, table};
use crate::config::machine::Machine;
use crate::digest;
use crate::wit::grants::Sharing;
use crate::wit::servers::Surface;

const IDLE_MS: u32 = 10 * 60_000;
/// The servers that MCPorter keeps alive unasked, by their usual names and their packages. Each holds a browser, a
/// device or a sign-in.
const KEPT_NAMES: [&str; 4] = ["chrome-devtools", "mobile-mcp", "playwright", "cloudbase"];
const KEPT_PACKAGES: [&str; 4] =
    ["chrome-devtools-mcp", "@mobilenext/mobile-mcp", "@playwright/mcp", "@cloudbase/cloudbase-mcp"];

/// A command ends after one call, so it needs a holder for any server that is meant to keep its state.
pub fn is_wanted(keys: &Keys, machine: &Machine, name: &str, words: &[String]) -> Result<bool, String> {
    let mode = keys.within(table::LIFECYCLE).get(table::MODE).or(keys.get(table::LIFECYCLE)).and_then(|it| it.as_str());
    let is_known =
        KEPT_NAMES.contains(&name) || words.iter().any(|word| KEPT_PACKAGES.iter().any(|it| word.contains(it)));
    let is_kept = mode.map_or(is_known, |mode| mode.ends_with("keep-alive"));
    let is_wanted = keys.flag(table::SHARED)?.unwrap_or(is_kept && machine.context.surface == Surface::Shell);
    Ok(is_wanted && !machine.is_windows())
}

/// `named` are the variables that the entry passes by name. Any other that is no credential may differ between
/// clients, as `PWD` and `SHLVL` always do.
pub fn grant(
    machine: &Machine,
    inheritance: Inheritance,
    named: &BTreeSet<String>,
    withheld: &[String],
    idle_ms: Option<u32>,
) -> Sharing {
    let credentials = machine.credentials().iter().map(|(name, _)| name).filter(|name| !withheld.contains(name));
    let values: Vec<_> = credentials.chain(named).map(|name| (name, machine.env.get(name))).collect();
    let inherited = digest::sha256(format!("{values:?} {}", inheritance == Inheritance::Basic));
    Sharing { inherited, idle_ms: idle_ms.unwrap_or(IDLE_MS) }
}
