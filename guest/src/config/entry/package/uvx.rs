//! The command lines of `uvx` that the host can stand in for.

use crate::config::machine::Machine;
use crate::wit::grants::{Package, Program};

const LOOKUP: &str = include_str!("uvx-lookup.sh");
/// With any other flag, uvx itself starts the server.
const OPTIONS: [&str; 4] = ["--from", "--with", "--python", "-p"];
const HARMLESS_FLAGS: [&str; 2] = ["-q", "--quiet"];
/// uv takes most flags as variables too. These start the names of those that only say what to fetch, and how.
const HARMLESS_VARIABLES: [&str; 22] = [
    "UV_CACHE_DIR",
    "UV_COMPILE_BYTECODE",
    "UV_CONCURRENT_",
    "UV_DEFAULT_INDEX",
    "UV_EXCLUDE_NEWER",
    "UV_EXTRA_INDEX_URL",
    "UV_FIND_LINKS",
    "UV_HTTP_",
    "UV_INDEX",
    "UV_INSECURE_HOST",
    "UV_KEYRING_PROVIDER",
    "UV_LINK_MODE",
    "UV_MANAGED_PYTHON",
    "UV_NATIVE_TLS",
    "UV_NO_MANAGED_PYTHON",
    "UV_OFFLINE",
    "UV_PRERELEASE",
    "UV_PROJECT_ENVIRONMENT",
    "UV_PUBLISH_",
    "UV_PYTHON",
    "UV_RUN_RECURSION_DEPTH",
    "UV_SYSTEM_",
];

pub fn package(machine: &Machine, program: &Program) -> Option<Package> {
    let (lookup_args, command_at) = read(&program.args)?;
    let inherited = machine.env.keys().filter(|name| !program.withheld.contains(name));
    if !inherited.chain(program.env.iter().map(|(name, _)| name)).all(|name| is_harmless(name)) {
        return None;
    }
    Some(Package {
        launcher_file: "uvx".into(),
        // Each set of versions gets a folder of its own, so a check may install.
        check_args: Some(lookup_args.clone()),
        lookup_args,
        lookup_script: None,
        variables: Vec::new(),
        deciding_files: deciding_files(machine),
        first_argument: command_at as u32 + 1,
        cwd: program.cwd.clone(),
    })
}

fn is_harmless(variable: &str) -> bool {
    !variable.starts_with("UV_") || HARMLESS_VARIABLES.iter().any(|start| variable.starts_with(start))
}

/// uvx reads no project's settings, and prefers a tool that is installed.
fn deciding_files(machine: &Machine) -> Vec<String> {
    let in_xdg = |variable, usual: &str, path: &str| {
        machine.in_variable(variable, path).unwrap_or_else(|| machine.in_home(&format!("{usual}/{path}")))
    };
    vec![
        in_xdg("XDG_CONFIG_HOME", ".config", "uv/uv.toml"),
        in_xdg("XDG_CONFIG_HOME", ".config", "uv/.python-version"),
        in_xdg("XDG_DATA_HOME", ".local/share", "uv/tools"),
    ]
}

/// The arguments that run the lookup in place of the command, and the position of that command.
fn read(args: &[String]) -> Option<(Vec<String>, usize)> {
    let mut options = Vec::new();
    let mut words = args.iter().map(String::as_str).enumerate();
    let (command_at, command) = loop {
        match words.next()? {
            (_, word) if OPTIONS.contains(&word) => options.push((word, words.next()?.1)),
            (_, word) if let Some(pair) = word.split_once('=').filter(|it| OPTIONS.contains(&it.0)) => {
                options.push(pair)
            }
            (_, word) if HARMLESS_FLAGS.contains(&word) => {}
            found => break found,
        }
    };
    let name = if options.iter().any(|(flag, _)| *flag == "--from") {
        command
    } else {
        options.push(("--from", command));
        command.split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c)).next()?
    };
    let is_plain = is_in_registry(command) && options.iter().all(|(_, value)| is_in_registry(value));
    let lookup = options.into_iter().flat_map(<[&str; 2]>::from).chain(["sh", "-c", LOOKUP, name]);
    is_plain.then(|| (lookup.map(str::to_owned).collect(), command_at))
}

/// Not a flag, a folder, an archive, a URL or a repository.
fn is_in_registry(spec: &str) -> bool {
    spec.starts_with(|c: char| c.is_ascii_alphanumeric())
        && !spec.contains(['/', ':', '$'])
        && ![".whl", ".tar.gz", ".zip", ".py"].iter().any(|ending| spec.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lookup(line: &str) -> Option<(String, usize)> {
        read(&shlex::split(line).unwrap()).map(|(args, at)| (args.join(" ").replace(LOOKUP, "…"), at))
    }

    #[test]
    fn the_lookup_gets_the_environment_that_the_command_would() {
        assert_eq!(lookup("tea@latest --from x"), Some(("--from tea@latest sh -c … tea".into(), 0)));
        assert_eq!(
            lookup("-q --with 'mcp<2' tea[all]==1"),
            Some(("--with mcp<2 --from tea[all]==1 sh -c … tea".into(), 3))
        );
        assert_eq!(lookup("--from=tea -p 3.12 a.brew"), Some(("--from tea -p 3.12 sh -c … a.brew".into(), 3)));
    }

    #[test]
    fn an_unknown_flag_or_source_leaves_the_start_to_uvx() {
        for line in ["--refresh tea", "--env-file .env tea", "--from . tea", "--from git+https://a.example/b tea", "-q"]
        {
            assert_eq!(lookup(line), None, "{line}");
        }
    }
}
