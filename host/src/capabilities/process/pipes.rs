//! Moves bytes to and from a process.

use std::io;
use std::ops::RangeInclusive;
use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufWriter};
use tokio::process::ChildStdout;
use tokio::sync::mpsc;

use crate::capabilities::diagnostics::{Diagnostics, STDERR_TAIL_BYTES};
use crate::capabilities::input::Input;
use crate::wit::process::ProcessEvent;

const READ_BYTES: RangeInclusive<usize> = 16 << 10..=1 << 20;
const BATCH_BYTES: usize = 16 << 10;

/// Writes what is queued until the queue closes or a write fails. Short messages that wait together go out in
/// one write, and a long one is not copied.
pub async fn feed<T: AsRef<[u8]>>(
    mut queue: mpsc::UnboundedReceiver<T>,
    sink: impl AsyncWrite + Unpin,
) -> io::Result<()> {
    let mut sink = BufWriter::with_capacity(BATCH_BYTES, sink);
    while let Some(bytes) = queue.recv().await {
        sink.write_all(bytes.as_ref()).await?;
        if queue.is_empty() {
            sink.flush().await?;
        }
    }
    Ok(())
}

pub async fn forward_stdout(stdout: ChildStdout, id: u64, inputs: mpsc::Sender<Input>, on_first: impl FnOnce()) {
    let mut on_first = Some(on_first);
    #[cfg(target_os = "linux")]
    let mut small_pipe = Some(std::os::fd::AsRawFd::as_raw_fd(&stdout));
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    let on_read = move |length: usize| {
        on_first.take().into_iter().for_each(|on_first| on_first());
        // Only a server that sends large messages gets a large pipe, since a user has only so many.
        #[cfg(target_os = "linux")]
        if let Some(pipe) = small_pipe.take_if(|_| length >= 64 << 10) {
            // SAFETY: the descriptor is an open pipe, and the call touches no memory.
            unsafe { libc::fcntl(pipe, libc::F_SETPIPE_SZ, *READ_BYTES.end()) };
        }
    };
    forward(stdout, id, inputs, on_read).await;
}

/// `on_read` gets the length of each read.
pub async fn forward(
    mut source: impl AsyncRead + Unpin,
    id: u64,
    inputs: mpsc::Sender<Input>,
    mut on_read: impl FnMut(usize),
) {
    let mut reader = Reader::default();
    while let Some(bytes) = reader.next(&mut source).await {
        on_read(bytes.len());
        if inputs.send(Input::Process(id, ProcessEvent::Stdout(bytes))).await.is_err() {
            return;
        }
    }
}

/// Reads in pieces that grow with the traffic.
#[derive(Default)]
pub struct Reader {
    last_length: usize,
}

impl Reader {
    /// `None` at the end, and after an error.
    pub async fn next(&mut self, source: &mut (impl AsyncRead + Unpin)) -> Option<Vec<u8>> {
        let mut bytes = Vec::with_capacity((self.last_length * 4).clamp(*READ_BYTES.start(), *READ_BYTES.end()));
        self.last_length = source.read_buf(&mut bytes).await.ok().filter(|length| *length > 0)?;
        Some(bytes)
    }
}

pub async fn collect_stderr(mut stderr: impl AsyncRead + Unpin, diagnostics: Arc<Diagnostics>) {
    let mut bytes = Vec::with_capacity(STDERR_TAIL_BYTES);
    while let Ok(1..) = stderr.read_buf(&mut bytes).await {
        diagnostics.append_stderr(&bytes);
        bytes.clear();
    }
}
