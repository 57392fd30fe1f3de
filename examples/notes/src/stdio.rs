//! Standard input and output for tokio, which has neither on WASI.

use std::cell::Cell;
use std::io::{self, Write};
use std::pin::Pin;
use std::task::{Context, Poll, Waker};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::runtime::{Builder, Runtime};
use wasip2::cli::stdin::{InputStream, get_stdin};
use wasip2::io::streams::StreamError;

thread_local! {
    static INPUT: InputStream = get_stdin();
    static READER: Cell<Option<Waker>> = const { Cell::new(None) };
}

/// With nothing to do, it waits for input and uses no CPU. Timers do not fire meanwhile.
pub fn runtime() -> io::Result<Runtime> {
    let wait_for_input = || {
        if let Some(reader) = READER.take() {
            INPUT.with(|input| input.subscribe().block());
            reader.wake();
        }
    };
    Builder::new_current_thread().enable_time().on_thread_park(wait_for_input).build()
}

pub struct Stdin;

impl AsyncRead for Stdin {
    fn poll_read(self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        match INPUT.with(|input| input.read(buffer.remaining() as u64)) {
            Ok(bytes) if bytes.is_empty() => {
                READER.set(Some(context.waker().clone()));
                return Poll::Pending;
            }
            Ok(bytes) => buffer.put_slice(&bytes),
            Err(StreamError::Closed) => {}
            Err(error) => return Poll::Ready(Err(io::Error::other(error.to_string()))),
        }
        Poll::Ready(Ok(()))
    }
}

pub struct Stdout;

impl AsyncWrite for Stdout {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Poll::Ready(io::stdout().write(bytes))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(io::stdout().flush())
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.poll_flush(context)
    }
}
