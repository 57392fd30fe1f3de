//! The config role: which files count, what their entries mean, and edits to them.
//!
//! `sources` finds the files, behind the `consent` gate. `translation` puts another client's entry in our terms,
//! `entry` reads one server by the table in `keys`, and `merge` picks the winner of each name. `confinement`
//! says whose `sandbox` counts for it.

mod clients;
mod confinement;
mod consent;
mod credentials;
mod document;
mod edit;
mod entry;
mod inputs;
mod keys;
mod last_good;
mod machine;
mod merge;
mod own_command;
mod packages;
mod pasted;
mod permissions;
mod policy;
mod protected;
mod sandbox_rules;
mod source;
mod sources;
mod summary;
mod translation;
mod values;
mod variables;

#[cfg(test)]
mod tests;

pub use edit::edit;
pub use last_good::LastGood;
pub use machine::Machine;
pub use merge::load;
pub use pasted::read as read_pasted;
pub use policy::{defaults as default_policy, load as load_policy};
