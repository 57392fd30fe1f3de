//! Tells credentials from other values: to keep them from servers, and off the screen.

use std::collections::BTreeSet;

use super::machine::Machine;

/// Shorter values would be masked inside ordinary words.
const MIN_SECRET_BYTES: usize = 6;
const MASK: &str = "***";

/// Which of pi's variables a server gets.
pub enum Inheritance {
    All,
    /// All but credentials.
    Usual,
    /// Only what any program needs in order to run.
    Minimal,
}

pub fn is_credential_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase().replace('-', "_");
    let last = name.rsplit('_').next().unwrap_or("");
    ["TOKEN", "SECRET", "PASSWORD", "PASSWD", "PASSPHRASE", "APIKEY", "_KEY_", "AUTHORIZATION", "COOKIE"]
        .iter()
        .any(|part| name.contains(part))
        || matches!(last, "KEY" | "KEYS" | "PAT" | "PASS" | "AUTH" | "JWT")
        || (last == "PWD" && name != "PWD")
}

pub fn url_password(value: &str) -> Option<&str> {
    let authority = value.split_once("://")?.1.split(['/', '?', '#', ' ']).next()?;
    Some(authority.rsplit_once('@')?.0.split_once(':')?.1).filter(|password| !password.is_empty())
}

fn is_credential(name: &str, value: &str) -> bool {
    let upper = name.to_ascii_uppercase();
    // git fails outright if one of its numbered settings is missing.
    let is_setting = upper.starts_with("GIT_CONFIG_KEY_") || upper.ends_with("_PROXY");
    let holds_credentials = upper.contains("CREDENTIAL") && value.starts_with('{');
    !is_setting && (is_credential_name(name) || holds_credentials || url_password(value).is_some())
}

fn is_basic(name: &str) -> bool {
    const NAMES: &str = "PATH HOME USER LOGNAME SHELL TERM LANG TZ TMPDIR TEMP TMP APPDATA LOCALAPPDATA USERPROFILE \
        USERNAME HOMEDRIVE HOMEPATH SYSTEMROOT SYSTEMDRIVE PROGRAMFILES PATHEXT COMSPEC";
    NAMES.split(' ').any(|basic| basic.eq_ignore_ascii_case(name)) || name.starts_with("LC_")
}

/// The variables to keep from a server whose entry names those in `named`.
pub fn withheld(machine: &Machine, inheritance: &Inheritance, named: &BTreeSet<String>) -> Vec<String> {
    let keeps_back = |name: &str, value: &str| match inheritance {
        Inheritance::All => false,
        Inheritance::Usual => is_credential(name, value),
        Inheritance::Minimal => !is_basic(name),
    };
    let is_named = |name: &str| named.iter().any(|pattern| wildmatch::WildMatch::new(pattern).matches(name));
    machine
        .env
        .iter()
        .filter(|(name, value)| keeps_back(name, value) && !is_named(name))
        .map(|(name, _)| name.clone())
        .collect()
}

/// The secrets in a value that goes by `name`.
pub fn within(name: &str, value: &str) -> Vec<String> {
    let after_scheme =
        ["Bearer ", "Basic ", "token "].iter().find_map(|scheme| value.strip_prefix(scheme)).unwrap_or(value);
    // The path of a key file is not the key.
    let whole = is_credential_name(name).then_some(after_scheme.trim()).filter(|value| {
        !value.starts_with('$') && (!value.starts_with('/') || name.to_lowercase().ends_with("password"))
    });
    let query =
        value.split_once('?').filter(|_| value.contains("://")).into_iter().flat_map(|(_, query)| query.split('&'));
    let parameters = query
        .filter_map(|pair| pair.split_once('='))
        .filter(|(key, _)| is_credential_name(key))
        .map(|(_, value)| value);
    let found = whole.into_iter().chain(url_password(value)).chain(parameters);
    found.filter(|secret| secret.len() >= MIN_SECRET_BYTES && !secret.starts_with('$')).map(str::to_owned).collect()
}

/// The secrets in a command line: `--token X`, `--token=X`, `TOKEN=X`, `Authorization: X`, and in URLs.
pub fn within_args(args: &[String]) -> Vec<String> {
    let flags = std::iter::once("")
        .chain(args.iter().map(|arg| if arg.starts_with('-') && !arg.contains('=') { arg } else { "" }));
    let in_arg = |(flag, arg): (&str, &String)| {
        let (key, value) = arg.split_once(['=', ':']).filter(|(key, _)| !key.contains('{')).unwrap_or_default();
        let flag = if arg.starts_with('-') { "" } else { flag };
        [within(flag, arg), within(key, value.trim())].concat()
    };
    // An argument may itself be JSON, or a command line.
    let nested = args.iter().filter(|arg| arg.contains(['{', ' '])).flat_map(|arg| {
        let is_word = |word: &&str| !["", "Bearer", "Basic"].contains(word);
        let words: Vec<&str> = arg.split([' ', '"', '\'', '{', '}', ',', ':', '=']).filter(is_word).collect();
        words.windows(2).flat_map(|pair| within(pair[0], pair[1])).collect::<Vec<_>>()
    });
    flags.zip(args).flat_map(in_arg).chain(nested).collect()
}

pub fn mask(text: &str, secrets: &[String]) -> String {
    secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, MASK))
}
