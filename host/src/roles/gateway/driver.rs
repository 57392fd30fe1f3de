//! Runs the gateway instance: gives it events, and carries out its actions.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep_until};

use super::channel::Channel;
use crate::error::Error;
use crate::roles::connection::Progress;
use crate::roles::services::Services;
use crate::sync::Task;
use crate::wasm::{self, Access, Instance};
use crate::wit::gateway::{Action, Completion, Event, Order, Scope};

/// What the gateway's orders go to: a bridge, or a holder's one connection.
pub trait Backend: Send + Sync + 'static {
    fn carry_out(&self, order: Order, progress: Progress) -> impl Future<Output = Completion> + Send;
}

pub enum Message {
    Event(Event),
    /// The sender is dropped once the instance has taken the event.
    Read(Event, oneshot::Sender<()>),
    Open(u64, Channel, Event),
}

pub struct Driver<B> {
    services: Arc<Services>,
    backend: Arc<B>,
    messages: mpsc::UnboundedSender<Message>,
    channels: HashMap<u64, Channel>,
    orders: HashMap<u64, Task>,
}

impl<B: Backend> Driver<B> {
    pub fn new(services: Arc<Services>, backend: Arc<B>, messages: mpsc::UnboundedSender<Message>) -> Self {
        Self { services, backend, messages, channels: HashMap::new(), orders: HashMap::new() }
    }

    pub async fn run(self, scope: Scope, queue: mpsc::UnboundedReceiver<Message>) -> Error {
        let Err(trap) = self.serve(scope, queue).await;
        Error::Trapped(wasm::cause(&trap))
    }

    async fn serve(
        mut self,
        scope: Scope,
        mut queue: mpsc::UnboundedReceiver<Message>,
    ) -> wasmtime::Result<Infallible> {
        let mut instance = Instance::new(&self.services.runtime, Access::None).await?;
        {
            let call = instance.enter();
            call.exports.pi_mcp_gateway().call_open(&mut *call.store, &scope).await?;
        }
        let epoch = Instant::now();
        let mut alarm = Box::pin(sleep_until(epoch));
        let mut armed_for = None;
        loop {
            let message = tokio::select! {
                biased;
                Some(message) = queue.recv() => message,
                () = &mut alarm, if armed_for.is_some() => {
                    armed_for = None;
                    Message::Event(Event::Tick)
                }
            };
            let (event, _taken) = self.receive(message);
            let now = epoch.elapsed().as_millis() as u64;
            let call = instance.enter();
            let step = call.exports.pi_mcp_gateway().call_handle(&mut *call.store, now, &event).await?;
            // An alarm that rings early costs one idle step. Moving it on every call would cost more.
            let wake_at = step.wake_at.and_then(|at| epoch.checked_add(Duration::from_millis(at.max(now + 1))));
            if let Some(at) = wake_at.filter(|at| armed_for.is_none_or(|armed| *at < armed)) {
                alarm.as_mut().reset(at);
                armed_for = Some(at);
            }
            step.actions.into_iter().for_each(|action| self.permit(action));
        }
    }

    fn receive(&mut self, message: Message) -> (Event, Option<oneshot::Sender<()>>) {
        match message {
            Message::Read(event, taken) => (event, Some(taken)),
            Message::Open(id, channel, event) => {
                self.channels.insert(id, channel);
                (event, None)
            }
            Message::Event(event) => {
                if let Event::Closed(id) = &event {
                    self.channels.remove(id);
                } else if let Event::Completed((id, _)) = &event {
                    self.orders.remove(id);
                }
                (event, None)
            }
        }
    }

    fn permit(&mut self, action: Action) {
        match action {
            Action::Respond((id, head)) => {
                if let Some(channel) = self.channels.get_mut(&id) {
                    channel.respond(head);
                }
            }
            Action::Write((id, bytes)) => {
                if self.channels.get(&id).is_some_and(|channel| !channel.write(bytes)) {
                    self.channels.remove(&id);
                    let _ = self.messages.send(Message::Event(Event::Closed(id)));
                }
            }
            Action::Close(id) => {
                self.channels.remove(&id);
            }
            Action::Order((id, order)) => self.begin(id, order),
            Action::Cancel(id) => {
                self.orders.remove(&id);
            }
            Action::Answer((id, answer)) => self.services.embedder.answer(id, answer),
        }
    }

    fn begin(&mut self, id: u64, order: Order) {
        let backend = self.backend.clone();
        let messages = self.messages.clone();
        let reporter = self.messages.clone();
        let progress = Box::new(move |text| {
            let _ = reporter.send(Message::Event(Event::Progress((id, text))));
        });
        let work = async move {
            let completion = backend.carry_out(order, progress).await;
            let _ = messages.send(Message::Event(Event::Completed((id, completion))));
        };
        self.orders.insert(id, Task::spawn(work));
    }
}
