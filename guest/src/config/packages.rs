//! The servers that installed pi packages name under `pi.mcp` in their `package.json`.

use serde_json::{Map, Value, json};

use super::document::Document;
use super::machine::{self, Machine};
use super::source::Source;
use crate::json;
use crate::wit::servers::Dialect;

/// Stands for the client of such a file, which is not ours to edit either.
pub const CLIENT: &str = "a pi package";

pub fn settings_file(machine: &Machine, in_project: bool) -> String {
    if in_project { machine.in_project(".pi/settings.json") } else { machine.in_agent("settings.json") }
}

/// The list of servers in each such file. What is wrong with pi's own files is for pi to report.
pub fn read(machine: &Machine, settings: &str, in_project: bool) -> Vec<Result<Vec<Source>, String>> {
    let root_of = |path: &str| Document::read(machine, path).ok().flatten().map(|file| file.root).unwrap_or_default();
    let base = machine::parent(settings).unwrap_or("");
    let mut files = Vec::new();
    for package in json::items(&root_of(settings)["packages"]).iter().filter(|it| it["autoload"] != false) {
        let Some(source) = package.as_str().or(package["source"].as_str()) else { continue };
        let folder = folder_of(machine, base, source);
        let manifest = root_of(&format!("{folder}/package.json"));
        let paths = &manifest["pi"]["mcp"];
        let prefix = plain_name(manifest["name"].as_str().unwrap_or("package"));
        for path in paths.as_str().into_iter().chain(json::strings(paths)) {
            files.push(servers_in(machine, &folder, path, &prefix, in_project));
        }
    }
    files
}

/// Where pi installs a package of this source.
fn folder_of(machine: &Machine, base: &str, source: &str) -> String {
    if let Some(spec) = source.strip_prefix("npm:").map(str::trim) {
        let name = spec.rsplit_once('@').map(|(name, _version)| name).filter(|name| !name.is_empty());
        return format!("{base}/npm/node_modules/{}", name.unwrap_or(spec));
    }
    if !source.starts_with("git:") && !source.starts_with("git@") && !source.contains("://") {
        return machine.resolve(base, source);
    }
    let address = source.split_once("://").map_or(source.trim_start_matches("git:").trim(), |(_, address)| address);
    let address = address.trim_start_matches("git@");
    let repository = address.split(['@', '#']).next().unwrap_or(address);
    format!("{base}/git/{}", repository.trim_end_matches('/').trim_end_matches(".git").replacen(':', "/", 1))
}

/// Each is named `package__server`, as pi-mcp-adapter names it.
fn servers_in(
    machine: &Machine,
    folder: &str,
    path: &str,
    prefix: &str,
    in_project: bool,
) -> Result<Vec<Source>, String> {
    let path = machine.resolve(folder, path);
    let misnamed = |why: &str| {
        format!("{}/package.json: a file under pi.mcp {why}; tell the package's author", machine.show(folder))
    };
    if !machine::is_within(&path, folder) {
        return Err(misnamed("is outside the package"));
    }
    let document = Document::read_or_last_good(machine, &path)?.ok_or_else(|| misnamed("is missing"))?;
    let renamed = |(name, entry): (&String, &Value)| (format!("{prefix}__{}", plain_name(name)), entry.clone());
    let servers: Map<_, _> = json::members(&document.root["mcpServers"]).map(renamed).collect();
    Ok(vec![Source {
        path,
        dialect: Dialect::Pi,
        in_project,
        client: Some(CLIENT),
        document: Document { root: json!({ "mcpServers": servers }), ..document },
        container: vec!["mcpServers".into()],
    }])
}

fn plain_name(name: &str) -> String {
    let parts = name.split(|c: char| !c.is_ascii_alphanumeric() && !"_-".contains(c)).filter(|part| !part.is_empty());
    parts.collect::<Vec<_>>().join("_").trim_matches(['_', '-']).to_owned()
}
