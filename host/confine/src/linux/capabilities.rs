//! The capabilities that are left under root, as in most containers. Others would open other processes' variables,
//! or any file by its handle.

use std::io;

use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

/// What root needs to work with another user's files, as it does unconfined. Landlock's `no_new_privs` keeps `exec`
/// from giving the rest back.
pub const OF_PROCESS: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::FSETID)
    .union(CapabilitySet::KILL)
    .union(CapabilitySet::SETGID)
    .union(CapabilitySet::SETUID)
    .union(CapabilitySet::NET_BIND_SERVICE);

/// The broker acts for the process, and reads its memory.
pub const OF_BROKER: CapabilitySet = OF_PROCESS.union(CapabilitySet::SYS_PTRACE);

/// Drops the calling thread's other capabilities.
pub fn keep(kept: CapabilitySet) -> io::Result<()> {
    let mut sets = capabilities(None)?;
    sets.effective &= kept;
    sets.permitted &= kept;
    sets.inheritable &= kept;
    Ok(set_capabilities(None, sets)?)
}
