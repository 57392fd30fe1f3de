//! Texts of the kinds that servers' READMEs have.

use serde_json::{Value, json};

use crate::config::tests::machine;
use crate::wit::config::Pasted;

fn read(text: &str) -> Result<Value, String> {
    let additions = super::read(&machine(&[]), Pasted::Text(text.into()))?;
    Ok(additions.into_iter().map(|it| (it.name, serde_json::from_str::<Value>(&it.entry_json).unwrap())).collect())
}

#[test]
fn a_block_is_read_in_any_clients_form_and_as_any_fragment() {
    let entry = r#"{ "command": "npx", "args": ["-y", "tea"] }"#;
    for text in [
        format!(r#"{{ "mcpServers": {{ "s": {entry} }} }}"#),
        format!(r#""mcpServers": {{ "s": {entry} }}"#),
        format!("\"s\": {entry},"),
        format!("{{ \"s\": {entry} }},"),
        format!("s {entry}"),
        format!(r#"s {{ "mcpServers": {{ "other": {entry} }} }}"#),
        format!("\u{feff}```json\r\n// In settings.json\r\n\"servers\":\u{a0}{{ \"s\": {entry}, }}\r\n```\r\n"),
        format!(r#"{{ "mcp": {{ "servers": {{ "s": {entry} }} }} }}"#),
        r#"{ "context_servers": { "s": { "command": { "path": "npx", "args": ["-y", "tea"] } } } }"#.into(),
        "[mcp_servers.s]\ncommand = \"npx\"\nargs = [\"-y\", \"tea\"]".into(),
        format!("claude mcp add-json s '{entry}'"),
        r#"code --add-mcp '{"name":"s","command":"npx","args":["-y","tea"]}'"#.into(),
        "$ claude mcp add s --scope user \\\n  -- npx -y tea".into(),
        "gemini mcp add s npx -y tea".into(),
        "s npx -y tea".into(),
        "s -- npx -y tea".into(),
    ] {
        assert_eq!(read(&text), Ok(json!({ "s": { "command": "npx", "args": ["-y", "tea"] } })), "{text}");
    }
}

#[test]
fn options_and_variables_become_keys() {
    let remote = json!({ "s": { "url": "https://a.example/sse", "type": "sse", "headers": { "X-Key": "${A_KEY}" } } });
    assert_eq!(read(r#"claude mcp add --transport sse s https://a.example/sse --header "X-Key: $A_KEY""#), Ok(remote));
    assert_eq!(read("codex mcp add s --url https://a.example"), Ok(json!({ "s": { "url": "https://a.example" } })));
    let local = json!({ "tea": { "command": "uvx", "args": ["tea", "-e"], "env": { "MODE": "a b" } } });
    assert_eq!(read("MODE='a b' uvx tea -e"), Ok(local));
}

#[test]
fn a_server_is_named_after_its_host_or_what_it_runs() {
    for (text, name) in [
        ("https://mcp.linear.app/mcp", "linear"),
        ("http://127.0.0.1:3845/mcp", "local"),
        ("npx -y @modelcontextprotocol/server-filesystem .", "filesystem"),
        ("npx @playwright/mcp@latest", "playwright"),
        ("npx -y mcp-remote https://mcp.sentry.dev/mcp", "sentry"),
        ("uvx mcp-server-git==1.2", "git"),
        ("docker run -i --rm -e A_TOKEN ghcr.io/github/github-mcp-server:v1", "github"),
        ("node /srv/notes/dist/index.js", "notes"),
        ("python3 -m weather_mcp", "weather"),
        ("tea-mcp --stdio", "tea"),
        ("uv --directory /ABSOLUTE/PATH/TO/weather run weather.py", "weather"),
        ("docker run -p 3000:3000 tea/mcp", "tea"),
        (r#"{ "command": "npx -y mcp-remote https://mcp.tavily.com/mcp/?key=<key>" }"#, "tavily"),
    ] {
        assert_eq!(Vec::from_iter(read(text).unwrap().as_object().unwrap().keys()), [name], "{text}");
    }
}

#[test]
fn what_is_left_for_the_reader_becomes_an_input() {
    let block = json!({
        "a": {
            "command": "tea",
            "args": ["--api-key", "YOUR_API_KEY", "--token=<token>", "/path/to/notes", "--port", "80"],
            "env": { "GITHUB_TOKEN": "ghp_xxxxxxxx", "API_KEY": "", "REGION": "eu", "NOTE": "" },
        },
        "b": { "url": "https://b.example/mcp?apiKey=your-key-here", "headers": { "Authorization": "Bearer {{token}}" } },
    });
    let expected = json!({
        "a": {
            "command": "tea",
            "args": ["--api-key", "${input:api-key}", "--token=${input:token}", "${input:path}", "--port", "80"],
            "env": { "GITHUB_TOKEN": "${input:GITHUB_TOKEN}", "API_KEY": "${input:API_KEY}", "REGION": "eu", "NOTE": "" },
            "inputs": [{ "id": "path", "description": "in place of /path/to/notes", "password": false }],
        },
        "b": { "url": "https://b.example/mcp?apiKey=${input:apiKey}", "headers": { "Authorization": "Bearer ${input:Authorization}" } },
    });
    assert_eq!(read(&block.to_string()), Ok(expected));
}

#[test]
fn only_the_stand_in_is_replaced_and_real_values_stay() {
    for (word, expected) in [
        (
            "npx mcp-remote https://a.example/?apiKey=<your key>",
            "npx mcp-remote https://a.example/?apiKey=${input:apiKey}",
        ),
        ("postgresql://<user>:<password>@localhost/db", "postgresql://${input:user}:${input:password}@localhost/db"),
        ("mongodb+srv://username:password@a.example", "mongodb+srv://${input:username}:${input:password}@a.example"),
        ("/path/to/dir:/projects", "${input:path}:/projects"),
        ("C:\\Users\\username\\My Notes", "${input:path}"),
        ("type=bind,src=/Users/username,dst=/projects", "type=bind,src=${input:src},dst=/projects"),
        ("--api-key=STRIPE_SECRET_KEY", "--api-key=${input:api-key}"),
        ("--token=ntn_****", "--token=${input:token}"),
        ("--token=insert your token here", "--token=${input:token}"),
        ("$(pwd)", "${workspaceFolder}"),
        ("--token-env=GITHUB_TOKEN", ""),
        ("/Users/YOUR_NAME/notes", "/Users/${input:name}/notes"),
        ("/data/your-files", ""),
        ("here-maps-mcp", ""),
        ("insert_one,replace", ""),
        ("Bob <bob@a.example>", ""),
    ] {
        let added = read(&json!({ "s": { "command": "tea", "args": [word] } }).to_string()).unwrap();
        assert_eq!(added["s"]["args"][0], if expected.is_empty() { word } else { expected });
    }
}

#[test]
fn a_shells_words_may_hold_stand_ins_too() {
    let words = ["s", "--env", "A_KEY=YOUR_KEY", "--", "tea"].map(String::from).to_vec();
    let [added] = &super::read(&machine(&[]), Pasted::Words(words)).unwrap()[..] else { panic!("one server") };
    assert_eq!(added.entry_json, r#"{"command":"tea","env":{"A_KEY":"${input:A_KEY}"}}"#);
}

#[test]
fn what_cannot_be_read_says_why() {
    for (text, complaint) in [
        ("", "give the server's URL"),
        ("{\n \"s\": { \"command\" \"x\" } }", "line 2 of the block"),
        ("“s”: {}", "straight quotes"),
        (r#"{ "mcpServers": {} }"#, "no server"),
        (r#"s { "a": { "url": "http://a" }, "b": { "url": "http://b" } }"#, "leave out the name"),
        ("cd tea && node index.js", "&& has no meaning"),
        ("npm install\nnpm start", "several lines"),
        ("--loud npx tea", "no option \"--loud\""),
        ("s https://a.example --env A=1", "a URL takes no --env"),
        ("npx 'tea", "quote"),
        ("export A_KEY=your-key", "export has no meaning"),
    ] {
        assert!(read(text).is_err_and(|why| why.contains(complaint)), "{text}: {:?}", read(text));
    }
}

#[test]
fn property_no_text_panics() {
    let seeds = [
        r#"s {"a":{"url":"http://<é>/x?k=your","headers":{"A":"Bearer <é>"}}}"#,
        "claude mcp add -e A=é s -- npx --k=<é> $É",
    ];
    crate::mutate::check(&seeds, |bytes, _| {
        let _ = read(&String::from_utf8_lossy(bytes));
    });
}
