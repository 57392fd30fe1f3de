//! Compiles a list of cases into a seccomp filter, and installs it.

use std::io;
use std::mem::offset_of;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_LD, BPF_RET, BPF_W, c_long, sock_filter};

/// `AUDIT_ARCH_*`.
#[cfg(target_arch = "x86_64")]
const ARCHITECTURE: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const ARCHITECTURE: u32 = 0xc000_00b7;
/// The x32 ABI has the same calls under numbers from here.
const FIRST_X32_CALL: u32 = 0x4000_0000;

#[derive(Clone, Copy)]
pub enum Verdict {
    Allow,
    Notify,
    Fail(i32),
}

/// The first case that matches gives the verdict. A call that matches none is allowed.
pub struct Case {
    syscall: c_long,
    conditions: Vec<Condition>,
    verdict: Verdict,
}

struct Condition {
    argument: usize,
    mask: u32,
    value: u32,
}

impl Verdict {
    pub fn on(self, syscall: c_long) -> Case {
        Case { syscall, conditions: Vec::new(), verdict: self }
    }

    fn instruction(self) -> sock_filter {
        let action = match self {
            Self::Allow => libc::SECCOMP_RET_ALLOW,
            Self::Notify => libc::SECCOMP_RET_USER_NOTIF,
            Self::Fail(errno) => libc::SECCOMP_RET_ERRNO | errno.cast_unsigned(),
        };
        statement(BPF_RET, action)
    }
}

/// Only the low 32 bits of an argument count, as they do for the kernel where it is an `int`.
impl Case {
    pub fn if_equal(self, argument: usize, value: i32) -> Self {
        self.if_masked(argument, -1, value)
    }

    pub fn if_flag(self, argument: usize, flag: i32) -> Self {
        self.if_masked(argument, flag, flag)
    }

    pub fn if_masked(mut self, argument: usize, mask: i32, value: i32) -> Self {
        self.conditions.push(Condition { argument, mask: mask.cast_unsigned(), value: value.cast_unsigned() });
        self
    }

    /// Built from the end, so that each test knows how far to jump when it fails.
    fn instructions(&self) -> Vec<sock_filter> {
        let mut rest = vec![self.verdict.instruction()];
        for Condition { argument, mask, value } in &self.conditions {
            let fetch = load(offset_of!(libc::seccomp_data, args) + 8 * argument);
            let test = [fetch, statement(BPF_ALU | BPF_AND, *mask), skip_unless(BPF_JEQ, *value, rest.len())];
            rest.splice(0..0, test);
        }
        let test = [load(offset_of!(libc::seccomp_data, nr)), skip_unless(BPF_JEQ, self.syscall as u32, rest.len())];
        [&test[..], &rest].concat()
    }
}

/// Calls of another architecture have other numbers, so they all fail.
pub fn compile(cases: &[Case]) -> Vec<sock_filter> {
    let unknown = Verdict::Fail(libc::ENOSYS).instruction();
    let mut program = vec![
        load(offset_of!(libc::seccomp_data, arch)),
        sock_filter { jt: 1, ..skip_unless(BPF_JEQ, ARCHITECTURE, 0) },
        unknown,
        load(offset_of!(libc::seccomp_data, nr)),
        skip_unless(BPF_JGE, FIRST_X32_CALL, 1),
        unknown,
    ];
    program.extend(cases.iter().flat_map(Case::instructions));
    program.push(Verdict::Allow.instruction());
    program
}

fn statement(code: u32, operand: u32) -> sock_filter {
    sock_filter { code: code as u16, jt: 0, jf: 0, k: operand }
}

fn load(offset: usize) -> sock_filter {
    statement(BPF_LD | BPF_W | BPF_ABS, offset as u32)
}

fn skip_unless(comparison: u32, operand: u32, instructions: usize) -> sock_filter {
    sock_filter { jf: instructions as u8, ..statement(BPF_JMP | comparison, operand) }
}

pub fn install(program: &[sock_filter]) -> io::Result<()> {
    set_filter(program, 0)?;
    Ok(())
}

/// Once the broker has taken a call, only a fatal signal interrupts it. Otherwise it could be carried out twice.
pub fn install_with_listener(program: &[sock_filter]) -> io::Result<OwnedFd> {
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    let listener = set_filter(program, flags)?;
    // SAFETY: the kernel has just made this descriptor for us.
    Ok(unsafe { OwnedFd::from_raw_fd(listener) })
}

fn set_filter(program: &[sock_filter], flags: libc::c_ulong) -> io::Result<i32> {
    let program = libc::sock_fprog { len: program.len() as u16, filter: program.as_ptr().cast_mut() };
    // SAFETY: the kernel only reads the program, which outlives the call.
    match unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) } {
        ..0 => Err(io::Error::last_os_error()),
        result => Ok(result as i32),
    }
}
