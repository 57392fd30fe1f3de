//! `without PART COMMAND...` runs a command as on a system that lacks `landlock`, `notification` or `pidfd_getfd`.

use std::os::unix::process::CommandExt;
use std::process::Command;

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

fn main() {
    let words: Vec<String> = std::env::args().skip(1).collect();
    match &*words[0] {
        "landlock" => refuse(libc::SYS_landlock_create_ruleset, libc::ENOSYS),
        "pidfd_getfd" => refuse(libc::SYS_pidfd_getfd, libc::EPERM),
        "notification" => take_the_listener(),
        other => panic!("{other} is no part"),
    }
    panic!("{}", Command::new(&words[1]).args(&words[2..]).exec());
}

fn refuse(syscall: i64, errno: i32) {
    let refusal = SeccompAction::Errno(errno.cast_unsigned());
    let architecture = std::env::consts::ARCH.try_into().unwrap();
    let filter = SeccompFilter::new([(syscall, Vec::new())].into(), SeccompAction::Allow, refusal, architecture);
    seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
}

/// As WSL 2 does. The kernel then refuses a second one with `EBUSY`.
fn take_the_listener() {
    let mut allow = [libc::sock_filter { code: libc::BPF_RET as u16, jt: 0, jf: 0, k: libc::SECCOMP_RET_ALLOW }];
    let program = libc::sock_fprog { len: 1, filter: allow.as_mut_ptr() };
    // SAFETY: the kernel only reads the program.
    unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER;
        let listener = libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program);
        assert_eq!(libc::fcntl(listener as i32, libc::F_SETFD, 0), 0);
    }
}
