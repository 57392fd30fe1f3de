//! An entry that runs `pi-mcp serve`, as a user writes into another client's file. To start it would start ourselves.

use serde_json::Value;

use super::keys::{self, Keys, table};
use super::machine::Machine;
use crate::wit::servers::Surface;

/// Set for the servers of `pi-mcp serve`, which refuses to run under it. That also stops a wrapper script.
pub const SERVING_VARIABLE: &str = "PI_MCP_SERVING";
const NAMES: [&str; 2] = ["pi-mcp", "pi-mcp-wasm"];

/// The entry to use. For `pi-mcp serve -- COMMAND` that is the command itself, and for any other `serve` none.
pub fn unwrap(machine: &Machine, mut entry: Value, is_imported: bool) -> Option<Value> {
    if !is_imported && machine.context.surface != Surface::Serve {
        return Some(entry);
    }
    let keys = Keys::new(&entry);
    let as_words =
        |key| keys.get(key).and_then(|it| keys::list(it).or_else(|| shlex::split(&it.as_str()?.replace('\\', "/"))));
    let words = [as_words(table::COMMAND), as_words(table::ARGS)].map(Option::unwrap_or_default).concat();
    let is_ours = |word: &str| {
        word.rsplit(['/', '\\'])
            .next()
            .and_then(|name| name.split(['@', '.']).next())
            .is_some_and(|name| NAMES.contains(&name))
    };
    let parts = || words.iter().flat_map(|word| word.split(' '));
    if !parts().skip_while(|word| !is_ours(word)).any(|word| word == "serve") {
        return Some(entry);
    }
    let at = words.windows(2).position(|pair| pair == ["serve", "--"])?;
    let members = entry.as_object_mut()?;
    members.insert("command".into(), words.get(at + 2)?.clone().into());
    members.insert("args".into(), words[at + 3..].into());
    Some(entry)
}
