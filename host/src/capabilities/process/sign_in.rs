//! The run with which a local server signs in by itself.

use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader};

use super::launcher::{Launcher, Spawned};
use super::shutdown;
use crate::capabilities::diagnostics::{Diagnostics, STDERR_TAIL_BYTES};

const TIMEOUT: Duration = Duration::from_secs(300);

/// Runs the command to its end with other arguments, showing the user each line that it prints.
pub async fn sign_in(launcher: &Launcher, args: &[String]) -> Result<(), String> {
    let Spawned { mut child, confined: _confined } = launcher.spawn(launcher.launch(args).await?).await?;
    let group = shutdown::group_of(&*child);
    let stdout = show(child.stdout().take().expect("it is piped"), &launcher.diagnostics);
    let stderr = show(child.stderr().take().expect("it is piped"), &launcher.diagnostics);
    let run = async { tokio::join!(child.inner_mut().wait(), stdout, stderr).0 };
    let succeeded = tokio::time::timeout(TIMEOUT, run).await.is_ok_and(|exit| exit.is_ok_and(|exit| exit.success()));
    let status = shutdown::end(child, group).await;
    if succeeded { Ok(()) } else { Err(format!("its sign-in command failed ({status})")) }
}

/// Shows the first lines, and discards the rest.
async fn show(mut output: impl AsyncRead + Unpin, diagnostics: &Diagnostics) {
    let mut lines = BufReader::new((&mut output).take(STDERR_TAIL_BYTES as u64)).lines();
    while let Ok(Some(line)) = lines.next_line().await {
        diagnostics.warn(line);
    }
    let _ = tokio::io::copy(&mut output, &mut tokio::io::sink()).await;
}
