//! Decides what encoded binary content is, from its bytes and not from its label.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use super::encoded::Encoded;
use super::image;
use crate::text;
use crate::wit::connection::{Attachment, Block, Image};

/// pi scales images down for the provider; beyond this it would take too long over one.
const MAX_IMAGE_BYTES: usize = 20 << 20;

const LENIENT: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

pub enum Media {
    Text(String),
    Block(Block),
}

/// `what` names the content for the model, such as `Audio` or a resource's URI.
pub fn decode(data: String, mime_type: &str, what: &str, images_wanted: bool) -> Media {
    let tidied = |data: String| LENIENT.decode(tidy(&data)).map(|bytes| Encoded::of(&bytes)).map_err(|_| data);
    let encoded = match Encoded::check(data).or_else(tidied) {
        Ok(encoded) => encoded,
        Err(data) => {
            return attachment(&format!("{what} ({mime_type}), whose data is not valid base64,"), "txt", data.into());
        }
    };
    if images_wanted
        && encoded.decoded_len() <= MAX_IMAGE_BYTES
        && let Some(mime_type) = image::mime_type(&encoded)
    {
        return Media::Block(Block::Image(Image { mime_type: mime_type.into(), base64: encoded.into_text() }));
    }
    let bytes = encoded.decode();
    if is_textual(mime_type)
        && !bytes.contains(&0)
        && let Ok(text) = std::str::from_utf8(&bytes)
    {
        return Media::Text(text.to_owned());
    }
    attachment(&format!("{what} ({mime_type}, {} bytes)", bytes.len()), &extension(mime_type), bytes)
}

fn attachment(label: &str, extension: &str, bytes: Vec<u8>) -> Media {
    Media::Block(Block::Attachment(Attachment { label: text::line(label, 400), extension: extension.into(), bytes }))
}

/// Takes off a `data:` prefix and line breaks, and accepts the URL-safe alphabet.
fn tidy(encoded: &str) -> Vec<u8> {
    let data = encoded.strip_prefix("data:").and_then(|rest| rest.split_once(',')).map_or(encoded, |(_, data)| data);
    let standard = |b| match b {
        b'-' => b'+',
        b'_' => b'/',
        b => b,
    };
    data.bytes().filter(|b| !b.is_ascii_whitespace()).map(standard).collect()
}

fn is_textual(mime_type: &str) -> bool {
    let is_medium = ["image/", "audio/", "video/"].iter().any(|kind| mime_type.starts_with(kind));
    let is_text =
        ["json", "xml", "yaml", "toml", "javascript", "sql", "x-sh"].iter().any(|kind| mime_type.contains(kind));
    mime_type.starts_with("text/") || mime_type == "unknown type" || (is_text && !is_medium)
}

fn extension(mime_type: &str) -> String {
    let subtype = mime_type.split(['/', ';', '+']).nth(1).unwrap_or("").trim_start_matches("x-");
    match subtype {
        "mpeg" if mime_type.starts_with("audio") => "mp3",
        "plain" => "txt",
        _ if subtype.ends_with(".sheet") => "xlsx",
        _ if subtype.ends_with("wordprocessingml.document") => "docx",
        _ if (1..=5).contains(&subtype.len()) => subtype,
        _ => "bin",
    }
    .to_owned()
}
