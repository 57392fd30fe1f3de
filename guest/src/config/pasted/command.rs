//! The words after `add`: options, a name, and a URL or a command. Other clients' `mcp add` commands have the same form.

use serde_json::{Value, json};

use super::naming::is_launcher;
use crate::config::entry::is_assignment;
use crate::config::machine::Machine;
use crate::json;

const NOTHING: &str = "give the server's URL, its command line, or the block of JSON from its README";
const SHELL_OPERATORS: [&str; 7] = ["|", "||", "&&", ";", ">", "<", "&"];
const SHELL_BUILTINS: [&str; 4] = ["cd", "export", "set", "source"];

pub struct Line {
    pub name: Option<String>,
    pub target: Target,
    /// Keys of the entry.
    pub options: Value,
    pub in_project: bool,
}

pub enum Target {
    Url(String),
    Command(Vec<String>),
}

pub fn split(machine: &Machine, text: &str) -> Result<Vec<String>, String> {
    let text = text.replace("\\\n", " ");
    let text = if machine.is_windows() { text.replace('\\', "\\\\") } else { text };
    let words = shlex::split(&text).ok_or("a quote is not closed")?;
    if text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')).count() > 1 && !text.contains('{')
    {
        return Err("that is several lines of commands; give only the one that starts the server".into());
    }
    let builtin = || words.first().filter(|word| SHELL_BUILTINS.contains(&word.as_str()));
    match words.iter().find(|word| SHELL_OPERATORS.contains(&word.as_str())).or_else(builtin) {
        Some(operator) => {
            Err(format!("no shell runs a server, so {operator} has no meaning; give only the server's own command"))
        }
        None => Ok(words),
    }
}

fn is_url(word: &str) -> bool {
    ["https://", "http://", "localhost:"].iter().any(|start| word.starts_with(start))
}

pub fn read(words: &[String]) -> Result<Line, String> {
    let (mut words, takes_name) = match words {
        [_client, mcp, add, rest @ ..] if mcp == "mcp" && ["add", "add-json"].contains(&add.as_str()) => (rest, true),
        [ours, add, rest @ ..] if ours == "pi-mcp" && add == "add" => (rest, true),
        [_editor, flag, rest @ ..] if flag == "--add-mcp" => (rest, false),
        _ => (words, false),
    };
    let mut line = Line { name: None, target: Target::Command(Vec::new()), options: json!({}), in_project: false };
    while let Some((word, rest)) = words.split_first() {
        let has_url = matches!(line.target, Target::Url(_));
        match rest {
            [url] if word == "--" && is_url(url) => line.target = Target::Url(url.clone()),
            _ if word == "--" && !has_url => line.target = Target::Command(rest.to_vec()),
            _ if word.starts_with('-') && word != "--" => {
                words = read_option(&mut line, word, rest)?;
                continue;
            }
            _ if is_url(word) && !has_url => {
                line.target = Target::Url(word.clone());
                words = rest;
                continue;
            }
            _ if line.name.is_none() && word != "--" && (has_url || is_name(word, rest, takes_name)) => {
                line.name = Some(word.clone());
                words = rest;
                continue;
            }
            _ if has_url => return Err("a URL takes no arguments; those are for a command".into()),
            _ => line.target = Target::Command(words.to_vec()),
        }
        break;
    }
    if matches!(&line.target, Target::Command(words) if words.is_empty()) {
        return Err(NOTHING.into());
    }
    Ok(line)
}

/// Whether the word names the server, and is not its program.
fn is_name(word: &str, rest: &[String], takes_name: bool) -> bool {
    let Some(next) = rest.first() else { return false };
    let is_before_target = is_url(next) || is_launcher(next) || next.starts_with('{') || rest.contains(&"--".into());
    let is_before_option =
        ["--url", "--sse", "--transport"].contains(&next.as_str()) && rest.iter().any(|it| is_url(it));
    let could_be_program = is_launcher(word) || is_assignment(word) || word.contains('/') || word == "mcp-remote";
    takes_name || next == "--" || (!could_be_program && (is_before_target || is_before_option))
}

/// Gives the words after the option and its value.
fn read_option<'a>(line: &mut Line, word: &'a str, mut rest: &'a [String]) -> Result<&'a [String], String> {
    let (flag, attached) = word.split_once('=').map_or((word, None), |(flag, value)| (flag, Some(value)));
    let mut value =
        || attached.or_else(|| rest.split_off_first().map(String::as_str)).ok_or(format!("{flag} needs a value"));
    let pair = |text: &'a str| {
        let (name, value) = text.split_once(['=', ':']).ok_or(format!("write the value of {flag} as NAME=VALUE"))?;
        Ok::<_, String>((name.trim(), json!(value.trim())))
    };
    let options = &mut line.options;
    match flag {
        "--env" | "-e" | "--header" | "-H" => {
            let (name, value) = pair(value()?)?;
            options[if ["--env", "-e"].contains(&flag) { "env" } else { "headers" }][name] = value;
        }
        "--transport" | "-t" if value()? == "sse" => options["type"] = "sse".into(),
        "--transport" | "-t" => {}
        "--sse" => options["type"] = "sse".into(),
        "--url" => line.target = Target::Url(value()?.to_owned()),
        "--scope" | "-s" => line.in_project = value()? == "project",
        "--project" | "--local" | "-l" => line.in_project = true,
        "--sandbox" => options["sandbox"] = true.into(),
        "--exposure" => options["exposure"] = value()?.into(),
        "--cwd" => options["cwd"] = value()?.into(),
        "--bearer-token-env-var" => options["bearerTokenEnv"] = value()?.into(),
        "--client-id" => options["oauth"]["clientId"] = value()?.into(),
        "--callback-port" => options["oauth"]["callbackPort"] = value()?.into(),
        _ => {
            return Err(format!(
                "add has no option {}; a server's own options go after its command",
                json::quote(flag)
            ));
        }
    }
    Ok(rest)
}

/// Variables may stand before the program, as in a shell.
pub fn entry_of(words: &[String]) -> Result<Value, String> {
    let words = words
        .strip_prefix(&["env".to_owned()])
        .filter(|rest| rest.first().is_some_and(|it| is_assignment(it)))
        .unwrap_or(words);
    let (assignments, words) = words.split_at(words.iter().take_while(|word| is_assignment(word)).count());
    let (program, args) = words.split_first().ok_or(NOTHING)?;
    let mut entry = json!({ "command": program });
    if !args.is_empty() {
        entry["args"] = json!(args);
    }
    for (name, value) in assignments.iter().filter_map(|word| word.split_once('=')) {
        entry["env"][name] = value.into();
    }
    Ok(entry)
}
