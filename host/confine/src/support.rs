//! How much of confinement this system has.

/// Each level has all of the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Support {
    /// The rules hold, but nothing is asked or reported, and nothing new can be made beside a barrier.
    Enforces,
    /// Paths are asked about. The network is open or closed as a whole.
    AsksForPaths,
    /// Hosts and sockets are asked about too.
    AsksForHosts,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Unsupported(&'static str),
    #[error("a list of hosts cannot be enforced here, as this system does not let us take a process's socket")]
    HostsUnsupported,
    #[error(transparent)]
    System(#[from] std::io::Error),
}
