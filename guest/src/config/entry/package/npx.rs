//! The command lines of `npx` that the host can stand in for.

use crate::config::machine::Machine;
use crate::wit::grants::{Package, Program};

/// In our own folder.
const FOLDER: &str = "mcp-npx";
const LOOKUP_SCRIPT: &str = include_str!("npx-lookup.sh");
/// These change neither what runs nor how. With any other flag, npx itself starts the server.
const HARMLESS_FLAGS: [&str; 6] = ["-y", "--yes", "-q", "--quiet", "--silent", "--"];
const PROJECT_FILES: [&str; 4] = [".npmrc", "package.json", "node_modules/.bin", "node_modules/.package-lock.json"];

/// Where the shells that npx is given are kept.
pub fn folder(machine: &Machine) -> String {
    machine.in_pi(FOLDER)
}

pub fn package(machine: &Machine, program: &Program) -> Option<Package> {
    let (specs, command_at) = read(&program.args)?;
    let mut args: Vec<String> = specs.iter().map(|spec| format!("--package={spec}")).collect();
    args.push(program.args[command_at].clone());
    let with = |flag: &str| [&[flag.to_owned()], &args[..]].concat();
    let specs = if specs.is_empty() { vec![&*program.args[command_at]] } else { specs };
    specs.iter().all(|spec| is_in_registry(spec)).then(|| Package {
        launcher_file: "bin/npx-cli.js".into(),
        lookup_args: with("--yes"),
        // npx updates a package in place. This way it fails instead, if another version is due.
        check_args: (!specs.iter().all(|spec| is_pinned(spec))).then(|| with("--yes=false")),
        lookup_script: Some((format!("{}/lookup", folder(machine)), LOOKUP_SCRIPT.to_owned())),
        variables: vec![("INIT_CWD".into(), program.cwd.clone())],
        deciding_files: PROJECT_FILES.map(str::to_owned).into_iter().chain([machine.in_home(".npmrc")]).collect(),
        first_argument: command_at as u32 + 1,
        cwd: program.cwd.clone(),
    })
}

/// The values of `--package`, and the position of the command.
fn read(args: &[String]) -> Option<(Vec<&str>, usize)> {
    let mut specs = Vec::new();
    let mut words = args.iter().map(String::as_str).enumerate();
    loop {
        match words.next()? {
            (_, "-p" | "--package") => specs.push(words.next()?.1),
            (_, word) if let Some(spec) = word.strip_prefix("--package=") => specs.push(spec),
            (_, word) if HARMLESS_FLAGS.contains(&word) => {}
            (at, word) => return (!word.starts_with('-')).then_some((specs, at)),
        }
    }
}

/// Not a folder, an archive, a URL or a repository.
fn is_in_registry(spec: &str) -> bool {
    let slashes = usize::from(spec.starts_with('@'));
    spec.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '@')
        && spec.matches('/').count() == slashes
        && !spec.contains([':', '$', '#'])
        && ![".tgz", ".tar", ".tar.gz"].iter().any(|ending| spec.ends_with(ending))
}

fn is_pinned(spec: &str) -> bool {
    let version = spec[1..].split_once('@').map_or("", |(_, version)| version);
    let numbers: Vec<&str> = version.split('-').next().unwrap_or("").split('.').collect();
    numbers.len() == 3 && numbers.iter().all(|number| number.parse::<u64>().is_ok()) && !version.contains(' ')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_flag_leaves_the_start_to_npx() {
        let command_at = |line: &str| read(&shlex::split(line).unwrap()).map(|(specs, at)| (specs.join(" "), at));
        assert_eq!(command_at("-y tea --port 1"), Some((String::new(), 1)));
        assert_eq!(command_at("--yes -p a --package=b -- tea -p c"), Some(("a b".into(), 5)));
        for line in ["--registry=https://a.example tea", "-y -c tea", "--node-options=--inspect tea", "-y", "-p"] {
            assert_eq!(command_at(line), None, "{line}");
        }
    }

    #[test]
    fn only_one_exact_version_in_a_registry_is_pinned() {
        for spec in ["tea@1.2.3", "@a/tea@0.0.1-beta.2"] {
            assert!(is_in_registry(spec) && is_pinned(spec), "{spec}");
        }
        for spec in ["tea", "@a/tea", "tea@latest", "tea@1.2", "tea@^1.2.3", "tea@1.2.x"] {
            assert!(is_in_registry(spec) && !is_pinned(spec), "{spec}");
        }
        for spec in [".", "/srv/tea", "~/tea", "user/tea", "github:a/tea", "tea.tgz", "tea@npm:coffee", ""] {
            assert!(!is_in_registry(spec), "{spec}");
        }
    }
}
