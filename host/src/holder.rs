//! A holder: the process that keeps one shared server for its clients.
//!
//! It has a connection and a gateway, and no catalog. Each client applies its own exposure, pins and truncation.

use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::capabilities::holders::{Post, Signal, Signals};
use crate::capabilities::process::Assignment;
use crate::embedder::Embedder;
use crate::roles::connection::{Connections, Progress};
use crate::roles::gateway::{Backend, Gateway};
use crate::roles::services::Services;
use crate::sync::{Task, locked};
use crate::wit::connection::{Operation, Relay, RelaySubject};
use crate::wit::gateway::{Completion, Order, Scope};
use crate::wit::reports::{Phase, Report};
use crate::wit::servers::Settings;

/// How long a holder waits for a client while its server has no state: it has failed, or no tool has been called.
const GRACE: Duration = Duration::from_secs(3);

struct Held {
    connections: Arc<Connections>,
    has_been_called: AtomicBool,
}

impl Backend for Held {
    async fn carry_out(&self, order: Order, progress: Progress) -> Completion {
        let Order::Call((server, request)) = order else { return Completion::Refused("a holder only relays".into()) };
        if let Operation::Relay(Relay { subject: RelaySubject::UncheckedCall(_), .. }) = request.operation {
            self.has_been_called.store(true, Relaxed);
        }
        self.connections.apply_revocations_to(&server);
        Completion::Outcome(self.connections.call(&server, request, None, progress).await.0)
    }
}

/// Runs in the process that a client has started for this, until it is idle or is told to end.
pub async fn hold(record: PathBuf) -> anyhow::Result<()> {
    let mut signals = Signals::new()?;
    let mut assignment = Vec::new();
    std::io::stdin().read_to_end(&mut assignment)?;
    let Assignment { component, folders, config_files, mut server, idle_ms } = serde_json::from_slice(&assignment)?;
    let mut post = Post::inherit(record)?;
    let token = post.token.clone();

    let (sender, mut events) = mpsc::unbounded_channel();
    let embedder = Embedder::new(Box::new(move |event| {
        let _ = sender.send(event);
    }));
    let services = Arc::new(Services::new(component, folders, embedder.into())?);
    *locked(&services.config_files) = config_files;
    let (reporter, mut reports) = mpsc::channel(1);
    let connections = Arc::new(Connections::new(services.clone(), reporter));
    server.settings = for_all_clients(server.settings);
    let held = Arc::new(Held { connections: connections.clone(), has_been_called: false.into() });
    let (gateway, running) = Gateway::new(services.clone(), held.clone(), Scope::Held(server.settings.name.clone()));
    connections.configure(vec![server]);
    let mut running = tokio::spawn(running);
    let told = gateway.clone();
    let _telling = Task::spawn(async move {
        while let Some(event) = events.recv().await {
            told.tell(event);
        }
    });

    let mut clients = JoinSet::new();
    let mut alone_since = Instant::now();
    let mut is_connected = false;
    loop {
        let has_state = is_connected && held.has_been_called.load(Relaxed);
        let patience = if has_state { Duration::from_millis(idle_ms.into()) } else { GRACE };
        tokio::select! {
            greeting = post.accept() => {
                let gateway = gateway.clone();
                let greeting = greeting?;
                clients.spawn(async move {
                    let link = greeting.await?;
                    gateway.converse(link.input, link.output).await;
                    Some(())
                });
            }
            Some(_) = clients.join_next() => alone_since = Instant::now(),
            Some((_, report)) = reports.recv() => {
                if let Report::Status(status) = report {
                    is_connected = matches!(status.phase, Phase::Connected | Phase::Connecting);
                }
            }
            () = sleep_until(alone_since + patience), if clients.is_empty() => break,
            signal = signals.next(&token) => if !matches!(signal, Ok(Signal::Retire)) || clients.is_empty() { break },
            _ = &mut running => break,
        }
    }
    let _seat = post.close();
    clients.shutdown().await;
    reports.close();
    connections.configure(Vec::new());
    services.tasks.wait().await;
    Ok(())
}

/// Each client keeps its own timeouts, and cancels when they pass.
fn for_all_clients(settings: Settings) -> Settings {
    Settings { relays: true, is_held: false, is_pinned: false, timeout_ms: u32::MAX, idle_ms: None, ..settings }
}
