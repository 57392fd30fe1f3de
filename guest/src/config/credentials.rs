//! Tells credentials from settings, by name and by value: to keep them from servers, and off the screen.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;

use crate::text;

/// Shorter values would be masked inside ordinary words.
const MIN_SECRET_BYTES: usize = 6;
/// A value this long, of mixed letters and digits, was made by a machine.
const MIN_OPAQUE_BYTES: usize = 20;

/// A name with one of these anywhere in it holds a password, whatever the value looks like.
const PASSWORD_PARTS: &[&str] = &["PASSWORD", "PASSWD", "PASSPHRASE", "SSHPASS"];
const CREDENTIAL_PARTS: &[&str] = &["SECRET", "APIKEY", "PRIVATEKEY", "ACCESSKEY", "ACCOUNTKEY", "CREDENTIAL"];
#[rustfmt::skip]
const CREDENTIAL_WORDS: &[&str] = &[
    "AUTH", "AUTHORIZATION", "BEARER", "COOKIE", "COOKIES", "CREDS", "JWT", "KEY", "KEYS", "MNEMONIC", "PAT", "SIG",
    "SIGNATURE", "TOKENS",
];
/// A name that ends in one of these says something about a credential, and does not hold it.
#[rustfmt::skip]
const SETTING_ENDINGS: &[&str] = &[
    "ACCOUNT", "ALGORITHM", "ALGORITHMS", "AUDIENCE", "CHECKING", "EMAIL", "ISSUER", "STRATEGY",
    "BACKEND", "CMD", "COMMAND", "COUNT", "DIR", "DOMAIN", "ENABLED", "ENDPOINT", "ENV", "EXPIRATION", "EXPIRY", "FILE",
    "FOLDER", "HELPER", "HOME", "HOST", "LENGTH", "LIMIT", "METHOD", "MODE", "NAME", "PATH", "PORT", "PREFIX", "PROVIDER",
    "REGION", "SCOPE", "SIZE", "SOCK", "SOCKET", "STORE", "TIMEOUT", "TTL", "TYPE", "URI", "URL", "USER", "USERNAME", "VAR",
];
/// Before `KEY`, with a short value, these name an identifier.
const IDENTIFIER_KINDS: &[&str] =
    &["BOARD", "CACHE", "FOREIGN", "ISSUE", "PARTITION", "PRIMARY", "PROJECT", "SORT", "SPACE", "TEAM"];
/// How the tokens of well-known issuers start.
#[rustfmt::skip]
const TOKEN_PREFIXES: &[&str] = &[
    "AIza", "AKIA", "ASIA", "dop_v1_", "eyJ", "gho_", "ghp_", "ghs_", "ghu_", "github_pat_", "glpat-", "gsk_", "hf_", "hvs.",
    "lin_api_", "npm_", "ntn_", "pypi-", "rk_live_", "sk-", "sk_live_", "sk_test_", "xapp-", "xoxb-", "xoxp-", "ya29.",
    "AGE-SECRET-KEY-", "SG.", "xoxc-",
];
/// Words that merely end like one for a password.
const NOT_PASSWORDS: &[&str] = &["ASKPASS", "BYPASS", "COMPASS", "MULTIPASS", "OLDPWD", "OVERPASS"];
const KEY_FILE_ENDINGS: &[&str] = &[".crt", ".json", ".key", ".p12", ".p8", ".pem", ".pfx", ".txt", ".yaml", ".yml"];
const SCHEMES: &[&str] = &["Bearer ", "Basic ", "token ", "Token "];

/// The words of a name, in upper case and without digits: `apiKey2` has `API` and `KEY`.
pub fn words(name: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut after_lower_case = false;
    for c in name.chars() {
        if !c.is_ascii_alphabetic() || (after_lower_case && c.is_ascii_uppercase()) {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut().filter(|_| c.is_ascii_alphabetic()) {
            word.push(c.to_ascii_uppercase());
        }
        after_lower_case = c.is_ascii_lowercase();
    }
    words.retain(|word| !word.is_empty());
    words
}

fn is_password_word(word: &str) -> bool {
    let is_joined = (word.ends_with("PASS") || word.ends_with("PWD")) && !NOT_PASSWORDS.contains(&word);
    is_joined || word == "PW" || PASSWORD_PARTS.iter().any(|part| word.contains(part))
}

pub fn is_credential_word(word: &str) -> bool {
    is_password_word(word)
        || CREDENTIAL_WORDS.contains(&word)
        || CREDENTIAL_PARTS.iter().any(|part| word.contains(part))
        || word.ends_with("TOKEN")
}

/// Whether the name says that the whole value is a credential, and the value does not say otherwise.
fn is_named_as_credential(name: &str, value: &str) -> bool {
    let words = words(name);
    let has = |wanted: &str| words.iter().any(|word| word == wanted);
    let is_switch = ["", "0", "1", "true", "false", "yes", "no", "on", "off", "none", "auto"]
        .iter()
        .any(|switch| value.eq_ignore_ascii_case(switch));
    let last = words.last().map_or("", String::as_str);
    let is_users_password = last == "USER" && words.iter().any(|word| is_password_word(word));
    let is_setting =
        SETTING_ENDINGS.contains(&last) && !is_users_password && (!is_random(value) || value.contains('/'));
    if is_switch || is_setting {
        return false;
    }
    if words.iter().any(|word| is_password_word(word)) {
        // `PWD` is also the working folder.
        return !(has("PWD") && is_path(value) && (words.len() == 1 || value[1..].contains('/')));
    }
    if (has("SEED") && has("PHRASE")) || (last.ends_with("KEY") && is_random(value) && !is_path(value)) {
        return true;
    }
    if has("SESSION") && !has("ID") && is_opaque(value) && value.matches('-').count() != 4 {
        return true;
    }
    let is_count = (has("TOKENS") || (has("TOKEN") && (last != "TOKEN" || has("MAX"))))
        && value.len() < 10
        && value.bytes().all(|b| b.is_ascii_digit());
    let is_identifier = matches!(&words[..], [.., kind, key] if key == "KEY" && IDENTIFIER_KINDS.contains(&kind.as_str()))
        && value.len() < MIN_OPAQUE_BYTES;
    words.iter().any(|word| is_credential_word(word)) && !is_count && !is_identifier && !is_path(value)
}

/// The path of a key file is not the key. A key in base64 may start with `/`, but has capitals and no dot.
fn is_path(value: &str) -> bool {
    let is_rooted = value.starts_with('/') && (value.contains('.') || !value.contains(char::is_uppercase));
    let is_file = KEY_FILE_ENDINGS.iter().any(|ending| value.ends_with(ending)) && !value.contains(' ');
    is_rooted || is_file || value.starts_with("~/") || value.starts_with("./") || value.get(1..3) == Some(":\\")
}

fn is_opaque(value: &str) -> bool {
    value.len() >= MIN_OPAQUE_BYTES
        && value.bytes().all(|b| b.is_ascii_alphanumeric() || b"+/=_-".contains(&b))
        && value.contains(|c: char| c.is_ascii_digit())
        && value.contains(char::is_alphabetic)
}

/// Opaque, and not merely a name of several words.
fn is_random(value: &str) -> bool {
    let is_long_and_mixed = |run: &str| run.len() >= 16 && run.contains(|c: char| c.is_ascii_digit());
    is_opaque(value) && value.split(['-', '_', '/']).any(is_long_and_mixed)
}

fn has_token_prefix(value: &str) -> bool {
    TOKEN_PREFIXES.iter().any(|prefix| value.starts_with(prefix)) && is_opaque(&value.replace('.', ""))
}

pub fn without_scheme(value: &str) -> &str {
    SCHEMES.iter().find_map(|scheme| value.strip_prefix(scheme)).unwrap_or(value).trim()
}

/// The parts of a value that goes by `name` which are credentials, however short.
pub fn parts<'a>(name: &str, value: &'a str) -> Vec<&'a str> {
    let bare = without_scheme(value);
    let is_whole = is_named_as_credential(name, bare)
        || has_token_prefix(bare)
        || value.starts_with("Bearer ")
        || (value.starts_with("-----BEGIN") && value.contains("PRIVATE KEY"))
// Bundler keeps the login for a host under its name.
|| (name.starts_with("BUNDLE_") && name.contains("__") && value.contains(':') && !value.contains("://"));
    let mut parts: Vec<&str> = is_whole.then_some(bare).into_iter().collect();
    let name_words = words(name);
    let is_webhook = name_words.iter().any(|word| word.ends_with("HOOK") || word == "RPC");
    for (at, _) in value.match_indices("://") {
        let scheme = value[..at].rsplit(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or("");
        let rest = value[at + 3..].split([' ', '"', '\'']).next().unwrap_or("");
        parts.extend(in_login(scheme, rest));
        parts.extend(in_path(rest.split(['?', '#']).next().unwrap_or(""), is_webhook));
    }
    // The MySQL driver for Go takes `user:password@tcp(host)/database`.
    parts.extend(value.split_once("@tcp(").and_then(|(login, _)| Some(login.split_once(':')?.1)));
    parts.extend(in_oracle_login(value));
    parts.extend(in_pairs(value));
    // The name of a header need not say that it holds a key.
    let values = value.split([',', ';', '=', ':']).map(str::trim);
    parts.extend(values.filter(|part| name_words.iter().any(|word| word == "HEADERS") && is_random(part)));
    let flags = value.split(' ').zip(value.split(' ').skip(1));
    let is_flagged = |(flag, next): &(&str, &str)| {
        flag.starts_with("--") && !flag.contains('=') && !next.starts_with('-') && is_named_as_credential(flag, next)
    };
    parts.extend(flags.filter(is_flagged).map(|(_, next)| next.trim_matches(['"', '\''])));
    parts.retain(|part| !part.is_empty() && !is_placeholder(part));
    parts
}

/// One that is left to a shell or a wrapper is not its value. But a password too may start with `$`.
fn is_placeholder(text: &str) -> bool {
    let is_variable = |name: &str| name.bytes().all(|b| b.is_ascii_uppercase() || b == b'_');
    text.strip_prefix('$').is_some_and(|rest| rest.starts_with(['{', '(']) || is_variable(rest))
}

/// `user/password@host`, alone or at the end of a JDBC URL.
fn in_oracle_login(value: &str) -> Option<&str> {
    let (login, host) = value.strip_prefix("jdbc:oracle:thin:").unwrap_or(value).rsplit_once('@')?;
    let (user, password) = login.split_once('/')?;
    let is_user = !user.is_empty() && user.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    // `owner/name@version` is a package.
    let is_host = value.starts_with("jdbc:") || host.contains(['/', '(']) || host.contains(":1521");
    (is_user && is_host && !password.contains(['/', ' '])).then_some(password)
}

/// `rest` is what follows `://`.
fn in_login<'a>(scheme: &str, rest: &'a str) -> Option<&'a str> {
    let authority = rest.split(['/', '?', '#']).next()?;
    let has_port = |host: &str| host.rsplit(':').next().is_some_and(|port| port.parse::<u16>().is_ok());
    // People paste passwords that hold these three characters without encoding them.
    let is_cut = !authority.contains(['@', '[']) && authority.contains(':') && !has_port(authority);
    let (login, _) = if is_cut { rest } else { authority }.rsplit_once('@')?;
    match login.split_once(':') {
        Some((_, password)) if !password.is_empty() && password != "x-oauth-basic" => Some(password),
        // A token may stand in the user's place.
        _ => login.split(':').next().filter(|user| {
            ["nats", "redis", "rediss"].contains(&scheme)
                || is_random(user)
                || (scheme.starts_with("http") && user.len() >= 12)
        }),
    }
}

/// `rest` is what follows `://`, up to the query.
fn in_path(rest: &str, is_webhook: bool) -> Vec<&str> {
    let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
    // Whoever knows a URL with such a segment may use it. One that is all hexadecimal is often just an id.
    let is_webhook =
        is_webhook || authority.starts_with("hooks.") || authority.ends_with(".infura.io") || path.contains("webhook");
    let is_capability = |segment: &&str| {
        let has_both_cases = segment.contains(char::is_uppercase) && segment.contains(char::is_lowercase);
        is_opaque(segment) && (has_both_cases || is_webhook)
    };
    let of_webhook = path.rsplit('/').find(|segment| !segment.is_empty()).filter(|last| is_webhook && last.len() >= 12);
    path.split(['/', ':']).filter(is_capability).chain(of_webhook).collect()
}

/// The values under credentials' names in a connection string, a query, a list of headers, a command line or JSON.
fn in_pairs(text: &str) -> Vec<&str> {
    let mut found = Vec::new();
    for (at, separator) in text.match_indices(['=', ':']) {
        let before = text[..at].trim_end_matches(['"', '\'', '\\']);
        let lead = before.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || "_-.".contains(c));
        let name = &before[lead.len()..];
        let after = &text[at + 1..];
        // A colon also parts the entries of a path list, and a host from its port.
        let is_pair = separator == "="
            || after.starts_with([' ', '"'])
            || name.contains('-')
            || name.eq_ignore_ascii_case("authorization");
        if !is_pair || lead.ends_with(['/', '\\', '*']) {
            continue;
        }
        let after = after.trim_start();
        let value = match after.chars().next() {
            Some(quote @ ('"' | '\'')) => after[1..].split(quote).next().map(without_scheme),
            Some('{' | '[') => None,
            _ => without_scheme(after).split([';', '&', ',', ' ', '\n', '"', '\'', '}']).next(),
        };
        let is_long_enough =
            |value: &&str| value.len() >= MIN_SECRET_BYTES || words(name).iter().any(|it| is_password_word(it));
        found
            .extend(value.filter(is_long_enough).filter(|it| is_named_as_credential(name, it) || has_token_prefix(it)));
    }
    found
}

pub fn is_credential(name: &str, value: &str) -> bool {
    !parts(name, value).is_empty()
}

/// What to mask of a value that goes by `name`: its credentials as written, and as a server would decode them.
pub fn secrets_in(name: &str, value: &str) -> Vec<String> {
    let mut secrets = Vec::new();
    for part in parts(name, value) {
        secrets.push(part.to_owned());
        secrets.push(percent_decode_str(part).decode_utf8_lossy().into_owned());
        let login = value.contains("Basic ").then(|| String::from_utf8(STANDARD.decode(part).ok()?).ok()).flatten();
        secrets.extend(login.and_then(|login| Some(login.split_once(':')?.1.to_owned())));
    }
    secrets.retain(|secret| secret.len() >= MIN_SECRET_BYTES);
    secrets.dedup();
    secrets
}

/// The secrets in a command line: `--token X`, `--token=X`, `TOKEN=X`, `Authorization: X`, and in URLs.
pub fn secrets_in_args(args: &[String]) -> Vec<String> {
    let mut secrets = Vec::new();
    let mut flag = "";
    for arg in args {
        secrets.extend(secrets_in(if arg.starts_with('-') { "" } else { flag }, arg));
        // An argument may itself be a command line.
        if arg.contains(' ') {
            let words: Vec<String> = arg.split(' ').map(|word| word.trim_matches(['"', '\'']).to_owned()).collect();
            secrets.extend(secrets_in_args(&words));
        }
        flag = if arg.starts_with('-') && !arg.contains('=') { arg } else { "" };
    }
    secrets
}

pub fn mask(text: &str, secrets: &[String]) -> String {
    let mut secrets: Vec<&String> = secrets.iter().collect();
    // The longest first, so that none is left half masked by one that it contains.
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    secrets.into_iter().fold(text.to_owned(), |text, secret| text.replace(secret, text::MASK))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "dummy0123456789abcdef";

    #[test]
    fn a_credential_is_known_by_its_name_or_by_its_value() {
        for line in [
            "OPENAI_API_KEY2=%",
            "PRIVATEKEY=%",
            "DB_PW=%",
            "PGPASSWORD=%",
            "npm_config__authToken=%",
            "AWS_ACCESS_KEY_ID=%",
            "SENTRY_PROJECT_KEY=%",
            "BW_SESSION=%",
            "OP_SESSION_my=%",
            "SENTRY_DSN=https://%@o1.ingest.example/1",
            "REDIS=redis://:%@cache",
            "MYSQL=app:%@tcp(db:3306)/shop",
            "ALERTS=https://hooks.example/services/T/B/%",
            "DEPLOY_HOOK=https://a.example/deploy/%",
            "BLOB=https://a.example/c?sv=2024&sig=%",
            "STORAGE=AccountName=a;AccountKey=%;Suffix=x",
            "ODBC=Server=db;Uid=a;Pwd=%",
            "LIBPQ=host=db password='%' dbname=x",
            "JDBC=jdbc:postgresql://db/x?user=a&password=%",
            "OTLP_HEADERS=a=b,Authorization=Bearer %",
            "CUSTOM_HEADERS=x-api-key: %",
            "JAVA_OPTS=-Xmx1g -Djavax.net.ssl.keyStorePassword=%",
            r#"ACCOUNT={"type":"service_account","private_key":"%"}"#,
            "ANYTHING=Bearer %",
            "DBPASS=%",
            "TS_AUTHKEY=%",
            "GITHUB_TOKEN_HOME=%",
            "BUS=nats://%@bus",
            "ORA=jdbc:oracle:thin:scott/%@db:1521/x",
            "ORA=scott/%@db/x",
            "OTLP_HEADERS=x-team=%",
            "NODE=https://mainnet.infura.io/v3/%",
            "MAVEN_ARGS=-q --password %",
        ] {
            let line = line.replace('%', SECRET);
            let (name, value) = line.split_once('=').unwrap();
            assert!(is_credential(name, value) && secrets_in(name, value).contains(&SECRET.into()), "{line}");
        }
        for (name, value) in [
            ("DB_PASSWORD", "1234"),
            ("DB_PASSWORD", "$ecret123"),
            ("DB_PASSWORD_USER", "hunter22"),
            ("MYSQL_PWD", "/abc123def"),
            ("API_TOKEN", "12345678"),
            ("SEED_PHRASE", "test test junk"),
            ("BUNDLE_GEMS__EXAMPLE__COM", "user:pass"),
            ("BOT", "https://api.example/bot1:AAHdqTcvCH1vGWJxfSeofSAs0K5/send"),
            ("PGP", "-----BEGIN PGP PRIVATE KEY BLOCK-----"),
            ("AWS_SECRET_ACCESS_KEY", "/JalrXUtnFEMI/K7MDENG"),
            ("GH", "ghp_0123456789abcdefghij"),
            ("RPC", "https://node.example/v2/AbCdEfGh0123456789IjKl"),
            ("SIGNING", "-----BEGIN EC PRIVATE KEY-----\nMHcCAQ"),
        ] {
            assert!(is_credential(name, value), "{name}");
        }
    }

    #[test]
    fn a_setting_is_not_taken_for_a_credential() {
        for line in [
            "MAX_TOKENS=4000",
            "TOKEN_BUDGET=90000",
            "TOKENIZERS_PARALLELISM=false",
            "TIKTOKEN_CACHE_DIR=/Cache",
            "PASSWORD_STORE_DIR=/store",
            "GOOGLE_APPLICATION_CREDENTIALS=/Users/a/key.json",
            "SSH_AUTH_SOCK=/tmp/ssh-Xa/agent",
            "SSH_ASKPASS=ksshaskpass",
            "OAUTH_TOKEN_URL=https://id.example/oauth/token",
            "JIRA_PROJECT_KEY=PLATFORM2",
            "USE_API_KEY=true",
            "GOOGLE_APPLICATION_CREDENTIALS=creds/sa.json",
            "GIT_SSH_COMMAND=ssh -o StrictHostKeyChecking=accept-new -o HostKeyAlgorithms=+ssh-rsa",
            "CLOUDSDK_AUTH_IMPERSONATE_SERVICE_ACCOUNT=a@b.example",
            "AUTH_STRATEGY=oauth",
            "SECRET_NAME=prod/app/database-2024",
            "ACTION=actions/checkout@v4",
            "REGISTRY=http://localhost:4873/@scope/name",
            "PROXY_BYPASS=localhost",
            "OLDPWD=/Users/a",
            "GIT_AUTHOR_NAME=Ada",
            "WT_SESSION=0c9f1a52-7d3e-4b8a-9c11-5e2f6a7b8c9d",
            "XDG_SESSION_TYPE=wayland",
            "DBUS_SESSION_BUS_ADDRESS=unix:path=/run/user/1000/bus,guid=0123456789abcdef0123456789abcdef",
            "DATABASE_URL=postgres://application_user@db/x",
            "BASE_URL=https://gateway.example/v1/0123456789abcdef0123456789abcdef/x",
            "CLASSPATH=/opt/my-password:/opt/lib",
            "DEBUG=auth:session,db:*",
            "RUST_LOG=auth=debug",
            "LS_COLORS=di=01;34:*.key=00;31:*passwd=38;5;7",
        ] {
            let (name, value) = line.split_once('=').unwrap();
            assert_eq!(parts(name, value), [""; 0], "{line}");
        }
    }

    #[test]
    fn a_secret_is_also_masked_as_the_server_decodes_it() {
        assert_eq!(secrets_in("DB", "postgres://u:p%40ssword@h/db"), ["p%40ssword", "p@ssword"]);
        assert_eq!(secrets_in("DB", "postgres://u:Xk3/9f#q?w@h/db"), ["Xk3/9f#q?w"]);
        assert_eq!(secrets_in("Authorization", "Basic dTpodW50ZXIyMg=="), ["dTpodW50ZXIyMg==", "hunter22"]);
    }
}
