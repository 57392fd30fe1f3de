//! A connection against scripted servers and a simulated clock.

mod http;
mod simulation;
mod stdio;

use crate::wit::servers::{Era, Settings, Surface, Transport};

fn settings(transport: Transport) -> Settings {
    Settings {
        name: "s".into(),
        transport,
        era: Era::Any,
        timeout_ms: 60_000,
        startup_timeout_ms: 60_000,
        slow_start_ms: None,
        prefers_tasks: true,
        idle_ms: None,
        is_pinned: false,
        roots: None,
        withheld: vec!["GITHUB_TOKEN".into(), "OPENAI_API_KEY".into()],
        related: vec!["GITHUB_TOKEN".into()],
        denied_advice: None,
        relays: false,
        is_held: false,
        is_component: false,
        surface: Surface::Pi,
    }
}
