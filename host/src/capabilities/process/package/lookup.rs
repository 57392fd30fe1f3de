//! Asks a launcher what it would run.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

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
const LOCK_VARIABLE: &str = "PI_MCP_LOCK";
const MAX_ANSWER_BYTES: u64 = 1 << 20;
/// npm finishes unpacking before it undoes an install. Killed meanwhile, it would trust the half that it left.
const ROLLBACK_PATIENCE: Duration = Duration::from_secs(30);

/// A confined launcher has said it, so it decides what is run, and nothing of the rules.
#[derive(Clone, Serialize, Deserialize)]
pub struct Found {
    program: PathBuf,
    /// An installed tool is replaced where it is.
    modified: SystemTime,
    variables: Vec<(String, String)>,
    lock: Option<PathBuf>,
}

impl Found {
    /// `None` also if the program is already gone, as it is when uv keeps no cache.
    fn read(output: &str) -> Option<Self> {
        let mut parts = output.split('\0').skip(1);
        let program = Some(PathBuf::from(parts.next()?)).filter(|program| program.is_absolute())?;
        let given = parts.filter_map(|part| part.split_once('='));
        let lock = given.clone().find(|(name, _)| *name == LOCK_VARIABLE).map(|(_, path)| PathBuf::from(path));
        let lock = lock.filter(|lock| lock.parent().is_some_and(|folder| program.starts_with(folder)));
        let kept = given.filter(|(name, value)| !value.is_empty() && is_launchers(name));
        let variables = kept.map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
        Some(Self { modified: modified(&program)?, program, variables, lock })
    }

    pub fn is_unchanged(&self) -> bool {
        modified(&self.program) == Some(self.modified)
    }

    /// Keeps the launcher from clearing its cache while the file is open. It fails if that is under way.
    pub fn hold_cache(&self) -> io::Result<Option<File>> {
        let Some(path) = self.lock.as_ref().filter(|path| path.exists()) else { return Ok(None) };
        let mut options = File::options();
        // A server may be able to put a pipe there.
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK);
        let file = options.read(true).open(path)?;
        file.try_lock_shared()?;
        Ok(Some(file))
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

fn modified(program: &Path) -> Option<SystemTime> {
    fs::metadata(program).and_then(|metadata| metadata.modified()).ok()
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
