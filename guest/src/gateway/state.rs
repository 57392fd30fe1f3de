//! The clients, their open requests, and what they are offered.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use super::client::{Client, Stage};
use super::exchange::Exchange;
use super::io::Io;
use crate::executor::Task;
use crate::wit::catalog::Offer;
use crate::wit::gateway::{Completion, Order, Scope};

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

/// Who is meant by something that a server says.
pub struct Addressee {
    pub client: Rc<Client>,
    pub exchange: Option<Rc<Exchange>>,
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
        self.open.borrow_mut().retain(|_, open| !is_meant(&open.exchange));
    }

    /// The client is gone. No other is touched.
    pub fn forget(&self, client: &Rc<Client>) {
        client.end();
        self.cancel_where(|exchange| Rc::ptr_eq(&exchange.client, client));
        self.clients.borrow_mut().retain(|other| !Rc::ptr_eq(other, client));
        self.sessions.borrow_mut().retain(|(_, other)| !Rc::ptr_eq(other, client));
    }

    /// The client whose call has the tag, or the only one that is calling the server, or the only one there is.
    /// `None` if that leaves a doubt.
    pub fn addressee(&self, server: &str, tag: Option<u64>) -> Option<Addressee> {
        let mut calling = self.exchanges();
        calling.retain(|exchange| exchange.concerns(server) && tag.is_none_or(|tag| exchange.tag == tag));
        if let Some(last) = calling.last() {
            let is_alone = calling.iter().all(|exchange| Rc::ptr_eq(&exchange.client, &last.client));
            return is_alone.then(|| Addressee { client: last.client.clone(), exchange: Some(last.clone()) });
        }
        match &self.clients.borrow()[..] {
            [only] if tag.is_none() && only.stage() != Stage::New => {
                Some(Addressee { client: only.clone(), exchange: None })
            }
            _ => None,
        }
    }
}
