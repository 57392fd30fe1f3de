//! Moves bytes to and from a process.

use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::process::ChildStdout;
use tokio::sync::mpsc;

use crate::capabilities::diagnostics::{Diagnostics, STDERR_TAIL_BYTES};
use crate::capabilities::input::Input;
use crate::wit::process::ProcessEvent;

const READ_BYTES: RangeInclusive<usize> = 16 << 10..=1 << 20;

/// Writes what is queued until the queue closes or a write fails. Messages that wait together go out in
/// one write.
pub async fn feed<T: AsRef<[u8]>>(
    mut queue: mpsc::UnboundedReceiver<T>,
    mut sink: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let mut batch = Vec::new();
    while queue.recv_many(&mut batch, 256).await > 0 {
        match &batch[..] {
            [only] => sink.write_all(only.as_ref()).await?,
            several => sink.write_all(&several.iter().map(T::as_ref).collect::<Vec<_>>().concat()).await?,
        }
        sink.flush().await?;
        batch.clear();
    }
    Ok(())
}

pub async fn forward_stdout(mut stdout: ChildStdout, id: u64, inputs: mpsc::Sender<Input>, on_first: impl FnOnce()) {
    let mut on_first = Some(on_first);
    let mut capacity = *READ_BYTES.start();
    loop {
        let mut bytes = Vec::with_capacity(capacity);
        let Ok(length @ 1..) = stdout.read_buf(&mut bytes).await else { return };
        if let Some(on_first) = on_first.take() {
            on_first();
        }
        // Only a server that sends large messages gets a large pipe, since a user has only so many.
        #[cfg(target_os = "linux")]
        if length >= 64 << 10 && capacity < *READ_BYTES.end() {
            // SAFETY: the descriptor is an open pipe, and the call touches no memory.
            unsafe { libc::fcntl(std::os::fd::AsRawFd::as_raw_fd(&stdout), libc::F_SETPIPE_SZ, *READ_BYTES.end()) };
        }
        capacity = (length * 4).clamp(*READ_BYTES.start(), *READ_BYTES.end());
        if inputs.send(Input::Process(id, ProcessEvent::Stdout(bytes))).await.is_err() {
            return;
        }
    }
}

pub async fn collect_stderr(mut stderr: impl AsyncRead + Unpin, diagnostics: Arc<Diagnostics>) {
    let mut bytes = Vec::with_capacity(STDERR_TAIL_BYTES);
    while let Ok(1..) = stderr.read_buf(&mut bytes).await {
        diagnostics.append_stderr(&bytes);
        bytes.clear();
    }
}
