//! Finds out what this kernel, and any sandbox around us, lets us do.

use std::os::fd::AsRawFd;
use std::sync::LazyLock;
use std::{fs, thread};

use rustix::process::getpid;

use super::bpf;
use super::caller::Caller;
use crate::support::{Error, Support};

/// The first to keep a process from truncating a file that it may not write.
const REQUIRED_ABI: i64 = 3;

/// The same for the life of the process.
pub fn support() -> Result<Support, Error> {
    static SUPPORT: LazyLock<Support> = LazyLock::new(|| thread::spawn(probe).join().unwrap_or(Support::Enforces));
    match landlock_abi() {
        ..=0 => Err(Error::Unsupported("this kernel has no Landlock, or has it switched off")),
        1..REQUIRED_ABI => Err(Error::Unsupported("this kernel's Landlock is too old; Linux 6.2 has what is needed")),
        REQUIRED_ABI.. => Ok(*SUPPORT),
    }
}

/// Or later. Its Landlock is the first to keep signals inside.
pub fn is_linux_6_12() -> bool {
    landlock_abi() >= 6
}

fn landlock_abi() -> i64 {
    const LANDLOCK_CREATE_RULESET_VERSION: u32 = 1;
    // SAFETY: with this flag the call touches no memory.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, LANDLOCK_CREATE_RULESET_VERSION) }
}

/// Runs on a thread of its own, which its filter ends with. A process can have only one listener, and WSL 2 may have
/// taken it. Docker refuses `pidfd_getfd`.
fn probe() -> Support {
    let Ok(()) = rustix::thread::set_no_new_privs(true) else { return Support::Enforces };
    let Ok(listener) = bpf::install_with_listener(&bpf::compile(&[])) else { return Support::Enforces };
    let ourselves = Caller { thread: getpid().as_raw_pid() };
    let sample = [0u8];
    if yama_forbids_tracing() || ourselves.bytes(sample.as_ptr() as u64, sample.len()).is_err() {
        return Support::Enforces;
    }
    match ourselves.take_descriptor(listener.as_raw_fd()) {
        Ok(_) => Support::AsksForHosts,
        Err(_) => Support::AsksForPaths,
    }
}

/// At scope 2 only root may read its child's memory, and at scope 3 nobody.
fn yama_forbids_tracing() -> bool {
    let scope = fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    scope.trim() == "3" || (scope.trim() == "2" && !rustix::process::geteuid().is_root())
}
