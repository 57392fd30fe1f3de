//! The request for a task under revision 2025-11-25, which only `tasks/cancel` can take back.

use futures::channel::oneshot;

use crate::connection::calls::call::Call;
use crate::connection::failure::Failure;
use crate::connection::session::peer::{Answered, MAX_REQUEST_MS, RequestSpec};
use crate::executor::race;
use crate::json::{self, Fields};

/// How long the answer to a cancelled call is still awaited, for the ID of its task.
const LATE_ANSWER_MS: u64 = 10_000;

/// The request outlives this future, so that a task which it has made meanwhile is cancelled.
pub async fn request(call: &Call<'_>, spec: RequestSpec<'_>) -> Result<Answered, Failure> {
    // Some servers drop a task when its time to live is up, finished or not.
    let members = format!("{},\"task\":{{\"ttl\":{MAX_REQUEST_MS}}}", spec.members);
    let spec = RequestSpec { members: "", relay: None, ..spec };
    let (session, io) = (call.session.clone(), call.supervisor.io.clone());
    let (mut sender, answer) = oneshot::channel();
    call.supervisor.io.detach(async move {
        let answered = async { Some(session.send(RequestSpec { members: &members, ..spec }).await) };
        let given_up = async {
            sender.cancellation().await;
            io.sleep(LATE_ANSWER_MS).await;
            None
        };
        let Some(Err(Ok(late))) = race(answered, given_up).await.map(|answered| sender.send(answered)) else { return };
        if let Some(id) = Fields::of(late.result.outline()).value("task")["taskId"].as_str() {
            let members = format!("\"taskId\":{}", json::quote(id));
            session.peer.send_unawaited(&session.peer.spec("tasks/cancel", &members));
        }
    });
    answer.await.unwrap_or(Err(Failure::Closed))
}
