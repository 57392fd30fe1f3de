//! The connection role: everything said to one server.
//!
//! From the bottom up: `jsonrpc` reads messages, `transport` moves them, `session` is a connected server,
//! `supervisor` keeps one alive, and `calls` serves calls over it. `server_requests` answers what the server asks,
//! and `content` turns a result into blocks for a model.

mod calls;
mod content;
mod failure;
mod io;
pub mod jsonrpc;
mod server_requests;
mod session;
mod supervisor;
mod transport;
mod withheld;

#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use futures::executor::LocalPool;

use self::calls::admission::Admissions;
use self::calls::queue::Queue;
use self::io::{Io, Mask};
use self::supervisor::Supervisor;
pub use self::transport::lines::Lines;
use crate::executor::Task;
use crate::wit::connection::{Action, Event, Operation, Request, Step};
use crate::wit::servers::Settings;

pub struct Connection {
    pool: LocalPool,
    io: Rc<Io>,
    supervisor: Rc<Supervisor>,
    admissions: Rc<Admissions>,
    queue: Rc<Queue>,
    calls: Rc<RefCell<BTreeMap<u64, Task>>>,
}

impl Connection {
    pub fn new(settings: Settings, mask: Mask) -> Self {
        let pool = LocalPool::new();
        let io = Io::new(pool.spawner(), mask);
        let queue = Queue::new(settings.transport);
        Self {
            pool,
            queue,
            supervisor: Supervisor::new(&io, settings),
            io,
            admissions: Rc::default(),
            calls: Rc::default(),
        }
    }

    pub fn handle(&mut self, now: u64, event: Event) -> Step {
        self.io.advance(now);
        match event {
            Event::Command(command) => self.supervisor.dispatch(command),
            Event::Admit(admission) => self.admissions.receive(admission),
            Event::Call((id, request, policy_timeout_ms)) => self.call(id, request, policy_timeout_ms),
            Event::Cancel(id) => {
                self.calls.borrow_mut().remove(&id);
            }
            Event::Process(event) => self.io.deliver_process_event(event),
            Event::Http((id, chunk)) => self.io.deliver_chunk(id, chunk),
            Event::Answer((id, answer)) => self.io.deliver_answer(id, answer),
            Event::Tick => {}
            Event::Close => {
                self.calls.take();
                self.supervisor.halt();
            }
        }
        self.pool.run_until_stalled();
        let at_rest = self.supervisor.is_at_rest() && !self.io.has_exchanges();
        Step { actions: self.io.take_actions(), wake_at: self.io.next_deadline(), at_rest }
    }

    fn call(&self, id: u64, request: Request, policy_timeout_ms: Option<u32>) {
        let supervisor = self.supervisor.clone();
        let admissions = self.admissions.clone();
        let queue = self.queue.clone();
        let calls = self.calls.clone();
        self.io.refusals.set(0);
        let open = supervisor.begin_call();
        let task = self.io.spawn(async move {
            let bytes = if let Operation::CallTool(call) = &request.operation { call.arguments_json.len() } else { 0 };
            let _turn = queue.turn(bytes).await;
            let outcome = calls::perform(&supervisor, &admissions, id, &request, policy_timeout_ms).await;
            supervisor.io.act(Action::Finish((id, outcome)));
            calls.borrow_mut().remove(&id);
            drop(open);
        });
        self.calls.borrow_mut().insert(id, task);
    }
}
