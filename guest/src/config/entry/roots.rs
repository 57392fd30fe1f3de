//! The folders that a server is told to work in (MCP's roots).
//!
//! A server such as the filesystem one puts its roots in place of the folders in its arguments. So where an entry
//! gives folders, those are the roots, and only otherwise is the project.

use serde_json::Value;

use super::command_line::{self, program_name};
use super::expand::Expander;
use crate::config::keys::{self, Keys, table};
use crate::config::machine::{self, Machine};

/// Programs whose first positional argument is the thing to run, which may be a folder.
const RUNNERS: &[&str] = &[
    "node", "npx", "npm", "pnpm", "yarn", "bun", "bunx", "deno", "tsx", "python", "uv", "uvx", "pipx", "go", "cmd",
    "env",
];
/// Words between a runner and the thing to run.
const RUNNER_VERBS: &[&str] = &["run", "exec", "dlx", "x", "tool", "/c"];
/// Flags of a runner whose value is not the thing to run.
const RUNNER_OPTIONS: &[&str] = &[
    "--directory",
    "--project",
    "--prefix",
    "--cwd",
    "-C",
    "--from",
    "--with",
    "--with-editable",
    "--python",
    "--package",
    "-p",
];

/// As `file:` URLs; `None` if the entry switches roots off. `given` are the folders among the arguments.
pub fn read(keys: &Keys, expander: &mut Expander, given: Vec<String>) -> Result<Option<Vec<String>>, String> {
    let machine = expander.machine;
    let by_default = if given.is_empty() { vec![machine.context.project.clone()] } else { given };
    let folders = match keys.get(table::ROOTS) {
        Some(Value::Bool(false)) => return Ok(None),
        None | Some(Value::Bool(true)) => by_default,
        Some(_) => {
            let listed = keys.read(table::ROOTS, keys::list)?.unwrap_or_default();
            listed.iter().map(|folder| machine.in_project(&expander.text(folder))).collect()
        }
    };
    Ok(Some(folders.iter().map(|folder| file_url(folder)).collect()))
}

/// The folders that a command line gives the server as positional arguments.
pub fn in_arguments(machine: &Machine, cwd: &str, words: &[String]) -> Vec<String> {
    if let Some(at) = (0..words.len()).find(|&at| command_line::is_shell_script(words, at)) {
        let last_command = words[at].rsplit(['&', ';', '\n']).find(|command| !command.trim().is_empty()).unwrap_or("");
        let words = shlex::split(last_command.trim().trim_start_matches("exec ")).unwrap_or_default();
        let words: Vec<String> = words.iter().map(|word| word.replace("$HOME", "~").replace("${HOME}", "~")).collect();
        return if words.is_empty() { Vec::new() } else { in_arguments(machine, cwd, &words) };
    }
    let folder = |at: usize| words.get(at).and_then(|word| as_folder(machine, cwd, word));
    let follows_flag =
        |at: usize| words[at - 1].starts_with('-') && !words[at - 1].contains('=') && words[at - 1] != "--";
    // One folder after a flag is that flag's value. Several are a list, which the flag merely stands before.
    let is_positional = |&at: &usize| !follows_flag(at) || folder(at + 1).is_some();
    (first_argument(words)..words.len()).filter(is_positional).filter_map(folder).collect()
}

/// The position of the first word that is for the server, and not for what runs it.
pub fn first_argument(words: &[String]) -> usize {
    let is_runner = |word: &String| RUNNERS.contains(&&*program_name(word));
    if !is_runner(&words[0]) {
        return 1;
    }
    let is_for_runner = |at: usize| {
        let word = &words[at];
        word.starts_with('-')
            || command_line::is_assignment(word)
            || is_runner(word)
            || RUNNER_VERBS.contains(&&**word)
            || RUNNER_OPTIONS.contains(&&*words[at - 1])
    };
    (1..words.len()).find(|&at| !is_for_runner(at)).map_or(words.len(), |at| at + 1)
}

/// A path that does not exist counts too: it may be made later or be in a container, and it is still not the project.
fn as_folder(machine: &Machine, cwd: &str, word: &str) -> Option<String> {
    let path = machine.resolve(cwd, word);
    let is_spelt_as_path =
        word.starts_with(['.', '~']) || word.contains('\\') || (word.contains('/') && !word.contains(':'));
    let has_ending = machine::segments(&path).last().is_some_and(|name| name.trim_start_matches('.').contains('.'));
    let is_missing_folder = || machine.is_absolute(&machine.expand_home(word)) && !has_ending && !machine.exists(&path);
    // A bare word such as `serve` is a subcommand, even where a project has a folder of that name.
    (is_spelt_as_path && (machine.files.is_folder(&path) || is_missing_folder())).then_some(path)
}

fn file_url(folder: &str) -> String {
    let mut url = url::Url::parse("file:///").expect("this is a URL");
    url.path_segments_mut().expect("a file URL has a path").clear().extend(machine::segments(folder));
    url.into()
}
