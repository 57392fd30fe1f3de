//! The private folder of a strictly confined server. `ID.json` beside the folder `ID` records its owner.

use serde_json::json;

use crate::config::keys::{Keys, table};
use crate::config::machine::Machine;
use crate::digest;
use crate::wit::grants::{Owner, PrivateFolder};

const FOLDER: &str = "mcp-sandbox";
/// Short, since programs put sockets in there, whose paths may have 108 bytes.
const ID_CHARS: usize = 16;

/// A folder never moves, as programs store absolute paths in it.
pub fn of(machine: &Machine, owner: &Owner, keys: &Keys) -> PrivateFolder {
    let all = machine.in_pi(FOLDER);
    let owner_json = json!({ "server": owner.server, "project": owner.project }).to_string();
    let record = |id: &str| machine.files.read(&format!("{all}/{id}.json")).ok().flatten();
    let owned = || {
        let names = machine.files.names(&all);
        let mut ids = names.iter().filter_map(|name| name.strip_suffix(".json"));
        ids.find(|id| record(id).is_some_and(|record| record == owner_json.as_bytes())).map(str::to_owned)
    };
    let is_unclaimed = |id: &String| machine.files.is_folder(&format!("{all}/{id}")) && record(id).is_none();
    let inherited = || Some(id_in_format_1(&owner.server, keys)).filter(is_unclaimed);
    let id = owned().or_else(inherited).unwrap_or_else(|| id_of(&owner_json));
    PrivateFolder { path: format!("{all}/{id}"), owner_json }
}

/// Format version 1 has no records, and names a folder by the entry.
fn id_in_format_1(name: &str, keys: &Keys) -> String {
    let command = keys.get(table::COMMAND).filter(|_| keys.has_main_name(table::COMMAND));
    id_of(&format!("{name}\0{command:?}\0{:?}", keys.get(table::ARGS)))
}

fn id_of(text: &str) -> String {
    digest::sha256(text)[..ID_CHARS].to_owned()
}

/// Points temporary files and the caches of `npx`, `uvx` and the like at the one writable folder.
pub fn variables(folder: &PrivateFolder, is_component: bool) -> impl Iterator<Item = (&'static str, String)> {
    let places = [
        ("TMPDIR", ""),
        ("XDG_CACHE_HOME", "/cache"),
        ("XDG_DATA_HOME", "/data"),
        ("XDG_STATE_HOME", "/state"),
        ("XDG_CONFIG_HOME", "/config"),
    ];
    let of_launchers = [
        ("npm_config_cache", "/npm"),
        ("UV_CACHE_DIR", "/uv"),
        ("GOPATH", "/go"),
        ("GOMODCACHE", "/go/pkg/mod"),
        ("GOCACHE", "/cache/go-build"),
    ];
    places
        .into_iter()
        .chain(of_launchers.into_iter().filter(move |_| !is_component))
        .map(|(name, below)| (name, format!("{}{below}", folder.path)))
}
