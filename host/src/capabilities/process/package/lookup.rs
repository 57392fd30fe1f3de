//! Asks a launcher what it would run.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, copy, sink};
use tokio::sync::watch;

use crate::capabilities::files;
use crate::capabilities::process::holding::CWD_VARIABLE;
use crate::capabilities::process::launcher::{Launcher, Spawned};
use crate::capabilities::process::shutdown;
use crate::capabilities::sandbox::Launch;
use crate::embedder::Event;
use crate::wit::grants::Package;

const SHELL_VARIABLE: &str = "npm_config_script_shell";
const MAX_ANSWER_BYTES: u64 = 1 << 20;
/// npm finishes unpacking before it undoes an install. Killed meanwhile, it would trust the half that it left.
const ROLLBACK_PATIENCE: Duration = Duration::from_secs(30);

/// A confined launcher has said it, so it decides what is run, and nothing of the rules.
#[derive(Clone, Serialize, Deserialize)]
pub struct Found {
    pub program: PathBuf,
    variables: Vec<(String, String)>,
}

impl Found {
    fn read(output: &str) -> Option<Self> {
        let mut parts = output.split('\0').skip(1);
        let program = PathBuf::from(parts.next()?);
        let given = parts.filter_map(|part| part.split_once('='));
        let kept = given.filter(|(name, value)| !value.is_empty() && is_launchers(name));
        let variables = kept.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        program.is_absolute().then_some(Self { program, variables })
    }

    /// What the launcher would start for `written`.
    pub fn launch(&self, written: &Launch, package: &Package) -> Launch {
        let mut variables = written.variables.clone();
        variables.retain(|(name, _)| name != SHELL_VARIABLE && name != CWD_VARIABLE);
        variables.extend(self.variables.iter().cloned());
        variables.push(("PWD".into(), package.cwd.clone()));
        variables.extend(package.variables.iter().cloned());
        let args = written.args.iter().skip(package.first_argument as usize).cloned().collect();
        Launch { executable: self.program.clone(), args, cwd: package.cwd.clone().into(), variables }
    }
}

/// No other is taken, since on macOS the program that sets up the sandbox gets them too.
fn is_launchers(variable: &str) -> bool {
    ["PATH", "UV"].contains(&variable) || variable.starts_with("NODE") || variable.starts_with("npm_")
}

/// When `stopped` closes, the launcher is told to end.
pub async fn run(
    launcher: &Launcher,
    written: &Launch,
    package: &Package,
    args: &[String],
    mut stopped: watch::Receiver<()>,
) -> Option<Found> {
    let mut variables = written.variables.clone();
    if let Some((script, text)) = &package.lookup_script {
        files::install_script(script.as_ref(), text).ok()?;
        variables.push((SHELL_VARIABLE.to_owned(), script.clone()));
    }
    let launch = Arc::new(Launch {
        executable: written.executable.clone(),
        args: args.to_vec(),
        cwd: written.cwd.clone(),
        variables,
    });
    let Spawned { mut child, confined: _confined } = launcher.spawn(launch).await.ok()?;
    let group = shutdown::group_of(&*child);
    launcher.diagnostics.embedder.tell(Event::Process { group, running: true });
    drop(child.stdin().take());
    let (stdout, mut stderr) = child.stdout().take().zip(child.stderr().take()).expect("they are piped");
    let mut output = String::new();
    let read = async { stdout.take(MAX_ANSWER_BYTES).read_to_string(&mut output).await };
    let discard = async {
        let _ = copy(&mut stderr, &mut sink()).await;
        std::future::pending::<()>().await;
    };
    tokio::select! {
        _ = read => {}
        () = discard => {}
        _ = stopped.changed() => {}
    }
    shutdown::end_within(child, group, ROLLBACK_PATIENCE).await;
    launcher.diagnostics.embedder.tell(Event::Process { group, running: false });
    Found::read(&output).filter(|_| stopped.has_changed().is_ok())
}
