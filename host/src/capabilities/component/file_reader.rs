//! Reads a file on the instance's own thread.
//!
//! WASI's C library asks for a read and then waits for it, which wasmtime-wasi would hand to another thread each time.

use bytes::Bytes;
use futures_util::FutureExt;
use wasmtime_wasi::async_trait;
use wasmtime_wasi::p2::{DynInputStream, InputStream, Pollable, StreamResult};

/// Its stream is that of a regular file, which may block the current thread.
pub struct FileReader(pub DynInputStream);

#[async_trait]
impl InputStream for FileReader {
    fn read(&mut self, size: usize) -> StreamResult<Bytes> {
        self.0.blocking_read(size).now_or_never().expect("a read that blocks the thread is never pending")
    }
}

#[async_trait]
impl Pollable for FileReader {
    async fn ready(&mut self) {}
}
