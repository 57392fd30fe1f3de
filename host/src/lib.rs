//! Runs the bridge component: one sandboxed instance for each MCP server.
//!
//! The component decides and this crate permits. It grants each instance its one process or origin,
//! routes messages between instances, enforces limits and cuts output. It knows no MCP method.
//!
//! Start with [`Bridge`]. The [`wit`] types that it takes and gives are documented in the `wit/` folder.
//!
//! ```no_run
#![doc = include_str!("../examples/embed.rs")]
//! ```

// Imports run one way: `bridge` uses `roles`, which use `wasm`, which uses `capabilities`.
mod bridge;
mod builtin_call;
mod capabilities;
mod clock;
mod digest;
mod embedder;
mod error;
mod folders;
mod holder;
mod output;
mod roles;
mod sync;
mod token;
mod wasm;
pub mod wit;

pub use bridge::{Bridge, Options};
pub use builtin_call::{BuiltinCall, BuiltinResult, Delegation};
pub use capabilities::escape::visible;
pub use capabilities::holders::Holder;
pub use capabilities::process::feed;
pub use capabilities::sandbox::{Decided, FolderUse};
pub use digest::sha256;
pub use embedder::{Event, Question};
pub use error::Error;
pub use holder::hold;
pub use output::{Content, Output};
pub use roles::gateway::{Body, Gateway, Piece};
pub use token::Token;
pub use wasm::compiled::precompile;
