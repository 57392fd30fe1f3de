//! Opens a web page in the user's browser.

use std::process::Stdio;

use reqwest::Url;

use super::console;

/// Does nothing for a URL that is not http or https, which another program would handle. The URL is
/// always shown too, so a failure here needs no message.
pub fn open(url: &str) {
    let Some(url) = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "https" | "http")) else { return };
    let usual = match std::env::consts::OS {
        "macos" => "open",
        "windows" => "rundll32 url.dll,FileProtocolHandler",
        _ => "xdg-open",
    };
    let chosen = std::env::var("BROWSER").ok().filter(|command| !command.trim().is_empty()).unwrap_or(usual.to_owned());
    let mut words: Vec<&str> =
        if std::path::Path::new(&chosen).is_file() { vec![&chosen] } else { chosen.split_whitespace().collect() };
    if !words.iter().any(|word| word.contains("%s")) {
        words.push("%s");
    }
    let args = words[1..].iter().map(|word| word.replace("%s", url.as_str()));
    let _ = console::windowless(words[0])
        .args(args)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
}
