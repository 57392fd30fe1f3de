//! What the arguments of each system call on files mean. Pointers are into the caller's memory.

use libc::{AT_FDCWD, AT_SYMLINK_NOFOLLOW, c_long};

const SYS_FCHMODAT2: c_long = 452;
#[cfg(target_arch = "x86_64")]
const SYS_RENAMEAT: c_long = 264;
#[cfg(target_arch = "aarch64")]
const SYS_RENAMEAT: c_long = 38;

/// A path, and the folder that it starts from if it is relative.
#[derive(Clone, Copy)]
pub struct At {
    pub folder: i32,
    pub path: u64,
}

pub enum FileCall {
    Open { at: At, flags: i32, mode: u32 },
    OpenHow { at: At, how: u64 },
    Execute(At),
    Truncate { at: At, length: u64 },
    MakeFolder { at: At, mode: u32 },
    MakeNode { at: At, mode: u32 },
    Symlink { target: u64, at: At },
    Link { from: At, to: At, flags: i32 },
    Rename { from: At, to: At, flags: u32 },
    Remove { at: At, flags: i32 },
    Change(Subject, Attribute),
}

pub enum Subject {
    Path { at: At, flags: i32 },
    Descriptor(i32),
}

pub enum Attribute {
    Mode(u32),
    Owner { user: u32, group: u32 },
    Extended { name: u64, value: u64, length: u64, flags: u32 },
    NoExtended { name: u64 },
}

type Decode = fn([u64; 6]) -> FileCall;

use Attribute::{Extended, Mode, NoExtended, Owner};
use FileCall::{Change, Execute, Link, MakeFolder, MakeNode, Open, OpenHow, Remove, Rename, Symlink, Truncate};

/// The commonest comes first. Newer architectures have only the calls that take a folder.
#[rustfmt::skip]
pub const ON_FILES: &[(c_long, Decode)] = &[
    (libc::SYS_openat, |a| Open { at: at(a[0], a[1]), flags: a[2] as i32, mode: a[3] as u32 }),
    (libc::SYS_openat2, |a| OpenHow { at: at(a[0], a[1]), how: a[2] }),
    (libc::SYS_execve, |a| Execute(here(a[0]))),
    (libc::SYS_execveat, |a| Execute(at(a[0], a[1]))),
    (libc::SYS_truncate, |a| Truncate { at: here(a[0]), length: a[1] }),
    (libc::SYS_mkdirat, |a| MakeFolder { at: at(a[0], a[1]), mode: a[2] as u32 }),
    (libc::SYS_mknodat, |a| MakeNode { at: at(a[0], a[1]), mode: a[2] as u32 }),
    (libc::SYS_symlinkat, |a| Symlink { target: a[0], at: at(a[1], a[2]) }),
    (libc::SYS_linkat, |a| Link { from: at(a[0], a[1]), to: at(a[2], a[3]), flags: a[4] as i32 }),
    (SYS_RENAMEAT, |a| Rename { from: at(a[0], a[1]), to: at(a[2], a[3]), flags: 0 }),
    (libc::SYS_renameat2, |a| Rename { from: at(a[0], a[1]), to: at(a[2], a[3]), flags: a[4] as u32 }),
    (libc::SYS_unlinkat, |a| Remove { at: at(a[0], a[1]), flags: a[2] as i32 }),
    (libc::SYS_fchmod, |a| Change(descriptor(a[0]), Mode(a[1] as u32))),
    (libc::SYS_fchmodat, |a| Change(path(at(a[0], a[1]), 0), Mode(a[2] as u32))),
    (SYS_FCHMODAT2, |a| Change(path(at(a[0], a[1]), a[3] as i32), Mode(a[2] as u32))),
    (libc::SYS_fchown, |a| Change(descriptor(a[0]), owner(a[1], a[2]))),
    (libc::SYS_fchownat, |a| Change(path(at(a[0], a[1]), a[4] as i32), owner(a[2], a[3]))),
    (libc::SYS_setxattr, |a| Change(path(here(a[0]), 0), extended(a))),
    (libc::SYS_lsetxattr, |a| Change(path(here(a[0]), AT_SYMLINK_NOFOLLOW), extended(a))),
    (libc::SYS_fsetxattr, |a| Change(descriptor(a[0]), extended(a))),
    (libc::SYS_removexattr, |a| Change(path(here(a[0]), 0), NoExtended { name: a[1] })),
    (libc::SYS_lremovexattr, |a| Change(path(here(a[0]), AT_SYMLINK_NOFOLLOW), NoExtended { name: a[1] })),
    (libc::SYS_fremovexattr, |a| Change(descriptor(a[0]), NoExtended { name: a[1] })),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_open, |a| Open { at: here(a[0]), flags: a[1] as i32, mode: a[2] as u32 }),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_creat, |a| Open { at: here(a[0]), flags: libc::O_CREAT | libc::O_WRONLY | libc::O_TRUNC, mode: a[1] as u32 }),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_mkdir, |a| MakeFolder { at: here(a[0]), mode: a[1] as u32 }),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_mknod, |a| MakeNode { at: here(a[0]), mode: a[1] as u32 }),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_symlink, |a| Symlink { target: a[0], at: here(a[1]) }),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_link, |a| Link { from: here(a[0]), to: here(a[1]), flags: 0 }),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rename, |a| Rename { from: here(a[0]), to: here(a[1]), flags: 0 }),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_unlink, |a| Remove { at: here(a[0]), flags: 0 }),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_rmdir, |a| Remove { at: here(a[0]), flags: libc::AT_REMOVEDIR }),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chmod, |a| Change(path(here(a[0]), 0), Mode(a[1] as u32))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_chown, |a| Change(path(here(a[0]), 0), owner(a[1], a[2]))),
    #[cfg(target_arch = "x86_64")]
    (libc::SYS_lchown, |a| Change(path(here(a[0]), AT_SYMLINK_NOFOLLOW), owner(a[1], a[2]))),
];

pub fn decode(syscall: c_long, arguments: [u64; 6]) -> Option<FileCall> {
    ON_FILES.iter().find(|(call, _)| *call == syscall).map(|(_, decode)| decode(arguments))
}

fn at(folder: u64, path: u64) -> At {
    At { folder: folder as i32, path }
}

fn here(path: u64) -> At {
    At { folder: AT_FDCWD, path }
}

fn path(at: At, flags: i32) -> Subject {
    Subject::Path { at, flags }
}

fn descriptor(number: u64) -> Subject {
    Subject::Descriptor(number as i32)
}

fn owner(user: u64, group: u64) -> Attribute {
    Owner { user: user as u32, group: group as u32 }
}

fn extended(arguments: [u64; 6]) -> Attribute {
    Extended { name: arguments[1], value: arguments[2], length: arguments[3], flags: arguments[4] as u32 }
}
