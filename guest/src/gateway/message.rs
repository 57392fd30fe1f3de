//! A client's JSON-RPC message. A client is held to the standard, as a server is not.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::connection::jsonrpc::{self, RpcError};
use crate::json;

const META_PREFIX: &str = "io.modelcontextprotocol/";

pub enum Message {
    /// `id` is JSON.
    Request {
        id: String,
        request: Request,
    },
    Notification(Request),
    Response {
        id: Value,
        answer: Result<Value, RpcError>,
    },
}

pub struct Request {
    pub method: String,
    /// Left as text, so that arguments reach the server as they were written.
    params: BTreeMap<String, Box<RawValue>>,
    pub meta: Value,
}

#[derive(Deserialize)]
struct Envelope {
    id: Option<Value>,
    method: Option<String>,
    params: Option<BTreeMap<String, Box<RawValue>>>,
    result: Option<Value>,
    error: Option<Value>,
}

/// `None` for an empty line.
pub fn parse(mut bytes: Vec<u8>) -> Result<Option<Message>, RpcError> {
    json::mend_surrogates(&mut bytes);
    let invalid = |why: &str| RpcError::new(jsonrpc::INVALID_REQUEST, why);
    let envelope: Envelope = match bytes.trim_ascii() {
        [] => return Ok(None),
        [b'[', ..] => return Err(invalid("Batches are not supported; send one message at a time")),
        text => serde_json::from_slice(text).map_err(|error| match error.is_data() {
            true => invalid(&error.to_string()),
            false => RpcError::new(jsonrpc::PARSE_ERROR, format!("Not JSON: {error}")),
        })?,
    };
    let Some(method) = envelope.method else {
        let id = envelope.id.filter(|_| envelope.result.is_some() || envelope.error.is_some());
        let answer = envelope.error.map_or(Ok(envelope.result.unwrap_or_default()), |error| Err(RpcError::read(error)));
        return Ok(Some(Message::Response { id: id.ok_or_else(|| invalid("A message needs a method"))?, answer }));
    };
    let mut params = envelope.params.unwrap_or_default();
    let meta = params.remove("_meta").and_then(|meta| json::parse(meta.get())).unwrap_or_default();
    let request = Request { method, params, meta };
    Ok(Some(match envelope.id {
        Some(id) => Message::Request { id: id.to_string(), request },
        None => Message::Notification(request),
    }))
}

pub fn too_large() -> RpcError {
    RpcError::new(jsonrpc::INVALID_REQUEST, "The message is larger than 64 MiB")
}

pub fn meta_key(name: &str) -> String {
    format!("{META_PREFIX}{name}")
}

impl Request {
    pub fn raw(&self, name: &str) -> Option<&str> {
        self.params.get(name).map(|raw| raw.get()).filter(|raw| *raw != "null")
    }

    pub fn value(&self, name: &str) -> Value {
        self.raw(name).and_then(json::parse).unwrap_or_default()
    }

    pub fn text(&self, name: &str) -> Result<String, RpcError> {
        let missing = || RpcError::new(jsonrpc::INVALID_PARAMS, format!("{} needs \"{name}\", a string", self.method));
        self.raw(name).and_then(|raw| serde_json::from_str(raw).ok()).ok_or_else(missing)
    }

    /// One of the members of `_meta` that the stateless revision defines.
    pub fn standard_meta(&self, name: &str) -> &Value {
        &self.meta[meta_key(name)]
    }

    /// Those of these members that it has, as JSON, each behind a comma.
    pub fn members(&self, names: &[&str]) -> String {
        let member = |name: &&str| Some(format!(",\"{name}\":{}", self.raw(name)?.replace(['\n', '\r'], " ")));
        names.iter().filter_map(member).collect()
    }
}
