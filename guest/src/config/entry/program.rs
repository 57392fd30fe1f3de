//! The grant of a local server: its command line, environment and confinement.

use super::expand::Expander;
use super::inheritance::{self, Inheritance};
use super::{command_line, dotenv, roots, sandbox, sharing, timing};
use crate::config::credentials;
use crate::config::keys::{Keys, table};
use crate::config::own_command::SERVING_VARIABLE;
use crate::config::sandbox_rules::SandboxRules;
use crate::wit::grants::{Owner, Program, Value};
use crate::wit::servers::{Dialect, Surface};

pub struct Local {
    pub program: Program,
    /// The command line as written.
    pub summary: String,
    /// The path, size and time of the command and of each script.
    pub stamps: String,
    /// The folders among its arguments, or else its project.
    pub folders: Vec<String>,
    /// Its working folder is whichever project pi runs in, and not one that the entry names in full.
    pub follows_project: bool,
    pub inheritance: Inheritance,
    pub is_component: bool,
    pub notes: Vec<String>,
}

pub fn read(keys: &Keys, expander: &mut Expander, rules: &SandboxRules, owner: Owner) -> Result<Local, String> {
    let machine = expander.machine;
    if let Some(executor) = keys.text(table::EXECUTOR)?.filter(|executor| *executor != "local") {
        expander
            .lack(format!("Codex runs it in the environment \"{executor}\", and here it would run on this machine"));
    }
    let written_cwd = keys.text(table::CWD)?.unwrap_or(".");
    let cwd = expander.text(written_cwd);
    let is_named_in_full = machine.is_absolute(&machine.expand_home(&cwd))
        && !["workspace", "PWD"].iter().any(|placeholder| written_cwd.contains(placeholder));
    let cwd = machine.resolve(&expander.base, &cwd);
    let mut env = variables(keys, expander)?;

    let mut written = command_line::read(keys, machine, &cwd)?;
    let is_component = command_line::is_component(&written);
    // A README may list more folders than the user has.
    let arguments = written.split_off(1);
    written.extend(arguments.into_iter().filter(|word| !expander.inputs.is_left_blank(word)));
    let (mut words, late_arguments) = expand_words(&written, &env, expander);
    expander.secrets.extend(credentials::secrets_in_args(&words));
    // A shell script gets an editor's placeholders as variables.
    let of_editor =
        expander.named.iter().filter_map(|name| Some((name.clone(), Value::Text(expander.of_editor(name)?))));
    env.splice(0..0, of_editor);

    if is_component {
        words[0] = machine.resolve(&cwd, &words[0]);
    }
    let scripts = command_line::scripts(machine, &cwd, &words);
    let folders = roots::in_arguments(machine, &cwd, &words);
    let is_shared = sharing::is_wanted(keys, machine, &owner.server, &words)?;
    // A shared server with a folder of its own is the same one in every project.
    let project = if is_shared && is_named_in_full { cwd.clone() } else { machine.context.project.clone() };
    let command = sandbox::Command {
        keys,
        words: &words,
        cwd: &cwd,
        project: &project,
        scripts: &scripts,
        folders: &folders,
        is_component,
    };
    let mut notes = Vec::new();
    let rules = &if is_component { rules.clone().made_strict() } else { rules.clone() };
    let sandbox = sandbox::grant(rules, expander, &command, owner, &mut notes)?;
    let private_folders =
        sandbox.iter().flat_map(|it| &it.private_folder).flat_map(|it| sandbox::variables(it, is_component));
    env.splice(0..0, private_folders.map(|(name, folder)| (name.to_owned(), Value::Text(folder))));

    let (inheritance, patterns) = inheritance::read(keys, is_component)?;
    let mut passed = expander.named.clone();
    passed.extend(patterns);
    passed.extend(env.iter().map(|(name, _)| name.clone()));
    passed.extend(inheritance::named_in(machine, &written));
    let withheld = inheritance::withheld(machine, inheritance, &passed);
    let inherited = machine.credentials().iter().filter(|(name, _)| !withheld.contains(name));
    expander.secrets.extend(inherited.flat_map(|(_, secrets)| secrets.clone()));
    let indexes = inheritance::package_indexes(machine, &withheld, &words[0]);
    env.extend(indexes.into_iter().map(|(name, urls)| (name, Value::Text(urls))));

    if machine.context.surface == Surface::Serve && !is_shared {
        env.push((SERVING_VARIABLE.to_owned(), Value::Text("1".into())));
    }
    let idle_ms = timing::lifecycle(keys, expander.dialect)?.idle_ms;
    let stamps: String = scripts.iter().map(|path| format!("{path} {:?}\n", machine.files.stat(path))).collect();
    let sharing = is_shared.then(|| sharing::grant(machine, &passed, &withheld, &stamps, idle_ms));

    Ok(Local {
        summary: command_line::show(&written),
        stamps,
        folders: if folders.is_empty() { vec![project] } else { folders },
        notes,
        follows_project: !is_named_in_full && machine.is_in_project(&cwd),
        inheritance,
        is_component,
        program: Program {
            command: words.remove(0),
            args: words,
            late_arguments,
            cwd,
            env,
            withheld,
            sandbox,
            sharing,
            package: None,
            launch_script: None,
            sign_in_args: keys.within(table::OAUTH_COMMAND).list(table::ARGS)?.filter(|_| !is_component),
        },
    })
}

/// The variables that the entry sets: those of `envFile`, then those of `env`.
fn variables(keys: &Keys, expander: &mut Expander) -> Result<Vec<(String, Value)>, String> {
    let mut variables = Vec::new();
    if let Some(path) = keys.text(table::ENV_FILE)? {
        let path = expander.text(path);
        for (name, value) in dotenv::parse(&expander.file(&path)) {
            expander.secrets.extend(credentials::secrets_in(&name, &value));
            variables.push((name, Value::Text(value)));
        }
    }
    for (name, template) in keys.pairs(table::ENV)? {
        let missing = expander.missing.len();
        let value = expander.value(&name, &template);
        // In MCPorter's files a variable that only passes on another is optional.
        let is_optional =
            expander.dialect == Dialect::Mcporter && template.starts_with("${") && !template.contains("input:");
        if is_optional && value == Value::Text(String::new()) {
            expander.missing.truncate(missing);
        } else {
            variables.push((name, value));
        }
    }
    Ok(variables)
}

/// The words with their placeholders filled, and the arguments in which the host must still fill some.
fn expand_words(
    written: &[String],
    env: &[(String, Value)],
    expander: &mut Expander,
) -> (Vec<String>, Vec<(u32, String)>) {
    // mcp-remote fills these in itself, which keeps a token off the command line, where any process can read it.
    let fills_its_own = written.iter().any(|word| word.starts_with("mcp-remote") || word.ends_with("/mcp-remote"));
    let placeholder = |name: &str| format!("${{{name}}}");
    for (name, value) in env {
        let filling = match value {
            Value::Text(text) if !fills_its_own => text.clone(),
            _ => placeholder(name),
        };
        expander.own.insert(name.clone(), filling);
    }
    let mut words = Vec::new();
    let mut late = Vec::new();
    for (at, template) in written.iter().enumerate() {
        let is_script = command_line::is_shell_script(written, at);
        let word = expander.argument(template, is_script);
        let commands =
            env.iter().filter(|(name, value)| matches!(value, Value::Command(_)) && word.contains(&placeholder(name)));
        if at > 0 && !is_script && !fills_its_own {
            late.extend(commands.map(|(name, _)| (at as u32 - 1, name.clone())));
        }
        words.push(word);
    }
    expander.own.clear();
    (words, late)
}
