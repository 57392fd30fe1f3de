//! The way from the gateway instance to one client.

use std::sync::Arc;
use std::task::{Context, Poll};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use crate::sync::Finally;
use crate::wit::gateway::HttpHead;

/// Unread by one client: two of the largest messages. A client past it is dropped, and holds up no other.
const MAX_BACKLOG_BYTES: usize = 130 << 20;

/// Bytes for a client, which count as backlog until they are dropped.
pub struct Piece {
    bytes: Vec<u8>,
    _backlog: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Piece {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Dropping it ends the client's stream or response.
pub struct Channel {
    head: Option<oneshot::Sender<HttpHead>>,
    pieces: mpsc::UnboundedSender<Piece>,
    backlog: Arc<Semaphore>,
}

impl Channel {
    pub fn new(head: Option<oneshot::Sender<HttpHead>>) -> (Self, mpsc::UnboundedReceiver<Piece>) {
        let (pieces, queue) = mpsc::unbounded_channel();
        (Self { head, pieces, backlog: Arc::new(Semaphore::new(MAX_BACKLOG_BYTES)) }, queue)
    }

    pub fn respond(&mut self, head: HttpHead) {
        if let Some(sender) = self.head.take() {
            let _ = sender.send(head);
        }
    }

    /// False if the client is too far behind.
    pub fn write(&self, bytes: Vec<u8>) -> bool {
        let size = u32::try_from(bytes.len()).unwrap_or(u32::MAX);
        let Ok(permit) = self.backlog.clone().try_acquire_many_owned(size) else { return false };
        let _ = self.pieces.send(Piece { bytes, _backlog: permit });
        true
    }
}

/// The body of an HTTP response, as it is written.
pub struct Body {
    pieces: mpsc::UnboundedReceiver<Piece>,
    _closing: Finally<Box<dyn FnMut() + Send + Sync>>,
}

impl Body {
    pub(super) fn new(pieces: mpsc::UnboundedReceiver<Piece>, close: impl FnMut() + Send + Sync + 'static) -> Self {
        Self { pieces, _closing: Finally(Box::new(close)) }
    }

    pub fn poll_next(&mut self, context: &mut Context) -> Poll<Option<Piece>> {
        self.pieces.poll_recv(context)
    }
}
