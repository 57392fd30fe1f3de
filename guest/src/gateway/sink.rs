//! Where messages for a client go: a stream of lines, or the response to one HTTP request.

use std::cell::Cell;
use std::rc::Rc;

use serde_json::{Value, json};

use super::io::Io;
use crate::connection::jsonrpc::RpcError;
use crate::wit::gateway::{Action, HttpHead};

/// A result as JSON, or an error.
pub type Reply = Result<String, RpcError>;

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Lines,
    /// Nothing has been sent, so a reply can be plain JSON with a status of its own.
    Undecided,
    Events,
}

pub struct Sink {
    pub channel: u64,
    io: Rc<Io>,
    form: Cell<Form>,
    /// Sent with the head.
    session: Option<String>,
}

impl Sink {
    pub fn stream(io: &Rc<Io>, channel: u64) -> Rc<Self> {
        Rc::new(Self { channel, io: io.clone(), form: Form::Lines.into(), session: None })
    }

    pub fn response(io: &Rc<Io>, channel: u64, session: Option<String>) -> Rc<Self> {
        Rc::new(Self { channel, io: io.clone(), form: Form::Undecided.into(), session })
    }

    pub fn notify(&self, method: &str, params: &Value) {
        self.send(&json!({ "jsonrpc": "2.0", "method": method, "params": params }));
    }

    pub fn send(&self, message: &Value) {
        self.begin_events();
        self.write(&[&message.to_string()]);
    }

    /// `id` is JSON. It ends an HTTP response, which gets `status` if it has not begun.
    pub fn reply(&self, id: &str, reply: Reply, status: u16) {
        if self.form.get() == Form::Undecided {
            self.respond(status, Some("application/json"));
        }
        let (member, value) = reply.map_or_else(|error| ("error", error.to_json().to_string()), |it| ("result", it));
        self.write(&[r#"{"jsonrpc":"2.0","id":"#, id, ",\"", member, "\":", &value, "}"]);
        self.end();
    }

    /// Ends an HTTP response that has no message.
    pub fn end_with(&self, status: u16) {
        if self.form.get() == Form::Undecided {
            self.respond(status, None);
        }
        self.end();
    }

    pub fn begin_events(&self) {
        if self.form.get() == Form::Undecided {
            self.respond(200, Some("text/event-stream"));
            self.form.set(Form::Events);
        }
    }

    fn end(&self) {
        if self.form.get() != Form::Lines {
            self.io.act(Action::Close(self.channel));
        }
    }

    fn respond(&self, status: u16, content_type: Option<&str>) {
        let headers = [
            ("cache-control", Some("no-store")),
            ("content-type", content_type),
            ("mcp-session-id", self.session.as_deref()),
        ];
        let headers = headers.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())));
        self.io.act(Action::Respond((self.channel, HttpHead { status, headers: headers.collect() })));
    }

    fn write(&self, parts: &[&str]) {
        let (before, after) = if self.form.get() == Form::Events { ("data: ", "\n\n") } else { ("", "\n") };
        let mut bytes = [&[before], parts, &[after]].concat().concat().into_bytes();
        // In JSON a line break is only space, and here it would end the message.
        let end = bytes.len() - after.len();
        for at in memchr::memchr2_iter(b'\n', b'\r', &bytes[..end]).collect::<Vec<_>>() {
            bytes[at] = b' ';
        }
        self.io.act(Action::Write((self.channel, bytes)));
    }
}
