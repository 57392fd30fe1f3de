//! The grant of a local server: its command line, environment and confinement.

use serde_json::Value;

use super::dotenv;
use super::expand::Expander;
use super::keys::{self, Keys};
use super::machine::Machine;
use super::secrets::{self, Inheritance};
use crate::digest;
use crate::wit::grants::{self, Program, Sandbox};
use crate::wit::servers::Dialect;

/// Files whose change means new code. A database named on the command line must not count.
const SCRIPT_ENDINGS: [&str; 15] =
    ["js", "mjs", "cjs", "ts", "mts", "tsx", "py", "rb", "php", "sh", "pl", "jar", "dll", "go", "wasm"];

pub struct Local {
    pub program: Program,
    /// The command line as written.
    pub summary: String,
    /// The path, size and time of the command and of each script.
    pub stamps: String,
}

pub fn read(keys: &Keys, expander: &mut Expander, name: &str, default_cwd: &str) -> Result<Local, String> {
    let machine = expander.machine;
    let env_file = keys.text(&["envFile"])?.map(|path| expander.text(path));
    let mut literals = env_file.map(|path| dotenv::parse(&expander.file(&path))).unwrap_or_default();
    let pairs = keys.pairs(&["env", "environment"])?;
    expander.local = literals.iter().chain(&pairs).map(|(name, _)| name.clone()).collect();
    let cwd = match keys.text(&["cwd"])? {
        Some(cwd) => {
            let cwd = expander.text(cwd);
            machine.resolve(default_cwd, &cwd)
        }
        None => default_cwd.to_owned(),
    };
    let written = command_line(keys, machine, &cwd)?;
    let is_shell =
        written[0].rsplit(['/', '\\']).next().is_some_and(|program| ["sh", "bash", "zsh", "dash"].contains(&program));
    let is_script = |i: usize| is_shell && i > 1 && written[i - 1].starts_with('-') && written[i - 1].ends_with('c');
    let mut args: Vec<String> =
        written.iter().enumerate().map(|(i, word)| expander.argument(word, is_script(i))).collect();
    expander.secrets.extend(secrets::within_args(&args));
    let scripts = scripts(machine, &cwd, &args);
    let stamps = scripts.iter().map(|path| format!("{path} {:?}\n", machine.files.stat(path))).collect();
    let command = args.remove(0);

    // A shell script gets an editor's placeholders as variables.
    literals.extend(expander.named.iter().filter_map(|name| Some((name.clone(), expander.of_editor(name)?))));
    expander.secrets.extend(literals.iter().flat_map(|(name, value)| secrets::within(name, value)));
    let mut env: Vec<_> = literals.into_iter().map(|(name, value)| (name, grants::Value::Text(value))).collect();
    for (name, template) in pairs {
        let missing = expander.missing.len();
        let value = expander.value(&name, &template);
        // In MCPorter's files a variable that only passes on another is optional.
        if expander.dialect == Dialect::Mcporter
            && value == grants::Value::Text(String::new())
            && template.starts_with("${")
            && !template.contains("input:")
        {
            expander.missing.truncate(missing);
            continue;
        }
        env.push((name, value));
    }
    let sandbox = sandbox(keys, expander, name, scripts)?;
    if let Some(sandbox) = &sandbox {
        env.splice(0..0, private_folders(&sandbox.private_folder));
    }
    let withheld = withheld(keys, expander)?;
    let sign_in_args =
        keys.get(&["oauthCommand"]).map(|command| Keys::new(command).list(&["args"])).transpose()?.flatten();
    let summary = written
        .iter()
        .map(|word| if word.contains(' ') { format!("\"{word}\"") } else { word.clone() })
        .collect::<Vec<_>>()
        .join(" ");
    Ok(Local { program: Program { command, args, cwd, env, withheld, sandbox, sign_in_args }, summary, stamps })
}

/// The command and its arguments, not yet expanded. Never empty.
fn command_line(keys: &Keys, machine: &Machine, cwd: &str) -> Result<Vec<String>, String> {
    let split =
        |line: &str| shlex::split(&if machine.is_windows() { line.replace('\\', "\\\\") } else { line.to_owned() });
    let list = |value: &Value| value.as_array()?.iter().map(keys::scalar).collect::<Option<Vec<_>>>();
    let args = keys
        .read(&["args"], "a list of strings", |args| args.as_str().map_or_else(|| list(args), split))?
        .unwrap_or_default();
    let read = |command: &Value| match command.as_str().map(str::trim) {
        Some(line) if args.is_empty() && line.contains(' ') && !machine.exists(&machine.resolve(cwd, line)) => {
            split(line)
        }
        Some(program) => Some(vec![program.to_owned()]),
        None => list(command),
    };
    let words = keys
        .read(&["command", "executable"], "a program, or a command line whose quotes are closed", read)?
        .unwrap_or_default();
    if words.first().is_none_or(String::is_empty) {
        return Err("\"command\" is empty; name the program to run".into());
    }
    Ok([words, args].concat())
}

fn scripts(machine: &Machine, cwd: &str, words: &[String]) -> Vec<String> {
    let is_script = |word: &&String| word.rsplit_once('.').is_some_and(|(_, ending)| SCRIPT_ENDINGS.contains(&ending));
    let on_path = machine.variable("PATH").unwrap_or("").split(if machine.is_windows() { ';' } else { ':' });
    let folders: Vec<&str> = if words[0].contains(['/', '\\']) { vec![cwd] } else { on_path.collect() };
    let command =
        folders.into_iter().map(|folder| machine.resolve(folder, &words[0])).find(|path| machine.exists(path));
    // `uv --directory DIR run server.py` starts from another folder than the process does.
    let bases: Vec<String> = words
        .windows(2)
        .filter(|pair| ["--directory", "--project", "--cwd", "-C"].contains(&&*pair[0]))
        .map(|pair| machine.resolve(cwd, &pair[1]))
        .collect();
    let locate = |word: &String| {
        bases
            .iter()
            .map(String::as_str)
            .chain([cwd])
            .map(|base| machine.resolve(base, word))
            .find(|path| machine.exists(path))
    };
    command.into_iter().chain(words[1..].iter().filter(is_script).filter_map(locate)).collect()
}

fn withheld(keys: &Keys, expander: &mut Expander) -> Result<Vec<String>, String> {
    let inheritance = match keys.get(&["inheritEnv", "envVars"]) {
        Some(Value::Bool(true)) => Inheritance::All,
        Some(Value::Bool(false)) => Inheritance::Minimal,
        _ => {
            expander.named.extend(keys.list(&["inheritEnv", "envVars"])?.unwrap_or_default());
            Inheritance::Usual
        }
    };
    expander.named.extend(expander.local.iter().cloned());
    let withheld = secrets::withheld(expander.machine, &inheritance, &expander.named);
    let passed = expander.machine.env.iter().filter(|(name, _)| !withheld.contains(name));
    expander.secrets.extend(passed.flat_map(|(name, value)| secrets::within(name, value)));
    Ok(withheld)
}

fn sandbox(keys: &Keys, expander: &mut Expander, name: &str, scripts: Vec<String>) -> Result<Option<Sandbox>, String> {
    let machine = expander.machine;
    let rules = match keys.get(&["sandbox"]) {
        None | Some(Value::Bool(false)) => return Ok(None),
        Some(rules @ (Value::Bool(true) | Value::Object(_))) => rules,
        Some(_) => return Err("\"sandbox\" must be true, or an object with \"read\", \"write\" and \"network\"".into()),
    };
    // A misspelt rule must not leave a server less confined than was meant.
    if let Some((key, _)) =
        crate::json::members(rules).find(|(key, _)| !["read", "write", "network"].contains(&key.as_str()))
    {
        return Err(format!("\"sandbox\" has the unknown key \"{key}\"; it takes \"read\", \"write\" and \"network\""));
    }
    let rules = Keys::new(rules);
    let mut paths = |key| {
        Ok::<Vec<_>, String>(
            rules
                .list(&[key])?
                .unwrap_or_default()
                .iter()
                .map(|path| machine.in_project(&expander.text(path)))
                .collect(),
        )
    };
    let (mut read, write) = (paths("read")?, paths("write")?);
    let project = &machine.context.project;
    // With pi started in the home folder, or above it, the project would open all of that.
    let holds_home = format!("{}/", machine.folders.home).starts_with(&format!("{}/", project.trim_end_matches('/')));
    read.extend((!holds_home).then(|| project.clone()).into_iter().chain(scripts));
    let identity = digest::sha256(format!("{name}\0{:?}\0{:?}", keys.get(&["command"]), keys.get(&["args"])));
    let private_folder = machine.in_pi(&format!("mcp-sandbox/{}", &identity[..16]));
    Ok(Some(Sandbox { read, write, network: rules.flag(&["network"])?.unwrap_or(true), private_folder }))
}

/// Points temporary files and the caches of `npx`, `uvx` and the like at the one writable folder.
fn private_folders(folder: &str) -> impl Iterator<Item = (String, grants::Value)> {
    let places = [
        ("TMPDIR", ""),
        ("XDG_CACHE_HOME", "/cache"),
        ("XDG_DATA_HOME", "/data"),
        ("XDG_STATE_HOME", "/state"),
        ("XDG_CONFIG_HOME", "/config"),
        ("npm_config_cache", "/npm"),
        ("UV_CACHE_DIR", "/uv"),
    ];
    places.into_iter().map(move |(name, below)| (name.to_owned(), grants::Value::Text(format!("{folder}{below}"))))
}
