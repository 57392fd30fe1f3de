//! The clients, their open requests, and what they are offered.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::client::Client;
use super::exchange::{Concern, Exchange};
use super::io::Io;
use crate::executor::Task;
use crate::wit::catalog::Offer;
use crate::wit::gateway::{Completion, Order, Scope};

/// Many servers ignore a cancellation.
const ABANDONED_MS: u64 = 60_000;

/// Dropping it cancels the request.
pub struct Open {
    pub exchange: Rc<Exchange>,
    pub _task: Task,
}

impl Drop for Open {
    fn drop(&mut self) {
        self.exchange.end();
    }
}

/// A call that its client has given up, and that its server may still be working on.
pub struct Abandoned {
    pub server: String,
    pub client: Rc<Client>,
    pub until: u64,
}

pub struct State {
    pub io: Rc<Io>,
    pub scope: Scope,
    /// Those that last: of streams and of HTTP sessions.
    pub clients: RefCell<Vec<Rc<Client>>>,
    /// By their IDs, the one that was used last at the end.
    pub sessions: RefCell<Vec<(String, Rc<Client>)>>,
    /// By their tags.
    pub open: RefCell<BTreeMap<u64, Open>>,
    pub abandoned: RefCell<Vec<Abandoned>>,
    pub questions: RefCell<BTreeMap<u64, Task>>,
    /// As clients last got it.
    pub offer: RefCell<Option<Rc<Offer>>>,
    /// The server of each resource and template that has been listed, by its URI.
    pub resource_owners: RefCell<BTreeMap<String, String>>,
}

impl State {
    pub fn new(io: Rc<Io>, scope: Scope) -> Rc<Self> {
        Rc::new(Self {
            io,
            scope,
            clients: RefCell::default(),
            sessions: RefCell::default(),
            open: RefCell::default(),
            abandoned: RefCell::default(),
            questions: RefCell::default(),
            offer: RefCell::default(),
            resource_owners: RefCell::default(),
        })
    }

    /// `None` when all are served.
    pub fn only_server(&self) -> Option<&str> {
        match &self.scope {
            Scope::All => None,
            Scope::One(server) | Scope::Held(server) => Some(server),
        }
    }

    pub fn is_holder(&self) -> bool {
        matches!(self.scope, Scope::Held(_))
    }

    pub async fn fetch_offer(&self, waits: bool) -> Result<Rc<Offer>, String> {
        match self.io.order(Order::Offer(waits), |_| {}).await {
            Completion::Offer(offer) => Ok(offer.into()),
            Completion::Refused(why) => Err(why),
            Completion::Outcome(_) | Completion::Delegation(_) => unreachable!("the host answers in kind"),
        }
    }

    pub fn exchanges(&self) -> Vec<Rc<Exchange>> {
        self.open.borrow().values().map(|open| open.exchange.clone()).collect()
    }

    pub fn cancel_where(&self, is_meant: impl Fn(&Exchange) -> bool) {
        for (_, open) in self.open.borrow_mut().extract_if(.., |_, open| is_meant(&open.exchange)) {
            if let Concern::One(server) = &*open.exchange.concern.borrow() {
                self.abandon(server, &open.exchange.client);
            }
        }
    }

    fn abandon(&self, server: &str, client: &Rc<Client>) {
        let now = self.io.now();
        let mut abandoned = self.abandoned.borrow_mut();
        abandoned.retain(|it| it.until > now && !(it.server == server && Rc::ptr_eq(&it.client, client)));
        abandoned.push(Abandoned { server: server.to_owned(), client: client.clone(), until: now + ABANDONED_MS });
    }

    /// The client is gone. No other is touched.
    pub fn forget(&self, client: &Rc<Client>) {
        client.end();
        self.cancel_where(|exchange| Rc::ptr_eq(&exchange.client, client));
        self.clients.borrow_mut().retain(|other| !Rc::ptr_eq(other, client));
        self.sessions.borrow_mut().retain(|(_, other)| !Rc::ptr_eq(other, client));
    }
}
