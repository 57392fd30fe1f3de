//! The connection role: one instance per server, and all that it holds.

mod clock;
mod driver;
mod grant;
mod job;
mod reports;
mod running;
mod set;

pub use grant::Grant;
pub use job::{Job, Progress};
pub use set::Connections;
