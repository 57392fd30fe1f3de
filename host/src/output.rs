//! The one exit to the model: cuts text to size, and saves what does not fit in private files.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::Serialize;
use serde_json::value::RawValue;
use ts_rs::TS;

use crate::capabilities::sweep;
use crate::wit::connection::{Block, Fault, Image, Outcome};

/// pi's own limits for a tool's output.
const MAX_BYTES: usize = 50_000;
const MAX_LINES: usize = 2000;
/// Kept free for the note that says what was cut.
const NOTE_BYTES: usize = 600;
const NOTE_LINES: usize = 4;
/// The end gets this share, because that is where a log has its error.
const TAIL_SHARE: usize = 5;
/// Images and files of one result.
const MAX_MEDIA: usize = 100;
/// Old outputs are looked for each time this much more has been saved.
const SWEEP_BYTES: u64 = 32 << 20;

/// A block of a result, in pi's shape.
#[derive(Debug, PartialEq, Serialize, TS)]
#[serde(tag = "type", rename_all = "lowercase", rename_all_fields = "camelCase")]
pub enum Content {
    Text { text: String },
    Image { mime_type: String, data: String },
}

/// A result as it may be shown to a model.
#[derive(Debug, Serialize, TS)]
pub struct Output {
    pub content: Vec<Content>,
    /// What the bridge says about the result, for a person in a shell. A model has it at the end of `content`.
    #[serde(skip)]
    pub notes: Vec<String>,
    /// Those of the notes that say what the sandbox refused, for a caller that shows only `whole`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[ts(as = "Option<Vec<String>>", optional)]
    pub refusals: Vec<String>,
    pub fault: Option<Fault>,
    /// The uncut result, if it was asked for.
    #[ts(type = "unknown")]
    pub whole: Option<Box<RawValue>>,
    /// The file with the whole text, if that was cut.
    pub saved: Option<PathBuf>,
}

/// An outcome of one text.
pub fn text(text: String, fault: Option<Fault>) -> Outcome {
    Outcome {
        blocks: vec![Block::Text(text.into_bytes())],
        notes: Vec::new(),
        fault,
        whole_json: None,
        has_links: false,
    }
}

/// With `limited`, the text of all blocks together is cut to size.
pub async fn deliver(outcome: Outcome, limited: bool) -> Output {
    let size = |block: &Block| match block {
        Block::Text(bytes) => bytes.len(),
        Block::Image(_) => 0,
        Block::Attachment(_) => MAX_BYTES,
    };
    // Files are written, and much JSON is checked, off the thread that serves every call.
    if outcome.blocks.iter().map(size).sum::<usize>() + outcome.whole_json.as_ref().map_or(0, String::len) < MAX_BYTES {
        return convert(outcome, limited);
    }
    let converted = tokio::task::spawn_blocking(move || convert(outcome, limited)).await;
    converted.unwrap_or_else(|error| convert(text(error.to_string(), Some(Fault::Unavailable)), limited))
}

/// For an MCP client: the server's own result if its text fits, and otherwise only the text, cut.
pub async fn whole_or_cut(outcome: Outcome) -> Outcome {
    let notes = outcome.notes.iter().map(String::as_bytes);
    let fits = measure(&texts_of(&outcome.blocks).chain(notes).collect::<Vec<_>>()).is_none();
    match outcome.whole_json {
        Some(_) if fits => Outcome { blocks: Vec::new(), ..outcome },
        _ => deliver(Outcome { whole_json: None, ..outcome }, true).await.into(),
    }
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Self {
        let block = |content| match content {
            Content::Text { text } => Block::Text(text.into_bytes()),
            Content::Image { mime_type, data } => Block::Image(Image { mime_type, base64: data }),
        };
        let blocks = output.content.into_iter().map(block).collect();
        Self { blocks, notes: output.notes, fault: output.fault, whole_json: None, has_links: false }
    }
}

pub fn texts_of(blocks: &[Block]) -> impl Iterator<Item = &[u8]> {
    blocks.iter().filter_map(|block| if let Block::Text(bytes) = block { Some(&bytes[..]) } else { None })
}

/// The bytes and lines of the texts together, if they are too many.
fn measure(texts: &[&[u8]]) -> Option<(usize, usize)> {
    let bytes = texts.iter().map(|text| text.len() + 1).sum::<usize>().saturating_sub(1);
    let lines = texts.iter().map(|text| memchr::memchr_iter(b'\n', text).count() + 1).sum();
    (bytes > MAX_BYTES || lines > MAX_LINES).then_some((bytes, lines))
}

fn convert(outcome: Outcome, limited: bool) -> Output {
    let mut blocks = outcome.blocks;
    let mut notes = outcome.notes;
    if limited {
        blocks.extend(notes.drain(..).map(|note| Block::Text(format!("[{note}]").into_bytes())));
    }
    let mut media = 0;
    for block in blocks.iter_mut().filter(|block| !matches!(block, Block::Text(_))) {
        media += 1;
        let note = match block {
            _ if media > MAX_MEDIA => format!("[Left out: more than {MAX_MEDIA} images and files]"),
            Block::Attachment(file) => match save(&file.extension, [&file.bytes[..]]) {
                Ok(path) => format!("[{} is saved at {}]", file.label, path.display()),
                Err(error) => format!("[{} could not be saved: {error}]", file.label),
            },
            _ => continue,
        };
        *block = Block::Text(note.into_bytes());
    }
    let texts: Vec<&[u8]> = texts_of(&blocks).collect();
    let (cut, saved) = limited.then(|| cut(&texts)).flatten().unzip();
    let is_cut = cut.is_some();
    let keep = |block| match block {
        Block::Text(bytes) if !is_cut => {
            Some(Content::Text { text: String::from_utf8(bytes).unwrap_or_else(|_| "[Left out: not UTF-8]".into()) })
        }
        Block::Image(image) => Some(Content::Image { mime_type: image.mime_type, data: image.base64 }),
        _ => None,
    };
    let content =
        cut.map(|text| Content::Text { text }).into_iter().chain(blocks.into_iter().filter_map(keep)).collect();
    // It is spliced into a message of one line, so it must be JSON, where a line break or a tab is only space.
    let one_line = |json: String| match memchr::memchr2(b'\n', b'\t', json.as_bytes()) {
        Some(_) => json.replace(['\n', '\t'], " "),
        None => json,
    };
    let whole = outcome.whole_json.and_then(|json| RawValue::from_string(one_line(json)).ok());
    Output { content, notes, refusals: Vec::new(), fault: outcome.fault, whole, saved: saved.flatten() }
}

/// The start and the end of the texts, with a note between, and the file that has them whole. `None` if they fit.
fn cut(texts: &[&[u8]]) -> Option<(String, Option<PathBuf>)> {
    let parts = || texts.iter().flat_map(|text| [b"\n", *text]).skip(1);
    let (bytes, lines) = measure(texts)?;
    let room_bytes = MAX_BYTES - NOTE_BYTES;
    let room_lines = MAX_LINES - NOTE_LINES;
    let tail_bytes = room_bytes / TAIL_SHARE;
    let tail_lines = room_lines / TAIL_SHARE;
    let head = take(
        texts.iter().flat_map(|text| b"\n".iter().chain(*text)).skip(1),
        room_bytes - tail_bytes,
        room_lines - tail_lines,
    );
    let mut tail = take(
        texts.iter().flat_map(|text| b"\n".iter().chain(*text)).rev(),
        tail_bytes.min(bytes - head.len()),
        tail_lines,
    );
    tail.reverse();
    let saved = save("txt", parts());
    let place = match &saved {
        Ok(path) => format!("The whole text is in {}", path.display()),
        Err(error) => format!("The whole text could not be saved ({error}), so ask for less"),
    };
    // Leaves out a character that a cut went through.
    let valid = |bytes: &[u8]| bytes.utf8_chunks().map(|chunk| chunk.valid()).collect::<String>();
    Some((
        format!(
            "{}\n\n[Cut here: the output has {bytes} bytes in {lines} lines. {place}]\n\n{}",
            valid(&head),
            valid(&tail)
        ),
        saved.ok(),
    ))
}

fn take<'a>(bytes: impl Iterator<Item = &'a u8>, max_bytes: usize, max_lines: usize) -> Vec<u8> {
    let mut lines = 1;
    let fits = |byte: &u8| {
        lines += usize::from(*byte == b'\n');
        lines <= max_lines
    };
    bytes.copied().take(max_bytes).take_while(fits).collect()
}

/// Only the user can read the file.
fn save<'a>(extension: &str, parts: impl IntoIterator<Item = &'a [u8]>) -> io::Result<PathBuf> {
    let extension: String = extension.chars().filter(char::is_ascii_alphanumeric).take(8).collect();
    let mut file = io::BufWriter::new(
        tempfile::Builder::new().prefix(sweep::OUTPUT_PREFIX).suffix(&format!(".{extension}")).tempfile()?,
    );
    parts.into_iter().try_for_each(|part| file.write_all(part))?;
    let (file, path) = file.into_inner()?.keep()?;
    static UNSWEPT_BYTES: AtomicU64 = AtomicU64::new(0);
    let bytes = file.metadata()?.len();
    if UNSWEPT_BYTES.fetch_add(bytes, Ordering::Relaxed) + bytes >= SWEEP_BYTES {
        UNSWEPT_BYTES.store(0, Ordering::Relaxed);
        sweep::sweep_outputs();
    }
    Ok(path)
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use super::*;

    /// What the model gets for these texts, and what the file holds.
    fn shown(texts: &[String]) -> (String, Option<String>) {
        let output = convert(
            Outcome {
                blocks: texts.iter().map(|text| Block::Text(text.clone().into())).collect(),
                notes: Vec::new(),
                fault: None,
                whole_json: None,
                has_links: false,
            },
            true,
        );
        let text = |content: &Content| if let Content::Text { text } = content { text.clone() } else { String::new() };
        let file =
            output.saved.map(|path| (std::fs::read_to_string(&path).unwrap(), std::fs::remove_file(path).unwrap()).0);
        (output.content.iter().map(text).collect::<Vec<_>>().join("\n"), file)
    }

    #[test]
    fn text_at_each_limit_passes_and_one_more_is_cut() {
        assert_eq!(shown(&["a".repeat(MAX_BYTES)]).1, None);
        assert_eq!(shown(&["\n".repeat(MAX_LINES - 1)]).1, None);
        assert!(shown(&["a".repeat(MAX_BYTES + 1)]).1.is_some());
        assert!(shown(&["\n".repeat(MAX_LINES)]).1.is_some());
    }

    /// With `FUZZ_SECONDS` set, it runs that long from a random seed.
    #[test]
    fn property_output_fits_and_nothing_is_lost() {
        let until = std::env::var("FUZZ_SECONDS")
            .ok()
            .map(|seconds| Instant::now() + Duration::from_secs(seconds.parse().unwrap()));
        let mut rng = if until.is_some() { fastrand::Rng::new() } else { fastrand::Rng::with_seed(1) };
        println!("seed {}", rng.get_seed());
        let rounds =
            (0..).take_while(|&round| until.map_or(round < 300, |until| Instant::now() < until)).inspect(|_| {
                let mut text =
                    || ["a", "é\n", "😀", "日本語 words\r\n", "\n"][rng.usize(..5)].repeat(rng.usize(..6000));
                let texts = [text(), text(), text()];
                let (text, file) = shown(&texts);
                let whole = texts.join("\n");
                assert!(text.len() <= MAX_BYTES && text.split('\n').count() <= MAX_LINES);
                assert_eq!(file.as_ref().unwrap_or(&text), &whole);
                if let Some((head, rest)) = text.split_once("\n\n[Cut here") {
                    assert!(whole.starts_with(head) && whole.ends_with(rest.split_once("]\n\n").unwrap().1));
                }
            });
        println!("{} inputs", rounds.count());
    }
}
