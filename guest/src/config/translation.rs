//! Spells out what an entry means in the file that it comes from, so that it means the same in any other.
//!
//! Keys that only one client has are in the table of keys, and work everywhere. Here are the keys to which a client
//! gives a meaning of its own, and what it says of a server elsewhere in its files.

use serde_json::{Value, json};

use super::document::Document;
use super::keys::{Keys, table};
use super::machine::{self, Machine};
use super::permissions::{self, Effect};
use super::source::Source;
use super::{clients, packages, variables};
use crate::json;

/// The entry as it would be written in one of our own files. Its command and arguments stay as they are.
pub fn translate(machine: &Machine, source: &Source, name: &str, entry: &Value) -> Value {
    let mut entry = entry.clone();
    if !entry.is_object() {
        return entry;
    }
    attach_inputs(&source.document.root, &mut entry);
    match source.client.unwrap_or(packages::CLIENT) {
        packages::CLIENT => return entry,
        "claude-code" => claude_code(machine, name, &mut entry),
        "codex" => codex(&source.document.root, &mut entry),
        "opencode" => opencode(source, name, &mut entry),
        "vscode" => vs_code(&source.document.root, &mut entry),
        "gemini" => gemini(machine, name, &mut entry),
        "zed" => zed(&source.document.root, name, &mut entry),
        _ => {}
    }
    settle_timeout(&mut entry);
    entry
}

/// The same for an entry from a README, which may be written for any client. `root` is the block around it.
pub fn translate_pasted(root: &Value, entry: &mut Value) {
    attach_inputs(root, entry);
    flatten_command(entry);
    settle_timeout(entry);
}

/// Copies the descriptions of the inputs that the entry uses from the top of its file, where VS Code has them.
fn attach_inputs(root: &Value, entry: &mut Value) {
    let declared = json::items(&root["inputs"]).iter().chain(json::items(&root["mcp"]["inputs"]));
    let is_used = |input: &&Value| entry.to_string().contains(&format!("${{input:{}}}", json::plain(&input["id"])));
    let used: Vec<Value> = declared.filter(is_used).cloned().collect();
    if !used.is_empty() && entry["inputs"].is_null() {
        entry["inputs"] = used.into();
    }
}

/// Other clients differ, but none means a quarter of an hour or less than a second.
fn settle_timeout(entry: &mut Value) {
    if entry["timeout"].as_f64().is_some_and(|number| number >= 1000.0) {
        rename(entry, "timeout", "timeoutMs");
    }
}

fn gemini(machine: &Machine, name: &str, entry: &mut Value) {
    let read = |path: String| Document::read(machine, &path).ok().flatten().map(|file| file.root).unwrap_or_default();
    let settings =
        [clients::in_gemini(machine, "settings.json"), machine.in_project(".gemini/settings.json")].map(read);
    let lists = |list: &Value| json::strings(list).any(|listed| listed.eq_ignore_ascii_case(name));
    let excludes = |file: &Value| {
        lists(&file["mcp"]["excluded"]) || (file["mcp"]["allowed"].is_array() && !lists(&file["mcp"]["allowed"]))
    };
    let enablement = read(clients::in_gemini(machine, "mcp-server-enablement.json"));
    if settings.iter().any(excludes) || enablement[name.to_lowercase()]["enabled"] == false {
        entry["enabled"] = false.into();
    }
    if entry["httpUrl"].is_string() {
        rename(entry, "httpUrl", "url");
    }
    // It is on without this key too.
    entry.get_mut("oauth").and_then(Value::as_object_mut).map(|oauth| oauth.shift_remove("enabled"));
    if Keys::new(entry).within(table::OAUTH).get(table::CLIENT_ID).is_some() {
        default_callback(entry, "http://localhost:7777/oauth/callback");
    }
    json::for_each_string(entry, &mut |text| *text = variables::braced(text));
}

fn zed(root: &Value, name: &str, entry: &mut Value) {
    flatten_command(entry);
    let rules = json::members(&root["agent"]["tool_permissions"]["tools"]).filter_map(|(tool, rule)| {
        let effect = rule["default"].as_str()?;
        Some((&**tool, Effect::named(if effect == "confirm" { "ask" } else { effect })?))
    });
    permissions::apply(entry, &format!("mcp:{name}:"), rules);
}

/// Zed's older files have `"command": { "path": …, "args": …, "env": … }`.
fn flatten_command(entry: &mut Value) {
    for (key, value) in entry["command"].as_object().cloned().unwrap_or_default() {
        entry[if key == "path" { "command" } else { &key }] = value;
    }
}

fn claude_code(machine: &Machine, name: &str, entry: &mut Value) {
    // Its timeout is for calls alone.
    if let Some(ms) = entry["timeout"].as_u64().filter(|&ms| ms >= 1000) {
        entry["timeout"] = json!({ "execution": ms });
    }
    if Keys::new(entry).within(table::OAUTH).get(table::CALLBACK_PORT).is_some() {
        default_callback(entry, "http://localhost/callback");
    }
    let files = [".claude/settings.json", ".claude/settings.local.json"];
    let paths = files.into_iter().flat_map(|file| [machine.in_home(file), machine.in_project(file)]);
    let settings: Vec<Document> = paths.filter_map(|path| Document::read(machine, &path).ok().flatten()).collect();
    let server = format!("mcp__{}", as_in_tool_names(name));
    let whole_server = format!("{server}__*");
    // No rule that allows can undo these.
    let rules = [("ask", Effect::Ask), ("deny", Effect::Deny)].into_iter().flat_map(|(list, effect)| {
        let patterns = settings.iter().flat_map(move |file| json::strings(&file.root["permissions"][list]));
        patterns.map(move |pattern| (pattern, effect))
    });
    let rules = rules.map(|(pattern, effect)| (if pattern == server { &whole_server } else { pattern }, effect));
    permissions::apply(entry, &format!("{server}__"), rules);
}

fn as_in_tool_names(server: &str) -> String {
    server.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

fn codex(root: &Value, entry: &mut Value) {
    if entry["url"].is_null() {
        return;
    }
    if let Some(url) = root["mcp_oauth_callback_url"].as_str().filter(|url| url.starts_with("http://")) {
        default_callback(entry, url);
    }
    let has_port = Keys::new(entry).within(table::OAUTH).get(table::CALLBACK_PORT).is_some();
    if root["mcp_oauth_callback_port"].is_number() && !has_port && takes_oauth(entry) {
        entry["oauth"]["callbackPort"] = root["mcp_oauth_callback_port"].clone();
    }
}

/// Its rules stand in the entry or at the top of the file, and count only with `sandboxEnabled`.
fn vs_code(root: &Value, entry: &mut Value) {
    let is_its_own = |rules: &Value| rules["filesystem"].is_object() || rules["network"].is_object();
    if !entry["sandbox"].is_null() && !is_its_own(&entry["sandbox"]) {
        return;
    }
    let given = entry.as_object_mut().and_then(|entry| entry.shift_remove("sandbox"));
    if entry["sandboxEnabled"] != true {
        return;
    }
    entry["sandbox"] = json!({ "network": [] });
    let groups = json::members(given.as_ref().unwrap_or(&root["sandbox"]));
    for (rule, value) in groups.flat_map(|(_, group)| json::members(group)).filter(|(_, value)| **value != json!([])) {
        // Any other rule stays under its own name, and so keeps the server from starting.
        let ours = match &**rule {
            "allowRead" => "read",
            "allowWrite" => "write",
            "denyRead" => "deny",
            "allowedDomains" => "network",
            other => other,
        };
        entry["sandbox"][ours] = value.clone();
    }
}

fn opencode(source: &Source, name: &str, entry: &mut Value) {
    let root = &source.document.root;
    // Always in milliseconds. A number is for every request, and the file's own is the default.
    let mut timeouts = serde_json::Map::new();
    for given in [&root["mcp"]["timeout"], &entry["timeout"]] {
        for step in ["startup", "catalog", "execution"] {
            let ms = if given.is_number() { given } else { &given[step] };
            timeouts.extend((!ms.is_null()).then(|| (step.to_owned(), ms.clone())));
        }
    }
    if !timeouts.is_empty() {
        entry["timeout"] = timeouts.into();
    }
    let oauth = Keys::new(entry).within(table::OAUTH);
    if oauth.get(table::CLIENT_ID).is_some() {
        let port = oauth.get(table::CALLBACK_PORT).map_or("19876".into(), json::plain);
        default_callback(entry, &format!("http://127.0.0.1:{port}/mcp/oauth/callback"));
    }
    anchor_files(entry, machine::parent(&source.path).unwrap_or(""));
    let switches =
        json::members(&root["tools"]).map(|(tools, on)| (&**tools, if *on == false { "deny" } else { "allow" }));
    let by_name = json::members(&root["permission"])
        .filter_map(|(tools, effect)| Some((&**tools, effect.as_str().or(effect["*"].as_str())?)));
    let listed = json::items(&root["permissions"]).iter();
    let listed = listed.filter_map(|rule| Some((rule["action"].as_str()?, rule["effect"].as_str()?)));
    let rules =
        switches.chain(by_name).chain(listed).filter_map(|(tools, effect)| Some((tools, Effect::named(effect)?)));
    permissions::apply(entry, &format!("{}_", as_in_tool_names(name)), rules);
}

/// In OpenCode a relative `{file:path}` starts from the config file's folder.
fn anchor_files(entry: &mut Value, folder: &str) {
    let anchor = |rest: &str| {
        let is_anchored = rest.starts_with(['/', '\\', '~']) || rest.get(1..2) == Some(":");
        if is_anchored { format!("{{file:{rest}") } else { format!("{{file:{folder}/{rest}") }
    };
    json::for_each_string(entry, &mut |text| {
        if let Some((before, rest)) = text.split_once("{file:") {
            *text = before.to_owned() + &rest.split("{file:").map(anchor).collect::<String>();
        }
    });
}

fn takes_oauth(entry: &Value) -> bool {
    entry["oauth"].is_null() || entry["oauth"].is_object()
}

/// Sets the redirect URI with which the client's users register an app, unless the entry has one.
fn default_callback(entry: &mut Value, url: &str) {
    if takes_oauth(entry) && Keys::new(entry).within(table::OAUTH).get(table::CALLBACK_URL).is_none() {
        entry["oauth"]["callbackUrl"] = url.into();
    }
}

fn rename(entry: &mut Value, from: &str, to: &str) {
    if let Some(value) = entry.as_object_mut().and_then(|entry| entry.shift_remove(from)) {
        entry[to] = value;
    }
}
