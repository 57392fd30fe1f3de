//! Runs one server's connection instance: gives it events, and carries out the actions that its grant permits.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};

use super::clock::Clock;
use super::grant::Grant;
use super::job::{Caller, Job};
use super::reports;
use super::running::Running;
use crate::capabilities::input::Input;
use crate::capabilities::log;
use crate::capabilities::process::Run;
use crate::roles::services::Services;
use crate::wasm::{self, Access, Instance};
use crate::wit::connection::{Action, Event, Fault};
use crate::wit::dialogs::Answer;
use crate::wit::process::{ProcessCommand, ProcessEvent};
use crate::wit::reports::{Command, Phase, Report, Status};
use crate::wit::servers::{Era, Transport};
use crate::{embedder, output};

const MAX_PROGRESS_BYTES: usize = 2000;
/// A longer one is dropped.
const MAX_NOTIFICATION_BYTES: usize = 64 << 10;
/// How long an instance gets to say goodbye.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(500);
/// After a trap the server is started again, unless the trap before it was this recent.
const TRAP_INTERVAL: Duration = Duration::from_secs(30);

/// Each report goes with the name of its server.
pub type Reports = mpsc::Sender<(String, Report)>;

struct Driver {
    services: Arc<Services>,
    grant: Arc<Grant>,
    /// `None` once the connection is closing.
    reports: Option<Reports>,
    clock: Clock,
    running: Option<Box<Running>>,
    /// The latest run, kept after its end so that the next can wait for it.
    run: Option<Run>,
    calls: HashMap<u64, Caller>,
    expects_stateless: bool,
    trapped_at: Option<Instant>,
}

/// Runs until `jobs` closes.
pub async fn serve(
    services: Arc<Services>,
    grant: Arc<Grant>,
    reports: Reports,
    mut jobs: mpsc::UnboundedReceiver<Job>,
) {
    let mut driver = Driver {
        services,
        clock: Clock::new(grant.sandbox().map(|sandbox| sandbox.permissions.clone())),
        grant,
        reports: Some(reports),
        running: None,
        run: None,
        calls: HashMap::new(),
        expects_stateless: false,
        trapped_at: None,
    };
    let mut alarm = Box::pin(sleep_until(Instant::now()));
    let mut armed_for = None;
    loop {
        // An alarm that rings early costs one idle step. Moving it on every call would cost more.
        let wake_at = driver.running.as_ref().and_then(|running| running.wake_at);
        if let Some(at) = wake_at.filter(|at| armed_for.is_none_or(|armed| *at < armed)) {
            alarm.as_mut().reset(at);
            armed_for = Some(at);
        }
        let event = tokio::select! {
            biased;
            job = jobs.recv() => match job {
                Some(job) => driver.take(job),
                None => break,
            },
            () = &mut alarm, if armed_for.is_some() => {
                armed_for = None;
                driver.running.as_ref().map(|_| Event::Tick)
            }
            Some(input) = next_input(&mut driver.running) => driver.receive(input),
        };
        if let Some(event) = event {
            driver.handle(event).await;
        }
    }
    let _ = tokio::time::timeout(CLOSE_TIMEOUT, driver.close()).await;
}

async fn next_input(running: &mut Option<Box<Running>>) -> Option<Input> {
    running.as_mut()?.inputs.recv().await
}

impl Driver {
    fn take(&mut self, job: Job) -> Option<Event> {
        match job {
            Job::Command(command) => {
                // Its file may now be of the other kind, which takes another transport.
                if matches!(command, Command::Restart | Command::Retry) && self.grant.component().is_some() {
                    self.retire("it was started anew, and the outcome of this call is unknown.");
                }
                Some(Event::Command(command))
            }
            Job::Admit(admission) => self.running.as_ref().map(|_| Event::Admit(admission)),
            Job::ExpectStateless => {
                self.expects_stateless = true;
                None
            }
            Job::Call(id, request, policy_timeout_ms, caller) => {
                self.calls.insert(id, caller);
                self.running.iter_mut().for_each(|running| running.unwanted_questions = 0);
                Some(Event::Call((id, request, policy_timeout_ms)))
            }
            Job::Cancel(id) => self.calls.remove(&id).map(|_| Event::Cancel(id)),
        }
    }

    /// `None` for what the instance has since given up.
    fn receive(&mut self, input: Input) -> Option<Event> {
        let running = self.running.as_mut()?;
        let diagnostics = &self.grant.diagnostics;
        match input {
            Input::Process(id, event) => {
                if let ProcessEvent::Stdout(bytes) = &event {
                    diagnostics.trace("<", bytes);
                }
                self.run.as_ref().filter(|run| run.id == id).map(|_| Event::Process(event))
            }
            Input::Http(id, chunk) => {
                if let Some(head) = &chunk.head {
                    diagnostics.trace("< HTTP", head.status.to_string().as_bytes());
                }
                diagnostics.trace("<", &chunk.body);
                let is_open = running.exchanges.contains_key(&id);
                if chunk.end.is_some() {
                    running.exchanges.remove(&id);
                }
                is_open.then_some(Event::Http((id, chunk)))
            }
            Input::Answer(id, answer) => {
                if matches!(answer, Answer::Text(_) | Answer::Agreed | Answer::Sampled(_)) {
                    running.unwanted_questions = 0;
                }
                running.questions.remove(&id).map(|_| Event::Answer((id, answer)))
            }
        }
    }

    async fn close(&mut self) {
        self.reports = None;
        if self.running.is_some() {
            self.handle(Event::Close).await;
        }
        while let Some(input) = next_input(&mut self.running).await {
            if let Some(event) = self.receive(input) {
                self.handle(event).await;
            }
        }
    }

    async fn handle(&mut self, event: Event) {
        let Err(trap) = self.step(event).await else { return };
        let cause = wasm::cause(&trap);
        let detail = format!("its bridge instance was stopped, because {cause}. The next call starts a new one.");
        self.retire(&format!("{detail} The outcome of this call is unknown."));
        self.report(Report::Status(Status { phase: Phase::Failed, detail })).await;
        let is_first_in_a_while = self.trapped_at.replace(Instant::now()).is_none_or(|at| at.elapsed() > TRAP_INTERVAL);
        if is_first_in_a_while && self.reports.is_some() {
            Box::pin(self.handle(Event::Command(Command::Connect))).await;
        }
    }

    /// Drops the instance and all that it holds.
    fn retire(&mut self, why: &str) {
        self.running = None;
        self.run.iter_mut().for_each(Run::stop);
        for (_, caller) in self.calls.drain() {
            let message = format!("{}: {why}", self.grant.diagnostics.server);
            let _ = caller.outcome.send(output::text(message, Some(Fault::Unavailable)));
        }
    }

    async fn step(&mut self, event: Event) -> wasmtime::Result<()> {
        let mut running = match self.running.take() {
            Some(running) => running,
            None => Box::pin(self.instantiate()).await?,
        };
        let now = self.clock.now_ms();
        let step = {
            let call = running.instance.enter();
            call.exports.pi_mcp_connection().call_handle(&mut *call.store, now, &event).await?
        };
        running.wake_at = step.wake_at.and_then(|at| self.clock.alarm(at, now));
        for action in step.actions {
            self.permit(&mut running, action).await?;
        }
        self.running = Some(running);
        if step.at_rest {
            self.retire("the connection was closed");
        }
        Ok(())
    }

    async fn instantiate(&mut self) -> wasmtime::Result<Box<Running>> {
        let mut settings = self.grant.config.settings.clone();
        if settings.era == Era::Any && self.expects_stateless {
            settings.era = Era::LikelyStateless;
        }
        if let Some((_, source)) = self.grant.component()
            && source.is_handler().await
        {
            settings.transport = Transport::Http;
        }
        let access = Access::Connection(self.grant.diagnostics.clone());
        let mut instance = Instance::new(&self.services.runtime, access).await?;
        {
            let call = instance.enter();
            call.exports.pi_mcp_connection().call_open(&mut *call.store, &settings).await?;
        }
        Ok(Box::new(Running::new(instance)))
    }

    /// Every action of the instance passes through here. An error stops the instance, as a trap does.
    async fn permit(&mut self, running: &mut Running, action: Action) -> wasmtime::Result<()> {
        let diagnostics = &self.grant.diagnostics;
        match action {
            Action::Process(command) => self.command_process(running, command)?,
            Action::Fetch((id, request)) => running.fetch(&self.grant, id, request)?,
            Action::Abort(id) => {
                running.exchanges.remove(&id);
            }
            Action::Finish((id, mut outcome)) => {
                if let Some(caller) = self.calls.remove(&id) {
                    diagnostics.secrets.mask_outcome(&mut outcome);
                    let _ = caller.outcome.send(outcome);
                }
            }
            Action::Progress((id, text)) => {
                if let Some(caller) = self.calls.get(&id) {
                    let mut text = diagnostics.secrets.mask(text);
                    text.truncate(text.floor_char_boundary(MAX_PROGRESS_BYTES));
                    (caller.progress)(text);
                }
            }
            Action::Ask((id, dialog)) => running.ask(&self.grant, id, dialog)?,
            Action::Withdraw(id) => {
                running.questions.remove(&id);
            }
            Action::Report(report) => {
                let report = reports::checked(report, &self.grant)?;
                self.report(report).await;
            }
            Action::Notify(mut notification) => {
                let fits =
                    self.grant.config.settings.relays && notification.params_json.len() <= MAX_NOTIFICATION_BYTES;
                if fits {
                    notification.params_json = diagnostics.secrets.mask_distinctive(notification.params_json);
                    diagnostics
                        .embedder
                        .tell(embedder::Event::Relayed { server: diagnostics.server.clone(), notification });
                }
            }
            Action::Log(entry) => {
                let entry = diagnostics.secrets.mask(entry);
                let _ = log::append(self.services.folders.agent.as_ref(), &diagnostics.server, &entry);
            }
        }
        Ok(())
    }

    fn command_process(&mut self, running: &Running, command: ProcessCommand) -> wasmtime::Result<()> {
        let launcher = self.grant.launcher.as_ref().ok_or_else(|| wasm::denied("process"))?;
        match (command, &mut self.run) {
            (ProcessCommand::Spawn, run) => {
                *run = Some(Run::start(launcher.clone(), run.take(), running.sender.clone(), &self.services.tasks));
            }
            (ProcessCommand::Write(bytes), Some(run)) => {
                self.grant.diagnostics.trace(">", &bytes);
                run.write(bytes);
            }
            (ProcessCommand::Stop, Some(run)) => run.stop(),
            (_, None) => {}
        }
        Ok(())
    }

    /// Waits while the catalog is behind, which slows only the instance that floods it.
    async fn report(&mut self, report: Report) {
        if let Some(reports) = &self.reports {
            let _ = reports.send((self.grant.diagnostics.server.clone(), report)).await;
        }
    }
}
