//! The stdio transport: one message a line, among whatever else the process prints.

use std::rc::Rc;

use futures::StreamExt;

use super::inbox::Inbox;
use super::lines::Lines;
use crate::connection::failure::Failure;
use crate::connection::io::{Io, Run};
use crate::connection::jsonrpc;
use crate::executor::Task;
use crate::wit::process::ProcessEvent;

/// How long output must rest before a line without its newline is tried as a message.
const SETTLE_MS: u64 = 50;

pub struct Stdio {
    io: Rc<Io>,
    run: u64,
    _reader: Task,
}

impl Stdio {
    pub fn open(io: &Rc<Io>, inbox: Inbox) -> Self {
        let run = io.run();
        let reader_io = io.clone();
        let id = run.id;
        let reader = io.spawn(async move { inbox.end(read(&reader_io, run, &inbox).await) });
        Self { io: io.clone(), run: id, _reader: reader }
    }

    pub fn send(&self, mut body: String) {
        body.push('\n');
        self.io.write(self.run, body.into_bytes());
    }
}

async fn read(io: &Io, mut run: Run, inbox: &Inbox) -> Failure {
    let mut lines = Lines::default();
    let deliver = |frame: Vec<u8>| {
        let if_broken = jsonrpc::malformed(&frame);
        let messages = jsonrpc::parse(frame);
        if_broken.filter(|_| messages.is_empty()).into_iter().chain(messages).for_each(|message| inbox.put(message));
    };
    // Trying again only after the line has doubled keeps the work linear.
    let mut tried_bytes = 0;
    loop {
        let events = match lines.unfinished().filter(|line| line.len() >= 2 * tried_bytes) {
            None => run.events.next().await,
            Some(line) => match io.within(SETTLE_MS, run.events.next()).await {
                Some(event) => event,
                None if jsonrpc::parse(line.to_vec()).is_empty() => {
                    tried_bytes = line.len();
                    continue;
                }
                None => {
                    deliver(lines.take());
                    tried_bytes = 0;
                    continue;
                }
            },
        };
        match events {
            Some(ProcessEvent::Stdout(bytes)) => {
                let frame = |frame| {
                    tried_bytes = 0;
                    deliver(frame);
                };
                if let Err(too_large) = lines.push(&bytes, frame) {
                    return too_large.into();
                }
            }
            Some(ProcessEvent::Exited(exit)) => {
                // A line that the exit cut short is better explained by the exit.
                jsonrpc::parse(lines.take()).into_iter().for_each(|message| inbox.put(message));
                return Failure::Exited { status: exit.status, stderr_tail: exit.stderr_tail };
            }
            Some(ProcessEvent::NotStarted(why)) => return Failure::NotStarted(why),
            None => return Failure::Closed,
        }
    }
}
