//! A local server's process.

mod holding;
mod launcher;
mod pipes;
mod run;
mod shutdown;
mod sign_in;

#[cfg(unix)]
pub use holding::Assignment;
pub use holding::Holding;
pub use launcher::Launcher;
pub use pipes::{Reader, feed};
pub use run::Run;
pub use sign_in::sign_in;
