//! A local server that is a WASI component. It runs in this process, each instance on a thread of its own.
//!
//! A `wasi:cli` [`Command`] stands in for a process, and a `wasi:http` [`Handler`] for an origin. Both reach files and
//! hosts only through their sandbox's enclosure.

mod command;
mod exports;
mod file_reader;
mod filesystem;
mod handler;
mod memory;
mod network;
mod paths;
mod poll;
mod source;
mod state;
mod stderr;
mod worker;

pub use command::Command;
pub use handler::Handler;
pub use source::{Loaded, Source, cache_folder};
