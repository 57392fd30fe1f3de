//! The holders of shared servers, as they show in the bridge's folder.
//!
//! Each has a socket, and a record that it keeps locked for as long as it runs. The system releases the lock however
//! the holder ends, so whoever gets the lock knows that there is none, and may start one. The record has a token that
//! a client must show: no confined server can read that, also on a kernel that lets it reach the socket.

mod record;
#[cfg(unix)]
mod unix;
#[cfg(not(unix))]
mod unsupported;

pub use self::record::Holder;
#[cfg(unix)]
pub use self::unix::{Link, Post, Seat, inode, list, stop};
#[cfg(not(unix))]
pub use self::unsupported::{Link, Seat, inode, list, stop};
