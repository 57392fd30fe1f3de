//! What `npx`, `uvx` and the like may reach while they fetch a server.

use std::path::{Path, PathBuf};

use confine::{Host, Launcher};

use super::places::{Kind, Place, Surroundings};

/// The programs, their usual hosts, and the variables that name others.
const REGISTRIES: &[(&[&str], &[&str], &[&str])] = &[
    (
        &["npx", "npm", "pnpm", "pnpx", "yarn"],
        &["*.npmjs.org", "*.yarnpkg.com"],
        &["npm_config_registry", "NPM_CONFIG_REGISTRY"],
    ),
    (
        &["uvx", "uv"],
        &["pypi.org", "*.pythonhosted.org"],
        &["UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL"],
    ),
    (&["go"], &["*.golang.org"], &["GOPROXY"]),
];
const PROXIES: &[&str] = &["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy"];

/// Empty for a program that is itself the server.
pub fn of(program: &str, places: &[Place], surroundings: &Surroundings) -> Launcher {
    let is_its = |place: &&Place| place.kind == Kind::Launcher && place.words.split(' ').any(|name| name == program);
    let read: Vec<PathBuf> = places.iter().filter(is_its).filter_map(|it| it.path.canonicalize().ok()).collect();
    let mut hosts = Vec::new();
    for (_, usual, variables) in REGISTRIES.iter().filter(|(programs, ..)| programs.contains(&program)) {
        hosts.extend(usual.iter().map(|name| Host { name: (*name).to_owned(), port: Some(443) }));
        let values = variables.iter().chain(PROXIES).filter_map(|name| surroundings.variable(name)?.into_string().ok());
        hosts.extend(
            values.chain(read.iter().filter_map(|path| registry_settings(path))).flat_map(|text| hosts_in(&text)),
        );
    }
    Launcher { read, hosts }
}

fn registry_settings(file: &Path) -> Option<String> {
    let text = std::fs::read_to_string(file).ok()?;
    Some(text.lines().filter(|line| line.to_ascii_lowercase().contains("registry")).collect::<Vec<_>>().join(" "))
}

fn hosts_in(text: &str) -> Vec<Host> {
    let host = |word: &str| {
        let url = reqwest::Url::parse(word).ok()?;
        Some(Host { name: url.host_str()?.trim_matches(['[', ']']).to_owned(), port: url.port_or_known_default() })
    };
    text.split([' ', '=', ',', '|', '"', '\'']).filter_map(host).collect()
}
