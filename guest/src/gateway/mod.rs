//! The gateway role: MCP's server side.
//!
//! A `message` comes from a stream or over `http`. `requests` makes an `exchange` of each request, and one of the
//! `methods` answers it by giving the host orders. `questions` and `notifications` go the other way.

mod addressee;
mod client;
mod exchange;
mod http;
mod io;
mod message;
mod methods;
mod notifications;
mod questions;
mod requests;
mod sink;
mod state;

use std::collections::BTreeMap;
use std::rc::Rc;

use futures::executor::LocalPool;
use futures::future::join_all;

use self::client::Client;
use self::io::Io;
use self::sink::Sink;
use self::state::State;
use crate::connection::Lines;
use crate::executor::Task;
use crate::wit::gateway::{Action, Event, Scope, Step};

const LAST_ANSWERS_MS: u64 = 10_000;

struct Stream {
    lines: Lines,
    client: Rc<Client>,
    sink: Rc<Sink>,
}

pub struct Gateway {
    pool: LocalPool,
    state: Rc<State>,
    streams: BTreeMap<u64, Stream>,
    /// The latest look at the offer.
    comparison: Option<Task>,
}

impl Gateway {
    pub fn new(scope: Scope) -> Self {
        let pool = LocalPool::new();
        let state = State::new(Io::new(pool.spawner()), scope);
        Self { pool, state, streams: BTreeMap::new(), comparison: None }
    }

    pub fn handle(&mut self, now: u64, event: Event) -> Step {
        let state = self.state.clone();
        state.io.advance(now);
        match event {
            Event::Opened(channel) => self.open(channel),
            Event::Bytes((channel, bytes)) => self.read(channel, &bytes),
            Event::Http((channel, request)) => http::receive(&state, channel, request),
            Event::Ended(channel) => self.finish(channel),
            Event::Closed(channel) => self.close(channel),
            Event::Progress((order, progress)) => state.io.deliver_progress(order, &progress),
            Event::Completed((order, completion)) => state.io.deliver_completion(order, completion),
            Event::Ask((id, question)) => questions::begin(&state, id, question),
            Event::Withdraw(id) => {
                state.questions.borrow_mut().remove(&id);
            }
            Event::Notify((server, notification)) => notifications::relay(&state, &server, &notification),
            Event::Changed => self.comparison = Some(state.io.spawn(notifications::compare_offer(state.clone()))),
            Event::Tick => {}
        }
        self.pool.run_until_stalled();
        Step { actions: state.io.take_actions(), wake_at: state.io.next_deadline() }
    }

    fn open(&mut self, channel: u64) {
        let sink = Sink::stream(&self.state.io, channel);
        let client = Client::new(Some(sink.clone()));
        self.state.clients.borrow_mut().push(client.clone());
        self.streams.insert(channel, Stream { lines: Lines::default(), client, sink });
    }

    fn read(&mut self, channel: u64, bytes: &[u8]) {
        let Some(Stream { lines, client, sink }) = self.streams.get_mut(&channel) else { return };
        let receive = |line: Vec<u8>| match message::parse(line) {
            Ok(Some(message)) => requests::receive(&self.state, client, sink, message),
            Ok(None) => {}
            Err(error) => sink.reply("null", Err(error), 400),
        };
        if lines.push(bytes, receive).is_err() {
            sink.reply("null", Err(message::too_large()), 413);
            self.state.io.act(Action::Close(channel));
            self.close(channel);
        }
    }

    /// Requests that were piped in still get their answers. A holder's client has died, and wants none.
    fn finish(&self, channel: u64) {
        let Some(Stream { client, .. }) = self.streams.get(&channel) else { return };
        let mut open = self.state.exchanges();
        open.retain(|it| Rc::ptr_eq(&it.client, client) && it.request.method != "subscriptions/listen");
        let patience = if self.state.is_holder() { 0 } else { LAST_ANSWERS_MS };
        let io = self.state.io.clone();
        self.state.io.detach(async move {
            io.within(patience, join_all(open.iter().map(|exchange| exchange.ended()))).await;
            io.act(Action::Close(channel));
        });
    }

    fn close(&mut self, channel: u64) {
        match self.streams.remove(&channel) {
            Some(stream) => self.state.forget(&stream.client),
            None => http::close(&self.state, channel),
        }
    }
}
