//! Tasks and timers for a role that never blocks: its code is ordinary `async`, and the host's events resume it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use futures::FutureExt;
use futures::channel::oneshot;
use futures::executor::LocalSpawner;
use futures::future::{self, AbortHandle};
use futures::task::LocalSpawnExt;

pub struct Executor {
    spawner: LocalSpawner,
    now: Cell<u64>,
    last_id: Cell<u64>,
    /// By time, then by a number that keeps equal times apart.
    timers: RefCell<BTreeMap<(u64, u64), oneshot::Sender<()>>>,
}

/// A running task. Dropping it cancels the task.
pub struct Task(AbortHandle);

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Wakes the tasks that wait for some state to change.
#[derive(Default)]
pub struct Signal(RefCell<Vec<oneshot::Sender<()>>>);

impl Signal {
    pub async fn wait(&self) {
        let (waiter, woken) = oneshot::channel();
        self.0.borrow_mut().push(waiter);
        let _ = woken.await;
    }

    pub fn raise(&self) {
        // Dropping them wakes them.
        self.0.take();
    }
}

/// The output of whichever future finishes first, preferring `first`.
///
/// As an `async fn` it would hold both futures twice, which doubles the size of a call at each level.
pub fn race<T>(first: impl Future<Output = T>, second: impl Future<Output = T>) -> impl Future<Output = T> {
    futures_lite::future::or(first, second)
}

impl Executor {
    pub fn new(spawner: LocalSpawner) -> Self {
        Self { spawner, now: Cell::default(), last_id: Cell::default(), timers: RefCell::default() }
    }

    pub fn now(&self) -> u64 {
        self.now.get()
    }

    pub fn next_id(&self) -> u64 {
        self.last_id.update(|id| id + 1);
        self.last_id.get()
    }

    #[must_use]
    pub fn spawn(&self, work: impl Future<Output = ()> + 'static) -> Task {
        let (work, handle) = future::abortable(work);
        self.detach(work.map(drop));
        Task(handle)
    }

    pub fn detach(&self, work: impl Future<Output = ()> + 'static) {
        // Fails only while the whole role is being dropped.
        let _ = self.spawner.spawn_local(work);
    }

    pub async fn sleep(&self, ms: u64) {
        let (ring, rung) = oneshot::channel();
        let key = (self.now().saturating_add(ms), self.next_id());
        self.timers.borrow_mut().insert(key, ring);
        scopeguard::defer! { self.timers.borrow_mut().remove(&key); }
        let _ = rung.await;
    }

    /// `None` if `work` takes longer than `ms`.
    pub fn within<T>(&self, ms: u64, work: impl Future<Output = T>) -> impl Future<Output = Option<T>> {
        race(work.map(Some), self.sleep(ms).map(|()| None))
    }

    pub fn advance(&self, now: u64) {
        self.now.set(now);
        while let Some(timer) = self.timers.borrow_mut().first_entry().filter(|timer| timer.key().0 <= now) {
            let _ = timer.remove().send(());
        }
    }

    pub fn next_deadline(&self) -> Option<u64> {
        self.timers.borrow().first_key_value().map(|((at, _), _)| *at)
    }
}
