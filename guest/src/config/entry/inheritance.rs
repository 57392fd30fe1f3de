//! Which of pi's own variables a local server gets: all but credentials, and those that its entry names.

use std::collections::BTreeSet;

use serde_json::Value;
use wildmatch::WildMatch;

use super::command_line::program_name;
use crate::config::credentials;
use crate::config::keys::{self, Keys, table};
use crate::config::machine::Machine;
use crate::json;

/// What any program needs in order to run.
const BASIC_NAMES: &str = "PATH PWD HOME USER LOGNAME SHELL TERM LANG TZ TMPDIR TEMP TMP APPDATA LOCALAPPDATA USERPROFILE \
    USERNAME HOMEDRIVE HOMEPATH SYSTEMROOT SYSTEMDRIVE PROGRAMFILES PATHEXT COMSPEC";

#[derive(Clone, Copy, PartialEq)]
pub enum Inheritance {
    All,
    AllButCredentials,
    Basic,
    /// A component needs no variable in order to run.
    Nothing,
}

/// The entry's choice, and the names or patterns that it passes whatever that is.
pub fn read(keys: &Keys, is_component: bool) -> Result<(Inheritance, Vec<String>), String> {
    let choice = |value: &Value| match keys::flag(value) {
        Some(true) => Some((Inheritance::All, Vec::new())),
        Some(false) => Some((Inheritance::Basic, Vec::new())),
        None => Some((Inheritance::AllButCredentials, keys::list(value)?)),
    };
    let (inheritance, mut passed) =
        keys.read(table::INHERIT_ENV, choice)?.unwrap_or((Inheritance::AllButCredentials, Vec::new()));
    let name = |variable: &Value| {
        let details = Keys::new(variable);
        Some(details.get(table::VARIABLE_NAME).unwrap_or(variable).as_str()?.to_owned())
    };
    let sources = json::items(keys.get(table::ENV_VARS).unwrap_or(&Value::Null)).iter();
    if sources.map(Keys::new).any(|it| it.get(table::VARIABLE_SOURCE).is_some_and(|source| source != "local")) {
        return Err("\"env_vars\" takes a variable from a remote machine, and the server would run on this one".into());
    }
    let names = |value: &Value| value.as_array()?.iter().map(name).collect::<Option<Vec<_>>>();
    passed.extend(keys.read(table::ENV_VARS, names)?.into_iter().flatten());
    Ok((if is_component && inheritance != Inheritance::All { Inheritance::Nothing } else { inheritance }, passed))
}

/// The variables that a command line names without giving them a value, as `docker run -e NAME` does.
pub fn named_in(machine: &Machine, words: &[String]) -> impl Iterator<Item = String> {
    let tokens = words.iter().flat_map(|word| word.split([' ', ',', '\n', '"', '\'']));
    let last_parts = tokens.flat_map(|token| {
        let value_of_flag = token.split_once('=').filter(|(flag, _)| flag.starts_with("--")).map(|(_, value)| value);
        [Some(token), token.strip_prefix("-e"), value_of_flag].into_iter().flatten()
    });
    last_parts.filter(|name| machine.env.contains_key(*name)).map(str::to_owned)
}

/// The variables to keep from a server. `passed` holds names and patterns.
pub fn withheld(machine: &Machine, inheritance: Inheritance, passed: &BTreeSet<String>) -> Vec<String> {
    let patterns: Vec<WildMatch> = passed.iter().map(|pattern| WildMatch::new(pattern)).collect();
    let candidates: Vec<&String> = match inheritance {
        Inheritance::All => Vec::new(),
        Inheritance::AllButCredentials => machine.credentials().iter().map(|(name, _)| name).collect(),
        Inheritance::Basic | Inheritance::Nothing => machine.env.keys().collect(),
    };
    let is_needed = |name: &str| match inheritance {
        Inheritance::Nothing => false,
        Inheritance::Basic => is_basic(name),
        _ => is_basic(name) || is_needed_by_tools(name),
    };
    let is_passed = |name: &str| is_needed(name) || patterns.iter().any(|pattern| pattern.matches(name));
    let mut withheld: Vec<String> = candidates.into_iter().filter(|name| !is_passed(name)).cloned().collect();
    // git fails outright if one of its numbered settings is missing, and reads none without their count.
    if withheld.iter().any(|name| name.starts_with("GIT_CONFIG_VALUE_"))
        && inheritance == Inheritance::AllButCredentials
    {
        withheld.push("GIT_CONFIG_COUNT".into());
    }
    withheld
}

fn is_basic(name: &str) -> bool {
    BASIC_NAMES.split(' ').any(|basic| basic.eq_ignore_ascii_case(name)) || name.starts_with("LC_")
}

/// A server behind a proxy reaches nothing without the proxy's password. git's keys are names of settings.
fn is_needed_by_tools(name: &str) -> bool {
    name.to_ascii_uppercase().ends_with("_PROXY") || name.starts_with("GIT_CONFIG_KEY_")
}

/// The withheld variables that tell the command where its packages are, each without its login.
///
/// Without one, the command would fetch whatever has the package's name in the public index.
pub fn package_indexes(machine: &Machine, withheld: &[String], command: &str) -> Vec<(String, String)> {
    let prefix = match &*program_name(command) {
        "uv" | "uvx" => "UV_",
        "pipx" => "PIP_",
        "npx" | "npm" | "pnpm" | "bunx" => "NPM_CONFIG_",
        _ => return Vec::new(),
    };
    let is_index = |name: &&String| {
        let name = name.to_ascii_uppercase();
        name.starts_with(prefix) && (name.contains("INDEX") || name.ends_with("REGISTRY"))
    };
    let without_logins = |name: &String| {
        let strip = |url: &str| {
            let (scheme, rest) = url.split_once("://")?;
            let host_at = rest.split('/').next()?.rfind('@').map_or(0, |at| at + 1);
            Some(format!("{scheme}://{}", &rest[host_at..]))
        };
        let urls = machine.variable(name)?.split(' ').map(strip).collect::<Option<Vec<_>>>()?.join(" ");
        Some((name.clone(), credentials::mask(&urls, &credentials::secrets_in("", &urls))))
    };
    withheld.iter().filter(is_index).filter_map(without_logins).collect()
}

/// The withheld variables that share a word, such as `GITHUB`, with `subject`: the server's name and command line.
pub fn related(withheld: &[String], subject: &str) -> Vec<String> {
    const COMMON_WORDS: [&str; 10] =
        ["API", "APP", "BIN", "CLIENT", "MCP", "NODE", "SERVER", "SERVICE", "USER", "ACCESS"];
    let mut telling = credentials::words(subject);
    telling.retain(|word| word.len() > 2 && !COMMON_WORDS.contains(&&**word) && !credentials::is_credential_word(word));
    withheld.iter().filter(|name| credentials::words(name).iter().any(|word| telling.contains(word))).cloned().collect()
}
