//! A shared server from a client's side: finds the holder of its process, or starts one.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::capabilities::holders::{self, Holder, Link, Seat};
use crate::capabilities::sandbox::SharedConfigFiles;
use crate::digest::sha256;
use crate::sync::locked;
use crate::wit::config::{ConfigFiles, Folders, Server};
use crate::wit::grants::{Target, Value};

/// A holder that is ending takes up to three seconds to stop its server.
const PATIENCE: Duration = Duration::from_secs(15);
const RETRY: Duration = Duration::from_millis(5);
/// The server's working folder, where `npx` starts outside an untrusted project.
pub const CWD_VARIABLE: &str = "PI_MCP_CWD";

pub struct Holding {
    pub holder_program: PathBuf,
    pub component: PathBuf,
    pub folders: Arc<Folders>,
    pub config_files: SharedConfigFiles,
    pub server: Server,
}

/// What a new holder reads from its stdin.
#[derive(Serialize, Deserialize)]
pub struct Assignment {
    pub component: PathBuf,
    pub folders: Folders,
    pub config_files: ConfigFiles,
    /// Its variables are resolved, and it is not shared any further.
    pub server: Server,
    pub idle_ms: u32,
}

impl Holding {
    /// The process IDs of its holders.
    pub fn running(&self) -> Vec<u32> {
        holders::list(&self.folders).into_iter().filter(|it| self.is_its(it)).map(|holder| holder.process).collect()
    }

    /// Whether it has a server of this name and folder.
    pub fn is_its(&self, holder: &Holder) -> bool {
        holder.server == self.server.settings.name && holder.folder == self.folder()
    }

    /// Nothing has been sent to the server when this returns, so every try is safe.
    pub async fn attach(&self, executable: &Path, variables: Vec<(String, String)>) -> io::Result<Link> {
        let seat = Seat::new(&self.folders, &self.identity(executable, &variables), &self.build())?;
        let give_up = Instant::now() + PATIENCE;
        let mut has_started = false;
        loop {
            let error = match seat.connect().await {
                Ok(link) => return Ok(link),
                Err(error) => error,
            };
            if let Some(lock) = seat.take()? {
                if std::mem::replace(&mut has_started, true) {
                    return Err(io::Error::other("it ended as soon as it was started"));
                }
                let assignment = serde_json::to_vec(&self.assignment(variables.clone()))?;
                seat.start(lock, &self.holder_program, &self.server.settings.name, self.folder(), &assignment).await?;
            } else if Instant::now() > give_up {
                return Err(io::Error::other(format!(
                    "{error}; end it with `pi-mcp stop {}`",
                    self.server.settings.name
                )));
            } else {
                tokio::time::sleep(RETRY).await;
            }
        }
    }

    fn folder(&self) -> &str {
        match &self.server.grant.target {
            Target::Program(program) => match program.env.iter().rfind(|(name, _)| name == CWD_VARIABLE) {
                Some((_, Value::Text(folder))) => folder,
                _ => &program.cwd,
            },
            Target::Origin(origin) => &origin.url,
        }
    }

    /// All that could make one process behave unlike another for its clients. Timeouts and exposure are a client's own.
    fn identity(&self, executable: &Path, variables: &[(String, String)]) -> String {
        let Server { settings, grant } = &self.server;
        let Target::Program(program) = &grant.target else { return String::new() };
        let inherited = program.sharing.as_ref().map(|sharing| &sharing.inherited);
        // A folder that was removed and made again is another.
        let command = (executable, &program.args, &program.cwd, holders::folder_identity(Path::new(&program.cwd)));
        hash(&(&settings.name, command, variables, inherited, &program.sandbox, &settings.roots))
    }

    /// Another build may confine or relay differently, and an edited script is another server.
    fn build(&self) -> String {
        let stamps = [&self.holder_program, &self.component]
            .map(|path| crate::capabilities::files::stamp(path).map(|it| it.size));
        let Target::Program(program) = &self.server.grant.target else { return String::new() };
        hash(&(env!("CARGO_PKG_VERSION"), stamps, program.sharing.as_ref().map(|sharing| &sharing.scripts)))
    }

    fn assignment(&self, variables: Vec<(String, String)>) -> Assignment {
        let mut server = self.server.clone();
        let mut idle_ms = 0;
        if let Target::Program(program) = &mut server.grant.target {
            for ((_, own), (_, value)) in program.env.iter_mut().zip(variables) {
                server.grant.secrets.extend(matches!(own, Value::Command(_)).then(|| value.clone()));
                *own = Value::Text(value);
            }
            idle_ms = program.sharing.take().map_or(0, |sharing| sharing.idle_ms);
        }
        let config_files = locked(&self.config_files).clone();
        Assignment {
            component: self.component.clone(),
            folders: (*self.folders).clone(),
            config_files,
            server,
            idle_ms,
        }
    }
}

fn hash(value: &impl Serialize) -> String {
    sha256(serde_json::to_vec(value).unwrap_or_default())
}
