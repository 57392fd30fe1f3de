//! What a connection can wait for. Awaiting a response or an answer queues an action for the host, and the host's
//! event resumes it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Deref;
use std::rc::Rc;

use futures::StreamExt;
use futures::channel::mpsc::{self, UnboundedReceiver, UnboundedSender};
use futures::channel::oneshot;
use futures::executor::LocalSpawner;

use crate::executor::Executor;
use crate::wit::connection::Action;
use crate::wit::dialogs::{Answer, Dialog};
use crate::wit::http::{Chunk, Request};
use crate::wit::process::{ProcessCommand, ProcessEvent};

/// Masks the server's secrets, which only the host knows.
pub type Mask = fn(&str) -> String;

pub struct Io {
    pub mask: Mask,
    executor: Executor,
    /// The server wants no request before this time.
    pub held_until: Cell<u64>,
    /// The server's questions in a row that came to nothing, since the last call began.
    pub refusals: Cell<u32>,
    actions: RefCell<Vec<Action>>,
    exchanges: RefCell<BTreeMap<u64, UnboundedSender<Chunk>>>,
    questions: RefCell<BTreeMap<u64, oneshot::Sender<Answer>>>,
    process: RefCell<Option<(u64, UnboundedSender<ProcessEvent>)>>,
}

/// An HTTP exchange. Dropping it before its end aborts the request.
pub struct Exchange {
    io: Rc<Io>,
    id: u64,
    chunks: UnboundedReceiver<Chunk>,
}

impl Exchange {
    /// Must not be called after the chunk that has `end`.
    pub async fn next(&mut self) -> Chunk {
        self.chunks.next().await.unwrap_or(Chunk { head: None, body: Vec::new(), end: Some(Ok(())) })
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if self.io.exchanges.borrow_mut().remove(&self.id).is_some() {
            self.io.act(Action::Abort(self.id));
        }
    }
}

/// A run of the server's command. Dropping it stops the process, unless a later run has replaced it.
pub struct Run {
    io: Rc<Io>,
    pub id: u64,
    pub events: UnboundedReceiver<ProcessEvent>,
}

impl Drop for Run {
    fn drop(&mut self) {
        if self.io.process.borrow_mut().take_if(|(id, _)| *id == self.id).is_some() {
            self.io.act(Action::Process(ProcessCommand::Stop));
        }
    }
}

impl Deref for Io {
    type Target = Executor;

    fn deref(&self) -> &Executor {
        &self.executor
    }
}

impl Io {
    pub fn new(spawner: LocalSpawner, mask: Mask) -> Rc<Self> {
        Rc::new(Self {
            mask,
            executor: Executor::new(spawner),
            held_until: Cell::default(),
            refusals: Cell::default(),
            actions: RefCell::default(),
            exchanges: RefCell::default(),
            questions: RefCell::default(),
            process: RefCell::default(),
        })
    }

    pub fn act(&self, action: Action) {
        self.actions.borrow_mut().push(action);
    }

    pub fn fetch(self: &Rc<Self>, request: Request) -> Exchange {
        let id = self.next_id();
        let (sender, chunks) = mpsc::unbounded();
        self.exchanges.borrow_mut().insert(id, sender);
        self.act(Action::Fetch((id, request)));
        Exchange { io: self.clone(), id, chunks }
    }

    pub fn run(self: &Rc<Self>) -> Run {
        let id = self.next_id();
        let (sender, events) = mpsc::unbounded();
        self.process.replace(Some((id, sender)));
        self.act(Action::Process(ProcessCommand::Spawn));
        Run { io: self.clone(), id, events }
    }

    /// Does nothing once a later run has replaced `run`.
    pub fn write(&self, run: u64, bytes: Vec<u8>) {
        if self.process.borrow().as_ref().is_some_and(|(id, _)| *id == run) {
            self.act(Action::Process(ProcessCommand::Write(bytes)));
        }
    }

    /// Dropping the future takes the dialog off the screen.
    pub async fn ask(&self, dialog: Dialog) -> Answer {
        let id = self.next_id();
        let (sender, answer) = oneshot::channel();
        self.questions.borrow_mut().insert(id, sender);
        self.act(Action::Ask((id, dialog)));
        scopeguard::defer! {
            if self.questions.borrow_mut().remove(&id).is_some() {
                self.act(Action::Withdraw(id));
            }
        }
        answer.await.unwrap_or(Answer::Dismissed)
    }

    pub fn deliver_chunk(&self, id: u64, chunk: Chunk) {
        let mut exchanges = self.exchanges.borrow_mut();
        let last = chunk.end.is_some();
        let delivered = exchanges.get(&id).is_some_and(|sender| sender.unbounded_send(chunk).is_ok());
        if delivered && last {
            exchanges.remove(&id);
        }
    }

    pub fn deliver_process_event(&self, event: ProcessEvent) {
        if let Some((_, sender)) = &*self.process.borrow() {
            let _ = sender.unbounded_send(event);
        }
    }

    pub fn deliver_answer(&self, id: u64, answer: Answer) {
        if let Some(sender) = self.questions.borrow_mut().remove(&id) {
            let _ = sender.send(answer);
        }
    }

    pub fn take_actions(&self) -> Vec<Action> {
        self.actions.take()
    }

    pub fn has_exchanges(&self) -> bool {
        !self.exchanges.borrow().is_empty()
    }
}
