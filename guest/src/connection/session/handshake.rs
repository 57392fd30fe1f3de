//! Finds the transport and the protocol revision that a server speaks.

use std::rc::Rc;

use futures::channel::mpsc::UnboundedReceiver;
use serde_json::{Value, json};

use super::headers;
use super::peer::{Change, Peer, RequestSpec};
use super::revision::Revision;
use crate::connection::failure::Failure;
use crate::connection::io::Io;
use crate::connection::transport::Wire;
use crate::connection::{jsonrpc, server_requests};
use crate::json;
use crate::revisions::{IMPLEMENTATION, STATEFUL, STATELESS};
use crate::wit::servers::{Era, Settings, Transport};

/// For a request that the server may not know, since some older servers then say nothing at all.
const PROBE_TIMEOUT_MS: u64 = 10_000;

pub struct Opened {
    pub peer: Rc<Peer>,
    pub changes: UnboundedReceiver<Change>,
    /// The result of `initialize` or `server/discover`.
    pub greeting: Value,
}

pub async fn open(io: &Rc<Io>, settings: &Rc<Settings>, era: Era) -> Result<Opened, Failure> {
    let attempt = async |transport, stateless| {
        let (peer, changes) = Peer::open(io, settings, transport).await?;
        let greeting = if stateless { discover(&peer).await? } else { negotiate(&peer).await? };
        Ok::<_, Failure>(Opened { peer, changes, greeting })
    };
    match era {
        Era::Stateless => return attempt(settings.transport, true).await,
        Era::LikelyStateless => match attempt(settings.transport, true).await {
            Err(failure)
                if is_refusal(&failure) || matches!(failure, Failure::Exited { .. } | Failure::TimedOut { .. }) => {}
            outcome => return outcome,
        },
        Era::Any | Era::Handshake => {}
    }
    // `initialize` goes first, because some older servers die on a request that they do not know.
    let failure = match attempt(settings.transport, false).await {
        Err(failure) if is_refusal(&failure) => failure,
        outcome => return outcome,
    };
    let wrong_transport =
        matches!(failure, Failure::Status { .. }) && failure.data_of(jsonrpc::UNSUPPORTED_VERSION).is_none();
    let (stateless, other_transport) = match settings.transport {
        Transport::Stdio => (true, None),
        Transport::Http => (!matches!(failure, Failure::Status { status: 405, .. }), Some(Transport::Sse)),
        Transport::Sse => (false, Some(Transport::Http)),
    };
    let fallbacks = [
        stateless.then_some((settings.transport, true)),
        other_transport.filter(|_| wrong_transport).map(|t| (t, false)),
    ];
    for (transport, stateless) in fallbacks.into_iter().flatten() {
        match io.within(PROBE_TIMEOUT_MS, attempt(transport, stateless)).await {
            Some(outcome @ (Ok(_) | Err(Failure::NeedsSignIn { .. } | Failure::Denied(_)))) => return outcome,
            _ => continue,
        }
    }
    Err(failure)
}

fn is_refusal(failure: &Failure) -> bool {
    matches!(failure, Failure::Rpc(_) | Failure::Status { status: 400 | 404..=406 | 415 | 422, .. })
}

/// Offers our newest stateful revision, then older ones to a server that fails instead of naming its own.
async fn negotiate(peer: &Rc<Peer>) -> Result<Value, Failure> {
    let mut offered = 0;
    loop {
        let failure = match initialize(peer, STATEFUL[offered]).await {
            Ok(greeting) => return Ok(greeting),
            Err(failure) => failure,
        };
        let Some(error) = failure.rpc() else { return Err(failure) };
        let supported: Vec<&str> = json::strings(&error.data["supported"]).collect();
        let about_version = error.message.to_lowercase().contains("version");
        let fits = |version: &str| if supported.is_empty() { about_version } else { supported.contains(&version) };
        match (offered + 1..STATEFUL.len()).find(|&older| fits(STATEFUL[older])) {
            Some(older) if !peer.has_ended() => offered = older,
            _ => return Err(failure),
        }
    }
}

async fn initialize(peer: &Rc<Peer>, version: &str) -> Result<Value, Failure> {
    let members = format!(
        r#""protocolVersion":"{version}","capabilities":{},"clientInfo":{}"#,
        server_requests::capabilities(&peer.settings),
        IMPLEMENTATION
    );
    let greeting = json::parse(&peer.request(peer.spec("initialize", &members)).await?).unwrap_or_default();
    // A revision that we do not know still has tools/list and tools/call, so it is taken as it is.
    let is_token = |agreed: &&str| agreed.bytes().all(|b| b.is_ascii_graphic());
    let revision = Revision::Stateful(
        json::field(&greeting, "protocolVersion").as_str().filter(is_token).unwrap_or(version).to_owned(),
    );
    if let Wire::Streamable(http) = &peer.wire {
        http.set_version(headers::version(&revision));
    }
    peer.revision.replace(revision);
    match peer.tell(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })).await {
        // Some servers refuse every notification and work all the same.
        Ok(()) | Err(Failure::Status { .. }) => Ok(greeting),
        Err(failure) => Err(failure),
    }
}

async fn discover(peer: &Rc<Peer>) -> Result<Value, Failure> {
    peer.revision.replace(Revision::Stateless(STATELESS.into()));
    let timeout_ms = match peer.settings.era {
        Era::Stateless => peer.settings.startup_timeout_ms.into(),
        _ => PROBE_TIMEOUT_MS,
    };
    let ask = || peer.request(RequestSpec { timeout_ms, ..peer.spec("server/discover", "") });
    let lists_ours = |data: &Value| json::strings(&data["supported"]).any(|version| version == STATELESS);
    let result = match ask().await {
        Err(failure) if failure.data_of(jsonrpc::UNSUPPORTED_VERSION).is_some_and(lists_ours) => ask().await,
        result => result,
    };
    match result {
        Ok(greeting) => Ok(json::parse(&greeting).unwrap_or_default()),
        // The entry says what the server speaks, so its lists can tell the rest.
        Err(failure) if peer.settings.era == Era::Stateless && failure.data_of(jsonrpc::METHOD_NOT_FOUND).is_some() => {
            Ok(Value::Null)
        }
        Err(failure) => Err(failure),
    }
}
