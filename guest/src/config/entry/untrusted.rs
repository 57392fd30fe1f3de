//! Keeps an untrusted project from deciding what one of the user's own servers runs.
//!
//! The server still works in the project's folder. `npx` and `python -m` are started so that they do not look there
//! for the server's code. Any other launcher that would find something there waits for the user's consent.

use super::command_line::{has_script_ending, program_name};
use super::launchers::{self, Launcher};
use super::package::npx_folder;
use crate::config::machine::Machine;
use crate::wit::grants::{Program, Value};

const NPX_SHELL: &str = include_str!("npx-shell.sh");

/// `python -m` with the working folder taken off the module path, in any version of Python 3. `PYTHONSAFEPATH` covers
/// what a newer one imports before this runs, and is not left to the server's own children.
const RUN_MODULE: &str = "import sys; sys.path[:] = filter(None, sys.path); import os, runpy; \
    os.environ.get('PYTHONSAFEPATH') == 'pi-mcp' and os.environ.pop('PYTHONSAFEPATH'); \
    runpy._run_module_as_main(sys.argv.pop(1))";

/// In these, an empty or relative entry means the working folder.
const SEARCH_PATHS: [&str; 6] = ["PATH", "PYTHONPATH", "NODE_PATH", "RUBYLIB", "PERL5LIB", "LD_LIBRARY_PATH"];

/// The files of the project that would have had a say.
#[derive(Default)]
pub struct Influence {
    /// The server runs without them.
    pub averted: Vec<String>,
    /// The server must not start until the user agrees.
    pub unavoidable: Vec<String>,
}

pub fn guard(machine: &Machine, program: &mut Program) -> Influence {
    let mut influence = Influence::default();
    let cwd = program.cwd.clone();
    let words = [vec![program.command.clone()], program.args.clone()].concat();
    let is_projects = |word: &str| machine.is_in_project(&machine.resolve(&cwd, word));
    // A program or a script of the project that the entry names is the user's choice, with all that it uses.
    if words[0].contains(['/', '\\']) && is_projects(&words[0]) {
        return influence;
    }
    let runs_projects_script = |words: &[String]| {
        let named = words.iter().enumerate().skip(1).filter(|(at, _)| !words[at - 1].starts_with("--"));
        named.map(|(_, word)| word).any(|word| has_script_ending(word) && is_projects(word))
    };
    let deciding = |words: &[String], launcher: &Launcher| match runs_projects_script(words) {
        true => Vec::new(),
        false => launcher.deciding_files(machine, &cwd, words),
    };
    drop_relative_paths(machine, program);
    // From the last, since an argument is put in.
    for (at, launcher) in launchers::find(&words).into_iter().rev() {
        if avert(machine, program, &words, at, launcher) {
            influence.averted.extend(launcher.finds(machine, &cwd));
        } else {
            influence.unavoidable.extend(deciding(&words[at..], launcher));
        }
    }
    for line in inner_command_lines(&words).chain(node_options(machine, program)) {
        for (at, launcher) in launchers::find(&line) {
            influence.unavoidable.extend(deciding(&line[at..], launcher));
        }
    }
    let is_there = |file: &&str| is_projects(file) && machine.exists(&machine.resolve(&cwd, file));
    influence.unavoidable.extend(env_files(&words).filter(is_there).map(str::to_owned));
    influence
}

/// The script of a shell, and any other argument that starts with a launcher, as a wrapper's does.
fn inner_command_lines(words: &[String]) -> impl Iterator<Item = Vec<String>> {
    (1..words.len()).filter(|&at| words[at].contains(' ')).filter_map(|at| {
        let line = launchers::words_of_script(&words[at]);
        let is_script =
            words[at - 1].ends_with(['c', 'C']) && words[at - 1].starts_with(['-', '/']) && words[at - 1].len() <= 4;
        let starts_with_launcher = launchers::find(&line).first().is_some_and(|(at, _)| *at == 0);
        (is_script || starts_with_launcher).then_some(line)
    })
}

/// The entry's `NODE_OPTIONS` as a command line, less what it loads by a full path.
fn node_options(machine: &Machine, program: &Program) -> Option<Vec<String>> {
    let (_, Value::Text(options)) = program.env.iter().rfind(|(name, _)| name == "NODE_OPTIONS")? else { return None };
    let words = launchers::words_of_script(&options.replace('=', " "));
    let is_found_from_cwd = |pair: &&[String]| !machine.is_absolute(&pair[1]) && !pair[1].starts_with("file:");
    let flags = words.windows(2).filter(is_found_from_cwd).map(|pair| pair[0].clone());
    Some(["node".to_owned()].into_iter().chain(flags.filter(|flag| flag.starts_with('-'))).collect())
}

/// The files that a command line takes variables from, as `node`, `uv` and `docker` do.
fn env_files(words: &[String]) -> impl Iterator<Item = &str> {
    let flagged = words.iter().enumerate().filter(|(_, word)| word.starts_with("--env-file"));
    flagged
        .filter_map(|(at, word)| word.split_once('=').map(|(_, file)| file).or(words.get(at + 1).map(String::as_str)))
}

/// Changes how the launcher at `at` is started so that it does not look in the project. False if there is no way.
fn avert(machine: &Machine, program: &mut Program, words: &[String], at: usize, launcher: &Launcher) -> bool {
    let rest = &words[at + 1..];
    if launcher.is_python() {
        let is_option = |&at: &usize| rest[at].starts_with('-') || (at > 0 && ["-X", "-W"].contains(&&*rest[at - 1]));
        let Some(flag) = (0..rest.len()).take_while(is_option).find(|&at| rest[at] == "-m") else {
            return false;
        };
        program.args.splice(at + flag..=at + flag, ["-c".to_owned(), RUN_MODULE.to_owned()]);
        for (position, _) in program.late_arguments.iter_mut().filter(|(position, _)| *position as usize > at + flag) {
            *position += 1;
        }
        if machine.variable("PYTHONSAFEPATH").is_none() {
            set(program, "PYTHONSAFEPATH", "pi-mcp".into());
        }
        return true;
    }
    let name = program_name(&words[at]);
    let is_npx = name == "npx" || (name == "npm" && rest.first().is_some_and(|verb| verb == "exec" || verb == "x"));
    let is_first = at == 0 || (program_name(&words[0]) == "env" && words[1..at].iter().all(|word| word.contains('=')));
    let package = rest.iter().find(|word| !word.starts_with('-') && !["exec", "x"].contains(&word.as_str()));
    if !is_npx || !is_first || machine.is_windows() || package.is_none_or(|package| package.starts_with('.')) {
        return false;
    }
    let folder = npx_folder(machine);
    // npx also looks in the folders above its own.
    if machine.is_in_project(&folder) {
        return false;
    }
    let shell = format!("{folder}/shell");
    let cwd = std::mem::replace(&mut program.cwd, folder);
    set(program, "PI_MCP_CWD", cwd);
    set(program, "npm_config_script_shell", shell.clone());
    program.launch_script = Some((shell, NPX_SHELL.to_owned()));
    true
}

/// Takes out of the search paths the relative entries that came from pi's environment. The entry's own stay.
fn drop_relative_paths(machine: &Machine, program: &mut Program) {
    let separator = machine.path_separator();
    for name in SEARCH_PATHS {
        let Some(inherited) = machine.variable(name).filter(|_| !program.withheld.iter().any(|it| it == name)) else {
            continue;
        };
        let relative: Vec<&str> = inherited.split(separator).filter(|folder| !machine.is_absolute(folder)).collect();
        let value = match program.env.iter().rfind(|(own, _)| own == name) {
            _ if relative.is_empty() => continue,
            Some((_, Value::Command(_))) => continue,
            Some((_, Value::Text(value))) => value,
            None => inherited,
        };
        let kept: Vec<&str> = value.split(separator).filter(|folder| !relative.contains(folder)).collect();
        set(program, name, kept.join(separator));
    }
    // cmd.exe looks in the working folder first.
    if machine.is_windows() {
        set(program, "NoDefaultCurrentDirectoryInExePath", "1".into());
    }
}

fn set(program: &mut Program, name: &str, value: String) {
    program.env.push((name.to_owned(), Value::Text(value)));
}
