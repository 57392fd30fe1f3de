//! The two HTTP transports against a scripted server.

use serde_json::{Value, json};

use super::settings;
use super::simulation::{Scripted, Simulation};
use crate::wit::connection::{Action, Event, Fault, Operation, Outcome, Preparation, Request, ToolCall};
use crate::wit::http::{self, Chunk, Head, Method};
use crate::wit::reports::Command;
use crate::wit::servers::Transport;

/// A request as the server got it.
struct Seen {
    id: u64,
    at: u64,
    request: http::Request,
    message: Value,
}

impl Seen {
    /// Its JSON-RPC method, or else its HTTP method.
    fn name(&self) -> &str {
        self.message["method"].as_str().unwrap_or(if self.request.method == Method::Get { "GET" } else { "DELETE" })
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.request.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    fn answer(&self) -> String {
        let result = json!({ "capabilities": {}, "tools": [{ "name": "t" }], "content": [] });
        json!({ "jsonrpc": "2.0", "id": self.message["id"], "result": result }).to_string()
    }
}

fn reply(status: u16, headers: &[(&str, &str)], body: &str) -> Chunk {
    let headers = headers.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect();
    Chunk { head: Some(Head { status, headers }), body: body.into(), end: Some(Ok(())) }
}

fn usual(seen: &Seen) -> Option<Chunk> {
    Some(match seen.name() {
        "GET" => reply(405, &[], ""),
        _ if seen.message["id"].is_null() => reply(202, &[], ""),
        _ => reply(200, &[("mcp-session-id", "one")], &seen.answer()),
    })
}

struct Rig {
    simulation: Simulation,
    /// `None` leaves a request unanswered.
    script: fn(&Seen) -> Option<Chunk>,
    seen: Vec<Seen>,
    outcomes: Vec<Outcome>,
}

impl Scripted for Rig {
    fn simulation(&mut self) -> &mut Simulation {
        &mut self.simulation
    }

    fn dispatch(&mut self, action: Action) -> Option<Event> {
        match action {
            Action::Fetch((id, request)) => {
                let message = serde_json::from_slice(&request.body).unwrap_or_default();
                let seen = Seen { id, at: self.simulation.now, request, message };
                let chunk = (self.script)(&seen);
                self.seen.push(seen);
                return chunk.map(|chunk| Event::Http((id, chunk)));
            }
            Action::Finish((_, outcome)) => self.outcomes.push(outcome),
            _ => {}
        }
        None
    }
}

impl Rig {
    fn new(transport: Transport, script: fn(&Seen) -> Option<Chunk>) -> Self {
        let simulation = Simulation::new(settings(transport));
        let mut rig = Self { simulation, script, seen: Vec::new(), outcomes: Vec::new() };
        rig.handle(Event::Command(Command::Connect));
        rig
    }

    fn call(&mut self, id: u64) {
        let call = ToolCall { tool: "t".into(), arguments_json: "{}".into(), preparation: Preparation::Settled };
        self.handle(Event::Call((
            id,
            Request { operation: Operation::CallTool(call), timeout_ms: None, whole: false },
            None,
        )));
    }

    fn times(&self, name: &str) -> Vec<u64> {
        self.seen.iter().filter(|seen| seen.name() == name).map(|seen| seen.at).collect()
    }

    fn last(&self, name: &str) -> &Seen {
        self.seen.iter().rfind(|seen| seen.name() == name).unwrap()
    }
}

#[test]
fn a_busy_server_is_tried_again_when_it_says_and_after_an_hour_at_most() {
    let mut rig = Rig::new(Transport::Http, |_| Some(reply(429, &[("retry-after", "90")], "")));
    rig.wait(200_000);
    assert_eq!(rig.times("initialize"), [0, 90_000, 180_000]);
    let mut rig = Rig::new(Transport::Http, |_| Some(reply(503, &[("retry-after", "1800000000")], "")));
    rig.wait(4_000_000);
    assert_eq!(rig.times("initialize"), [0, 3_600_000]);
}

#[test]
fn a_cut_stream_is_resumed_after_the_servers_delay_and_the_call_is_not_sent_again() {
    let mut rig = Rig::new(Transport::Http, |seen| match seen.name() {
        "tools/call" => Some(reply(200, &[], "id: 7\nretry: 300\ndata:\n\n")),
        "GET" if seen.header("last-event-id") == Some("7") => None,
        _ => usual(seen),
    });
    rig.call(1);
    rig.wait(1000);
    assert_eq!(rig.times("GET"), [0, 300]);
    let answer = reply(200, &[], &format!("data: {}\n\n", rig.last("tools/call").answer()));
    rig.handle(Event::Http((rig.last("GET").id, answer)));
    assert_eq!(rig.outcomes[0].fault, None);
    assert_eq!(rig.times("tools/call"), [0]);
}

#[test]
fn a_call_without_an_answer_is_cancelled_at_its_timeout() {
    let mut rig = Rig::new(Transport::Http, |seen| usual(seen).filter(|_| seen.name() != "tools/call"));
    rig.call(1);
    rig.wait(100_000);
    assert_eq!(rig.times("notifications/cancelled"), [60_000]);
    assert_eq!(rig.outcomes[0].fault, Some(Fault::Timeout));
}

#[test]
fn calls_past_256_wait_and_their_timeouts_with_them() {
    let mut rig = Rig::new(Transport::Http, |seen| usual(seen).filter(|_| seen.name() != "tools/call"));
    (0..257).for_each(|id| rig.call(id));
    rig.wait(119_000);
    assert_eq!(rig.times("tools/call")[255..], [0, 60_000]);
    assert_eq!(rig.outcomes.len(), 256);
}

#[test]
fn a_legacy_server_is_posted_to_where_it_says_and_is_reconnected_when_its_stream_ends() {
    let mut rig = Rig::new(Transport::Sse, |seen| match seen.name() {
        "GET" => Some(Chunk { end: None, ..reply(200, &[], "event: endpoint\ndata: /messages\n\n") }),
        _ => usual(seen),
    });
    assert_eq!(rig.last("tools/list").request.target, "/messages");
    rig.wait(5000);
    rig.handle(Event::Http((rig.last("GET").id, Chunk { head: None, body: Vec::new(), end: Some(Ok(())) })));
    rig.wait(5000);
    assert_eq!(rig.times("initialize"), [0, 6000]);
}
