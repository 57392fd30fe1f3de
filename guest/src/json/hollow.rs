//! Reads the long strings of a large message in one vectorised pass.
//!
//! A large result is mostly one string, and often that is JSON itself, with an escape every few bytes.
//! serde_json would take it an escape at a time: once to find the result, and again to read it. Or it is mostly dense
//! structured content, which is then checked once and passed over from there on.

use std::cell::RefCell;
use std::ops::Range;

use serde::de::IgnoredAny;
use serde_json::Value;
use wide::u8x16;

use super::nesting::parse;

const MIN_STRING_BYTES: usize = 4096;
/// Long strings come early if at all, and dense JSON is better left to serde_json alone.
const MAX_SHORT_STRINGS: usize = 256;
/// Starts the stand-in of a long string. A text with such a string of its own is not hollowed.
const MARK: &str = "\\u0000";

/// A JSON text less its long strings and its dense structured content.
#[derive(Debug, Default)]
pub struct Hollow {
    /// The text, with a short stand-in for each long string.
    pub skeleton: String,
    holes: Vec<Hole>,
}

#[derive(Debug)]
struct Hole {
    /// Where its stand-in ends in the skeleton, and where it ends in the text.
    ends: (usize, usize),
    content: Content,
}

#[derive(Debug)]
enum Content {
    String(RefCell<String>),
    /// Where it starts in the text.
    Json(usize),
}

impl Hollow {
    /// `None` if there is nothing to gain, or a string is not valid.
    pub fn of(text: &str) -> Option<Self> {
        let mut hollow = Self::default();
        let mut copied = 0;
        let mut from = 0;
        let mut short = 0;
        let mut decoded = Vec::new();
        let mut structured_at = None;
        while short < MAX_SHORT_STRINGS && text.len() - from > MIN_STRING_BYTES {
            let Some(start) = text[from..].find('"').map(|offset| from + offset + 1) else { break };
            decoded.clear();
            decoded.reserve(text.len() - start + 2 * BLOCK);
            from = start + decode(&text.as_bytes()[start..], &mut decoded)? + 1;
            if from - start < MIN_STRING_BYTES {
                short += 1;
                if decoded == b"structuredContent" && structured_at.is_none() {
                    structured_at =
                        text[from..].trim_start().strip_prefix(':').map(|rest| text.len() - rest.trim_start().len());
                }
                continue;
            }
            decoded.shrink_to_fit();
            // SAFETY: it is `text`, cut only at ASCII bytes, with whole characters in place of escapes.
            let string = unsafe { String::from_utf8_unchecked(std::mem::take(&mut decoded)) };
            hollow.add(&text[copied..start - 1], from, Content::String(string.into()));
            copied = from;
        }
        if let Some(start) = structured_at.filter(|start| *start >= copied) {
            let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<IgnoredAny>();
            if values.next().is_some_and(|value| value.is_ok()) && values.byte_offset() >= MIN_STRING_BYTES {
                hollow.add(&text[copied..start], start + values.byte_offset(), Content::Json(start));
                copied = start + values.byte_offset();
            }
        }
        hollow.holes.first()?;
        hollow.skeleton += &text[copied..];
        (hollow.skeleton.matches(MARK).count() == hollow.holes.len()).then_some(hollow)
    }

    fn add(&mut self, before: &str, end: usize, content: Content) {
        self.skeleton += before;
        self.skeleton += &format!("\"{MARK}{}\"", self.holes.len());
        self.holes.push(Hole { ends: (self.skeleton.len(), end), content });
    }

    /// Where a part of the skeleton is in the text.
    pub fn locate(&self, part: Range<usize>) -> Range<usize> {
        let in_text = |at: usize| {
            let before = self.holes[..self.holes.partition_point(|hole| hole.ends.0 <= at)].last();
            before.map_or(at, |hole| at - hole.ends.0 + hole.ends.1)
        };
        in_text(part.start)..in_text(part.end)
    }

    /// Moves what was left out of `text` into a value that was read from the skeleton.
    pub fn fill(&self, text: &str, value: &mut Value) {
        match value {
            Value::String(string) => match self.hole_of(string) {
                Some(Hole { content: Content::Json(start), ends }) => {
                    *value = parse(&text[*start..ends.1]).unwrap_or_default();
                }
                _ => self.fill_string(string),
            },
            Value::Array(items) => items.iter_mut().for_each(|item| self.fill(text, item)),
            Value::Object(members) => {
                for (mut key, mut member) in std::mem::take(members) {
                    self.fill_string(&mut key);
                    self.fill(text, &mut member);
                    members.insert(key, member);
                }
            }
            _ => {}
        }
    }

    fn fill_string(&self, text: &mut String) {
        if let Some(Hole { content: Content::String(string), .. }) = self.hole_of(text) {
            *text = string.take();
        }
    }

    fn hole_of(&self, stand_in: &str) -> Option<&Hole> {
        self.holes.get(stand_in.strip_prefix('\0')?.parse::<usize>().ok()?)
    }
}

const BLOCK: usize = 32;

/// A bit for each quote, backslash and control character.
#[inline(always)]
fn stops(block: &[u8]) -> u32 {
    let half = |at: usize| {
        let bytes = u8x16::from_array(block[at..at + 16].try_into().expect("the slice has 16 bytes"));
        let is = |byte: u8| bytes.simd_eq(u8x16::splat(byte));
        (is(b'"') | is(b'\\') | bytes.min(u8x16::splat(0x1f)).simd_eq(bytes)).to_bitmask()
    };
    half(0) | half(16) << 16
}

/// What the character after a backslash stands for, or zero.
const ESCAPED: [u8; 256] = {
    let mut table = [0; 256];
    let mut i = 0;
    while i < 8 {
        table[b"\"\\/bfnrt"[i] as usize] = b"\"\\/\x08\x0c\n\r\t"[i];
        i += 1;
    }
    table
};

/// Appends the string that `text` starts inside of, and gives the place of its closing quote.
fn decode(text: &[u8], out: &mut Vec<u8>) -> Option<usize> {
    let mut at = 0;
    let mut padded = [0; 2 * BLOCK];
    loop {
        // Twice a block, so that a whole block can be copied from anywhere in the first.
        let window = text[at..].first_chunk::<{ 2 * BLOCK }>().unwrap_or_else(|| {
            padded.fill(0);
            padded[..text.len() - at].copy_from_slice(&text[at..]);
            &padded
        });
        let mut found = stops(window);
        let mut piece = [0; 2 * BLOCK + 1];
        let mut read = 0;
        let mut written = 0;
        let mut is_closed = false;
        while read < BLOCK && !is_closed {
            let stop = found.trailing_zeros() as usize;
            piece[written % BLOCK..][..BLOCK].copy_from_slice(&window[read..][..BLOCK]);
            written += stop - read;
            read = stop;
            match (window[stop], ESCAPED[usize::from(window[stop + 1])]) {
                _ if stop == BLOCK => break,
                (b'"', _) => is_closed = true,
                (b'\\', 0) => {
                    let (c, length) = unicode(&window[stop..])?;
                    written += c.encode_utf8(&mut piece[written..]).len();
                    read = stop + length;
                }
                (b'\\', byte) => {
                    piece[written] = byte;
                    written += 1;
                    read = stop + 2;
                }
                _ => return None,
            }
            found &= (u64::MAX << read) as u32;
        }
        let length = out.len();
        out.extend_from_slice(&piece[..BLOCK + 16]);
        out.truncate(length + written);
        at += read;
        if is_closed {
            return Some(at);
        }
    }
}

/// The character of a `\u` escape, and the escape's length.
#[inline(never)]
fn unicode(escape: &[u8]) -> Option<(char, usize)> {
    let unit = |at: usize| {
        let digits = escape.get(at..at + 6)?.strip_prefix(b"\\u")?;
        digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
    };
    let c = char::decode_utf16([0, 6].into_iter().map_while(unit)).next()?.ok()?;
    Some((c, 6 * c.len_utf16()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mutate;

    #[test]
    fn a_string_that_looks_like_a_stand_in_is_left_alone() {
        let with = |short: &str| Hollow::of(&format!(r#"["{short}","{}"]"#, "a".repeat(5000)));
        assert_eq!(with("0").unwrap().skeleton, r#"["0","\u00000"]"#);
        assert!(with(r"\u00000").is_none());
    }

    #[test]
    fn dense_structured_content_is_left_out_and_put_back() {
        let rows = serde_json::json!({ "rows": vec![["a", "b"]; 2000] });
        let text = format!(r#"{{"a":"{}","structuredContent" : {rows},"z":1}}"#, "a".repeat(5000));
        let hollow = Hollow::of(&text).unwrap();
        assert_eq!(hollow.skeleton, r#"{"a":"\u00000","structuredContent" : "\u00001","z":1}"#);
        let mut value = serde_json::from_str(&hollow.skeleton).unwrap();
        hollow.fill(&text, &mut value);
        assert_eq!(value, serde_json::from_str::<Value>(&text).unwrap());
    }

    #[test]
    fn structured_content_is_put_back_at_any_depth_that_we_parse() {
        let deep = format!("{}{}1{}", "[".repeat(140), "1,".repeat(5000), "]".repeat(140));
        let text = format!(r#"{{"structuredContent":{deep}}}"#);
        let hollow = Hollow::of(&text).unwrap();
        let mut value = parse(&hollow.skeleton).unwrap();
        hollow.fill(&text, &mut value);
        assert_eq!(value.to_string(), text);
    }

    #[test]
    fn property_long_strings_read_as_serde_json_reads_them() {
        mutate::check(&[r#"a\"b\\\n日本\u00e9\ud83d\ude00\/\\\\\" plain words"#], |bytes, rng| {
            let long = String::from_utf8_lossy(bytes).repeat(MIN_STRING_BYTES / bytes.len().max(1) + 2);
            let text = format!(r#"{{"a":["{}{long}",1],"{long}":"{long}"}}"#, " ".repeat(rng.usize(..BLOCK)));
            let expected = serde_json::from_str::<Value>(&text).ok();
            let Some(hollow) = Hollow::of(&text) else {
                // Valid long strings must be hollowed, unless one holds what looks like a stand-in.
                let is_one_string = serde_json::from_str::<String>(&format!("\"{long}\"")).is_ok();
                return assert!(!is_one_string || long.is_empty() || long.contains(MARK));
            };
            assert_eq!(hollow.locate(0..hollow.skeleton.len()), 0..text.len());
            let mut value = serde_json::from_str::<Value>(&hollow.skeleton).ok();
            value.iter_mut().for_each(|value| hollow.fill(&text, value));
            assert_eq!(value, expected);
        });
    }
}
