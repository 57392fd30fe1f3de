//! Reads JSON-RPC messages out of a line, an event or a body, whatever else is in there.

mod payload;

use std::fmt;
use std::rc::Rc;

use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

pub use self::payload::Json;
use self::payload::Text;
use crate::json;

pub const PARSE_ERROR: i64 = -32700;
pub const INVALID_REQUEST: i64 = -32600;
pub const METHOD_NOT_FOUND: i64 = -32601;
pub const INVALID_PARAMS: i64 = -32602;
pub const INTERNAL_ERROR: i64 = -32603;
pub const HEADER_MISMATCH: i64 = -32020;
pub const MISSING_CAPABILITY: i64 = -32021;
pub const UNSUPPORTED_VERSION: i64 = -32022;
pub const URL_ELICITATION_REQUIRED: i64 = -32042;

/// Each try at a later `{` reads on from there, so their number bounds the work on a long line of noise.
const MAX_STARTS: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub struct RpcError {
    pub code: i64,
    pub message: String,
    pub data: Value,
}

impl RpcError {
    pub fn new(code: i64, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: Value::Null }
    }

    pub fn to_json(&self) -> Value {
        let mut error = serde_json::json!({ "code": self.code, "message": self.message });
        if !self.data.is_null() {
            error["data"] = self.data.clone();
        }
        error
    }

    pub fn read(mut error: Value) -> Self {
        let code = json::plain(&error["code"]).parse().unwrap_or(INTERNAL_ERROR);
        let message = error.get("message").map_or_else(|| json::plain(&error), json::plain);
        Self { code, message, data: error.get_mut("data").map(Value::take).unwrap_or_default() }
    }
}

impl fmt::Display for RpcError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} (MCP error {})", self.message, self.code)?;
        if self.data.is_null() { Ok(()) } else { write!(f, "\n{}", json::plain(&self.data)) }
    }
}

#[derive(Debug)]
pub enum Message {
    /// `id` is `None` if it is missing or cannot be one of ours.
    Response {
        id: Option<u64>,
        answer: Result<Json, RpcError>,
    },
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
}

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    jsonrpc: Option<&'a RawValue>,
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: Option<String>,
    #[serde(borrow)]
    params: Option<&'a RawValue>,
    #[serde(borrow, default, deserialize_with = "even_null")]
    result: Option<&'a RawValue>,
    #[serde(borrow)]
    error: Option<&'a RawValue>,
}

fn even_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    <&RawValue>::deserialize(deserializer).map(Some)
}

/// Whether a request from the server is a question for the user.
pub fn needs_user(method: &str) -> bool {
    matches!(method, "elicitation/create" | "sampling/createMessage")
}

/// Our ids are integers, which some servers give back as strings or floats.
pub fn our_id(id: &Value) -> Option<u64> {
    json::plain(id).parse::<f64>().ok().filter(|n| n.fract() == 0.0 && *n >= 0.0).map(|n| n as u64)
}

/// The messages in `bytes`: none for noise, several for a batch.
pub fn parse(mut bytes: Vec<u8>) -> Vec<Message> {
    json::mend_surrogates(&mut bytes);
    let text = Text::new(match simdutf8::basic::from_utf8(&bytes) {
        // SAFETY: the bytes were checked on the line above.
        Ok(_) => unsafe { String::from_utf8_unchecked(bytes) },
        Err(_) => String::from_utf8_lossy(&bytes).into_owned(),
    });
    let messages = scan(&text);
    let Some(start) = text.whole.find('{').filter(|_| messages.is_empty() && text.whole.contains("\"jsonrpc\"")) else {
        return messages;
    };
    // Without a hollow, since a quote in the noise may have been taken for the start of a string.
    scan(&Text::solid(text.whole[..start].to_owned() + &json::mend_literals(&text.whole[start..])))
}

/// Reads one object after another, which also takes a batch apart and passes over text around them.
fn scan(message: &Rc<Text>) -> Vec<Message> {
    let mut messages = Vec::new();
    let text = message.outline();
    let mut from = 0;
    let mut misses = 0;
    while let Some(start) = text[from..].find('{').map(|offset| from + offset).filter(|_| misses < MAX_STARTS) {
        let mut objects = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Envelope>();
        match objects.next() {
            Some(Ok(envelope)) => {
                let before = &text[from..start];
                let object = &text[start..start + objects.byte_offset()];
                let is_in_noise =
                    misses > 0 || before.contains(|c: char| !c.is_whitespace() && !"[,\u{feff}".contains(c));
                if envelope.jsonrpc.is_some() || (!is_in_noise && is_bare_answer(object)) {
                    messages.extend(classify(envelope, message).filter(|found| !is_in_noise || !is_ours(found)));
                }
                from = start + object.len();
            }
            _ => {
                from = start + 1;
                misses += 1;
            }
        }
    }
    messages
}

/// A JSON log line may have an `id` and an `error` too, so an answer without `jsonrpc` must have nothing else.
fn is_bare_answer(object: &str) -> bool {
    let keys = json::keys(object);
    keys.len() > 1
        && keys.iter().any(|key| key == "id")
        && keys.iter().all(|key| ["id", "result", "error"].contains(&&**key))
}

/// Whether only a client says this. Servers print what they receive, behind a label.
fn is_ours(message: &Message) -> bool {
    match message {
        Message::Request { method, .. } => !matches!(&**method, "ping" | "roots/list") && !needs_user(method),
        Message::Notification { method, .. } => method == "notifications/cancelled",
        Message::Response { answer: Err(error), .. } => error.code == METHOD_NOT_FOUND,
        Message::Response { answer: Ok(result), .. } => {
            result.outline() == "{}"
                || json::keys(result.outline()).iter().any(|key| ["roots", "action", "role"].contains(&&**key))
        }
    }
}

/// The failure of the request that a broken line was meant to answer, if its id is at either end.
pub fn malformed(line: &[u8]) -> Option<Message> {
    let squeezed = |part: &[u8]| String::from_utf8_lossy(part).replace(char::is_whitespace, "");
    let head = squeezed(&line[..line.len().min(80)]);
    let tail = squeezed(&line[line.len().saturating_sub(80)..]);
    let at_head = || head.strip_prefix(r#"{"jsonrpc":"2.0","id":"#)?.split_once(r#","result":"#).map(|(id, _)| id);
    let at_tail = || tail.strip_suffix('}')?.rsplit_once(r#","jsonrpc":"2.0","id":"#).map(|(_, id)| id);
    let id = at_head().or_else(at_tail)?.parse().ok()?;
    let error = RpcError::new(
        PARSE_ERROR,
        "The server answered with something that is not JSON. The call may have taken effect",
    );
    Some(Message::Response { id: Some(id), answer: Err(error) })
}

fn classify(envelope: Envelope, message: &Rc<Text>) -> Option<Message> {
    let value = |raw: Option<&RawValue>| raw.and_then(|raw| json::parse(&message.json(raw))).unwrap_or_default();
    let id = value(envelope.id);
    // Some servers fill in an empty error beside every result.
    let is_blank = |error: &RpcError| ["", "false", "{}"].contains(&&*error.message);
    let has_result = envelope.result.is_some_and(|result| result.get() != "null");
    let error =
        envelope.error.map(|error| RpcError::read(value(Some(error)))).filter(|error| !has_result || !is_blank(error));
    let answer = match (error, envelope.result, envelope.method) {
        (Some(error), ..) => Err(error),
        (None, Some(result), _) => Ok(message.json(result)),
        (None, None, Some(method)) => {
            let params = value(envelope.params);
            return Some(if id.is_null() {
                Message::Notification { method, params }
            } else {
                Message::Request { id, method, params }
            });
        }
        // An encoder that leaves out a null result.
        (None, None, None) if !id.is_null() => Ok(Text::new("null".into()).all()),
        (None, None, None) => return None,
    };
    Some(Message::Response { id: our_id(&id), answer })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mutate;

    fn read(bytes: impl AsRef<[u8]>) -> Vec<String> {
        let describe = |message| match message {
            Message::Response { id, answer: Ok(result) } => format!("{id:?} = {}", &*result),
            Message::Response { id, answer: Err(error) } => format!("{id:?} ! {error}"),
            Message::Request { id, method, .. } => format!("{id} ? {method}"),
            Message::Notification { method, .. } => method,
        };
        parse(bytes.as_ref().to_vec()).into_iter().map(describe).collect()
    }

    #[test]
    fn a_batch_is_taken_apart() {
        let batch = r#"[{"jsonrpc":"2.0","id":1,"result":{}},{"jsonrpc":"2.0","method":"n"},{"jsonrpc":"2.0","id":"a","method":"ping"}]"#;
        assert_eq!(read(batch), ["Some(1) = {}", "n", "\"a\" ? ping"]);
    }

    #[test]
    fn ids_come_back_as_strings_or_floats() {
        assert_eq!(
            read(r#"{"id":"7","result":null,"error":null}{"id":8.0,"result":1}"#),
            ["Some(7) = null", "Some(8) = 1"]
        );
    }

    #[test]
    fn log_lines_are_not_messages() {
        for noise in [r#"{"level":"error","error":"boom"}"#, r#"{"id":3,"method":"GET"}"#, "ready {", "[INFO] up", "7"]
        {
            assert_eq!(read(noise), [""; 0], "{noise}");
        }
    }

    #[test]
    fn logs_of_rows_and_of_our_own_messages_are_not_messages() {
        for noise in [
            r#"{"level":"warn","id":3,"error":"cache miss"}"#,
            r#"[db] row {"id":3,"result":"passed"}"#,
            r#"Received: {"jsonrpc":"2.0","id":3,"method":"tools/call"}"#,
            r#"Received: {"jsonrpc": "2.0", "id": 3, "result": {"roots": []}}"#,
        ] {
            assert_eq!(read(noise), [""; 0], "{noise}");
        }
    }

    #[test]
    fn a_blank_error_or_a_missing_result_is_no_failure() {
        for (members, result) in
            [(r#","result":1,"error":"""#, "1"), (r#","result":1,"error":{"code":0,"message":""}"#, "1"), ("", "null")]
        {
            assert_eq!(read(format!(r#"{{"jsonrpc":"2.0","id":1{members}}}"#)), [format!("Some(1) = {result}")]);
        }
    }

    #[test]
    fn a_broken_answer_fails_its_own_request_and_no_other() {
        let id = |line: &str| {
            malformed(line.as_bytes()).map(|it| matches!(it, Message::Response { id: Some(7), answer: Err(_) }))
        };
        assert_eq!(id(r#"{"jsonrpc": "2.0", "id": 7, "result": {"text": "cut"#), Some(true));
        assert_eq!(id(r#"{"result":{"id":3,"a":'b'},"jsonrpc":"2.0","id":7}"#), Some(true));
        assert_eq!(id(r#"{"jsonrpc":"2.0","id":7,"method":"cut"#), None);
    }

    #[test]
    fn a_message_is_found_behind_noise_on_its_line() {
        assert_eq!(read("\u{feff}\x1b[0mLoading {50%}...{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":2}"), ["Some(1) = 2"]);
    }

    #[test]
    fn bad_bytes_and_python_literals_are_mended() {
        assert_eq!(
            read(b"{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":[\"caf\xe9\",NaN]}"),
            ["Some(1) = [\"caf\u{fffd}\",null]"]
        );
    }

    #[test]
    fn long_strings_are_whole_in_every_part_of_a_message() {
        let long = "a\\n".repeat(5000);
        let batch =
            format!(r#"[{{"id":1,"result":["{long}",1]}},{{"id":2,"error":"{long}"}},{{"id":3,"result":"{long}"}}]"#);
        let error = format!("Some(2) ! {} (MCP error -32603)", "a\n".repeat(5000));
        let expected = [format!(r#"Some(1) = ["{long}",1]"#), error, format!(r#"Some(3) = "{long}""#)];
        assert_eq!(read(&batch), expected);
        assert_eq!(read(format!(r#"5" disk {{"jsonrpc":"2.0","id":3,"result":"{long}"}}"#)), expected[2..]);
    }

    #[test]
    fn an_error_may_be_a_bare_string_and_lack_an_id() {
        assert_eq!(read(r#"{"jsonrpc":"2.0","id":null,"error":"bad"}"#), ["None ! bad (MCP error -32603)"]);
    }

    #[test]
    fn property_every_result_is_valid_json() {
        let samples = [
            r#"{"jsonrpc":"2.0","id":1,"result":{"content":[{"type":"text","text":"a\"b\ud83d\ude00"}]}}"#,
            r#"log [{"jsonrpc":"2.0","id":"2","error":{"code":-1,"message":"m","data":[1]}},{"jsonrpc":"2.0","method":"n","params":{}}]"#,
        ];
        mutate::check(&samples, |bytes, _| {
            for message in parse(bytes.to_vec()) {
                if let Message::Response { answer: Ok(result), .. } = message {
                    assert!(json::parse(&result).is_some(), "{}", &*result);
                }
            }
        });
    }
}
