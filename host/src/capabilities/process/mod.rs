//! A local server's process.

mod holding;
mod launcher;
pub mod package;
mod pipes;
mod run;
mod shutdown;
mod sign_in;

pub use holding::{Assignment, Holding};
pub use launcher::Launcher;
pub use pipes::{Reader, feed};
pub use run::Run;
pub use sign_in::sign_in;
