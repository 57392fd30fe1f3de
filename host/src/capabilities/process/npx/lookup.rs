//! Asks npx what it would run.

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

pub enum Install {
    Yes,
    /// It fails if another version is due.
    No,
}

/// A confined npx has said it, so it decides what is run, and nothing of the rules.
#[derive(Clone, Serialize, Deserialize)]
pub struct Found {
    pub program: PathBuf,
    search_path: String,
    node: String,
    npm: String,
    user_agent: String,
    /// npm's settings may have some.
    node_options: String,
}

impl Found {
    fn read(output: &str) -> Option<Self> {
        let [_noise, program, search_path, node, npm, user_agent, node_options] =
            output.split('\0').map(str::to_owned).collect::<Vec<_>>().try_into().ok()?;
        Some(Self { program: program.into(), search_path, node, npm, user_agent, node_options })
            .filter(|it| it.program.is_absolute())
    }

    /// What npx would start for `written`, with the variables by which programs know of npx.
    pub fn launch(&self, written: &Launch, package: &Package) -> Launch {
        let mut variables = written.variables.clone();
        variables.retain(|(name, _)| name != SHELL_VARIABLE && name != CWD_VARIABLE);
        let of_npx = [
            ("PATH", &*self.search_path),
            ("NODE", &self.node),
            ("INIT_CWD", &package.cwd),
            ("PWD", &package.cwd),
            ("npm_command", "exec"),
            ("npm_config_user_agent", &self.user_agent),
            ("npm_execpath", &self.npm),
            ("npm_lifecycle_event", "npx"),
            ("npm_node_execpath", &self.node),
        ];
        variables.extend(of_npx.map(|(name, value)| (name.to_owned(), value.to_owned())));
        variables
            .extend((!self.node_options.is_empty()).then(|| ("NODE_OPTIONS".to_owned(), self.node_options.clone())));
        let args = written.args.iter().skip(package.first_argument as usize).cloned().collect();
        Launch { executable: self.program.clone(), args, cwd: package.cwd.clone().into(), variables }
    }
}

/// When `stopped` closes, npx is told to end.
pub async fn run(
    launcher: &Launcher,
    written: &Launch,
    package: &Package,
    install: Install,
    mut stopped: watch::Receiver<()>,
) -> Option<Found> {
    let (script, text) = &package.lookup_script;
    files::install_script(script.as_ref(), text).ok()?;
    let flag = match install {
        Install::Yes => "--yes",
        Install::No => "--yes=false",
    };
    let launch = Arc::new(Launch {
        executable: written.executable.clone(),
        args: [&[flag.to_owned()], &package.lookup_args[..]].concat(),
        cwd: written.cwd.clone(),
        variables: [&written.variables[..], &[(SHELL_VARIABLE.to_owned(), script.clone())]].concat(),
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
