//! Runs a config's shell command for what it prints.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use super::console;
use crate::wit::grants::ShellCommand;

/// pi's limit for `!command`, and Claude Code's for a headers helper.
const TIMEOUT: Duration = Duration::from_secs(10);

/// The trimmed output. `what` names the command in an error, which shows neither its line nor its output.
pub async fn output(command: &ShellCommand, what: &str) -> Result<String, String> {
    let shell = shell().ok_or(format!("{what} needs bash; install Git for Windows"))?;
    let run = console::windowless(shell)
        .args(["-c", &command.line])
        .current_dir(&command.cwd)
        .envs(command.env.iter().cloned())
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .output();
    let why = match tokio::time::timeout(TIMEOUT, run).await {
        Ok(Ok(output)) if output.status.success() && !output.stdout.trim_ascii().is_empty() => {
            return Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned());
        }
        Ok(Ok(output)) => format!("gave no value ({})", output.status),
        Ok(Err(error)) => format!("could not be run ({error})"),
        Err(_) => format!("took more than {} s", TIMEOUT.as_secs()),
    };
    Err(format!("{what} {why}; run it in a shell to see why"))
}

/// On Windows it is Git Bash, as for pi. The `bash` on `PATH` comes last, since it usually starts WSL.
fn shell() -> Option<PathBuf> {
    if !cfg!(windows) {
        return Some("/bin/sh".into());
    }
    let usual = ["ProgramFiles", "ProgramFiles(x86)"].into_iter().filter_map(std::env::var_os);
    let git = which::which("git").ok();
    // git is in `cmd`, `bin` or `mingw64/bin` of its installation.
    let around_git = git.iter().flat_map(|git| git.ancestors().skip(2).take(2)).map(Path::to_owned);
    let installations = usual.map(|folder| Path::new(&folder).join("Git")).chain(around_git);
    let mut shells = installations.map(|folder| folder.join("bin").join("bash.exe"));
    shells.find(|shell| shell.is_file()).or_else(|| which::which("bash").ok())
}
