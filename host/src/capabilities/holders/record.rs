//! What is known of a holder.

use serde::{Deserialize, Serialize};

/// A running holder of a shared server.
#[derive(Clone, Serialize, Deserialize)]
pub struct Holder {
    pub server: String,
    /// The server's working folder.
    pub folder: String,
    pub process: u32,
}
