//! Where other MCP clients keep their servers.

use super::machine::Machine;

/// MCPorter's come first, in its order: the first to define a name wins.
pub const CLIENTS: [&str; 9] =
    ["cursor", "claude-code", "claude-desktop", "codex", "windsurf", "opencode", "vscode", "gemini", "zed"];

/// Claude Code's project file, which many other clients read too.
pub const SHARED_PROJECT_FILE: &str = ".mcp.json";

pub fn project_files(client: &str) -> &'static [&'static str] {
    match client {
        "cursor" => &[".cursor/mcp.json"],
        "claude-code" => &[".claude/settings.local.json", ".claude/settings.json", ".claude/mcp.json"],
        "codex" => &[".codex/config.toml"],
        "opencode" => &["opencode.jsonc", "opencode.json", ".openai/config.json"],
        "vscode" => &[".vscode/mcp.json"],
        "gemini" => &[".gemini/settings.json"],
        "zed" => &[".zed/settings.json"],
        _ => &[],
    }
}

pub fn user_files(machine: &Machine, client: &str) -> Vec<String> {
    let home = |path: &str| Some(machine.in_home(path));
    let app = |path: &str| Some(machine.resolve(&machine.folders.app_config, path));
    let xdg = |path: &str| machine.in_variable("XDG_CONFIG_HOME", path).or(home(&format!(".config/{path}")));
    let paths = match client {
        "cursor" => vec![home(".cursor/mcp.json"), app("Cursor/User/mcp.json")],
        "claude-code" => {
            let state = machine.in_variable("CLAUDE_CONFIG_DIR", ".claude.json").or(home(".claude.json"));
            project_files(client).iter().map(|path| home(path)).chain([state]).collect()
        }
        "claude-desktop" => vec![app("Claude/claude_desktop_config.json"), app("Claude/settings.json")],
        "codex" => vec![machine.in_variable("CODEX_HOME", "config.toml").or(home(".codex/config.toml"))],
        "windsurf" => [".codeium/windsurf", ".codeium/windsurf-next", ".windsurf", ".config/.codeium/windsurf"]
            .map(|folder| home(&format!("{folder}/mcp_config.json")))
            .into_iter()
            .chain([machine.in_variable("APPDATA", "Codeium/windsurf/mcp_config.json")])
            .collect(),
        "opencode" => ["opencode.jsonc", "opencode.json"]
            .into_iter()
            .flat_map(|name| {
                [
                    machine.in_variable("OPENCODE_CONFIG_DIR", name),
                    xdg(&format!("opencode/{name}")),
                    app(&format!("opencode/{name}")),
                ]
            })
            .chain([xdg("openai/config.json")])
            .fold(vec![machine.variable("OPENCODE_CONFIG").map(|path| machine.in_project(path))], |mut paths, path| {
                paths.push(path);
                paths
            }),
        "vscode" => ["Code", "Code - Insiders"]
            .into_iter()
            .flat_map(|code| ["mcp.json", "settings.json"].map(|name| app(&format!("{code}/User/{name}"))))
            .collect(),
        "gemini" => vec![Some(in_gemini(machine, "settings.json"))],
        "zed" if machine.is_windows() => vec![app("Zed/settings.json")],
        "zed" => vec![xdg("zed/settings.json")],
        _ => Vec::new(),
    };
    paths.into_iter().flatten().collect()
}

pub fn in_gemini(machine: &Machine, name: &str) -> String {
    let path = format!(".gemini/{name}");
    machine.in_variable("GEMINI_CLI_HOME", &path).unwrap_or_else(|| machine.in_home(&path))
}

/// The keys that lead to the servers in any client's file.
pub const CONTAINERS: [&[&str]; 7] = [
    &["mcpServers"],
    &["mcp-servers"],
    &["mcp_servers"],
    &["context_servers"],
    &["servers"],
    &["mcp", "servers"],
    &["mcp"],
];

/// The paths at which a file may hold its servers, the likeliest first. An empty one is the root.
pub fn containers(client: Option<&str>, path: &str, project: &str) -> Vec<Vec<String>> {
    let mut containers: Vec<&[&str]> = CONTAINERS.to_vec();
    let of_project = ["projects", project, "mcpServers"];
    if path.ends_with(".claude.json") {
        containers = vec![&of_project, &["mcpServers"]];
    } else if client == Some("gemini") {
        // Its `mcp` holds settings.
        containers = vec![&["mcpServers"]];
    } else if path.ends_with("mcp.json") {
        containers.push(&[]);
    }
    containers.into_iter().map(|keys| keys.iter().map(|key| (*key).to_owned()).collect()).collect()
}
