//! Bytes in standard base64, which can be read in places without decoding them all.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

const GROUP_CHARS: usize = 4;
const GROUP_BYTES: usize = 3;

pub struct Encoded {
    text: String,
    decoded_len: usize,
}

impl Encoded {
    /// Gives the text back if it is not base64 in its one standard form.
    pub fn check(text: String) -> Result<Self, String> {
        let (body, last) = text.as_bytes().split_at(text.len().saturating_sub(GROUP_CHARS));
        let is_digit = |byte: &u8| byte.is_ascii_alphanumeric() | (*byte == b'+') | (*byte == b'/');
        // Without a way out, so that the compiler vectorises it.
        let is_valid = body.iter().fold(body.len().is_multiple_of(GROUP_CHARS), |all, byte| all & is_digit(byte));
        match STANDARD.decode(last) {
            Ok(end) if is_valid => Ok(Self { decoded_len: body.len() / GROUP_CHARS * GROUP_BYTES + end.len(), text }),
            _ => Err(text),
        }
    }

    pub fn of(bytes: &[u8]) -> Self {
        Self { text: STANDARD.encode(bytes), decoded_len: bytes.len() }
    }

    pub fn decoded_len(&self) -> usize {
        self.decoded_len
    }

    /// `None` if the bytes end sooner.
    pub fn read<const N: usize>(&self, at: usize) -> Option<[u8; N]> {
        self.decode_range(at, at.checked_add(N)?)?.try_into().ok()
    }

    /// `None` if the bytes end sooner.
    pub fn decode_range(&self, start: usize, end: usize) -> Option<Vec<u8>> {
        if start > end || end > self.decoded_len {
            return None;
        }
        let groups = &self.text[start / GROUP_BYTES * GROUP_CHARS..end.div_ceil(GROUP_BYTES) * GROUP_CHARS];
        let mut bytes = STANDARD.decode(groups).ok()?;
        bytes.drain(..start % GROUP_BYTES);
        bytes.truncate(end - start);
        Some(bytes)
    }

    pub fn decode(self) -> Vec<u8> {
        STANDARD.decode(self.text).expect("it has been checked")
    }

    pub fn into_text(self) -> String {
        self.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mutate;

    #[test]
    fn property_it_reads_as_the_whole_is_decoded() {
        mutate::check(&["iVBORw0KGgo+/AANSUhEUg==", "AAE=", "QUJD"], |bytes, rng| {
            let text = String::from_utf8_lossy(bytes).into_owned();
            let expected = STANDARD.decode(&text).ok();
            let encoded = Encoded::check(text).ok();
            assert_eq!(encoded.as_ref().map(Encoded::decoded_len), expected.as_ref().map(Vec::len));
            let Some((encoded, expected)) = encoded.zip(expected) else { return };
            let start = rng.usize(..expected.len() + 2);
            let end = rng.usize(..expected.len() + 2);
            assert_eq!(encoded.decode_range(start, end).as_deref(), expected.get(start..end));
            assert_eq!(encoded.decode(), expected);
        });
    }
}
