//! A connection instance's time. It stands still while its server waits for the user's answer, and so do its timeouts.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::capabilities::sandbox::Permissions;

/// The least time until an alarm, so that an instance cannot keep the host spinning.
const MIN_WAIT_MS: u64 = 1;
const MIN_WAIT_WHILE_STILL_MS: u64 = 100;

pub struct Clock {
    epoch: Instant,
    permissions: Option<Arc<Permissions>>,
}

impl Clock {
    pub fn new(permissions: Option<Arc<Permissions>>) -> Self {
        Self { epoch: Instant::now(), permissions }
    }

    pub fn now_ms(&self) -> u64 {
        let still = self.permissions.as_ref().map_or(Duration::ZERO, |it| it.ledger().time_asking());
        self.epoch.elapsed().saturating_sub(still).as_millis() as u64
    }

    /// The earliest moment at which this clock can show `at_ms`.
    pub fn alarm(&self, at_ms: u64, now_ms: u64) -> Option<Instant> {
        let is_still = self.permissions.as_ref().is_some_and(|it| it.ledger().is_asking());
        let least = if is_still { MIN_WAIT_WHILE_STILL_MS } else { MIN_WAIT_MS };
        Instant::now().checked_add(Duration::from_millis(at_ms.saturating_sub(now_ms).max(least)))
    }
}
