//! The HTTP+SSE transport of revision 2024-11-05: one stream brings everything from the server, and its
//! first event names where to post.

use std::rc::Rc;

use super::inbox::Inbox;
use super::message::Outgoing;
use super::response::{self, Response};
use super::sse::{Event, Parser};
use crate::connection::failure::Failure;
use crate::connection::io::Io;
use crate::connection::jsonrpc;
use crate::executor::Task;
use crate::wit::http::{Method, Request};

pub struct Legacy {
    io: Rc<Io>,
    inbox: Inbox,
    /// The host refuses it if it is on another origin.
    endpoint: String,
    _reader: Task,
}

fn deliver(inbox: &Inbox, event: Event) {
    jsonrpc::parse(event.data).into_iter().for_each(|message| inbox.put(message));
}

impl Legacy {
    pub async fn open(io: &Rc<Io>, inbox: Inbox) -> Result<Self, Failure> {
        let request = Request { is_handshake: true, ..response::request(Method::Get, "", Vec::new()) };
        let mut stream = Response::fetch(io, request, Parser::default()).await?;
        let endpoint = loop {
            match stream.next().await? {
                Some(event) if event.name == "endpoint" => {
                    break String::from_utf8_lossy(&event.data).trim().to_owned();
                }
                Some(_) => {}
                None => return Err(Failure::Protocol("the URL does not answer with an MCP event stream".into())),
            }
        };
        let stream_inbox = inbox.clone();
        let reader = io.spawn(async move {
            let failure = loop {
                match stream.next().await {
                    Ok(Some(event)) => deliver(&stream_inbox, event),
                    Ok(None) => break Failure::Cut("the server closed its event stream".into()),
                    Err(failure) => break failure,
                }
            };
            stream_inbox.end(failure);
        });
        Ok(Self { io: io.clone(), inbox, endpoint, _reader: reader })
    }

    pub async fn send(&self, message: Outgoing) -> Result<(), Failure> {
        let request = response::post(&self.endpoint, message);
        let inbox = self.inbox.clone();
        // Some servers answer here and not on the stream.
        Response::fetch(&self.io, request, Parser::default())
            .await?
            .linger(&self.io, move |event| deliver(&inbox, event));
        Ok(())
    }
}
