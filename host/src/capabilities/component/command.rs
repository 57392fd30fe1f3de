//! A `wasi:cli` component, which speaks MCP over stdio.

use tokio::io::{DuplexStream, duplex};
use wasmtime_wasi::cli::{AsyncStdinStream, AsyncStdoutStream};
use wasmtime_wasi::p2::bindings::CommandPre;

use super::source::Loaded;
use super::state::State;
use super::worker::Worker;
use crate::capabilities::sandbox::Presence;

const PIPE_BYTES: usize = 256 << 10;

/// Its stdout closes when it has ended.
pub struct Command {
    pub stdin: DuplexStream,
    pub stdout: DuplexStream,
    pub worker: Worker,
    pub presence: Presence,
}

impl Command {
    pub fn start(Loaded { linked, world, presence }: Loaded) -> Result<Self, String> {
        let command = CommandPre::new(linked).map_err(|error| format!("it is no wasi:cli command: {error}"))?;
        let (stdin, its_stdin) = duplex(PIPE_BYTES);
        let (stdout, its_stdout) = duplex(PIPE_BYTES);
        let state = State::new(&world, |wasi| {
            wasi.stdin(AsyncStdinStream::new(its_stdin)).stdout(AsyncStdoutStream::new(PIPE_BYTES, its_stdout));
        });
        let worker = Worker::start(&command.engine().clone(), state, async move |mut store| {
            let instance = command.instantiate_async(&mut store).await?;
            Ok(instance.wasi_cli_run().call_run(&mut store).await?.map_or(1, |()| 0))
        })?;
        Ok(Self { stdin, stdout, worker, presence })
    }
}
