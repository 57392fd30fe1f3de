//! Calls a tool.

use super::call::Call;
use super::tasks;
use crate::connection::content::Content;
use crate::connection::failure::Failure;
use crate::connection::server_requests::elicitation;
use crate::connection::session::Session;
use crate::connection::{content, jsonrpc, withheld};
use crate::json::{self, Fields};
use crate::wit::connection::{Outcome, ToolCall};
use crate::{holder, text};

pub async fn call(call: &Call<'_>, tool: &ToolCall) -> Result<Outcome, Failure> {
    match send(call, tool).await {
        // The tool's headers changed, and the server refused the request before running it.
        Err(failure) if call.session.peer.is_stateless() && failure.data_of(jsonrpc::HEADER_MISMATCH).is_some() => {
            call.session.refresh().await?;
            send(call, tool).await
        }
        outcome => outcome,
    }
}

async fn send(call: &Call<'_>, tool: &ToolCall) -> Result<Outcome, Failure> {
    let session = call.session;
    if session.plan(&tool.tool).is_none() {
        session.refresh().await?;
    }
    call.admissions.check(session, &tool.tool).await?;
    let withdrawn =
        || Failure::Protocol(format!("the server no longer offers the tool {}", text::line(&tool.tool, 200)));
    let (arguments, mirrored) =
        session.plan(&tool.tool).ok_or_else(withdrawn)?.prepare(tool).map_err(Failure::Arguments)?;
    let continuation = call.relay.map_or("", |relay| &relay.continuation_json);
    let members = ["\"name\":", &json::quote(&tool.tool), ",\"arguments\":", &arguments, continuation].concat();
    let mut spec = call.spec("tools/call", &tool.tool, &members);
    spec.headers.extend(mirrored);
    let result = match tasks::call_tool(call, &tool.tool, spec).await {
        Ok(result) => result,
        Err(failure) if call.relay.is_some() => return Err(failure),
        Err(failure) => return Err(offer_pages(session, failure).await),
    };
    let fields = || Fields::of(result.outline());
    if call.relay.is_some() && session.peer.is_stateless() && fields().value("resultType") == "input_required" {
        return Ok(content::raw(&result));
    }
    let mut outcome = Content::default().of_tool_result(&result, call.whole);
    if session.peer.settings.is_held {
        outcome.notes.extend(json::strings(&fields().value("_meta")[holder::NOTES]).map(|note| text::line(note, 4000)));
    }
    if outcome.fault.is_some() {
        outcome.notes.extend(withheld::advice(&session.peer.settings, &result));
    }
    Ok(outcome)
}

/// Revision 2025-11-25 fails a call that needs the user to visit a page first.
async fn offer_pages(session: &Session, failure: Failure) -> Failure {
    let Some(data) = failure.data_of(jsonrpc::URL_ELICITATION_REQUIRED) else { return failure };
    let pages = json::items(&data["elicitations"]);
    for page in pages {
        if elicitation::visit(&session.peer.io, page).await["action"] != "accept" {
            return Failure::Protocol("the tool needs the user to visit a page, and the user did not agree".into());
        }
    }
    match pages {
        [] => failure,
        _ => Failure::Protocol(
            "the tool needs the user to finish a step in the page just opened. Call it again after that".into(),
        ),
    }
}
