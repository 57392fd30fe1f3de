//! Starts the one command of a grant, with its variables and under its confinement.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use process_wrap::tokio::{ChildWrapper, CommandWrap, KillOnDrop};
use tokio::process::Command;

use super::holding::Holding;
use crate::capabilities::component::{self, Loaded};
use crate::capabilities::diagnostics::Diagnostics;
use crate::capabilities::files;
use crate::capabilities::holders::Link;
use crate::capabilities::sandbox::{Confined, Launch, Sandbox};
use crate::wit::config::Folders;
use crate::wit::grants::Program;

type Variables = Vec<(String, String)>;

pub struct Launcher {
    pub program: Program,
    pub sandbox: Option<Arc<Sandbox>>,
    /// Set if a holder is to have the process.
    pub holding: Option<Holding>,
    /// Set if the command is a component, which runs without a process.
    pub component: Option<Arc<component::Source>>,
    pub diagnostics: Arc<Diagnostics>,
    pub folders: Arc<Folders>,
}

pub struct Spawned {
    pub child: Box<dyn ChildWrapper>,
    pub confined: Option<Confined>,
}

impl Launcher {
    pub async fn spawn(&self, launch: Arc<Launch>) -> Result<Spawned, String> {
        self.spawn_instead(launch.clone(), launch).await
    }

    /// Starts `actual` under the rules that `written` gets.
    pub async fn spawn_instead(&self, written: Arc<Launch>, actual: Arc<Launch>) -> Result<Spawned, String> {
        let (command, confined) = self.confine(written, actual.executable.clone()).await?.unzip();
        let mut command = command.map_or_else(|| Command::new(&actual.executable), Command::from);
        for name in &self.program.withheld {
            command.env_remove(name);
        }
        command.args(&actual.args).envs(actual.variables.iter().cloned()).current_dir(&actual.cwd);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let failure = |error| format!("{} could not be started: {error}", self.program.command);
        Ok(Spawned { child: spawn_in_group(command).map_err(failure)?, confined })
    }

    pub async fn load(&self, component: &Arc<component::Source>) -> Result<Loaded, String> {
        component.load(self.launch(&self.program.args).await?, &self.program.withheld).await
    }

    /// The command with these arguments, ready to be started.
    pub async fn launch(&self, args: &[String]) -> Result<Arc<Launch>, String> {
        let cwd = &self.program.cwd;
        let variables = self.variables().await?;
        if let Some((path, text)) = &self.program.launch_script {
            files::install_script(path.as_ref(), text).map_err(|error| format!("{path} cannot be written: {error}"))?;
        }
        if !Path::new(cwd).is_dir() {
            return Err(format!("the folder {cwd} does not exist"));
        }
        let executable = self.executable(&variables)?;
        let args = self.with_late_arguments(args, &variables);
        Ok(Arc::new(Launch { executable, args, cwd: cwd.into(), variables }))
    }

    pub async fn attach(&self, holding: &Holding) -> Result<Link, String> {
        let variables = self.variables().await?;
        let executable = self.executable(&variables)?;
        holding
            .attach(&executable, variables)
            .await
            .map_err(|error| format!("its holder could not be reached: {error}"))
    }

    async fn variables(&self) -> Result<Variables, String> {
        let mut variables = Vec::new();
        for (name, value) in &self.program.env {
            variables.push((name.clone(), self.diagnostics.secrets.resolve(name, value).await?));
        }
        Ok(variables)
    }

    fn with_late_arguments(&self, args: &[String], variables: &Variables) -> Vec<String> {
        let mut args = args.to_vec();
        for (position, name) in &self.program.late_arguments {
            let value = variables.iter().rfind(|(own, _)| own == name).map(|(_, value)| value);
            if let Some((arg, value)) = args.get_mut(*position as usize).zip(value) {
                *arg = arg.replace(&format!("${{{name}}}"), value);
            }
        }
        args
    }

    /// On Windows this also finds `npx.cmd` for `npx`.
    fn executable(&self, variables: &Variables) -> Result<PathBuf, String> {
        if let Some(component) = &self.component {
            return Ok(component.path.clone());
        }
        let Program { command, cwd, .. } = &self.program;
        let own_path = variables.iter().rfind(|(name, _)| name.eq_ignore_ascii_case("PATH"));
        let search_path = own_path.map(|(_, path)| path.into()).or(std::env::var_os("PATH"));
        which::which_in(command, search_path, cwd).map_err(|_| {
            format!("the command {command} was not found, or is not executable; install it or give its full path")
        })
    }

    async fn confine(
        &self,
        launch: Arc<Launch>,
        program: PathBuf,
    ) -> Result<Option<(std::process::Command, Confined)>, String> {
        let Some(sandbox) = self.sandbox.clone() else { return Ok(None) };
        let confined = tokio::task::spawn_blocking(move || sandbox.confine(&launch, &program)).await;
        confined.unwrap_or_else(|error| Err(error.to_string())).map_err(|why| {
            format!(
                "it is not started, because it cannot be confined: {why}. To run it unconfined, set \"sandbox\": false"
            )
        })
    }
}

#[cfg_attr(not(target_os = "linux"), expect(unused_mut))]
fn spawn_in_group(mut command: Command) -> io::Result<Box<dyn ChildWrapper>> {
    #[cfg(target_os = "linux")]
    // SAFETY: `prctl` is safe to call between fork and exec. It ends the server if the host is killed.
    unsafe {
        command.pre_exec(|| {
            if libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL) == 0 {
                Ok(())
            } else {
                Err(io::Error::last_os_error())
            }
        });
    }
    let mut command = CommandWrap::from(command);
    #[cfg(unix)]
    command.wrap(process_wrap::tokio::ProcessGroup::leader());
    #[cfg(windows)]
    command
        .wrap(process_wrap::tokio::CreationFlags(crate::capabilities::console::CREATE_NO_WINDOW))
        .wrap(process_wrap::tokio::JobObject);
    command.wrap(KillOnDrop).spawn()
}
