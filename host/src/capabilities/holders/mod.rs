//! The holders of shared servers, as they show in the bridge's folder.
//!
//! Each has a socket or a named pipe, and a record that it keeps locked for as long as it runs. The system releases the
//! lock however the holder ends, so whoever gets the lock knows that there is none, and may start one. The record has a
//! token that a client must show: no confined server can read that, also on a kernel that lets it reach the socket.

mod link;
mod post;
mod record;
mod registry;
mod seat;
mod system;

pub use self::link::Link;
pub use self::post::Post;
pub use self::record::{Holder, Signal};
pub use self::registry::{list, stop};
pub use self::seat::Seat;
pub use self::system::{Signals, folder_identity};
