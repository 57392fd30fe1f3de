//! Confines a process and its children to the paths and hosts of its [`Rules`], asks an [`Arbiter`] about the rest,
//! and tells it what was refused. It needs no root, no namespace and no other program.
//!
//! On Linux, Landlock enforces the rules. A broker thread sees each system call that names a file or an address,
//! and carries out those that Landlock cannot allow: what the arbiter has just agreed to, and new files beside a
//! [`Barrier`]. On macOS, Seatbelt enforces them, and nothing is asked.

mod arbiter;
mod hosts;
pub mod links;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "macos")]
mod macos;
mod rules;
#[cfg(any(target_os = "macos", test))]
mod seatbelt;
mod support;
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
mod unsupported;

pub use arbiter::{Arbiter, Permission, Reach, Refusal};
pub use hosts::Host;
#[cfg(target_os = "linux")]
pub use linux::{Confinement, command, open_real_folder, support};
#[cfg(target_os = "macos")]
pub use macos::{Confinement, command, support};
pub use rules::{Access, Barrier, Grant, Launcher, Rules, is_within};
pub use support::{Error, Support};
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub use unsupported::{Confinement, command, support};
