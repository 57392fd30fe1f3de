//! A name for a server that was given none.

use serde_json::Value;
use url::{Host, Url};

use crate::config::entry::{has_script_ending, is_assignment, program_name};
use crate::config::keys::{Keys, table};
use crate::json;

#[rustfmt::skip]
const LAUNCHERS: &[&str] = &[
    "bash", "bun", "bunx", "cargo", "cmd", "deno", "dnx", "docker", "dotnet", "env", "go", "java", "node", "npm", "npx", "pipx",
    "pnpm", "podman", "py", "python", "sh", "tsx", "uv", "uvx", "yarn",
];
/// Words that say nothing about one server.
#[rustfmt::skip]
const COMMON_WORDS: &[&str] = &[
    "api", "bin", "build", "cli", "com", "dist", "dlx", "exec", "index", "io", "main", "mcp", "modelcontextprotocol", "py", "run",
    "server", "src", "tool", "www", "x",
];
/// The options of launchers whose value is not what they run.
#[rustfmt::skip]
const OPTIONS_WITH_VALUES: &[&str] = &[
    "--env", "--env-file", "--mount", "--name", "--network", "--publish", "--python", "--volume", "--with", "-e", "-p", "-v",
];

pub fn is_launcher(word: &str) -> bool {
    LAUNCHERS.contains(&program_name(word).as_str())
}

pub fn guess<'a>(entry: &'a Value) -> String {
    let keys = Keys::new(entry);
    let values = [table::URL, table::COMMAND, table::ARGS].into_iter().filter_map(|key| keys.get(key));
    let line = |value: &'a Value| value.as_str().into_iter().flat_map(str::split_whitespace);
    let words: Vec<&str> = values.flat_map(|value| line(value).chain(json::strings(value))).collect();
    let is_candidate = |(at, word): &(usize, &&str)| {
        let is_value = *at > 0 && OPTIONS_WITH_VALUES.contains(&words[at - 1]);
        !is_value
            && !is_launcher(word)
            && !is_assignment(word)
            && !word.starts_with('-')
            && !word.starts_with("mcp-remote")
            && **word != "/c"
    };
    let mut candidates = words.iter().enumerate().filter(is_candidate).map(|(_, word)| word);
    candidates
        .find_map(|word| if word.starts_with("http") { of_url(word) } else { of_path(word) })
        .unwrap_or("server".into())
}

/// `https://mcp.linear.app/sse` is `linear`.
fn of_url(url: &str) -> Option<String> {
    let url = Url::parse(url).ok()?;
    let Host::Domain(domain) = url.host()? else { return Some("local".into()) };
    let Some((domain, _top_level)) = domain.rsplit_once('.') else { return Some("local".into()) };
    domain.split('.').find_map(telling_words)
}

/// `@playwright/mcp@latest` is `playwright`, and `/srv/notes/dist/index.js` is `notes`.
fn of_path(word: &str) -> Option<String> {
    word.rsplit(['/', '\\']).find_map(|segment| {
        let unversioned = segment.trim_start_matches('@').split(['@', ':', '=', '[']).next()?;
        let is_script = has_script_ending(unversioned);
        telling_words(unversioned.rsplit_once('.').filter(|_| is_script).map_or(unversioned, |(stem, _)| stem))
    })
}

fn telling_words(text: &str) -> Option<String> {
    let text = text.to_lowercase();
    let words =
        text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty() && !COMMON_WORDS.contains(word));
    Some(words.collect::<Vec<_>>().join("-")).filter(|name| !name.is_empty())
}
