//! Decides when the server runs: starts it on demand, reconnects with backoff, and stops it when idle.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use futures::channel::oneshot;
use futures::{FutureExt, future};

use super::failure::Failure;
use super::io::Io;
use super::session::{Session, hold};
use crate::executor::{Task, race};
use crate::text;
use crate::wit::connection::Action;
use crate::wit::reports::{Command, Phase, Report, Status};
use crate::wit::servers::Settings;

const BACKOFF_MS: [u64; 5] = [1000, 2000, 4000, 8000, 15_000];
/// A session that lasts this long, or serves a call, earns all its tries back.
const STABLE_MS: u64 = 30_000;
/// A released server stays this long, because a search is often followed by a call.
const LINGER_MS: u64 = 2000;
/// For a call that the model has begun, or is likely to.
const ANTICIPATION_MS: u64 = 60_000;
const MAX_DETAIL_CHARS: usize = 6000;

type Waiter = oneshot::Sender<Result<Rc<Session>, Failure>>;

pub struct Supervisor {
    pub io: Rc<Io>,
    pub settings: Rc<Settings>,
    task: RefCell<Option<Task>>,
    session: RefCell<Option<Rc<Session>>>,
    waiters: RefCell<Vec<Waiter>>,
    /// Cuts a backoff short.
    hurry: RefCell<Option<oneshot::Sender<()>>>,
    stop_timer: RefCell<Option<Task>>,
    open_calls: Cell<usize>,
    /// It may hold state for the user, such as a browser or a transaction.
    has_served: Cell<bool>,
    proved_itself: Cell<bool>,
    linger_ms: Cell<u64>,
}

impl Supervisor {
    pub fn new(io: &Rc<Io>, settings: Settings) -> Rc<Self> {
        Rc::new(Self {
            io: io.clone(),
            settings: Rc::new(settings),
            task: RefCell::default(),
            session: RefCell::default(),
            waiters: RefCell::default(),
            hurry: RefCell::default(),
            stop_timer: RefCell::default(),
            open_calls: Cell::default(),
            has_served: Cell::default(),
            proved_itself: Cell::default(),
            linger_ms: Cell::new(LINGER_MS),
        })
    }

    pub fn is_at_rest(&self) -> bool {
        self.task.borrow().is_none() && self.open_calls.get() == 0 && hold::remaining_ms(&self.io) == 0
    }

    pub fn dispatch(self: &Rc<Self>, command: Command) {
        match command {
            Command::Connect => {
                self.stop_timer.take();
                self.start();
            }
            Command::Anticipate => {
                self.linger_ms.set(ANTICIPATION_MS);
                if !self.has_served.get() && self.stop_timer.borrow().is_some() {
                    self.stop_after(ANTICIPATION_MS);
                }
                self.start();
            }
            Command::Retry => {
                self.halt();
                self.start();
            }
            Command::Restart => {
                self.io.held_until.take();
                self.dispatch(Command::Retry);
            }
            Command::Refresh => {
                let Some(session) = self.current() else { return };
                let this = self.clone();
                self.io.detach(async move {
                    if let Err(failure) = session.refresh().await
                        && !session.peer.has_ended()
                    {
                        this.report(Phase::Connected, format!("its tools could not be listed again: {failure}"));
                    }
                });
            }
            Command::Release if !self.has_served.get() && self.open_calls.get() == 0 => {
                self.stop_after(self.linger_ms.get())
            }
            Command::Release => {}
        }
    }

    /// Marks a call as open until the guard is dropped.
    pub fn begin_call(self: &Rc<Self>) -> impl Drop + use<> {
        self.stop_timer.take();
        self.has_served.set(true);
        self.open_calls.update(|n| n + 1);
        scopeguard::guard(self.clone(), |this| {
            this.open_calls.update(|n| n - 1);
            this.stop_when_idle();
        })
    }

    pub fn note_answer(&self) {
        self.proved_itself.set(true);
    }

    fn current(&self) -> Option<Rc<Session>> {
        self.session.borrow().clone().filter(|session| !session.peer.has_ended())
    }

    /// The live session, other than `stale`, or the outcome of the next try at one.
    pub async fn session(self: &Rc<Self>, stale: Option<&Rc<Session>>) -> Result<Rc<Session>, Failure> {
        if let Some(session) = self.current().filter(|session| !stale.is_some_and(|stale| Rc::ptr_eq(stale, session))) {
            return Ok(session);
        }
        let (waiter, outcome) = oneshot::channel();
        self.waiters.borrow_mut().push(waiter);
        self.hurry.take();
        self.start();
        outcome.await.unwrap_or(Err(Failure::Closed))
    }

    fn start(self: &Rc<Self>) {
        if self.task.borrow().is_none() {
            self.task.replace(Some(self.io.spawn(self.clone().run())));
        }
    }

    /// Ends the session and all tries.
    pub fn halt(&self) {
        self.task.take();
        self.stop_timer.take();
        if let Some(session) = self.session.take() {
            session.peer.end(Failure::Closed);
        }
    }

    fn stop_when_idle(self: &Rc<Self>) {
        if let Some(idle_ms) = self.settings.idle_ms.filter(|_| self.open_calls.get() == 0) {
            self.stop_after(idle_ms.into());
        }
    }

    fn stop_after(self: &Rc<Self>, ms: u64) {
        let this = self.clone();
        self.stop_timer.replace(Some(self.io.spawn(async move {
            this.io.sleep(ms).await;
            if this.session.borrow().is_some() {
                this.halt();
                this.report(Phase::Idle, String::new());
            }
        })));
    }

    async fn run(self: Rc<Self>) {
        let mut tries = 0;
        loop {
            self.report(Phase::Connecting, String::new());
            let (failure, was_connected) = self.connect_and_serve().await;
            if self.proved_itself.take() {
                tries = 0;
            }
            if was_connected && self.waiters.borrow().iter().any(|waiter| !waiter.is_canceled()) {
                continue;
            }
            let detail = failure.explain(&self.settings);
            let Some(&wait_ms) = BACKOFF_MS.get(tries).filter(|_| failure.may_pass()) else {
                self.report(
                    if matches!(failure, Failure::NeedsSignIn { .. }) { Phase::NeedsSignIn } else { Phase::Failed },
                    detail,
                );
                self.task.take();
                return;
            };
            self.report(Phase::Retrying, detail);
            let (hurry, hurried) = oneshot::channel();
            self.hurry.replace(Some(hurry));
            let wait_ms = wait_ms.max(hold::remaining_ms(&self.io));
            // A try that a call asks for is an extra one.
            tries += race(self.io.sleep(wait_ms).map(|()| 1), hurried.map(|_| 0)).await;
        }
    }

    async fn connect_and_serve(self: &Rc<Self>) -> (Failure, bool) {
        let opened = Session::open(&self.io, &self.settings).await;
        for waiter in self.waiters.take() {
            let _ = waiter.send(opened.as_ref().map(|(session, _)| session.clone()).map_err(Failure::clone));
        }
        let (session, running) = match opened {
            Ok(opened) => opened,
            Err(failure) => return (failure, false),
        };
        self.session.replace(Some(session));
        self.report(Phase::Connected, String::new());
        if self.settings.idle_ms.is_some_and(|ms| u64::from(ms) > LINGER_MS) {
            self.stop_when_idle();
        }
        let stable = self.io.sleep(STABLE_MS).then(|()| {
            self.proved_itself.set(true);
            future::pending()
        });
        let failure = race(running, stable).await;
        self.session.take();
        (failure, true)
    }

    fn report(&self, phase: Phase, detail: String) {
        self.io.act(Action::Report(Report::Status(Status { phase, detail: text::clean(&detail, MAX_DETAIL_CHARS) })));
    }
}
