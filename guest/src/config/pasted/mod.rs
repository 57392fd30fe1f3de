//! Reads what a user gives to add a server: a URL, a command line, or what a README says to paste.

mod block;
mod command;
mod draft;
mod naming;
mod stand_ins;

#[cfg(test)]
mod tests;

use serde_json::Value;

use self::command::Target;
use self::draft::Draft;
use super::machine::Machine;
use super::{values, variables};
use crate::json;
use crate::wit::config::{Addition, Pasted};

const MAX_BYTES: usize = 256 << 10;

pub fn read(machine: &Machine, pasted: Pasted) -> Result<Vec<Addition>, String> {
    let drafts = match pasted {
        Pasted::Text(text) => of_text(machine, &text)?,
        Pasted::Words(words) => of_words(machine, &words)?,
    };
    let finish = |Draft { name, mut entry, in_project }| {
        let name = name.unwrap_or_else(|| naming::guess(&entry));
        stand_ins::replace(&mut entry);
        // The user's own file is read in every folder.
        if let Some(path) = entry["command"].as_str().filter(|it| it.ends_with(".wasm") && !in_project)
            && machine.exists(&machine.in_project(path))
        {
            entry["command"] = machine.in_project(path).into();
        }
        Addition { name, entry_json: entry.to_string(), in_project }
    };
    Ok(drafts.into_iter().map(finish).collect())
}

fn of_text(machine: &Machine, text: &str) -> Result<Vec<Draft>, String> {
    if text.len() > MAX_BYTES {
        return Err(format!("that is more than {} KB; paste only the server's block", MAX_BYTES >> 10));
    }
    let text = without_wrapping(text);
    let (first, rest) = text.split_once(char::is_whitespace).unwrap_or((&text, ""));
    let mut drafts = if block::is_block(&text) {
        block::read(&text)?
    } else if block::is_block(rest) {
        named(block::read(rest)?, Some(first.to_owned()))?
    } else {
        of_words(machine, &command::split(machine, &text)?)?
    };
    for draft in &mut drafts {
        values::visit(&mut draft.entry, |_, _, text| {
            *text = variables::braced(&text.replace("$(pwd)", "${workspaceFolder}"));
        });
    }
    Ok(drafts)
}

/// Less what comes along when one copies from a page: a code fence, a shell's prompt, and no-break spaces.
fn without_wrapping(text: &str) -> String {
    let text = text.replace('\u{a0}', " ");
    let lines = text.trim_start_matches('\u{feff}').lines().filter(|line| !line.trim_start().starts_with("```"));
    lines.collect::<Vec<_>>().join("\n").trim().trim_start_matches("$ ").trim_matches('`').to_owned()
}

fn of_words(machine: &Machine, words: &[String]) -> Result<Vec<Draft>, String> {
    let line = command::read(words)?;
    let drafts = match line.target {
        Target::Command(words) if words.len() == 1 && is_text(machine, &words[0]) => of_text(machine, &words[0])?,
        Target::Command(words) => vec![Draft { name: None, entry: command::entry_of(&words)?, in_project: false }],
        Target::Url(url) => vec![Draft { name: None, entry: serde_json::json!({ "url": url }), in_project: false }],
    };
    let mut drafts = named(drafts, line.name)?;
    for draft in &mut drafts {
        draft.in_project |= line.in_project;
        apply_options(&line.options, &mut draft.entry)?;
    }
    Ok(drafts)
}

/// Whether one word is a whole block or command line, and not the path of a program.
fn is_text(machine: &Machine, word: &str) -> bool {
    let is_line = word.trim().contains([' ', '\n']) && !word.starts_with(['/', '.', '~']);
    block::is_block(word) || (is_line && !machine.exists(&machine.in_project(word)))
}

fn named(mut drafts: Vec<Draft>, name: Option<String>) -> Result<Vec<Draft>, String> {
    match (&mut drafts[..], name) {
        (_, None) => {}
        ([only], name) => only.name = name,
        (all, Some(_)) => return Err(format!("the block has {} servers, so leave out the name", all.len())),
    }
    Ok(drafts)
}

fn apply_options(options: &Value, entry: &mut Value) -> Result<(), String> {
    let is_local = !entry["command"].is_null();
    for (key, value) in json::members(options) {
        match (key.as_str(), is_local) {
            ("env" | "cwd" | "sandbox", false) => return Err(format!("a URL takes no --{key}; that is for a command")),
            ("headers", true) => return Err("--header is for a URL; a command takes --env".into()),
            _ if value.is_object() && entry[key].is_object() => {
                json::members(value).for_each(|(name, value)| entry[key][name] = value.clone());
            }
            _ => entry[key] = value.clone(),
        }
    }
    Ok(())
}
