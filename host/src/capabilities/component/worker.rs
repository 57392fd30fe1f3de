//! One instance on a thread of its own, so that a busy one delays nothing else.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use tokio::runtime::Handle;
use tokio::sync::oneshot;
use wasmtime::{Engine, Store, UpdateDeadline};
use wasmtime_wasi::I32Exit;

use super::state::State;

/// How long an instance gets to finish by itself, as a process does after its stdin closes.
const PATIENCE: Duration = Duration::from_millis(500);
const STOPPED: &str = "it was stopped";

/// Dropping it stops the instance, whether that waits or computes.
pub struct Worker {
    engine: Engine,
    is_stopped: Arc<AtomicBool>,
    _ends_waiting: oneshot::Sender<()>,
    status: oneshot::Receiver<String>,
}

impl Worker {
    /// `work` gives the exit status.
    pub fn start<F: Future<Output = wasmtime::Result<i32>>>(
        engine: &Engine,
        state: State,
        work: impl FnOnce(Store<State>) -> F + Send + 'static,
    ) -> Result<Self, String> {
        let is_stopped = Arc::new(AtomicBool::new(false));
        let mut store = Store::new(engine, state);
        store.limiter(|state| &mut state.memory);
        store.set_epoch_deadline(1);
        let is_due = is_stopped.clone();
        store.epoch_deadline_callback(move |_| {
            wasmtime::ensure!(!is_due.load(Ordering::SeqCst), "{STOPPED}");
            Ok(UpdateDeadline::Continue(1))
        });
        let (ends_waiting, stopped) = oneshot::channel();
        let (report, status) = oneshot::channel();
        let runtime = Handle::current();
        let run = async move || {
            let status = tokio::select! {
                biased;
                _ = stopped => STOPPED.to_owned(),
                outcome = work(store) => describe(outcome),
            };
            let _ = report.send(status);
        };
        thread::Builder::new()
            .spawn(move || runtime.block_on(run()))
            .map_err(|error| format!("it could not be started: {error}"))?;
        Ok(Self { engine: engine.clone(), is_stopped, _ends_waiting: ends_waiting, status })
    }

    /// Lets it finish if it does so soon, and says how it ended.
    pub async fn end(mut self) -> String {
        let status = tokio::time::timeout(PATIENCE, &mut self.status).await;
        status.ok().and_then(Result::ok).unwrap_or(STOPPED.to_owned())
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.is_stopped.store(true, Ordering::SeqCst);
        self.engine.increment_epoch();
    }
}

fn describe(outcome: wasmtime::Result<i32>) -> String {
    match outcome.or_else(|error| error.downcast::<I32Exit>().map(|exit| exit.0)) {
        Ok(status) => format!("status {status}"),
        Err(trap) => trap.root_cause().to_string(),
    }
}
