//! A local server's command line: its words, and the files that they run.

use serde_json::Value;

use crate::config::keys::{self, Keys, table};
use crate::config::machine::Machine;
use crate::config::variables::is_name;

/// Files whose change means new code. A database named on the command line must not count.
const SCRIPT_ENDINGS: [&str; 15] =
    ["js", "mjs", "cjs", "ts", "mts", "tsx", "py", "rb", "php", "sh", "pl", "jar", "dll", "go", "wasm"];

/// The command and its arguments, not yet expanded. Never empty.
pub fn read(keys: &Keys, machine: &Machine, cwd: &str) -> Result<Vec<String>, String> {
    let split =
        |line: &str| shlex::split(&if machine.is_windows() { line.replace('\\', "\\\\") } else { line.to_owned() });
    let args =
        keys.read(table::ARGS, |args| args.as_str().map_or_else(|| keys::list(args), split))?.unwrap_or_default();
    let is_whole_line =
        |line: &&str| args.is_empty() && line.contains(' ') && !machine.exists(&machine.resolve(cwd, line));
    let words = match keys.get(table::COMMAND).and_then(Value::as_str).map(str::trim) {
        Some(line) if is_whole_line(&line) => split(line).ok_or("\"command\" has a quote that is not closed")?,
        Some(program) => vec![program.to_owned()],
        None => keys.list(table::COMMAND)?.unwrap_or_default(),
    };
    if words.first().is_none_or(String::is_empty) {
        return Err("\"command\" is empty; name the program to run".into());
    }
    Ok([words, args].concat())
}

/// Whether the program is a WASI component, which the host runs itself.
pub fn is_component(words: &[String]) -> bool {
    words[0].to_ascii_lowercase().ends_with(".wasm")
}

/// `C:\nodejs\NPX.cmd` is `npx`, and `/usr/bin/python3.12` is `python`.
pub fn program_name(word: &str) -> String {
    let file = word.rsplit(['/', '\\']).next().unwrap_or(word).to_ascii_lowercase();
    let stem = [".exe", ".cmd", ".bat"].iter().find_map(|ending| file.strip_suffix(ending)).unwrap_or(&file);
    stem.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.').to_owned()
}

/// Whether the word at `position` is the script of `sh -c`.
pub fn is_shell_script(words: &[String], position: usize) -> bool {
    position > 1
        && words[position - 1].starts_with('-')
        && words[position - 1].ends_with('c')
        && ["sh", "bash", "zsh", "dash"].contains(&&*program_name(&words[0]))
}

/// `NAME=value`, and not a requirement such as `name==1.0`.
pub fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, value)| is_name(name) && !value.starts_with('='))
}

pub fn has_script_ending(word: &str) -> bool {
    word.rsplit_once('.').is_some_and(|(_, ending)| SCRIPT_ENDINGS.contains(&ending))
}

/// The files of the command and of the scripts among its arguments.
pub fn scripts(machine: &Machine, cwd: &str, words: &[String]) -> Vec<String> {
    let find = |folders: &[&str], word: &str| {
        folders.iter().map(|folder| machine.resolve(folder, word)).find(|path| machine.exists(path))
    };
    let command =
        if words[0].contains(['/', '\\']) { find(&[cwd], &words[0]) } else { machine.find_program(&words[0]) };
    let bases = base_folders(machine, cwd, words);
    let bases: Vec<&str> = bases.iter().map(String::as_str).chain([cwd]).collect();
    let scripts = words[1..].iter().filter(|word| has_script_ending(word)).filter_map(|word| find(&bases, word));
    command.into_iter().chain(scripts).collect()
}

/// The folders in which a runner looks instead of its own, as in `uv --directory DIR run server.py`.
pub fn base_folders(machine: &Machine, cwd: &str, words: &[String]) -> Vec<String> {
    let flagged = words.windows(2).filter(|pair| ["--directory", "--project", "--cwd", "-C"].contains(&&*pair[0]));
    flagged.map(|pair| machine.resolve(cwd, &pair[1])).collect()
}

/// For the user to read.
pub fn show(words: &[String]) -> String {
    let quoted = |word: &String| if word.contains(' ') { format!("\"{word}\"") } else { word.clone() };
    words.iter().map(quoted).collect::<Vec<_>>().join(" ")
}
