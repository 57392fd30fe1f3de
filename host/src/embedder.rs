//! What the host tells the program that embeds it, and asks of it.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::Serialize;
use tokio::sync::oneshot;
use ts_rs::TS;

use crate::sync::{Finally, locked};
use crate::wit::connection::Notification;
use crate::wit::dialogs::{Answer, Choice, Dialog};
use crate::wit::registration::Notice;

/// Something that the embedder must answer with [`Bridge::answer`](crate::Bridge::answer).
#[derive(Debug, Serialize, TS)]
pub enum Question {
    Dialog(Dialog),
    /// A confined server reaches past its rules. Answer with one of the options; anything else refuses it this once.
    Access(Choice),
    /// A tool is about to be called. Answer with one of the options, or decline if there is nobody to ask.
    Approval(Choice),
    /// Show this sign-in URL. Answer with the redirect if the user pastes it, or decline to cancel.
    SignIn(String),
    /// Answer with the current token of this model provider.
    ProviderToken(String),
}

/// What a [`Bridge`](crate::Bridge) tells its embedder.
#[derive(Debug, Serialize, TS)]
#[ts(rename = "HostEvent")]
pub enum Event {
    Notice(Notice),
    /// `server` is set by the host, so an instance cannot ask in another's name.
    Ask {
        id: u64,
        server: String,
        question: Question,
    },
    /// The question no longer needs an answer.
    Withdraw(u64),
    /// A process group has started or ended. Should the host be killed, the embedder can end those left.
    Process {
        group: u32,
        running: bool,
    },
    /// A server's own notification, under [`Surface::Serve`](crate::wit::servers::Surface::Serve) alone.
    Relayed {
        server: String,
        notification: Notification,
    },
    /// Traffic, with secrets masked, if [`Options::trace`](crate::Options::trace) is set.
    Trace {
        server: String,
        text: String,
    },
}

pub struct Embedder {
    listener: Box<dyn Fn(Event) + Send + Sync>,
    last_id: AtomicU64,
    open: Mutex<HashMap<u64, oneshot::Sender<Answer>>>,
}

impl Embedder {
    pub fn new(listener: Box<dyn Fn(Event) + Send + Sync>) -> Self {
        Self { listener, last_id: AtomicU64::new(0), open: Mutex::default() }
    }

    /// A number that no other question, call or query has.
    pub fn next_id(&self) -> u64 {
        self.last_id.fetch_add(1, Ordering::Relaxed)
    }

    pub fn tell(&self, event: Event) {
        (self.listener)(event);
    }

    pub fn warn(&self, text: String) {
        self.tell(Event::Notice(Notice::Warning(text)));
    }

    /// Dropping the future withdraws the question.
    pub async fn ask(&self, server: &str, question: Question) -> Answer {
        let id = self.next_id();
        let (sender, answer) = oneshot::channel();
        locked(&self.open).insert(id, sender);
        let _withdrawal = Finally(|| {
            if locked(&self.open).remove(&id).is_some() {
                self.tell(Event::Withdraw(id));
            }
        });
        self.tell(Event::Ask { id, server: server.to_owned(), question });
        answer.await.unwrap_or(Answer::Dismissed)
    }

    pub fn answer(&self, id: u64, answer: Answer) {
        if let Some(sender) = locked(&self.open).remove(&id) {
            let _ = sender.send(answer);
        }
    }
}
