//! The least of MCP, for the servers that have no library for it.

use serde_json::{Value, json};

/// `None` for a notification.
pub fn answer(request: &[u8]) -> Option<String> {
    let request: Value = serde_json::from_slice(request).ok()?;
    let result = match request["method"].as_str()? {
        "initialize" => json!({
            "protocolVersion": "2025-11-25",
            "capabilities": { "tools": {} },
            "serverInfo": { "name": "components", "version": "1" },
        }),
        "tools/list" => json!({ "tools": [{
            "name": "do",
            "inputSchema": { "type": "object", "properties": { "words": { "type": "array", "items": { "type": "string" } } } },
        }] }),
        "tools/call" => {
            let words: Vec<String> = serde_json::from_value(request["params"]["arguments"]["words"].clone()).ok()?;
            let outcome = crate::act(&words);
            json!({ "isError": outcome.is_err(), "content": [{ "type": "text", "text": outcome.unwrap_or_else(|why| why) }] })
        }
        _ => json!({}),
    };
    Some(json!({ "jsonrpc": "2.0", "id": request.get("id")?, "result": result }).to_string())
}
