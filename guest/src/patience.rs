//! How long a request waits for its server to connect.

/// Unless the server's entry allows its start more.
pub const CONNECT_WAIT_MS: u32 = 30_000;
