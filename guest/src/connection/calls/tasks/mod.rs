//! Tool calls that run as tasks, in the form of revision 2025-11-25 and in that of the `tasks` extension.
//!
//! To its caller a task is an ordinary call: it has progress, questions and a result, and dropping it cancels it.

mod creation;
mod display;
mod follower;
mod snapshot;

use self::follower::Follower;
use self::snapshot::Snapshot;
use super::call::Call;
use crate::connection::failure::Failure;
use crate::connection::jsonrpc::Json;
use crate::connection::session::peer::RequestSpec;
use crate::json::Fields;

/// Sends `tools/call`, and gives the tool's result, whether it comes at once or from a task.
pub async fn call_tool(call: &Call<'_>, tool: &str, spec: RequestSpec<'_>) -> Result<Json, Failure> {
    let session = call.session;
    let asks_for_task = session.asks_for_task(tool);
    let answered =
        if asks_for_task { Box::pin(creation::request(call, spec)).await } else { session.send(spec).await }?;
    let result = answered.result;
    let fields = || Fields::of(result.outline());
    let created = if asks_for_task {
        fields().raw("task").map(|task| result.part(task))
    } else {
        (session.peer.is_stateless() && fields().value("resultType") == "task").then(|| result.clone())
    };
    match created {
        // Boxed, so that other calls do not carry the room for this.
        Some(task) => Box::pin(Follower::new(call, &Snapshot::read(task), answered.id)?.follow()).await,
        None => Ok(result),
    }
}
