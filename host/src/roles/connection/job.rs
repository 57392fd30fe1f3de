//! What a connection is asked to do, by the embedder or the catalog.

use tokio::sync::oneshot;

use crate::wit::connection::{Outcome, Request};
use crate::wit::reports::{Admission, Command};

pub type Progress = Box<dyn Fn(String) + Send>;

pub struct Caller {
    pub outcome: oneshot::Sender<Outcome>,
    pub progress: Progress,
}

pub enum Job {
    Command(Command),
    Admit(Admission),
    /// The server spoke the stateless revision last time.
    ExpectStateless,
    /// With the timeout that a policy sets for requests without one.
    Call(u64, Request, Option<u32>, Caller),
    Cancel(u64),
}
