//! Serves one call from the embedder, from finding a session to the outcome.

pub mod admission;
mod call;
mod prompts;
pub mod queue;
mod relay;
mod resources;
mod tasks;
mod tools;

use std::rc::Rc;

use self::admission::Admissions;
use self::call::Call;
use super::content;
use super::failure::Failure;
use super::supervisor::Supervisor;
use crate::patience::CONNECT_WAIT_MS;
use crate::wit::connection::{Operation, Outcome, RelaySubject, Request};

/// A call with a short timeout of its own waits less for its server, but long enough for one to start.
const MIN_CONNECT_WAIT_MS: u32 = 5000;

pub async fn perform(
    supervisor: &Rc<Supervisor>,
    admissions: &Admissions,
    id: u64,
    request: &Request,
    policy_timeout_ms: Option<u32>,
) -> Outcome {
    let settings = &supervisor.settings;
    let has_own_timeout = request.timeout_ms.is_some();
    let given_ms = request.timeout_ms.or(policy_timeout_ms);
    let timeout_ms = u64::from(given_ms.unwrap_or(settings.timeout_ms));
    let usual_wait_ms = given_ms.map_or(CONNECT_WAIT_MS, |ms| ms.clamp(MIN_CONNECT_WAIT_MS, CONNECT_WAIT_MS));
    let after_ms = u64::from(settings.slow_start_ms.unwrap_or(usual_wait_ms));
    let relay = if let Operation::Relay(relay) = &request.operation { Some(relay) } else { None };
    let mut stale = None;
    let (failure, was_sent) = loop {
        let session = match supervisor.io.within(after_ms, supervisor.session(stale.as_ref())).await {
            Some(Ok(session)) => session,
            Some(Err(failure)) => break (failure, false),
            None => break (Failure::StillConnecting { after_ms }, false),
        };
        let call = Call {
            supervisor,
            session: &session,
            whole: request.whole,
            admissions,
            id,
            timeout_ms,
            has_own_timeout,
            relay,
        };
        match attempt(&call, &request.operation).await {
            Ok(outcome) => {
                supervisor.note_answer();
                return outcome;
            }
            // Only these prove that the server did not run the call. After any other it is never sent again.
            Err(Failure::SessionLost | Failure::Unreachable(_)) if stale.is_none() => stale = Some(session),
            Err(failure) => break (failure, true),
        }
    };
    let mut message = format!("{}: {}", settings.name, failure.explain(settings));
    let is_relayed_call =
        relay.is_some_and(|it| matches!(it.subject, RelaySubject::CallTool(_) | RelaySubject::UncheckedCall(_)));
    let is_call = is_relayed_call || matches!(request.operation, Operation::CallTool(_));
    if was_sent && is_call && failure.leaves_outcome_unknown() {
        message += "\nThe outcome is unknown: the call may have taken effect, so check before repeating it.";
    }
    content::failed(failure.fault(), &message)
}

async fn attempt(call: &Call<'_>, operation: &Operation) -> Result<Outcome, Failure> {
    match operation {
        Operation::CallTool(tool) => tools::call(call, tool).await,
        Operation::GetPrompt(line) => prompts::get(call, line).await,
        Operation::CompletePrompt(line) => prompts::complete(call, line).await,
        Operation::ListResources(page) => resources::list(call, page).await,
        Operation::ReadResource(uri) => resources::read(call, uri).await,
        Operation::Relay(relay) => relay::perform(call, relay).await,
    }
}
