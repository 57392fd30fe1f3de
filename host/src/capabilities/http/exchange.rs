//! One request of a connection instance, and its response in chunks.

use std::time::Duration;

use reqwest::{Response, Url};
use tokio::sync::mpsc;

use super::message;
use super::origin::{Origin, TokenSource};
use crate::capabilities::input::Input;
use crate::capabilities::secrets::Secrets;
use crate::wit::http::{Chunk, Error, Head, Request};

/// An error's body is read whole in order to mask it, so it is bounded in size and time.
const MAX_ERROR_BYTES: usize = 1 << 20;
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(2);

struct Relay<'a> {
    url: &'a Url,
    secrets: &'a Secrets,
    id: u64,
    inputs: mpsc::Sender<Input>,
    /// Held back until there are bytes to go with it, so that a short response is one chunk.
    head: Option<Head>,
}

pub async fn exchange(
    origin: &Origin,
    tokens: &impl TokenSource,
    id: u64,
    request: Request,
    inputs: mpsc::Sender<Input>,
) {
    relay(&origin.url, &origin.diagnostics.secrets, id, origin.send(request, tokens).await, inputs).await;
}

/// Passes on the response that `url` gave.
pub async fn relay(
    url: &Url,
    secrets: &Secrets,
    id: u64,
    response: Result<Response, Error>,
    inputs: mpsc::Sender<Input>,
) {
    let mut relay = Relay { url, secrets, id, inputs, head: None };
    let last = match response {
        Ok(response) => relay.read(response).await,
        Err(error) => Err(error),
    };
    match last {
        Ok(body) => relay.send(body, Some(Ok(()))).await,
        Err(error) => relay.send(Vec::new(), Some(Err(error))).await,
    }
}

impl Relay<'_> {
    /// Sends all of the body but its last bytes, which it gives.
    async fn read(&mut self, mut response: Response) -> Result<Vec<u8>, Error> {
        let secrets = self.secrets;
        let mut head = message::head(&response);
        for (_, value) in &mut head.headers {
            *value = secrets.mask_distinctive(std::mem::take(value));
        }
        self.head = Some(head);
        if !response.status().is_success() {
            // Servers quote the credentials that they refuse.
            let body = tokio::time::timeout(ERROR_BODY_TIMEOUT, message::body(response, MAX_ERROR_BYTES)).await;
            let body = body.ok().and_then(Result::ok).unwrap_or_default();
            return Ok(secrets.mask(String::from_utf8_lossy(&body).into_owned()).into_bytes());
        }
        let mut left = response.content_length();
        let mut body = Vec::new();
        while left != Some(0) {
            if !body.is_empty() || (left.is_none() && self.head.is_some()) {
                self.send(body, None).await;
            }
            let chunk = response.chunk().await.map_err(|error| message::failure(self.url, &error))?;
            let Some(chunk) = chunk else { return Ok(Vec::new()) };
            left = left.map(|left| left.saturating_sub(chunk.len() as u64));
            body = chunk.into();
        }
        Ok(body)
    }

    async fn send(&mut self, body: Vec<u8>, end: Option<Result<(), Error>>) {
        let _ = self.inputs.send(Input::Http(self.id, Chunk { head: self.head.take(), body, end })).await;
    }
}
