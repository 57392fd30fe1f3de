//! The rounds of one request under the stateless revision, where a result may ask for input or for patience.

use std::ops::RangeInclusive;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::peer::{Peer, RequestSpec};
use crate::connection::failure::Failure;
use crate::connection::server_requests;
use crate::json;
use crate::wit::connection::Relay;

const MAX_INPUT_ROUNDS: usize = 16;
/// A round that carries only state means "not yet". The pause before the next one doubles within these.
const PAUSE_MS: RangeInclusive<u64> = 100..=2000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Round<'a> {
    result_type: Option<String>,
    #[serde(borrow)]
    request_state: Option<&'a RawValue>,
    input_requests: Option<Map<String, Value>>,
}

pub struct Rounds<'a> {
    peer: &'a Peer,
    method: &'static str,
    timeout_ms: u64,
    relay: Option<&'a Relay>,
    input_rounds: usize,
    /// When the request began, or last got input.
    since: u64,
    pause_ms: u64,
}

impl<'a> Rounds<'a> {
    pub fn new(peer: &'a Peer, spec: &RequestSpec<'a>) -> Self {
        Self {
            peer,
            method: spec.method,
            timeout_ms: spec.timeout_ms,
            relay: spec.relay,
            input_rounds: 0,
            since: peer.io.now(),
            pause_ms: *PAUSE_MS.start(),
        }
    }

    /// The members to add to the request's own for its next round, each behind a comma. `None` if `result` is final.
    pub async fn after(&mut self, result: &str) -> Result<Option<String>, Failure> {
        // Such a client does the rounds itself.
        if self.relay.is_some_and(|relay| relay.capabilities_json.is_some()) {
            return Ok(None);
        }
        let round = self.peer.is_stateless().then(|| serde_json::from_str::<Round>(result).ok()).flatten();
        let Some(round) = round else { return Ok(None) };
        match round.result_type.as_deref() {
            None | Some("complete") => return Ok(None),
            Some("task") if self.method == "tools/call" => return Ok(None),
            Some("input_required") => {}
            Some(kind) => {
                let kind = json::quote(kind);
                return Err(Failure::Protocol(format!("the server sent a result of the unknown type {kind}")));
            }
        }
        let mut members = String::new();
        match round.input_requests.filter(|requests| !requests.is_empty()) {
            Some(requests) => members += &format!(",\"inputResponses\":{}", self.answer(requests).await?),
            None => self.pause().await?,
        }
        if let Some(state) = round.request_state {
            members += &format!(",\"requestState\":{state}");
        }
        Ok(Some(members))
    }

    async fn answer(&mut self, requests: Map<String, Value>) -> Result<Value, Failure> {
        self.input_rounds += 1;
        if self.input_rounds > MAX_INPUT_ROUNDS {
            return Err(Failure::Protocol(format!("the server still asks for input after {MAX_INPUT_ROUNDS} rounds")));
        }
        let mut responses = Map::new();
        for (key, request) in requests {
            let response =
                server_requests::answer_input(&self.peer.io, &self.peer.settings, &request, self.relay).await?;
            responses.insert(key, response);
        }
        self.since = self.peer.io.now();
        self.pause_ms = *PAUSE_MS.start();
        Ok(responses.into())
    }

    async fn pause(&mut self) -> Result<(), Failure> {
        if self.peer.io.now() - self.since >= self.timeout_ms {
            return Err(Failure::TimedOut { after_ms: self.timeout_ms });
        }
        self.peer.io.sleep(self.pause_ms).await;
        self.pause_ms = (self.pause_ms * 2).min(*PAUSE_MS.end());
        Ok(())
    }
}
