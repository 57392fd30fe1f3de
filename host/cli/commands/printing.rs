//! A result in the forms that `call` and `resource` give it.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use pi_mcp::{Content, Output};
use serde_json::Value;
use serde_json::value::RawValue;

pub type Members<'a> = BTreeMap<String, &'a RawValue>;

/// Nothing for any value but an object.
fn members(json: &RawValue) -> Members<'_> {
    serde_json::from_str(json.get()).unwrap_or_default()
}

pub fn text_of(output: &Output, saves_images: bool) -> String {
    let line = |content: &Content| match content {
        Content::Text { text } => text.clone(),
        Content::Image { mime_type, .. } if saves_images => format!("[An image ({mime_type})]"),
        Content::Image { mime_type, .. } => format!("[An image ({mime_type}); --save-images FOLDER saves it]"),
    };
    output.content.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// What MCPorter prints for `--output json`: the structured content, else the texts that are JSON, else the whole
/// result. Numbers keep their digits.
pub fn data_of(whole: &RawValue) -> String {
    let result = members(whole);
    if let Some(structured) = result.get("structuredContent").filter(|structured| structured.get() != "null") {
        return unwrapped(structured).get().to_owned();
    }
    let blocks = blocks_of(&result);
    let texts = blocks.iter().filter_map(|block| block["text"].as_str().or(block["resource"]["text"].as_str()));
    let documents: Vec<&str> =
        texts.filter_map(|text| Some(serde_json::from_str::<&RawValue>(text).ok()?.get())).collect();
    match documents[..] {
        [] => whole.get().to_owned(),
        [only] => only.to_owned(),
        _ => format!("[{}]", documents.join(",")),
    }
}

fn unwrapped(structured: &RawValue) -> &RawValue {
    let members = members(structured);
    let inner = members.get("json").or(members.get("data").filter(|_| members.len() == 1));
    inner.copied().filter(|inner| inner.get() != "null").unwrap_or(structured)
}

/// Those of a tool's result, or of a resource.
fn blocks_of(result: &Members) -> Vec<Value> {
    let blocks = result.get("content").or(result.get("contents"));
    blocks.and_then(|blocks| serde_json::from_str(blocks.get()).ok()).unwrap_or_default()
}

/// JSON lets these two kinds of control character stand unescaped in a string, where a terminal would obey them.
pub fn escaped(json: &str) -> String {
    let is_control = |c: char| ('\u{7f}'..='\u{9f}').contains(&c);
    if !json.contains(is_control) {
        return json.to_owned();
    }
    json.chars().map(|c| if is_control(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() }).collect()
}

/// Gives the paths. No file is overwritten.
pub fn save_images(whole: &RawValue, folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for image in blocks_of(&members(whole)).iter().filter(|block| block["type"] == "image") {
        let data = image["data"].as_str().unwrap_or("");
        let data = data.rsplit_once("base64,").map_or(data, |(_, data)| data).replace(char::is_whitespace, "");
        let bytes = STANDARD_PAD_INDIFFERENT.decode(data)?;
        let prefix = format!("mcp-image-{}-", paths.len() + 1);
        let suffix = format!(".{}", extension(image["mimeType"].as_str().unwrap_or("image/png")));
        let (mut file, path) = tempfile::Builder::new().prefix(&prefix).suffix(&suffix).tempfile_in(folder)?.keep()?;
        file.write_all(&bytes)?;
        paths.push(path);
    }
    Ok(paths)
}

fn extension(mime_type: &str) -> &str {
    match mime_type.split([';', '+']).next().and_then(|essence| essence.trim().strip_prefix("image/")) {
        Some("jpeg" | "jpg") => "jpg",
        Some("x-icon") => "ico",
        Some(known @ ("png" | "webp" | "gif" | "svg" | "bmp" | "tiff" | "avif")) => known,
        _ => "bin",
    }
}
