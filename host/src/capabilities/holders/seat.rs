//! The place of one identity's holder, whether or not there is one, from a client's side.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::time::timeout;

use super::link::Link;
use super::record::{Holder, Record, Signal};
use super::{registry, system};
use crate::capabilities::files;
use crate::token::Token;
use crate::wit::config::Folders;

pub struct Seat {
    record: PathBuf,
    /// The start of its name, which other builds' seats share.
    identity: String,
}

impl Seat {
    pub fn new(folders: &Folders, identity: &str, build: &str) -> io::Result<Self> {
        let folder = registry::folder(folders);
        files::create_private_folder(&folder)?;
        let identity = format!("{identity:.16}");
        Ok(Self { record: folder.join(format!("{identity}-{build:.6}.json")), identity })
    }

    pub async fn connect(&self) -> io::Result<Link> {
        let token = Record::read(&self.record).ok_or(io::ErrorKind::NotFound)?.token;
        system::connect(&self.record, &token).await?.show(&token).await
    }

    /// The lock, unless a holder or another client has it.
    pub fn take(&self) -> io::Result<Option<File>> {
        system::lock(&self.record)
    }

    /// The holder may not accept clients yet when this returns.
    pub async fn start(
        &self,
        mut lock: File,
        program: &Path,
        server: &str,
        folder: &str,
        assignment: &[u8],
    ) -> io::Result<()> {
        self.retire_other_builds().await;
        lock.set_len(0)?;
        let mut command = tokio::process::Command::new(program);
        command.arg("hold").arg(&self.record).current_dir("/");
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = system::spawn_detached(command, &self.record, &lock)?;
        let holder = Holder { server: server.to_owned(), folder: folder.to_owned(), process: child.id().unwrap_or(0) };
        lock.write_all(&serde_json::to_vec(&Record { holder, token: Token::random() })?)?;
        let mut stdin = child.stdin.take().expect("it is piped");
        stdin.write_all(assignment).await?;
        stdin.flush().await
    }

    /// One that still has clients stays. Another must go first, as its server may hold a port or a profile.
    async fn retire_other_builds(&self) {
        let is_other = |path: &Path| {
            path != self.record && path.file_name().is_some_and(|it| it.to_string_lossy().starts_with(&self.identity))
        };
        for (path, record) in registry::running(self.record.parent().unwrap_or(&self.record)) {
            if is_other(&path) {
                system::send(&record, Signal::Retire);
                let _ = timeout(Duration::from_secs(1), registry::ended(&path, &record.holder)).await;
            }
        }
    }
}
