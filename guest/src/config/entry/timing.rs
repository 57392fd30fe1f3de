//! An entry's timeouts, and when its server starts and stops.

use serde_json::Value;

use crate::config::keys::{Keys, table};
use crate::patience::CONNECT_WAIT_MS;
use crate::wit::servers::{Dialect, Start};

const SECOND_MS: f64 = 1000.0;
const DEFAULT_TIMEOUT_MS: u32 = 60_000;
/// pi-mcp-adapter's, for an entry that asks to be lazy.
const LAZY_IDLE_MS: u32 = 10 * 60_000;

pub struct Timeouts {
    pub call_ms: u32,
    /// The entry gives `call_ms`, so no policy replaces it.
    pub is_stated: bool,
    pub startup_ms: u32,
    /// `startup_ms`, if the entry gives it and it is longer than a request usually waits.
    pub slow_start_ms: Option<u32>,
}

pub fn timeouts(keys: &Keys) -> Result<Timeouts, String> {
    let by_step = keys.within(table::TIMEOUT);
    let in_seconds = match keys.get(table::TIMEOUT) {
        Some(Value::Object(_)) => None,
        _ => keys.duration(table::TIMEOUT, SECOND_MS)?,
    };
    let any_request = keys.duration(table::TIMEOUT_MS, 1.0)?.or(in_seconds);
    let call = keys.duration(table::TOOL_TIMEOUT, SECOND_MS)?.or(by_step.duration(table::EXECUTION_MS, 1.0)?);
    let opencodes_startup = by_step.duration(table::STARTUP_MS, 1.0)?.max(by_step.duration(table::CATALOG_MS, 1.0)?);
    let startup = keys.duration(table::STARTUP_TIMEOUT, SECOND_MS)?.or(keys.duration(table::STARTUP_TIMEOUT_MS, 1.0)?);
    let startup = startup.or(opencodes_startup);
    Ok(Timeouts {
        call_ms: call.or(any_request).unwrap_or(DEFAULT_TIMEOUT_MS),
        is_stated: call.or(any_request).is_some(),
        startup_ms: startup.or(any_request).unwrap_or(DEFAULT_TIMEOUT_MS),
        slow_start_ms: startup.filter(|ms| *ms > CONNECT_WAIT_MS),
    })
}

pub struct Lifecycle {
    pub start: Start,
    pub keep_alive: bool,
    /// Stop after this long without a call.
    pub idle_ms: Option<u32>,
}

pub fn lifecycle(keys: &Keys, dialect: Dialect) -> Result<Lifecycle, String> {
    let details = keys.within(table::LIFECYCLE);
    let idle_ms = details.duration(table::IDLE_TIMEOUT_MS, 1.0)?.or(keys.duration(table::IDLE_TIMEOUT, 60_000.0)?);
    // An `idleTimeout` of 0 means never.
    let lazy_idle_ms = idle_ms.or(keys.get(table::IDLE_TIMEOUT).is_none().then_some(LAZY_IDLE_MS));
    let of = |start, keep_alive, idle_ms| Lifecycle { start, keep_alive, idle_ms };
    let read = |given: &Value| match details.get(table::MODE).unwrap_or(given).as_str() {
        None => Some(of(Start::ByExposure, false, idle_ms)),
        Some("keep-alive") if dialect == Dialect::Mcporter => Some(of(Start::ByExposure, true, idle_ms)),
        Some("keep-alive" | "eager") => Some(of(Start::Eager, true, idle_ms)),
        Some("lazy-keep-alive") => Some(of(Start::Lazy, true, idle_ms)),
        Some("lazy") => Some(of(Start::Lazy, false, lazy_idle_ms)),
        Some("ephemeral") => Some(of(Start::Lazy, false, idle_ms.or(Some(0)))),
        Some(_) => None,
    };
    Ok(keys.read(table::LIFECYCLE, read)?.unwrap_or(of(Start::ByExposure, false, idle_ms)))
}
