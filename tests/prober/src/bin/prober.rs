//! `prober [LINE]` is an MCP server whose one tool runs a line in a shell. It exits unless LINE succeeds first.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

fn main() {
    if let Some(line) = std::env::args().nth(1)
        && !run(&line).starts_with("ok")
    {
        std::process::exit(1);
    }
    for line in std::io::stdin().lines() {
        let request: Value = serde_json::from_str(&line.unwrap()).unwrap();
        std::thread::spawn(move || answer(&request));
    }
}

fn answer(request: &Value) {
    let result = match request["method"].as_str() {
        Some("initialize") => json!({ "protocolVersion": "2025-11-25", "capabilities": { "tools": {} } }),
        Some("tools/list") => json!({ "tools": [{ "name": "sh" }] }),
        Some("tools/call") => {
            let text = run(request["params"]["arguments"]["line"].as_str().unwrap());
            json!({ "content": [{ "type": "text", "text": text }] })
        }
        _ => return,
    };
    println!("{}", json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }));
}

/// `ok` or `failed`, and then the output. A failure is no error of the tool, as in a server that swallows it.
fn run(line: &str) -> String {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", line]).env("TRY", std::env::current_exe().unwrap().with_file_name("try"));
    let output = shell.stdin(Stdio::null()).output().unwrap();
    let verdict = if output.status.success() { "ok" } else { "failed" };
    format!("{verdict}\n{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()))
}
