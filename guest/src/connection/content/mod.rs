//! Turns a result into what the model is shown: all of it, and nothing twice.

mod encoded;
mod image;
mod media;

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;

use self::media::Media;
use super::jsonrpc::Json;
use crate::json::{self, Fields};
use crate::text;
use crate::wit::connection::{Block, Fault, Outcome};

/// Providers refuse a request with many images, and each stays in the history.
const MAX_IMAGES: usize = 20;

const RESULT_FIELDS: [&str; 5] = ["content", "structuredContent", "isError", "resultType", "_meta"];

const ESCAPES_NOTE: &str = "Control characters in this result are shown as \\u00XX escapes. The original has the \
    characters themselves.";

#[derive(Default)]
pub struct Content {
    blocks: Vec<Block>,
    images: usize,
    has_escapes: bool,
    has_links: bool,
}

pub fn failed(fault: Fault, message: &str) -> Outcome {
    Content::default().finish(message, Some(fault), None)
}

/// An outcome that is data for the embedder, and is its own text for the model.
pub fn data(value: &Value) -> Outcome {
    let json = value.to_string();
    Content::default().finish(&json.clone(), None, Some(json))
}

/// An outcome that is only for an MCP client.
pub fn raw(json: &str) -> Outcome {
    Outcome { blocks: Vec::new(), notes: Vec::new(), fault: None, whole_json: Some(json.to_owned()), has_links: false }
}

impl Content {
    pub fn of_tool_result(mut self, raw: &Json, whole: bool) -> Outcome {
        let fields = Fields::of(raw.outline());
        let structured = fields.raw("structuredContent").map(|part| raw.part(part));
        let mut content = fields.value("content");
        raw.fill(&mut content);
        let has_content = content.as_array().map_or(!content.is_null(), |blocks| !blocks.is_empty());
        let has_foreign_fields = fields.has_other_than(&RESULT_FIELDS);
        let is_standard = content.is_array();
        let mut blocks = match content {
            Value::Array(blocks) if has_content || structured.is_some() || !has_foreign_fields => blocks,
            lone if has_content && !has_foreign_fields => vec![lone],
            _ if fields.raw("content").is_none() && structured.is_some() => Vec::new(),
            _ if matches!(&**raw, "{}" | "null") => Vec::new(),
            // Not a tool result at all, but it is what the tool said.
            _ => vec![(**raw).into()],
        };
        let is_error = fields.spellings("isError").any(|flag| matches!(flag.get(), "true" | "\"true\""));
        let fault = is_error.then_some(Fault::Tool);
        let whole_json = whole.then(|| whole_result(raw, (!is_standard).then_some(&blocks), is_error));
        let structured = structured.filter(|structured| !repeats(structured, &blocks));
        blocks.iter_mut().for_each(|block| self.push(block));
        structured.into_iter().for_each(|structured| self.push_text((*structured).to_owned()));
        self.finish(
            if fault.is_some() { "The tool failed without saying why." } else { "(no output)" },
            fault,
            whole_json,
        )
    }

    pub fn finish(mut self, if_empty: &str, fault: Option<Fault>, whole_json: Option<String>) -> Outcome {
        if self.blocks.is_empty() {
            self.push_text(if_empty.to_owned());
        }
        let notes = self.has_escapes.then(|| ESCAPES_NOTE.to_owned()).into_iter().collect();
        Outcome { blocks: self.blocks, notes, fault, whole_json, has_links: self.has_links }
    }

    pub fn push_text(&mut self, text: String) {
        let escaped = text::escape_controls(&text);
        self.has_escapes |= escaped.has_escapes;
        let shown = match escaped.text {
            Cow::Borrowed(_) => text,
            Cow::Owned(shown) => shown,
        };
        // Providers refuse an empty text block.
        if !shown.is_empty() {
            self.blocks.push(Block::Text(shown.into_bytes()));
        }
    }

    /// Adds a content block, taking its text.
    pub fn push(&mut self, block: &mut Value) {
        let field = |block: &Value, key: &str| json::field(block, key).as_str().map(|value| text::line(value, 2000));
        match (block["type"].as_str(), block["data"].as_str()) {
            (Some(kind @ ("image" | "audio")), Some(_)) => {
                let what = if kind == "image" { "Image" } else { "Audio" };
                self.push_encoded(take_text(&mut block["data"]), json::field(block, "mimeType"), what);
            }
            (Some("resource"), _) if block["resource"].is_object() => self.push_resource(&mut block["resource"], true),
            (Some("resource_link"), _) => {
                let details: Vec<_> =
                    ["name", "title", "mimeType", "description"].iter().filter_map(|key| field(block, key)).collect();
                self.has_links = true;
                let uri = block["uri"].as_str().unwrap_or("");
                self.push_text(format!("[Resource {uri} ({})]", details.join(", ")));
            }
            (Some("text") | None, _) if block.get("text").is_some() => self.push_text(take_text(&mut block["text"])),
            _ => self.push_text(take_text(block)),
        }
    }

    pub fn push_resource(&mut self, resource: &mut Value, named: bool) {
        let uri = text::line(resource["uri"].as_str().unwrap_or("Resource"), 2000);
        if named {
            self.push_text(format!("[Resource {uri}]"));
        }
        self.push_text(resource.get_mut("text").map(take_text).unwrap_or_default());
        if resource["blob"].as_str().is_some_and(|blob| !blob.is_empty()) {
            self.push_encoded(take_text(&mut resource["blob"]), json::field(resource, "mimeType"), &uri);
        }
    }

    fn push_encoded(&mut self, encoded: String, mime_type: &Value, what: &str) {
        let mime_type = text::line(mime_type.as_str().unwrap_or("unknown type"), 100);
        match media::decode(encoded, &mime_type, what, self.images < MAX_IMAGES) {
            Media::Text(text) => self.push_text(text),
            Media::Block(block) => {
                self.images += usize::from(matches!(block, Block::Image(_)));
                self.blocks.push(block);
            }
        }
    }
}

fn take_text(value: &mut Value) -> String {
    match value.take() {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// Whether the blocks already say all that the structured content does. SDKs repeat it as JSON text, or
/// wrap the text or the blocks themselves in an object of one member.
fn repeats(structured: &str, blocks: &[Value]) -> bool {
    let texts: Vec<&str> = blocks.iter().filter_map(|block| block["text"].as_str()).collect();
    if blocks.is_empty() || texts.contains(&structured) {
        return !blocks.is_empty();
    }
    // Escapes and indentation do not make a copy this much longer, so a summary needs no closer look.
    let is_far_longer = structured.len() / 16 > texts.iter().map(|text| text.len() + 64).sum();
    if is_far_longer && texts.len() == blocks.len() {
        return false;
    }
    let Some(structured) = json::parse(structured) else { return false };
    let says = |text: &str, value: &Value| value == text || json::parse(text).is_some_and(|parsed| parsed == *value);
    let is_said = |value: &Value| {
        let items = json::items(value);
        texts.iter().any(|text| says(text, value))
            || items == blocks
            || (!items.is_empty()
                && items.len() == texts.len()
                && texts.iter().zip(items).all(|(text, item)| says(text, item)))
    };
    let wrapped =
        structured.as_object().filter(|members| members.len() == 1).and_then(|members| members.values().next());
    structured.as_object().is_some_and(|members| members.is_empty())
        || is_said(&structured)
        || wrapped.is_some_and(is_said)
}

/// The result for a script: as the server sent it, less `_meta`, with `content` always an array, and with the
/// fields that a script reads in their standard spelling.
fn whole_result(raw: &Json, mended_blocks: Option<&Vec<Value>>, is_error: bool) -> String {
    let holds = |needle: &str| memchr::memmem::find(raw.outline().as_bytes(), needle.as_bytes()).is_some();
    if mended_blocks.is_none() && !is_error && !holds("\"_meta\"") && !holds("\"structured_content\"") {
        return (**raw).to_owned();
    }
    let mut members: BTreeMap<String, Box<RawValue>> = serde_json::from_str(raw).unwrap_or_default();
    members.remove("_meta");
    if members.get("structuredContent").is_none_or(|standard| standard.get() == "null")
        && let Some(structured) = members.remove("structured_content")
    {
        members.insert("structuredContent".into(), structured);
    }
    if is_error {
        members.insert("isError".into(), RawValue::TRUE.to_owned());
    }
    if let Some(blocks) = mended_blocks {
        let block = |block: &Value| {
            if block.is_object() {
                block.clone()
            } else {
                serde_json::json!({ "type": "text", "text": json::plain(block) })
            }
        };
        let content = serde_json::value::to_raw_value(&blocks.iter().map(block).collect::<Vec<_>>());
        members.extend(content.map(|content| ("content".to_owned(), content)));
    }
    serde_json::to_string(&members).expect("raw values always serialize")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::connection::jsonrpc;

    const PNG: &str =
        "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

    fn outcome(result: &str, whole: bool) -> Outcome {
        let message = jsonrpc::parse(format!(r#"{{"id":1,"result":{result}}}"#).into()).remove(0);
        let jsonrpc::Message::Response { answer: Ok(result), .. } = message else { panic!("not a result") };
        Content::default().of_tool_result(&result, whole)
    }

    fn shown(result: &str) -> Vec<String> {
        let describe = |block| match block {
            Block::Text(text) => String::from_utf8(text).unwrap(),
            Block::Image(image) => format!("{} {}", image.mime_type, image.base64),
            Block::Attachment(file) => format!("{} .{}", file.label, file.extension),
        };
        outcome(result, false).blocks.into_iter().map(describe).collect()
    }

    #[test]
    fn structured_content_is_shown_unless_the_text_repeats_it() {
        let with = |text: &str, structured: &str| {
            shown(&format!(
                r#"{{"content":[{{"type":"text","text":{}}}],"structuredContent":{structured}}}"#,
                json::quote(text)
            ))
        };
        assert_eq!(with("{ \"b\": 2, \"a\": 1 }", r#"{"a":1,"b":2}"#).len(), 1);
        assert_eq!(with("hello", r#"{"result":"hello"}"#), ["hello"]);
        let long = "\"long\"\n".repeat(5000);
        assert_eq!(with(&long, &format!(r#"{{"content":{}}}"#, json::quote(&long))), [long]);
        assert_eq!(
            with("Found 1 row", r#"{"id":12345678901234567890123}"#),
            ["Found 1 row", r#"{"id":12345678901234567890123}"#]
        );
    }

    #[test]
    fn an_image_is_tidied_and_a_cut_one_is_saved_instead() {
        let image = |data: &str| {
            shown(&format!(r#"{{"content":[{{"type":"image","mimeType":"image/jpeg","data":"{data}"}}]}}"#))
        };
        assert_eq!(
            image(&format!("data:image/png;base64,{}\\n{}", &PNG[..8], PNG[8..].trim_end_matches('='))),
            [format!("image/png {PNG}")]
        );
        assert_eq!(image(&PNG[..40]), ["Image (image/jpeg, 30 bytes) .jpeg"]);
    }

    #[test]
    fn the_model_is_told_of_escapes_and_a_script_gets_the_characters() {
        let result = r#"{"content":[{"type":"text","text":"a\u0000b"}]}"#;
        let escaped = outcome(result, true);
        assert_eq!(escaped.blocks, [Block::Text(br"a\u0000b".into())]);
        assert_eq!(escaped.notes, [ESCAPES_NOTE]);
        assert_eq!(escaped.whole_json.unwrap(), result);
        assert_eq!(outcome(r#"{"content":[{"type":"text","text":"\u001b[1ma\r\n"}]}"#, false).notes, [""; 0]);
    }

    #[test]
    fn results_of_other_shapes_are_still_shown() {
        assert_eq!(shown(r#"{"content":"bare"}"#), ["bare"]);
        assert_eq!(shown(r#"{"rows":[1]}"#), [r#"{"rows":[1]}"#]);
        assert_eq!(shown(r#"{"content":[{"type":"video","url":"u"},null]}"#), [r#"{"type":"video","url":"u"}"#]);
        assert_eq!(shown(r#"{"content":[]}"#), ["(no output)"]);
        assert_eq!(shown(r#"{"content":[{"text":"\u001b[0m"}]}"#), ["(no output)"]);
        assert_eq!(shown(r#"{"content":"body","sha":1}"#), [r#"{"content":"body","sha":1}"#]);
    }

    #[test]
    fn a_failure_is_one_however_it_is_spelt_and_whatever_is_beside_it() {
        let deep = format!(r#"{{"content":{}{},"isError":true}}"#, "[".repeat(200), "]".repeat(200));
        let both = r#"{"content":[],"isError":false,"is_error":true}"#;
        for result in [r#"{"content":[],"is_error":true}"#, r#"{"isError":"true"}"#, both, &deep] {
            let outcome = outcome(result, true);
            assert_eq!(outcome.fault, Some(Fault::Tool));
            assert!(outcome.whole_json.unwrap().contains(r#""isError":true"#), "{result}");
        }
    }

    #[test]
    fn structured_content_in_both_spellings_is_shown_once() {
        assert_eq!(shown(r#"{"content":[],"structuredContent":{"n":1},"structured_content":{"n":1}}"#), [r#"{"n":1}"#]);
        let whole = outcome(r#"{"content":[],"structured_content":{"n":1}}"#, true).whole_json.unwrap();
        assert_eq!(whole, r#"{"content":[],"structuredContent":{"n":1}}"#);
    }

    #[test]
    fn nothing_that_a_result_holds_is_dropped() {
        assert_eq!(shown(r#"{"content":[],"toolResult":7}"#), [r#"{"content":[],"toolResult":7}"#]);
        let resource = r#"{"uri":"a:b","text":"caption","blob":"AAE=","mime_type":"application/pdf"}"#;
        assert_eq!(
            shown(&format!(r#"{{"content":[{{"type":"resource","resource":{resource}}}]}}"#)),
            ["[Resource a:b]", "caption", "a:b (application/pdf, 2 bytes) .pdf"]
        );
    }

    #[test]
    fn a_script_gets_the_result_without_meta() {
        let whole = |result| outcome(result, true).whole_json.unwrap();
        assert_eq!(whole(r#"{"content":[],"_meta":{"k":1},"isError":true}"#), r#"{"content":[],"isError":true}"#);
        assert_eq!(whole(r#"{"structuredContent":{"n":7}}"#), r#"{"content":[],"structuredContent":{"n":7}}"#);
    }
}
