//! Tells a whole image of a type that every provider takes. Any other would fail each later request of the session.

use super::encoded::Encoded;

/// Most JPEGs end with their end marker. Few have more than this after it.
const JPEG_TAIL_BYTES: usize = 4096;

/// The MIME type, if it is a PNG, JPEG, GIF or WebP that reaches its end.
pub fn mime_type(image: &Encoded) -> Option<&'static str> {
    match image.read::<12>(0)? {
        [0x89, b'P', b'N', b'G', ..] => png_end(image).map(|()| "image/png"),
        [0xff, 0xd8, ..] => jpeg_end(image).map(|()| "image/jpeg"),
        [b'G', b'I', b'F', b'8', .., flags, _] => gif_end(image, flags).map(|()| "image/gif"),
        [b'R', b'I', b'F', b'F', a, b, c, d, b'W', b'E', b'B', b'P'] => {
            (u32::from_le_bytes([a, b, c, d]) as usize <= image.decoded_len() - 8).then_some("image/webp")
        }
        _ => None,
    }
}

fn png_end(image: &Encoded) -> Option<()> {
    const SIGNATURE_BYTES: usize = 8;
    /// A chunk's length, kind and CRC.
    const FRAME_BYTES: usize = 12;
    let mut at = SIGNATURE_BYTES;
    loop {
        let [a, b, c, d, kind @ ..] = image.read::<8>(at)?;
        at = (at + FRAME_BYTES).checked_add(u32::from_be_bytes([a, b, c, d]) as usize)?;
        if kind == *b"IEND" {
            return (at <= image.decoded_len()).then_some(());
        }
    }
}

/// The end marker is looked for after the start of the scan, because a thumbnail before it has one of its own.
fn jpeg_end(image: &Encoded) -> Option<()> {
    let mut at = 2;
    let scan = loop {
        at += match image.read::<4>(at)? {
            [0xff, 0xda, ..] => break at + 2,
            [0xff, 0xff, ..] => 1,
            [0xff, _, high, low] => 2 + usize::from(u16::from_be_bytes([high, low])),
            _ => return None,
        };
    };
    let end = image.decoded_len();
    let marker_after = |start| memchr::memmem::rfind(&image.decode_range(start, end)?, b"\xff\xd9").map(drop);
    marker_after(scan.max(end.saturating_sub(JPEG_TAIL_BYTES))).or_else(|| marker_after(scan))
}

fn gif_end(image: &Encoded, screen_flags: u8) -> Option<()> {
    const HEADER_BYTES: usize = 13;
    let byte = |at: usize| image.read(at).map(|[byte]| byte);
    let palette_bytes = |flags: u8| if flags & 0x80 == 0 { 0 } else { 6 << (flags & 7) };
    let mut at = HEADER_BYTES + palette_bytes(screen_flags);
    loop {
        // An extension has a label before its data. An image has a descriptor, a palette and a code size.
        at += match byte(at)? {
            b';' => return Some(()),
            b'!' => 2,
            b',' => 11 + palette_bytes(byte(at + 9)?),
            _ => return None,
        };
        while let length @ 1.. = byte(at)? {
            at += 1 + usize::from(length);
        }
        at += 1;
    }
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;

    use super::*;

    #[test]
    fn an_image_is_taken_whole_and_at_no_shorter_length() {
        let png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
        let gif =
            b"GIF89a\x01\0\x01\0\x80\0\0;;;\xff\xff\xff!\xf9\x04\x01\0\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02;\x01\0;";
        let jpeg_with_thumbnail = b"\xff\xd8\xff\xe1\0\x06\xff\xd8\xff\xd9\xff\xda\0\x02scan\xff\xd9";
        let images: [(&str, &[u8]); 4] = [
            ("image/png", &STANDARD.decode(png).unwrap()),
            ("image/gif", gif),
            ("image/jpeg", jpeg_with_thumbnail),
            ("image/webp", b"RIFF\x10\0\0\0WEBPVP8L\x04\0\0\0data"),
        ];
        for (kind, bytes) in images {
            assert_eq!(mime_type(&Encoded::of(bytes)), Some(kind));
            for length in 0..bytes.len() {
                assert_eq!(mime_type(&Encoded::of(&bytes[..length])), None, "{kind} cut at {length}");
            }
        }
    }

    #[test]
    fn a_jpeg_may_have_much_after_its_end() {
        let with_video = [&b"\xff\xd8\xff\xda\0\x02scan\xff\xd9"[..], &[0; 2 * JPEG_TAIL_BYTES]].concat();
        assert_eq!(mime_type(&Encoded::of(&with_video)), Some("image/jpeg"));
    }
}
