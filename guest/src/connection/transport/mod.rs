//! The three transports. Each sends messages, and puts what arrives into one inbox.

pub mod inbox;
mod legacy_sse;
pub mod lines;
pub mod message;
mod response;
mod sse;
mod stdio;
mod streamable;

use std::rc::Rc;

use self::inbox::Inbox;
use self::message::Outgoing;
use super::failure::Failure;
use super::io::Io;
use crate::wit::servers::Transport;

/// Dropping it ends the process or the session.
pub enum Wire {
    Stdio(stdio::Stdio),
    Streamable(streamable::Streamable),
    Legacy(legacy_sse::Legacy),
}

impl Wire {
    pub async fn open(io: &Rc<Io>, transport: Transport, inbox: Inbox) -> Result<Self, Failure> {
        Ok(match transport {
            Transport::Stdio => Self::Stdio(stdio::Stdio::open(io, inbox)),
            Transport::Http => Self::Streamable(streamable::Streamable::new(io, inbox)),
            Transport::Sse => Self::Legacy(legacy_sse::Legacy::open(io, inbox).await?),
        })
    }

    /// Succeeds once the server has the message. A request's answer comes through the inbox.
    pub async fn send(&self, message: Outgoing) -> Result<(), Failure> {
        match self {
            Self::Stdio(stdio) => {
                stdio.send(message.body);
                Ok(())
            }
            Self::Streamable(http) => http.send(message).await,
            Self::Legacy(legacy) => legacy.send(message).await,
        }
    }
}
