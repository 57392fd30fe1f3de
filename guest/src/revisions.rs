//! The revisions of the protocol that we speak, and who we say we are, as a client and as a server.

/// Our `clientInfo` and our `serverInfo`.
pub const IMPLEMENTATION: &str = concat!(r#"{"name":"pi-mcp-wasm","version":""#, env!("CARGO_PKG_VERSION"), r#""}"#);

pub const STATELESS: &str = "2026-07-28";
/// Newest first.
pub const STATEFUL: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

pub fn all() -> Vec<&'static str> {
    [&[STATELESS][..], &STATEFUL].concat()
}

pub const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";
