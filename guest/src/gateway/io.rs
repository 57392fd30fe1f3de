//! What the gateway can wait for: the host's completion of an order.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Deref;
use std::rc::Rc;

use futures::channel::oneshot;
use futures::executor::LocalSpawner;

use crate::executor::Executor;
use crate::wit::gateway::{Action, Completion, Order};

struct Ordered {
    completion: oneshot::Sender<Completion>,
    progress: Rc<dyn Fn(&str)>,
}

pub struct Io {
    executor: Executor,
    actions: RefCell<Vec<Action>>,
    orders: RefCell<BTreeMap<u64, Ordered>>,
}

impl Deref for Io {
    type Target = Executor;

    fn deref(&self) -> &Executor {
        &self.executor
    }
}

impl Io {
    pub fn new(spawner: LocalSpawner) -> Rc<Self> {
        Rc::new(Self { executor: Executor::new(spawner), actions: RefCell::default(), orders: RefCell::default() })
    }

    pub fn act(&self, action: Action) {
        self.actions.borrow_mut().push(action);
    }

    pub fn take_actions(&self) -> Vec<Action> {
        self.actions.take()
    }

    /// Dropping the future cancels the order.
    pub async fn order(&self, order: Order, progress: impl Fn(&str) + 'static) -> Completion {
        let id = self.next_id();
        let (completion, completed) = oneshot::channel();
        self.orders.borrow_mut().insert(id, Ordered { completion, progress: Rc::new(progress) });
        self.act(Action::Order((id, order)));
        scopeguard::defer! {
            if self.orders.borrow_mut().remove(&id).is_some() {
                self.act(Action::Cancel(id));
            }
        }
        completed.await.expect("an order is kept until it is completed or this is dropped")
    }

    pub fn deliver_progress(&self, id: u64, progress: &str) {
        let show = self.orders.borrow().get(&id).map(|ordered| ordered.progress.clone());
        show.iter().for_each(|show| show(progress));
    }

    pub fn deliver_completion(&self, id: u64, completion: Completion) {
        if let Some(ordered) = self.orders.borrow_mut().remove(&id) {
            let _ = ordered.completion.send(completion);
        }
    }
}

/// Nobody can guess it.
pub fn random_token() -> String {
    let half = || getrandom::u64().expect("WASI always has randomness");
    format!("{:016x}{:016x}", half(), half())
}
