//! What a holder and its clients add to MCP, so that a shared server seems to each like one of its own.

use serde_json::{Value, json};

use crate::wit::dialogs::{Answer, Choice};
use crate::{json, text};

/// The server has failed, and the message says how and what to do.
pub const SERVER_FAILED: i64 = -32099;
/// In the `_meta` of a result: what the holder says about it.
pub const NOTES: &str = "pi-mcp-wasm/notes";
/// In the `_meta` of an elicitation: it is one choice, to be put as it is.
const CHOICE: &str = "pi-mcp-wasm/choice";

/// One of our own questions as the parameters of an elicitation, which any client can show.
pub fn elicitation(choice: &Choice) -> Value {
    let field = json!({ "type": "string", "title": "Answer", "enum": choice.options });
    let schema = json!({ "type": "object", "properties": { "answer": field }, "required": ["answer"] });
    json!({ "message": choice.title, "requestedSchema": schema, "_meta": { CHOICE: true } })
}

pub fn choice_in(params: &Value) -> Option<Choice> {
    let options = json::strings(&params["requestedSchema"]["properties"]["answer"]["enum"]);
    let options = options.take(10).map(|option| text::line(option, 100)).collect();
    let title = text::clean(params["message"].as_str()?, 2000);
    (params["_meta"][CHOICE] == true).then_some(Choice { title, options })
}

pub fn result_of(chosen: &str) -> Value {
    json!({ "action": "accept", "content": { "answer": chosen } })
}

pub fn answer_in(result: &Value) -> Answer {
    let chosen = result["content"]["answer"].as_str().filter(|_| result["action"] == "accept");
    chosen.map_or(Answer::Dismissed, |chosen| Answer::Text(chosen.to_owned()))
}
