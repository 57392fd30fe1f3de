//! Carries out an MCP client's request, and keeps the server's answer as it is.

use serde_json::{Value, json};

use super::call::Call;
use super::{tasks, tools};
use crate::connection::content;
use crate::connection::failure::Failure;
use crate::connection::jsonrpc::{self, RpcError};
use crate::wit::connection::{Outcome, RawRequest, Relay, RelaySubject, UncheckedCall};
use crate::{json, text};

const METHODS: [&str; 10] = [
    "completion/complete",
    "logging/setLevel",
    "prompts/get",
    "prompts/list",
    "resources/list",
    "resources/read",
    "resources/subscribe",
    "resources/templates/list",
    "resources/unsubscribe",
    "tools/list",
];

pub async fn perform(call: &Call<'_>, relay: &Relay) -> Result<Outcome, Failure> {
    let mut outcome = match attempt(call, relay).await {
        Ok(outcome) => outcome,
        Err(failure) => {
            let error = failure.rpc().ok_or_else(|| failure.clone())?.to_json();
            return Ok(Outcome {
                fault: Some(failure.fault()),
                ..content::raw(&json!({ "error": error }).to_string())
            });
        }
    };
    outcome.whole_json = outcome.whole_json.map(|result| format!("{{\"result\":{result}}}"));
    Ok(outcome)
}

async fn attempt(call: &Call<'_>, relay: &Relay) -> Result<Outcome, Failure> {
    // The server would take it for a new request, and do the work again.
    if !relay.continuation_json.is_empty() && !call.session.peer.is_stateless() {
        return Err(Failure::Rpc(RpcError::new(jsonrpc::INVALID_PARAMS, "No request is waiting for this input")));
    }
    match &relay.subject {
        RelaySubject::CallTool(tool) => tools::call(call, tool).await,
        RelaySubject::Request(request) => forward(call, request, &relay.continuation_json).await,
        RelaySubject::UncheckedCall(UncheckedCall { tool, members_json }) => {
            Ok(content::raw(&tasks::call_tool(call, tool, call.spec("tools/call", tool, members_json)).await?))
        }
        RelaySubject::Definitions => definitions(call).await,
        RelaySubject::Greeting => Ok(content::raw(&call.session.greeting.to_string())),
    }
}

async fn forward(call: &Call<'_>, request: &RawRequest, continuation: &str) -> Result<Outcome, Failure> {
    let unknown = || Failure::Rpc(RpcError::new(jsonrpc::METHOD_NOT_FOUND, "Method not found"));
    let method = METHODS.into_iter().find(|method| *method == request.method).ok_or_else(unknown)?;
    let members = format!("{}{continuation}", request.members_json);
    let mut spec = call.spec(method, request.name.as_deref().unwrap_or(""), members.trim_start_matches(','));
    if request.name.is_none() {
        spec.headers.clear();
    }
    Ok(content::raw(&call.session.request(spec).await?))
}

/// These are the very ones that were compared with the pins, which a second listing need not be.
async fn definitions(call: &Call<'_>) -> Result<Outcome, Failure> {
    let mut tools: Vec<Value> = Vec::new();
    for (name, definition) in call.session.definitions() {
        if call.admissions.check(call.session, &name).await.is_ok() {
            // Written anew, so that no escape hides a character from the cleaning.
            let masked = json::parse(&(call.session.peer.io.mask)(definition.get())).unwrap_or_default();
            tools.extend(json::parse(&text::clean(&masked.to_string(), usize::MAX)));
        }
    }
    Ok(content::raw(&json!({ "tools": tools }).to_string()))
}
