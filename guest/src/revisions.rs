//! The revisions of the protocol that we speak, as a client and as a server.

pub const STATELESS: &str = "2026-07-28";
/// Newest first.
pub const STATEFUL: [&str; 4] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"];

pub fn all() -> Vec<&'static str> {
    [&[STATELESS][..], &STATEFUL].concat()
}
