//! One run of a server's command, from its start until nothing of it is left.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::launcher::{Launcher, Spawned};
use super::package::Direct;
use super::{pipes, shutdown};
use crate::capabilities::component;
use crate::capabilities::diagnostics::Diagnostics;
use crate::capabilities::holders::Link;
use crate::capabilities::input::Input;
use crate::embedder::Event;
use crate::sync::{Task, TaskTracker};
use crate::wit::process::{Exit, ProcessEvent};

/// How long its last output may take to arrive. A child of its own may hold the pipes open for ever.
const DRAIN: Duration = Duration::from_millis(100);
/// Unread input: the largest message, and some room.
const MAX_BACKLOG_BYTES: usize = 65 << 20;
/// What a queued message counts for at least, so that their number is bounded too.
const MIN_MESSAGE_BYTES: usize = 64;

/// Bytes on their way to stdin, which count as backlog until they are dropped.
struct Queued {
    bytes: Vec<u8>,
    _backlog: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Queued {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Dropping it ends the process and its group.
pub struct Run {
    pub id: u64,
    stdin: mpsc::UnboundedSender<Queued>,
    backlog: Arc<Semaphore>,
    stop: Option<watch::Sender<()>>,
    task: JoinHandle<()>,
}

/// The task's ends of a run's channels.
struct Channels {
    id: u64,
    stdin: mpsc::UnboundedReceiver<Queued>,
    /// Closes when the run is to stop.
    stopped: watch::Receiver<()>,
    inputs: mpsc::Sender<Input>,
}

impl Run {
    /// Waits for `previous` to end first, as it may hold a port or a lock.
    pub fn start(
        launcher: Arc<Launcher>,
        previous: Option<Run>,
        inputs: mpsc::Sender<Input>,
        tasks: &TaskTracker,
    ) -> Self {
        let id = launcher.diagnostics.embedder.next_id();
        let (stdin, queued) = mpsc::unbounded_channel();
        let (stop, stopped) = watch::channel(());
        let previous = previous.map(|previous| previous.task);
        let task = tasks.spawn(run(launcher, previous, Channels { id, stdin: queued, stopped, inputs }));
        Self { id, stdin, backlog: Arc::new(Semaphore::new(MAX_BACKLOG_BYTES)), stop: Some(stop), task }
    }

    pub fn write(&mut self, bytes: Vec<u8>) {
        let size = u32::try_from(bytes.len().max(MIN_MESSAGE_BYTES)).unwrap_or(u32::MAX);
        let Ok(permit) = self.backlog.clone().try_acquire_many_owned(size) else { return self.stop() };
        let _ = self.stdin.send(Queued { bytes, _backlog: permit });
    }

    pub fn stop(&mut self) {
        self.stop = None;
    }
}

async fn run(launcher: Arc<Launcher>, previous: Option<JoinHandle<()>>, channels: Channels) {
    let id = channels.id;
    let inputs = channels.inputs.clone();
    let last = match start_and_attend(&launcher, previous, channels).await {
        Ok(exit) => ProcessEvent::Exited(exit),
        Err(why) => ProcessEvent::NotStarted(launcher.diagnostics.secrets.mask(why)),
    };
    let _ = inputs.send(Input::Process(id, last)).await;
}

async fn start_and_attend(
    launcher: &Arc<Launcher>,
    previous: Option<JoinHandle<()>>,
    channels: Channels,
) -> Result<Exit, String> {
    let stopped = channels.stopped.clone();
    if let Some(previous) = previous {
        unless(&stopped, previous.map(|_| Ok(()))).await?;
    }
    if let Some(holding) = &launcher.holding {
        return Ok(converse(unless(&stopped, launcher.attach(holding)).await?, channels).await);
    }
    if let Some(source) = &launcher.component {
        let command = component::Command::start(unless(&stopped, launcher.load(source)).await?)?;
        return Ok(attend(&launcher.diagnostics, command, channels).await);
    }
    let launch = unless(&stopped, launcher.launch(&launcher.program.args)).await?;
    let Some(direct) = Box::pin(Direct::prepare(launcher, &launch, stopped.clone())).await else {
        let spawned = unless(&stopped, launcher.spawn(launch)).await?;
        return Ok(supervise(&launcher.diagnostics, spawned, channels).await);
    };
    let spawned = unless(
        &stopped,
        direct.spawn().inspect(|spawned| {
            if spawned.is_err() {
                direct.forget()
            }
        }),
    )
    .await?;
    let (running, ended) = watch::channel(());
    let served = supervise(&launcher.diagnostics, spawned, channels).inspect(|_| drop(running));
    let (exit, ()) = tokio::join!(served, Box::pin(direct.check(ended)));
    // It has ended by itself. Its files may be damaged, or a newer version may work.
    if stopped.has_changed().is_ok() {
        direct.forget();
    }
    Ok(exit)
}

/// Gives up a step of the start once the run is stopped.
async fn unless<T>(stopped: &watch::Receiver<()>, step: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    let mut stopped = stopped.clone();
    tokio::select! {
        biased;
        _ = stopped.changed() => Err("it was stopped before it started".to_owned()),
        done = Box::pin(step) => done,
    }
}

/// Moves bytes to and from a holder, until either side ends.
async fn converse(link: Link, mut channels: Channels) -> Exit {
    let _writer = Task::spawn(pipes::feed(channels.stdin, link.output).map(drop));
    tokio::select! {
        _ = channels.stopped.changed() => {}
        () = pipes::forward(link.input, channels.id, channels.inputs, |_| {}) => {}
    }
    Exit { status: "its holder was stopped".into(), stderr_tail: String::new() }
}

/// Moves a component's bytes until it ends or is told to stop.
async fn attend(diagnostics: &Diagnostics, command: component::Command, mut channels: Channels) -> Exit {
    let component::Command { stdin, stdout, worker, presence } = command;
    let writer = Task::spawn(pipes::feed(channels.stdin, stdin).map(drop));
    tokio::select! {
        _ = channels.stopped.changed() => {}
        () = pipes::forward(stdout, channels.id, channels.inputs, |_| {}) => {}
    }
    drop((writer, presence));
    let status = worker.end().await;
    Exit { status, stderr_tail: diagnostics.stderr_tail() }
}

/// Moves the process's bytes until it exits, closes its stdout or is told to stop, and then ends it.
async fn supervise(diagnostics: &Arc<Diagnostics>, spawned: Spawned, channels: Channels) -> Exit {
    let Spawned { mut child, confined } = spawned;
    let Channels { id, stdin, mut stopped, inputs } = channels;
    let group = shutdown::group_of(&*child);
    diagnostics.embedder.tell(Event::Process { group, running: true });
    diagnostics.clear_stderr();
    let writer = tokio::spawn(pipes::feed(stdin, child.stdin().take().expect("it is piped")));
    let confined = confined.map(Arc::new);
    let launched = confined.as_ref().map(Arc::downgrade).unwrap_or_default();
    // Once the server speaks, its launcher has fetched it.
    let end_launch = move || launched.upgrade().iter().for_each(|confined| confined.confinement.end_launch());
    let stdout = child.stdout().take().expect("it is piped");
    let mut reader = tokio::spawn(pipes::forward_stdout(stdout, id, inputs.clone(), end_launch));
    let mut collector =
        tokio::spawn(pipes::collect_stderr(child.stderr().take().expect("it is piped"), diagnostics.clone()));
    let is_read = tokio::select! {
        _ = stopped.changed() => false,
        _ = &mut reader => true,
        _ = child.inner_mut().wait() => false,
    };
    writer.abort();
    let status = shutdown::end(child, group).await;
    drop(confined);
    diagnostics.embedder.tell(Event::Process { group, running: false });
    let _ = timeout(DRAIN, &mut collector).await;
    if !is_read {
        // An instance that is slow to take the output is not a reason to lose it.
        while timeout(DRAIN, &mut reader).await.is_err() && inputs.capacity() == 0 && !inputs.is_closed() {}
    }
    reader.abort();
    collector.abort();
    Exit { status, stderr_tail: diagnostics.stderr_tail() }
}
