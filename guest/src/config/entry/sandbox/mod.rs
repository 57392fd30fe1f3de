//! The grant that confines a local server.

mod folder;
mod hosts;

pub use self::folder::variables;
use super::command_line::{self, program_name};
use super::expand::Expander;
use super::{launchers, roots};
use crate::config::keys::Keys;
use crate::config::sandbox_rules::SandboxRules;
use crate::json;
use crate::wit::grants::{Owner, Sandbox};
use crate::wit::servers::SandboxLevel;

/// What an entry runs.
pub struct Command<'a> {
    pub keys: &'a Keys<'a>,
    pub words: &'a [String],
    pub cwd: &'a str,
    pub project: &'a str,
    pub scripts: &'a [String],
    /// Those among its arguments.
    pub folders: &'a [String],
    pub is_component: bool,
}

/// `None` at the level `off`. `notes` gets the rules that are left out.
pub fn grant(
    rules: &SandboxRules,
    expander: &mut Expander,
    command: &Command,
    owner: Owner,
    notes: &mut Vec<String>,
) -> Result<Option<Sandbox>, String> {
    if rules.level == SandboxLevel::Off {
        return Ok(None);
    }
    let machine = expander.machine;
    let project = Some(command.project.to_owned()).filter(|project| !machine.holds_home(project));
    let is_pattern = |path: &&String| path.contains(['*', '?']) || path.replace("${", "").contains('$');
    if let Some(path) = [&rules.read, &rules.write, &rules.deny].into_iter().flatten().find(is_pattern) {
        let forms = "a file or a folder, which may start with ~ or hold ${NAME}";
        return Err(format!("{} in \"sandbox\" would be taken as it is written; name {forms}", json::quote(path)));
    }
    let deny = rules.deny.iter().map(|path| machine.in_project(&expander.text(path))).collect();
    let hosts = rules.hosts.as_ref().map(|hosts| hosts.iter().map(|host| hosts::parse(&expander.text(host))).collect());
    let mut opened = |written: &String| {
        let expanded = expander.text(written);
        let path = machine.in_project(&expanded);
        let means_project = !machine.is_absolute(&machine.expand_home(&expanded))
            || ["workspace", "PWD"].iter().any(|placeholder| written.contains(placeholder));
        if means_project && machine.holds_home(&path) {
            notes.push(format!("\"{written}\" in its sandbox opens nothing here, as it would open your home folder"));
            return None;
        }
        Some(path)
    };
    let base_folders = command_line::base_folders(machine, command.cwd, command.words);
    let words = own_words(command.words);
    Ok(Some(Sandbox {
        is_component: command.is_component,
        private_folder: (rules.level == SandboxLevel::Strict).then(|| folder::of(machine, &owner, command.keys)),
        read: rules.read.iter().filter_map(&mut opened).collect(),
        write: rules.write.iter().filter_map(&mut opened).collect(),
        deny,
        hosts: hosts.transpose()?,
        project,
        code: command.scripts.to_vec(),
        named_folders: [command.folders, &base_folders, &[command.cwd.to_owned()]].concat(),
        first_program: program_name(&words[0]),
        program: without_version(&words),
        owner,
        place_of_rules: rules.place.clone().unwrap_or("its entry".into()),
    }))
}

/// The command line less an `env` or a shell that only starts it. Never empty.
fn own_words(words: &[String]) -> Vec<String> {
    let script = (0..words.len()).find(|&at| command_line::is_shell_script(words, at));
    let inner = script.map_or_else(|| words.to_vec(), |at| launchers::words_of_script(&words[at]));
    let only_starts =
        |word: &String| command_line::is_assignment(word) || ["env", "exec"].contains(&&*program_name(word));
    let own: Vec<String> = inner.into_iter().skip_while(only_starts).collect();
    if own.is_empty() { words.to_vec() } else { own }
}

/// `npx -y @scope/name@1.2 --flag` is `npx @scope/name`.
fn without_version(words: &[String]) -> String {
    let runner = program_name(&words[0]);
    let Some(target) = words[1..roots::first_argument(words)].last() else { return runner };
    let version = target.char_indices().skip(1).find(|(_, c)| "@=<>~".contains(*c));
    format!("{runner} {}", &target[..version.map_or(target.len(), |(at, _)| at)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_is_known_by_what_it_runs_whatever_its_version_and_arguments() {
        let program = |line: &str| without_version(&own_words(&shlex::split(line).unwrap()));
        assert_eq!(program("npx -y @scope/name@1.2 --flag x"), "npx @scope/name");
        assert_eq!(program("env A=1 /opt/uvx --with 'mcp<2' name==3 x"), "uvx name");
        assert_eq!(program("sh -c 'exec npx name@latest'"), "npx name");
        assert_eq!(program("/usr/bin/server stdio"), "server");
        assert_eq!(program("env"), "env");
    }
}
