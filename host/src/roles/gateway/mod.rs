//! The gateway role: one instance, which serves MCP clients on the channels that it is given.

mod channel;
mod driver;

use std::sync::Arc;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::{mpsc, oneshot};

use self::channel::Channel;
pub use self::channel::{Body, Piece};
pub use self::driver::Backend;
use self::driver::{Driver, Message};
use super::services::Services;
use crate::capabilities::process::{Reader, feed};
use crate::embedder::{Event as EmbedderEvent, Question as EmbedderQuestion};
use crate::error::Error;
use crate::sync::Finally;
use crate::wit::dialogs::{Answer, Dialog};
use crate::wit::gateway::{Event, HttpHead, HttpRequest, Question, Scope};
use crate::wit::registration::Notice;

/// Serves MCP clients. It must be [told](Self::tell) each event of its bridge.
#[derive(Clone)]
pub struct Gateway {
    services: Arc<Services>,
    messages: mpsc::UnboundedSender<Message>,
}

impl Gateway {
    /// The future runs it, and ends only if its instance is stopped.
    pub(crate) fn new<B: Backend>(
        services: Arc<Services>,
        backend: Arc<B>,
        scope: Scope,
    ) -> (Self, impl Future<Output = Error> + use<B>) {
        let (messages, queue) = mpsc::unbounded_channel();
        let driver = Driver::new(services.clone(), backend, messages.clone());
        (Self { services, messages }, driver.run(scope, queue))
    }

    /// Serves one client, a message per line, until it has ended and has been answered, or cannot be.
    pub async fn converse(&self, mut input: impl AsyncRead + Unpin, output: impl AsyncWrite + Unpin) {
        let id = self.services.embedder.next_id();
        let (channel, pieces) = Channel::new(None);
        self.send(Message::Open(id, channel, Event::Opened(id)));
        let _closing = Finally(|| self.send(Message::Event(Event::Closed(id))));
        let read = async {
            let mut reader = Reader::default();
            while let Some(bytes) = reader.next(&mut input).await {
                // The next is read only once this is taken, so a client that floods us waits.
                let (taken, wait) = oneshot::channel();
                self.send(Message::Read(Event::Bytes((id, bytes)), taken));
                let _ = wait.await;
            }
            self.send(Message::Event(Event::Ended(id)));
            std::future::pending().await
        };
        tokio::select! {
            () = read => {}
            _ = feed(pieces, output) => {}
        }
    }

    /// Answers one request of Streamable HTTP. The caller has checked its origin and its token. Dropping the future
    /// or the body tells that the client has gone.
    pub async fn respond(&self, request: HttpRequest) -> Option<(HttpHead, Body)> {
        let id = self.services.embedder.next_id();
        let (head, awaited) = oneshot::channel();
        let (channel, pieces) = Channel::new(Some(head));
        self.send(Message::Open(id, channel, Event::Http((id, request))));
        let gateway = self.clone();
        let body = Body::new(pieces, move || gateway.send(Message::Event(Event::Closed(id))));
        Some((awaited.await.ok()?, body))
    }

    /// Gives the event back unless it is for the clients.
    pub fn tell(&self, event: EmbedderEvent) -> Option<EmbedderEvent> {
        let event = match event {
            EmbedderEvent::Ask { id, server, question: EmbedderQuestion::Dialog(dialog) } => {
                Event::Ask((id, Question { server, dialog }))
            }
            EmbedderEvent::Ask {
                id,
                server,
                question: EmbedderQuestion::Access(choice) | EmbedderQuestion::Approval(choice),
            } => Event::Ask((id, Question { server, dialog: Dialog::Choose(choice) })),
            // There is no model provider here, and a sign-in is the command line's.
            EmbedderEvent::Ask { id, .. } => {
                self.services.embedder.answer(id, Answer::Declined);
                return None;
            }
            EmbedderEvent::Withdraw(id) => Event::Withdraw(id),
            EmbedderEvent::Relayed { server, notification } => Event::Notify((server, notification)),
            EmbedderEvent::Notice(Notice::Changed) => Event::Changed,
            other => return Some(other),
        };
        self.send(Message::Event(event));
        None
    }

    fn send(&self, message: Message) {
        let _ = self.messages.send(message);
    }
}
