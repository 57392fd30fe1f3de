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
    let serve = words.iter().position(|word| word == "serve")?;
    let (options, command) = words[serve..].split_at(words[serve..].iter().position(|word| word == "--")?);
    let members = entry.as_object_mut()?;
    members.insert("command".into(), command.get(1)?.clone().into());
    members.insert("args".into(), command[2..].into());
    members.extend(options.iter().any(|word| word == "--sandbox").then(|| ("sandbox".into(), true.into())));
    let options: Vec<&str> = options.iter().flat_map(|word| word.splitn(2, '=')).collect();
    let passed: Vec<&str> = options.windows(2).filter(|pair| pair[0] == "--inherit-env").map(|pair| pair[1]).collect();
    members.extend((!passed.is_empty()).then(|| ("inheritEnv".into(), passed.into())));
    Some(entry)
}
