//! The caller's part: deciding what the rules leave open, and hearing what was refused.

use std::io;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use crate::hosts::Host;
use crate::rules::{Access, Barrier, Grant};

/// Something past the rules that could be allowed at once.
#[derive(Clone, Debug, PartialEq)]
pub enum Reach {
    Path {
        path: PathBuf,
        access: Access,
        barrier: Option<Barrier>,
        process: Option<i32>,
    },
    /// It has no port when only the name was looked up.
    Host(Host),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Permission {
    Path(Grant),
    Host(Host),
}

/// Something that no answer could have allowed while the process runs.
#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    /// It got a stand-in for this file.
    StandIn(PathBuf),
    /// The rules allow this program, but did not at the start, or it was not there.
    Program(PathBuf),
    /// A set-user-ID program, or a mount.
    Privileges,
    /// The command line of another process, or more. A grant of `/proc` allows the command line.
    OtherProcess,
    Signal,
    /// Listening beyond loopback, an abstract socket, or any socket where hosts cannot be asked about.
    Network,
}

/// Called on the broker's threads.
pub trait Arbiter: Send + Sync {
    /// May block, and the calling thread of the process waits. A permission holds until the process ends.
    fn decide(&self, reach: &Reach) -> Option<Permission>;

    fn refused(&self, refusal: Refusal);

    /// The process has opened a folder that has a barrier in or around it, as a search would.
    fn listed(&self, folder: &Path, process: Option<i32>);

    /// The process runs `xdg-open` on this, with an open network. True if it has been opened outside, where a browser
    /// has its profile.
    fn open_page(&self, url: &str) -> bool;

    /// Looks up a name that the process may reach. May block.
    fn resolve(&self, name: &str) -> io::Result<Vec<IpAddr>>;
}
