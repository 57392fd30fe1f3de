//! Which system calls are refused outright, and which the broker sees.

use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, EACCES, ENOSYS, SOCK_SEQPACKET, SOCK_STREAM, sock_filter};

use super::bpf::Verdict::{Allow, Fail, Notify};
use super::bpf::{self, Case};
use super::{probe, syscalls};
use crate::support::Support;

const SYS_SETXATTRAT: libc::c_long = 463;
const SYS_REMOVEXATTRAT: libc::c_long = 466;
/// A socket's type without its flags.
const TYPE_MASK: i32 = 0xf;

pub fn program(support: Support, limits_network: bool) -> Vec<sock_filter> {
    let mut cases = vec![
        // io_uring does the work of system calls unseen. Programs manage without it, as Docker refuses it too.
        Fail(ENOSYS).on(libc::SYS_io_uring_setup),
        // These type into the user's terminal.
        Fail(libc::EPERM).on(libc::SYS_ioctl).if_equal(1, libc::TIOCSTI as i32),
        Fail(libc::EPERM).on(libc::SYS_ioctl).if_equal(1, libc::TIOCLINUX as i32),
    ];
    if limits_network {
        cases.extend(limited_network(support));
    }
    if support >= Support::AsksForPaths {
        cases.extend(files());
        cases.push(Notify.on(libc::SYS_mount));
        if probe::is_linux_6_12() {
            cases.push(Allow.on(libc::SYS_kill).if_equal(1, 0));
            cases.push(Notify.on(libc::SYS_kill));
        }
    }
    if support >= Support::AsksForHosts {
        cases.extend([libc::SYS_connect, libc::SYS_bind].map(|call| Notify.on(call)));
    }
    bpf::compile(&cases)
}

fn files() -> Vec<Case> {
    let mut cases = vec![
        Allow.on(libc::SYS_openat).if_flag(2, libc::O_PATH),
        // Programs fall back on the older calls.
        Fail(ENOSYS).on(SYS_SETXATTRAT),
        Fail(ENOSYS).on(SYS_REMOVEXATTRAT),
    ];
    cases.extend(syscalls::ON_FILES.iter().map(|(call, _)| Notify.on(*call)));
    cases
}

/// Leaves only the sockets that cannot send before `connect` or `listen`.
fn limited_network(support: Support) -> Vec<Case> {
    let of_type = |call, family, kind| Allow.on(call).if_equal(0, family).if_masked(1, TYPE_MASK, kind);
    // Runtimes use a pair for a child's pipes. A datagram pair could send to any path.
    let mut cases = vec![
        of_type(libc::SYS_socketpair, AF_UNIX, SOCK_STREAM),
        of_type(libc::SYS_socketpair, AF_UNIX, SOCK_SEQPACKET),
        Fail(EACCES).on(libc::SYS_socketpair),
    ];
    match support {
        Support::Enforces => cases.push(Fail(EACCES).on(libc::SYS_socket)),
        Support::AsksForPaths => cases.push(Notify.on(libc::SYS_socket)),
        Support::AsksForHosts => {
            for family in [AF_INET, AF_INET6] {
                let tcp = |protocol| of_type(libc::SYS_socket, family, SOCK_STREAM).if_equal(2, protocol);
                cases.extend([0, libc::IPPROTO_TCP].map(tcp));
            }
            cases.extend([
                of_type(libc::SYS_socket, AF_UNIX, SOCK_STREAM),
                of_type(libc::SYS_socket, AF_UNIX, SOCK_SEQPACKET),
                // Lists the machine's own addresses.
                Allow.on(libc::SYS_socket).if_equal(0, AF_NETLINK).if_equal(2, libc::NETLINK_ROUTE),
                Fail(EACCES).on(libc::SYS_socket),
                Notify.on(libc::SYS_listen),
                // TCP Fast Open connects without `connect`.
                Fail(libc::EOPNOTSUPP).on(libc::SYS_sendto).if_flag(3, libc::MSG_FASTOPEN),
                Fail(libc::EOPNOTSUPP).on(libc::SYS_sendmsg).if_flag(2, libc::MSG_FASTOPEN),
                Fail(libc::EOPNOTSUPP).on(libc::SYS_sendmmsg).if_flag(3, libc::MSG_FASTOPEN),
            ]);
        }
    }
    cases
}
