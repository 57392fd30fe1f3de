//! A message on the pipe is one line of JSON. Its long texts follow it in that line, each behind a tab, since inside
//! the JSON they would have to be escaped and read back: a call's arguments, and a result's images.

use pi_mcp::Content;
use pi_mcp::wit::connection::{Operation, Request};
use serde::de::Error;

use super::messages::{FromHost, ToHost};
use super::requests::{Order, Reply};

pub fn read(line: Vec<u8>) -> Result<ToHost, (Vec<u8>, serde_json::Error)> {
    let mut line = String::from_utf8(line).map_err(|error| (error.into_bytes(), Error::custom("it is not UTF-8")))?;
    let tab = line.find('\t');
    let mut message = match serde_json::from_str(&line[..tab.unwrap_or(line.len())]) {
        Ok(message) => message,
        Err(error) => return Err((line.into_bytes(), error)),
    };
    if let ToHost::Request(_, Order::Call((_, Request { operation: Operation::CallTool(call), .. }))) = &mut message
        && let Some(tab) = tab
    {
        line.truncate(line.trim_ascii_end().len());
        line.drain(..=tab);
        call.arguments_json = line;
    }
    Ok(message)
}

/// The line in pieces, so that an image is not copied.
pub fn write(mut message: FromHost) -> serde_json::Result<Vec<Vec<u8>>> {
    let mut pieces = vec![Vec::new()];
    if let FromHost::Done(_, Reply::Call(output)) = &mut message {
        for block in &mut output.content {
            // The connection instance has written it, so it is not taken on trust that it is base64.
            if let Content::Image { data, .. } = block
                && (data.is_empty() || memchr::memchr2(b'\t', b'\n', data.as_bytes()).is_none())
            {
                pieces.extend([vec![b'\t'], std::mem::take(data).into_bytes()]);
            }
        }
    }
    pieces[0] = serde_json::to_vec(&message)?;
    match &mut pieces[..] {
        [only] => only.push(b'\n'),
        _ => pieces.push(vec![b'\n']),
    }
    Ok(pieces)
}
