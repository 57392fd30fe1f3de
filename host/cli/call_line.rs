//! Tells the options of `pi-mcp call` from the tool's arguments, which may start with `--` too.

use std::ffi::OsString;
use std::path::Path;

use clap::{Arg, CommandFactory, Parser, ValueEnum};
use pi_mcp::wit::connection::ShellOption;

use crate::arguments::{Cli, Command, Format};

/// Options that mean something only beside `--stdio` or a URL.
const AD_HOC_OPTIONS: [&str; 6] = ["env", "header", "cwd", "server-name", "stdio-arg", "allow-http"];

/// Reads the command line. For `call`, the options are first moved before the arguments, because clap would take
/// everything after the first argument for more.
pub fn parse(mut words: Vec<OsString>) -> Result<Cli, clap::Error> {
    let mut grammar = Cli::command();
    grammar.build();
    let Some(at) = command_position(&grammar, &words) else { return Cli::try_parse_from(words) };
    if let Some(command) = implied_command(&words[at].to_string_lossy()) {
        words.insert(at, command.into());
    }
    let Some(call) = grammar.find_subcommand("call").filter(|_| words[at] == "call") else {
        return Cli::try_parse_from(words);
    };
    let sorted = sort(call, words.split_off(at + 1));
    let mut cli = Cli::try_parse_from([words, sorted.options, vec!["--".into()], sorted.arguments].concat())?;
    if let Command::Call(call) = &mut cli.command {
        call.trailing_options = sorted.trailing_options;
    }
    Ok(cli)
}

/// For a command line that cannot be parsed.
pub fn asks_for_json(words: &[OsString]) -> bool {
    let words: Vec<_> = words.iter().take_while(|word| *word != "--").map(|word| word.to_string_lossy()).collect();
    let line = format!("{} ", words.join(" ").replace('=', " "));
    [" --json ", " --output json ", " --output raw "].iter().any(|option| line.contains(option))
}

/// That of the first word which is neither a global option nor its value.
fn command_position(grammar: &clap::Command, words: &[OsString]) -> Option<usize> {
    let takes_value = |word: &str| {
        let option = grammar.get_arguments().find(|option| option.get_long() == word.strip_prefix("--"));
        option.is_some_and(|option| option.get_action().takes_values())
    };
    let mut at = 1;
    loop {
        let word = words.get(at)?.to_string_lossy();
        if !word.starts_with('-') {
            return Some(at);
        }
        at += if takes_value(&word) { 2 } else { 1 };
    }
}

/// As in MCPorter, `server.tool` alone is a call, and a URL without a tool is listed.
fn implied_command(word: &str) -> Option<&'static str> {
    if is_url(word) {
        return Some(if split_url(word).1.is_some() { "call" } else { "list" });
    }
    word.contains(['.', '(']).then_some("call")
}

pub fn is_url(text: &str) -> bool {
    text.starts_with("https://") || text.starts_with("http://")
}

/// `https://example.com/mcp.tool` as the URL and the tool. A dot in the host, or before the last `/`, is the URL's.
pub fn split_url(word: &str) -> (&str, Option<&str>) {
    let name = word.split('(').next().unwrap_or(word);
    match name.rsplit_once('.') {
        Some((url, tool)) if url.matches('/').count() > 2 && !tool.contains('/') => (url, Some(&word[url.len() + 1..])),
        _ => (word, None),
    }
}

#[derive(Default)]
struct Sorted {
    options: Vec<OsString>,
    /// The selector, and the tool's arguments.
    arguments: Vec<OsString>,
    trailing_options: Vec<ShellOption>,
    /// Which of `--server` and `--tool` have been given.
    naming_options: Vec<String>,
}

impl Sorted {
    /// Whether the words so far say which tool is meant, so that `--server` and `--tool` can only be its parameters.
    fn names_tool(&self, is_ad_hoc: bool) -> bool {
        let words = self.arguments.iter().map(|word| word.to_string_lossy());
        let names: Vec<_> = words.take_while(|word| could_be_name(word)).collect();
        names.first().is_some_and(|name| implied_command(name) == Some("call"))
            || usize::from(is_ad_hoc) + self.naming_options.len() + names.len() >= 2
    }
}

fn sort(call: &clap::Command, words: Vec<OsString>) -> Sorted {
    let is_ad_hoc = words.iter().any(|word| ["--stdio", "--http-url"].contains(&name_and_value(word).0));
    let mut sorted = Sorted::default();
    let mut words = words.into_iter().peekable();
    while let Some(word) = words.next().filter(|word| word != "--") {
        let (flag, attached) = name_and_value(&word);
        let next = words.peek().and_then(|next| next.to_str());
        let name = if flag == "-h" && sorted.arguments.len() <= 1 && next.is_none() {
            Some("help")
        } else {
            flag.strip_prefix("--")
        };
        // MCPorter also takes the arguments as `--json OBJECT`.
        let is_object = name == Some("json") && attached.or(next).is_some_and(|value| value.starts_with('{'));
        let long = if is_object { Some("args") } else { name };
        let Some((option, long)) = call.get_arguments().find(|it| long.is_some() && it.get_long() == long).zip(long)
        else {
            sorted.arguments.push(word);
            continue;
        };
        let value = attached.or(next.filter(|_| option.get_action().takes_values())).map(str::to_owned);
        if ["server", "tool"].contains(&long) {
            if sorted.names_tool(is_ad_hoc) || (is_ad_hoc && long == "server") {
                sorted.arguments.push(word);
                continue;
            }
            sorted.naming_options.push(long.to_owned());
        } else if !sorted.arguments.is_empty() || sorted.naming_options.iter().any(|option| option == "tool") {
            let is_ad_hoc =
                is_ad_hoc || sorted.arguments.first().is_some_and(|it| it.to_string_lossy().contains("://"));
            let is_help_with_value = long == "help" && next.is_some_and(|next| !next.starts_with('-'));
            if is_help_with_value || !could_be_ours(option, value.as_deref(), is_ad_hoc) {
                sorted.arguments.push(word);
                continue;
            }
            sorted.trailing_options.push(ShellOption { name: name.unwrap_or(long).to_owned(), value: value.clone() });
        }
        sorted.options.push(value.as_ref().map_or(format!("--{long}"), |value| format!("--{long}={value}")).into());
        if value.is_some() && attached.is_none() {
            words.next();
        }
    }
    sorted.arguments.extend(words);
    sorted
}

/// Whether a word may be a server, a tool or both, and is not plainly an argument.
pub fn could_be_name(word: &str) -> bool {
    let name = word.split('(').next().unwrap_or(word);
    is_url(word) || !(name.starts_with('-') || name.contains(['=', ':', ' ']))
}

/// `--name=value` in its parts.
fn name_and_value(word: &OsString) -> (&str, Option<&str>) {
    let text = word.to_str().unwrap_or("");
    text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)))
}

/// False if the option would be of no use to us with this value, so that it can only be the tool's.
fn could_be_ours(option: &Arg, value: Option<&str>, is_ad_hoc: bool) -> bool {
    match (option.get_long().unwrap_or(""), value) {
        (name, _) if AD_HOC_OPTIONS.contains(&name) => is_ad_hoc,
        (_, Some(_)) if !option.get_action().takes_values() => false,
        ("output", Some(format)) => Format::from_str(format, false).is_ok(),
        ("timeout", Some(ms)) => ms.parse::<u32>().is_ok_and(|ms| ms > 0),
        ("config", Some(path)) => Path::new(path).is_file(),
        ("component", Some(path)) => path.ends_with(".wasm"),
        ("args", Some(json)) => json == "-" || json.trim_start_matches(['\u{feff}', ' ', '\n']).starts_with('{'),
        _ => true,
    }
}
