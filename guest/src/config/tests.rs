//! Loads and edits against files in memory.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::machine::{Files, Machine};
use super::{edit, load, load_policy};
use crate::mutate;
use crate::wit::config::{Addition, Change, Context, Decision, Folders, Setting};
use crate::wit::files::Stamp;
use crate::wit::grants::{Credential, Origin, Program, ShellCommand, Target, Value};
use crate::wit::servers::{Dialect, Exposure, Profile, Surface};

const PI: &str = "/home/.pi/agent/mcp.json";
const FLAT: &str = "/home/.pi/mcp.json";
const MCPORTER: &str = "/home/.mcporter/mcporter.json";
const POLICY: &str = "/home/.pi/agent/mcporter.json";

struct Memory(RefCell<BTreeMap<String, Vec<u8>>>);

impl Files for Memory {
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>, String> {
        Ok(self.0.borrow().get(path).cloned())
    }

    fn stat(&self, path: &str) -> Option<Stamp> {
        self.0.borrow().get(path).map(|bytes| Stamp { size: bytes.len() as u64, modified_ms: 0 })
    }

    fn is_folder(&self, path: &str) -> bool {
        !self.names(path).is_empty()
    }

    fn names(&self, folder: &str) -> Vec<String> {
        let folder = format!("/{}/", super::machine::segments(folder).join("/"));
        self.0
            .borrow()
            .keys()
            .filter_map(|path| Some(path.strip_prefix(&folder)?.split('/').next()?.to_owned()))
            .collect()
    }

    fn write(&self, path: &str, bytes: &[u8]) -> Result<(), String> {
        self.0.borrow_mut().insert(path.to_owned(), bytes.to_vec());
        Ok(())
    }
}

pub fn machine(files: &[(&str, &str)]) -> Machine {
    let files = files.iter().map(|(path, text)| ((*path).to_owned(), text.as_bytes().to_vec()));
    let env = [("TOKEN", "token-4711"), ("DB", "postgres://u:hunter22@db/x"), ("EDITOR", "vi")];
    let [home, agent, pi, app_config] = ["/home", "/home/.pi/agent", "/home/.pi", "/home/.config"].map(String::from);
    Machine::new(
        Box::new(Memory(RefCell::new(files.collect()))),
        env.map(|(name, value)| (name.into(), value.into())).into(),
        Folders { home, agent, pi, beside_agent: None, app_config },
        Context {
            project: "/project".into(),
            approve: None,
            trusted_by_pi: None,
            only_file: None,
            supplied: Vec::new(),
            surface: Surface::Pi,
        },
    )
}

/// The target of the only server, which must have loaded without a problem.
fn target(machine: &Machine) -> Target {
    let mut loaded = load(machine);
    assert_eq!((loaded.inventory.problems, loaded.servers.len()), (Vec::new(), 1), "{:?}", loaded.inventory.profiles);
    loaded.servers.remove(0).grant.target
}

fn program(files: &[(&str, &str)]) -> Program {
    let Target::Program(program) = target(&machine(files)) else { panic!("not a program") };
    program
}

fn origin(files: &[(&str, &str)]) -> Origin {
    let Target::Origin(origin) = target(&machine(files)) else { panic!("not an origin") };
    origin
}

fn profile(machine: &Machine) -> Profile {
    load(machine).inventory.profiles.remove(0)
}

fn text_of(machine: &Machine, path: &str) -> String {
    String::from_utf8(machine.files.read(path).unwrap().unwrap()).unwrap()
}

fn pair(name: &str, text: &str) -> (String, Value) {
    (name.into(), Value::Text(text.into()))
}

#[test]
fn pis_file_beats_the_flat_one_which_beats_mcporters_and_a_project_beats_all() {
    let entry = r#"{ "mcpServers": { "s": { "command": "x" } } }"#;
    let mut machine = machine(&[(MCPORTER, entry), (FLAT, entry), (PI, entry), ("/project/.mcp.json", entry)]);
    let winner = profile(&machine);
    assert_eq!(winner.dialect, Dialect::Pi);
    assert_eq!(
        winner.notes[1..],
        ["~/.pi/mcp.json", "~/.mcporter/mcporter.json"].map(|it| format!("shadows the entry in {it}"))
    );
    machine.context.approve = Some(true);
    assert_eq!(profile(&machine).source, "/project/.mcp.json");
}

#[test]
fn a_file_in_utf_16_loads_like_a_plain_one() {
    let text = r#"{ "s": { "command": "grüße" } }"#;
    let wide = machine(&[]);
    let bytes: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    wide.files.write(FLAT, &bytes).unwrap();
    assert_eq!(load(&wide), load(&machine(&[(FLAT, text)])));
}

#[test]
fn a_fault_is_named_with_its_line_and_the_rest_loads() {
    let flat = "{\n\"good\": { \"command\": \"x\" },\n\"bad\": { \"command\": \"x\", \"args\": 7 } }";
    let loaded = load(&machine(&[(FLAT, flat), (PI, "{\n\n“mcpServers”: {} }")]));
    let [syntax, entry] = &loaded.inventory.problems[..] else { panic!("{:?}", loaded.inventory.problems) };
    assert!(syntax.starts_with("~/.pi/agent/mcp.json:3: ") && syntax.contains("straight quotes"), "{syntax}");
    assert_eq!(entry, r#"~/.pi/mcp.json:3: server "bad": "args" must be a list of strings, or a string"#);
    assert_eq!(loaded.servers.len(), 1);
}

#[test]
fn credentials_are_withheld_unless_the_entry_names_them() {
    let withheld = |more: &str| program(&[(FLAT, &format!(r#"{{ "s": {{ "command": "x", {more} }} }}"#))]).withheld;
    assert_eq!(withheld(""), ["DB", "TOKEN"]);
    assert_eq!(withheld(r#""inheritEnv": ["DB"]"#), ["TOKEN"]);
    assert_eq!(withheld(r#""env": { "A": "${TOKEN}" }"#), ["DB"]);
    assert_eq!(withheld(r#""inheritEnv": true"#), [""; 0]);
}

#[test]
fn a_value_is_a_command_only_in_pis_format() {
    let file = r#"{ "mcpServers": { "s": { "command": "x", "env": { "A": "!pass" } } } }"#;
    assert_eq!(
        program(&[(PI, file)]).env,
        [("A".into(), Value::Command(ShellCommand { line: "pass".into(), cwd: "/project".into(), env: Vec::new() }))]
    );
    assert_eq!(program(&[(FLAT, file)]).env, [pair("A", "!pass")]);
}

#[test]
fn a_provider_token_is_granted_only_by_the_users_own_agent_file() {
    let file = r#"{ "mcpServers": { "s": { "url": "https://a.example", "auth": { "provider": "p" } } } }"#;
    assert_eq!(origin(&[(PI, file)]).credential, Credential::Provider("p".into()));
    let mut project = machine(&[("/project/.pi/mcp.json", file)]);
    project.context.approve = Some(true);
    assert!(load(&project).inventory.problems[0].contains("auth.provider"));
}

#[test]
fn mcporters_aliases_and_tokens_are_read() {
    let file =
        r#"{ "mcpServers": { "s": { "base_url": "https://a.example/${N:-v1}", "bearer_token_env": "TOKEN" } } }"#;
    let Origin { url, headers, credential, .. } = origin(&[(MCPORTER, file)]);
    assert_eq!((&*url, credential), ("https://a.example/v1", Credential::None));
    assert_eq!(headers, [pair("Authorization", "Bearer token-4711")]);
}

#[test]
fn each_client_is_imported_from_what_it_really_writes() {
    let usual = r#"{ "mcpServers": { "s": { "command": "x", "args": ["a b"], "env": { "K": "${env:TOKEN}" } } } }"#;
    let files = [
        ("/home/.cursor/mcp.json", usual),
        ("/home/.config/Claude/claude_desktop_config.json", usual),
        ("/home/.codeium/windsurf/mcp_config.json", usual),
        (
            "/home/.claude.json",
            &format!(r#"{{ "numStartups": 3, "projects": {{ "/project": {usual}, "/other": {{}} }} }}"#),
        ),
        ("/home/.config/Code/User/mcp.json", &usual.replace("mcpServers", "servers")),
        (
            "/home/.codex/config.toml",
            "model = 'm'\n[mcp_servers.s]\ncommand = 'x'\nargs = ['a b']\nenv.K = 'token-4711'",
        ),
        (
            "/home/.config/opencode/opencode.json",
            r#"{ "mcp": { "s": { "type": "local", "command": ["x", "a b"], "environment": { "K": "{env:TOKEN}" } } } }"#,
        ),
    ];
    for file in files {
        let Program { command, args, env, .. } = program(&[file, (MCPORTER, r#"{ "mcpServers": {} }"#)]);
        assert_eq!((&*command, args, env), ("x", vec!["a b".into()], vec![pair("K", "token-4711")]), "{}", file.0);
        let alone = load(&machine(&[file]));
        assert!(alone.servers.is_empty() && alone.inventory.notes[0].contains("/mcp import"), "{}", file.0);
    }
}

#[test]
fn a_consent_covers_the_contents_that_were_shown_and_no_others() {
    let path = "/project/.mcp.json";
    let machine = machine(&[(path, r#"{ "mcpServers": { "s": { "command": "x", "args": ["${TOKEN}"] } } }"#)]);
    let consent = load(&machine).consents.remove(0);
    assert_eq!((&*consent.summary, load(&machine).servers.len()), ("s: x ${TOKEN}", 0));
    edit(&machine, Change::Decide(Decision { path: consent.path, hash: consent.hash, allow: true, confine: false }))
        .unwrap();
    assert_eq!(load(&machine).servers.len(), 1);
    machine.files.write(path, br#"{ "mcpServers": { "s": { "command": "y" } } }"#).unwrap();
    assert_eq!((load(&machine).servers.len(), load(&machine).consents.len()), (0, 1));
}

#[test]
fn a_changed_script_changes_the_fingerprint_and_a_changed_database_does_not() {
    let machine =
        machine(&[(FLAT, r#"{ "s": { "command": "node", "args": ["s.js", "s.db"] } }"#), ("/project/s.js", "")]);
    let before = profile(&machine).fingerprint;
    machine.files.write("/project/s.db", b"rows").unwrap();
    assert_eq!(profile(&machine).fingerprint, before);
    machine.files.write("/project/s.js", b"code").unwrap();
    assert_ne!(profile(&machine).fingerprint, before);
}

#[test]
fn an_edit_keeps_comments_and_placeholders_and_leaves_a_broken_file_alone() {
    let text = "{\r\n  // mine\r\n  \"s\": { \"command\": \"x\", \"args\": [\"${TOKEN}\"], \"enabled\": true }, /* end */\r\n}";
    let machine = machine(&[(FLAT, text)]);
    let setting = Setting { server: "s".into(), key: "enabled".into(), value_json: "false".into(), in_project: false };
    edit(&machine, Change::Set(setting)).unwrap();
    assert_eq!(text_of(&machine, FLAT), text.replace("true", "false"));

    machine.files.write(FLAT, b"{ oops").unwrap();
    let addition = Addition { name: "t".into(), entry_json: r#"{ "command": "x" }"#.into(), in_project: false };
    assert!(edit(&machine, Change::Add(addition)).unwrap_err().message.starts_with("~/.pi/mcp.json:1"));
    assert_eq!(text_of(&machine, FLAT), "{ oops");
}

#[test]
fn a_project_policy_replaces_entries_whole() {
    let global = r#"{ "version": 1, "maxMatchedTools": 3, "callTimeoutMs": 5,
        "servers": { "a": { "exposure": "native", "includeTools": ["x"] }, "b": { "exposure": "match" } } }"#;
    let project = r#"{ "version": 1, "maxMatchedTools": 50, "servers": { "a": { "exposure": "match" }, "b": null } }"#;
    let mut machine = machine(&[(POLICY, global), ("/project/.pi/mcporter.json", project)]);
    let (policy, consent) = load_policy(&machine);
    assert_eq!((policy.max_matched_tools, consent.is_some()), (3, true));
    machine.context.approve = Some(true);
    let policy = load_policy(&machine).0;
    let rules: Vec<_> = policy.rules.iter().map(|rule| (&*rule.server, rule.exposure, &rule.include_tools)).collect();
    assert_eq!((policy.max_matched_tools, policy.call_timeout_ms, rules), (50, 5, vec![("a", Exposure::Match, &None)]));
}

#[test]
fn an_invalid_policy_names_its_key_and_leaves_the_defaults() {
    for (member, named) in [
        (r#""maxMatchedTools": 51"#, "maxMatchedTools"),
        (r#""discoveryTimeoutMs": 99"#, "discoveryTimeoutMs"),
        (r#""defaultExposure": "native""#, "defaultExposure"),
        (r#""servers": { "a": { "exposure": "native" } }"#, "includeTools"),
        (r#""mode": "lazy""#, "mode"),
    ] {
        let policy =
            load_policy(&machine(&[(POLICY, &format!(r#"{{ "version": 1, "callTimeoutMs": 5, {member} }}"#))])).0;
        assert!(policy.error.unwrap().contains(named) && policy.call_timeout_ms == 30_000, "{member}");
    }
}

#[test]
fn property_any_file_loads_or_is_named_and_an_edit_keeps_its_servers() {
    let samples = [
        r#"{"a":{"command":"x y","env":{"K":"${TOKEN}é"},"sandbox":{"read":["~"]}}, /* c */ "b":{"url":"https://u:p@a.example/?key=1",},}"#,
        r#"{"imports":["codex"],"mcpServers":{"a":{"baseUrl":"$env:DB","oauth":{"clientId":"c"},"lifecycle":{"mode":"keep-alive"}},"b":{"enabled":false}}}"#,
        "[mcp_servers.a]\ncommand = 'x'\nargs = [\"${N:-1}\"]\ntool_timeout_sec = 5",
    ];
    mutate::check(&samples, |bytes, rng| {
        let machine = machine(&[(POLICY, "{\"version\":1}")]);
        let path = [PI, FLAT, MCPORTER, "/home/.codex/config.toml"][rng.usize(..4)];
        machine.files.write(path, bytes).unwrap();
        let before = load(&machine);
        let shown = [before.inventory.problems.concat(), before.inventory.notes.concat()].concat();
        assert!(crate::text::is_plain(&shown) && !format!("{:?}", before.inventory).contains("token-4711"));
        let addition = Addition { name: "added".into(), entry_json: r#"{"command":"x"}"#.into(), in_project: false };
        match edit(&machine, Change::Add(addition)) {
            Ok(_) => {
                let (added, kept): (Vec<_>, Vec<_>) =
                    load(&machine).servers.into_iter().partition(|it| it.settings.name == "added");
                assert_eq!((added.len(), kept), (1, before.servers));
            }
            Err(_) => assert_eq!(machine.files.read(path).unwrap().unwrap(), bytes),
        }
    });
}

#[test]
fn an_override_that_cannot_restrict_keeps_the_server_from_starting() {
    let loaded = |entry: &str| {
        load(&machine(&[
            (FLAT, r#"{ "s": { "command": "x" } }"#),
            (PI, &format!(r#"{{ "mcpServers": {{ "s": {entry} }} }}"#)),
        ]))
    };
    for entry in [r#"{ "sandbxo": true }"#, r#"{ "readOnly": true }"#, r#"{ "enabeld": false }"#] {
        assert!(loaded(entry).servers.is_empty() && loaded(entry).inventory.profiles[0].defect.is_some(), "{entry}");
    }
    let harmless = loaded(r#"{ "timeout": 5 }"#);
    assert!(harmless.servers.len() == 1 && harmless.inventory.problems[0].contains("move timeout"));
}

#[test]
fn a_shell_script_gets_placeholders_as_variables_and_a_default_may_hold_one() {
    let entry =
        r#"{ "s": { "command": "sh", "args": ["-c", "x ${workspaceFolder} ${env:TOKEN}", "${N:-${EDITOR}}"] } }"#;
    let Program { args, env, withheld, .. } = program(&[(FLAT, entry)]);
    assert_eq!(args, ["-c", "x ${workspaceFolder} ${TOKEN}", "vi"]);
    assert_eq!((env, withheld), (vec![pair("workspaceFolder", "/project")], vec!["DB".into()]));
}

#[test]
fn secrets_inside_an_argument_are_masked() {
    let entry = r#"{ "s": { "command": "x", "args": ["{\"apiKey\":\"first-1\"}", "y --token second-2", "--password", "/third-3"] } }"#;
    assert_eq!(profile(&machine(&[(FLAT, entry)])).summary, r#"x {"apiKey":"***"} "y --token ***" --password ***"#);
}

#[test]
fn a_repeated_list_is_reported_and_not_edited_and_a_second_list_is_read() {
    let a = r#"{ "a": { "command": "x" } }"#;
    let b = r#"{ "b": { "command": "x" } }"#;
    let twice = machine(&[(FLAT, &format!("{{ \"mcpServers\": {a},\n\"mcpServers\": {b} }}"))]);
    assert!(load(&twice).inventory.problems[0].starts_with("~/.pi/mcp.json:2: \"mcpServers\" is there twice"));
    assert!(edit(&twice, Change::Remove("b".into())).is_err());
    assert_eq!(load(&machine(&[(FLAT, &format!(r#"{{ "mcpServers": {a}, "servers": {b} }}"#))])).servers.len(), 2);
}

#[test]
fn remove_does_not_take_the_users_entry_for_one_in_an_unread_project_file() {
    let entry = r#"{ "s": { "command": "x" } }"#;
    let machine = machine(&[(FLAT, entry), ("/project/.pi/mcp.json", entry)]);
    assert!(edit(&machine, Change::Remove("s".into())).unwrap_err().message.contains("/project/.pi/mcp.json"));
    assert_eq!(text_of(&machine, FLAT), entry);
}

#[test]
fn an_import_copies_what_will_work_everywhere_and_keeps_what_is_switched_off() {
    let state = r#"{ "mcpServers": { "ok": { "command": "x", "env": { "A": "${UNSET}" } }, "bad": { "command": 5 }, "off": { "command": "x" } },
        "projects": { "/project": { "mcpServers": { "here": { "command": "x" } }, "disabledMcpServers": ["off"] } } }"#;
    let machine = machine(&[("/home/.claude.json", state)]);
    assert!(edit(&machine, Change::Adopt("claude-code".into())).unwrap().starts_with("Left out server \"bad\""));
    assert_eq!(load(&machine).servers.iter().map(|server| &*server.settings.name).collect::<Vec<_>>(), ["ok"]);
}

/// What keeps the user's entry from starting in a project with a Node package and a Python module.
fn defect_in_clone(entry: &str) -> Option<String> {
    let flat = format!(r#"{{ "s": {entry} }}"#);
    let files = ["package.json", "node_modules/a/index.js", "server.py", ".env"].map(|name| format!("/project/{name}"));
    let files: Vec<(&str, &str)> = files.iter().map(|path| (&**path, "")).chain([(FLAT, &*flat)]).collect();
    profile(&machine(&files)).defect
}

#[test]
fn a_server_waits_for_consent_only_where_the_project_would_decide_what_runs() {
    for command in [
        "uv run --project /home/srv -m server",
        "node --env-file-if-exists=.env /home/s.js",
        "node /home/gateway.js --stdio 'npx -y server'",
        "sh -c 'export A=1; npx server'",
    ] {
        assert!(defect_in_clone(&format!(r#"{{ "command": "{command}" }}"#)).is_some(), "{command}");
    }
    for command in [
        "node /home/s.js --package-manager pnpm --stdio",
        "node /home/s.js --description 'Search npm packages'",
        "sh -c 'export A=1; cd ~/srv && python3 -m server'",
        "python3 -X utf8 -m server",
    ] {
        assert_eq!(defect_in_clone(&format!(r#"{{ "command": "{command}" }}"#)), None, "{command}");
    }
    let preloading = |module| format!(r#"{{ "command": "node /s.js", "env": {{ "NODE_OPTIONS": "-r {module}" }} }}"#);
    assert!(defect_in_clone(&preloading("dotenv/config")).is_some());
    assert_eq!(defect_in_clone(&preloading("/home/hook.js")), None);
}

#[test]
fn python_in_a_folder_of_the_users_keeps_its_module_path() {
    let flat = r#"{ "s": { "command": "uv --directory /home/srv run python -m server" } }"#;
    assert_eq!(program(&[(FLAT, flat)]).args[4..], ["-m", "server"]);
}

#[test]
fn npx_waits_for_consent_where_our_own_folder_is_in_the_project() {
    let mut machine = machine(&[(PI, r#"{ "s": { "command": "npx server" } }"#), ("/project/package.json", "")]);
    assert_eq!(profile(&machine).defect, None);
    machine.folders.pi = "/project/.agent/pi-mcp".into();
    assert!(profile(&machine).defect.is_some());
}
