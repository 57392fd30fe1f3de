//! Ends a process and its group.

use std::time::Duration;

use process_wrap::tokio::ChildWrapper;
use tokio::time::timeout;

/// How long a server gets to exit after its stdin closes, and after TERM. Both are pi's own.
const EOF_PATIENCE: Duration = Duration::from_millis(500);
const TERM_PATIENCE: Duration = Duration::from_secs(2);

pub fn group_of(leader: &dyn ChildWrapper) -> u32 {
    leader.id().expect("it has not been waited for yet")
}

pub async fn end(child: Box<dyn ChildWrapper>, group: u32) -> String {
    end_within(child, group, TERM_PATIENCE).await
}

/// With stdin closed: waits, then sends TERM, then KILL, each to the whole group. Gives the exit status.
#[cfg_attr(not(unix), expect(unused_variables))]
pub async fn end_within(mut child: Box<dyn ChildWrapper>, group: u32, patience: Duration) -> String {
    let _ = timeout(EOF_PATIENCE, child.inner_mut().wait()).await;
    #[cfg(unix)]
    {
        // Signal 0 only asks whether any of the group is left.
        let give_up = tokio::time::Instant::now() + patience;
        let mut signal = libc::SIGTERM;
        // SAFETY: the call touches no memory, and the group is the one that was made for this child.
        while unsafe { libc::killpg(group.cast_signed(), std::mem::take(&mut signal)) } == 0
            && tokio::time::Instant::now() < give_up
        {
            tokio::time::sleep(Duration::from_millis(10)).await;
            let _ = child.inner_mut().try_wait();
        }
    }
    let _ = child.start_kill();
    child
        .inner_mut()
        .wait()
        .await
        .map_or_else(|error| error.to_string(), |status| status.to_string().replace("exit status: ", "status "))
}
