//! A remote server's HTTP.

pub mod client;
mod cookies;
mod exchange;
pub mod message;
mod origin;
mod tls;

pub use exchange::{exchange, relay};
pub use origin::{Origin, TokenSource};
