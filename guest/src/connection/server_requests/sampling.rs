//! A server's request to use the embedder's model.

use serde_json::{Value, json};

use crate::connection::io::Io;
use crate::connection::jsonrpc::{self, RpcError};
use crate::wit::dialogs::{Answer, Dialog, Sample, Turn};
use crate::{json, text};

const DEFAULT_SAMPLE_TOKENS: u32 = 4096;
/// The code that the specification's example uses when the user says no.
const USER_REJECTED: i64 = -1;

pub fn refusal() -> RpcError {
    RpcError::new(USER_REJECTED, "The user did not allow sampling")
}

fn blocks(message: &Value) -> &[Value] {
    message["content"].as_array().map_or(std::slice::from_ref(&message["content"]), Vec::as_slice)
}

pub async fn sample(io: &Io, params: &Value) -> Result<Value, RpcError> {
    if !json::items(&params["tools"]).is_empty() {
        return Err(RpcError::new(jsonrpc::INVALID_PARAMS, "Sampling with tools is not supported"));
    }
    if json::items(&params["messages"]).iter().flat_map(blocks).any(|block| block["type"] == "audio") {
        return Err(RpcError::new(jsonrpc::INVALID_PARAMS, "Sampling with audio is not supported"));
    }
    let shown = |value: &Value| value.as_str().map(|text| text::clean(text, usize::MAX));
    let turn = |message: &Value| {
        let blocks = blocks(message);
        let image = |block: &Value| {
            (block["type"] == "image").then_some((shown(json::field(block, "mimeType"))?, shown(&block["data"])?))
        };
        Turn {
            from_user: message["role"] != "assistant",
            text: blocks.iter().filter_map(|block| shown(&block["text"])).collect::<Vec<_>>().join("\n"),
            images: blocks.iter().filter_map(image).collect(),
        }
    };
    let request = Sample {
        system: shown(json::field(params, "systemPrompt")),
        turns: json::items(&params["messages"]).iter().map(turn).collect(),
        max_tokens: json::field(params, "maxTokens")
            .as_u64()
            .and_then(|n| n.try_into().ok())
            .unwrap_or(DEFAULT_SAMPLE_TOKENS),
    };
    match io.ask(Dialog::Sample(request)).await {
        Answer::Sampled(reply) => Ok(json!({
            "role": "assistant",
            "model": reply.model,
            "content": { "type": "text", "text": reply.text },
            "stopReason": if reply.cut_short { "maxTokens" } else { "endTurn" },
        })),
        Answer::Failed(why) => Err(RpcError::new(jsonrpc::INTERNAL_ERROR, why)),
        _ => Err(refusal()),
    }
}
