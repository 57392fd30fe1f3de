//! The thread that waits in a system call: its memory, its descriptors and its state.
//!
//! All this needs leave to trace it. We lack that for a process that has made itself undumpable, and under Yama for
//! one whose parent has ended.

use std::ffi::OsString;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStringExt;
use std::{fs, io};

use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};

/// Holds most paths, and divides every page size, so that no read runs into an unmapped page.
const CHUNK_BYTES: u64 = 512;

#[derive(Clone, Copy)]
pub struct Caller {
    pub thread: i32,
}

impl Caller {
    pub fn bytes(&self, address: u64, length: usize) -> Result<Vec<u8>, Errno> {
        let mut bytes = vec![0; length];
        let ours = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: length };
        let theirs = libc::iovec { iov_base: address as *mut _, iov_len: length };
        // SAFETY: the kernel writes at most `length` bytes, and checks the other process's address itself.
        match usize::try_from(unsafe { libc::process_vm_readv(self.thread, &ours, 1, &theirs, 1, 0) }) {
            Ok(read) if read == length => Ok(bytes),
            Ok(_) => Err(Errno::FAULT),
            Err(_) => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::FAULT)),
        }
    }

    /// A C string no longer than a path.
    pub fn text(&self, mut address: u64) -> Result<OsString, Errno> {
        let mut text = Vec::new();
        while text.len() < libc::PATH_MAX as usize {
            let length = CHUNK_BYTES - address % CHUNK_BYTES;
            let chunk = self.bytes(address, length as usize)?;
            if let Some(end) = chunk.iter().position(|byte| *byte == 0) {
                text.extend_from_slice(&chunk[..end]);
                return Ok(OsString::from_vec(text));
            }
            text.extend(chunk);
            address += length;
        }
        Err(Errno::NAMETOOLONG)
    }

    pub fn process(&self) -> Option<i32> {
        Status::of(self.thread).number("Tgid")
    }

    /// The link in `/proc` to one of its descriptors, or to its working folder.
    pub fn link_to(&self, descriptor: i32) -> String {
        match descriptor {
            libc::AT_FDCWD => format!("/proc/{}/cwd", self.thread),
            _ => format!("/proc/{}/fd/{descriptor}", self.thread),
        }
    }

    /// A copy of one of its descriptors.
    pub fn take_descriptor(&self, descriptor: i32) -> Result<OwnedFd, Errno> {
        let process = self.process().and_then(Pid::from_raw).ok_or(Errno::SRCH)?;
        pidfd_getfd(pidfd_open(process, PidfdFlags::empty())?, descriptor, PidfdGetfdFlags::empty())
    }
}

/// `/proc/PID/status`. It is empty once the thread has ended.
pub struct Status(String);

impl Status {
    /// The line with its name may hold any bytes.
    pub fn of(thread: i32) -> Self {
        Self(String::from_utf8_lossy(&fs::read(format!("/proc/{thread}/status")).unwrap_or_default()).into_owned())
    }

    pub fn value(&self, field: &str, position: usize) -> Option<&str> {
        let values = self.0.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
        values.split_whitespace().nth(position)
    }

    pub fn number(&self, field: &str) -> Option<i32> {
        self.value(field, 0)?.parse().ok()
    }
}
