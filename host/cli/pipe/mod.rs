//! Serves a [`Bridge`] over stdin and stdout. The shim is the other end.

mod lines;
mod messages;
mod requests;
mod typescript;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use pi_mcp::wit::catalog::Reader;
use pi_mcp::wit::servers::Surface;
use pi_mcp::{Bridge, Options};
use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use self::messages::{FromHost, ToHost};
use self::requests::Order;
pub use self::typescript::protocol;
use crate::{signals, streams, terminal};

/// Events come from other threads too, and the lock keeps them out of a line's pieces.
#[derive(Clone)]
struct Outbox(Arc<Mutex<mpsc::UnboundedSender<Vec<u8>>>>);

impl Outbox {
    fn send(&self, message: FromHost) {
        let id = if let FromHost::Done(id, _) = message { Some(id) } else { None };
        match (lines::write(message), id) {
            (Ok(pieces), _) => {
                let sender = self.0.lock().unwrap_or_else(PoisonError::into_inner);
                pieces.into_iter().for_each(|piece| drop(sender.send(piece)));
            }
            (Err(error), Some(id)) => self.send(FromHost::Failed(id, error.to_string())),
            (Err(_), None) => {}
        }
    }
}

/// Runs until stdin ends, which it also does when pi is killed.
pub async fn serve(options: Options, excluded: Vec<String>) -> anyhow::Result<()> {
    let (input, output) = streams::standard()?;
    let (sender, pieces) = mpsc::unbounded_channel();
    let outbox = Outbox(Arc::new(sender.into()));
    let events = outbox.clone();
    tokio::spawn(pi_mcp::feed(pieces, output));
    let options = Options { surface: Surface::Pi, reader: Reader::Model, registers_tools: true, excluded, ..options };
    let bridge = Arc::new(Bridge::start(options, move |event| events.send(FromHost::Event(event)))?);
    // A task, because waking the future that the runtime blocks on costs a system call.
    let mut reader = tokio::spawn(read(bridge.clone(), input, outbox));
    let ended = tokio::select! {
        ended = &mut reader => ended,
        () = signals::interrupted() => Ok(()),
    };
    reader.abort();
    bridge.close().await;
    Ok(ended?)
}

async fn read(bridge: Arc<Bridge>, input: impl AsyncRead + Unpin, outbox: Outbox) {
    let mut input = BufReader::with_capacity(64 << 10, input);
    let mut tasks = JoinSet::new();
    let mut open = HashMap::new();
    loop {
        let mut line = Vec::new();
        // A read error is pi's end too.
        if input.read_until(b'\n', &mut line).await.is_err() || !line.ends_with(b"\n") {
            return;
        }
        match lines::read(line) {
            Ok(ToHost::Request(id, order)) => {
                open.insert(id, tasks.spawn(answer(bridge.clone(), id, order, outbox.clone())));
            }
            Ok(ToHost::Cancel(id)) => open.remove(&id).iter().for_each(|task| task.abort()),
            Ok(ToHost::Answer(id, answer)) => bridge.answer(id, answer),
            Err((line, error)) => refuse(&line, &error, &outbox),
        }
        while let Some(finished) = tasks.try_join_next() {
            if let Ok(id) = finished {
                open.remove(&id);
            }
        }
    }
}

async fn answer(bridge: Arc<Bridge>, id: u64, order: Order, outbox: Outbox) -> u64 {
    let reporter = outbox.clone();
    match requests::perform(&bridge, order, move |text| reporter.send(FromHost::Progress(id, text))).await {
        Ok(reply) => outbox.send(FromHost::Done(id, reply)),
        Err(error) => outbox.send(FromHost::Failed(id, error.to_string())),
    }
    id
}

/// A line that cannot be read fails its own request, if it has one, and nothing else.
fn refuse(line: &[u8], error: &serde_json::Error, outbox: &Outbox) {
    let why = format!("The MCP host could not read a request ({error}).");
    let id = || {
        let digits = line.strip_prefix(br#"{"Request":["#)?.split(|byte| *byte == b',').next()?;
        str::from_utf8(digits).ok()?.parse().ok()
    };
    match id() {
        Some(id) => outbox.send(FromHost::Failed(id, why)),
        None => terminal::remark(&why),
    }
}
