//! The config role: which files count, what their entries mean, and edits to them.
//!
//! `sources` finds the files, behind the `consent` gate. `entry` reads one server, and `merge` picks the
//! winner of each name.

mod borrowed;
mod clients;
mod consent;
mod document;
mod dotenv;
mod edit;
mod entry;
mod expand;
mod keys;
mod machine;
mod merge;
mod origin;
mod policy;
mod program;
mod secrets;
mod sources;

#[cfg(test)]
mod tests;

pub use edit::edit;
pub use machine::Machine;
pub use merge::load;
pub use origin::is_private_channel;
pub use policy::{defaults as default_policy, load as load_policy};
