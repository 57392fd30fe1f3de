//! The descriptor on which a filter's system calls arrive and are answered (`seccomp_unotify(2)`).

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};

use super::probe;

/// The caller and the broker then take turns on one processor, which is several times quicker (Linux 6.6).
const SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP: usize = 1;

pub struct Listener {
    descriptor: OwnedFd,
    /// Before Linux 6.11 a receive blocks for ever once the last process has ended, so each needs a `poll` first.
    wakes_at_the_end: bool,
}

#[derive(Clone, Copy)]
pub struct Notification {
    pub id: u64,
    pub thread: i32,
    pub syscall: libc::c_long,
    pub arguments: [u64; 6],
}

pub enum Reply {
    /// The kernel runs the call, under Landlock. The caller may have changed its memory since we read it, so this is
    /// never the way to allow something.
    Continue,
    Done,
    Failed(Errno),
    Opened {
        file: OwnedFd,
        closes_on_exec: bool,
    },
}

/// Sends the listener and the sender's process ID. It runs between `fork` and `exec`, so it does not allocate.
pub fn send(socket: &UnixStream, listener: &OwnedFd) -> io::Result<()> {
    let descriptors = [listener.as_fd()];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    let process = rustix::process::getpid().as_raw_pid().to_ne_bytes();
    sendmsg(socket, &[IoSlice::new(&process)], &mut control, SendFlags::NOSIGNAL)?;
    Ok(())
}

/// `None` if the process was never started.
pub fn receive(socket: UnixStream) -> Option<(Listener, i32)> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let mut process = [0; 4];
    let receive = || recvmsg(&socket, &mut [IoSliceMut::new(&mut process)], &mut control, RecvFlags::CMSG_CLOEXEC);
    rustix::io::retry_on_intr(receive).ok()?;
    let Some(RecvAncillaryMessage::ScmRights(mut descriptors)) = control.drain().next() else { return None };
    let listener = Listener { descriptor: descriptors.next()?, wakes_at_the_end: probe::is_linux_6_12() };
    // SAFETY: this request takes its flags by value.
    unsafe {
        libc::ioctl(
            listener.descriptor.as_raw_fd(),
            libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS,
            SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP,
        )
    };
    Some((listener, i32::from_ne_bytes(process)))
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }
}

impl Listener {
    /// Blocks. `None` once every process under the filter has ended.
    pub fn next(&self) -> Option<Notification> {
        let mut must_poll = !self.wakes_at_the_end;
        loop {
            if must_poll && self.ends_within(None) {
                return None;
            }
            // SAFETY: it is plain data, and the kernel demands that it be zero.
            let mut received: libc::seccomp_notif = unsafe { std::mem::zeroed() };
            if self.control(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut received).is_ok() {
                return Some(Notification {
                    id: received.id,
                    thread: received.pid.cast_signed(),
                    syscall: received.data.nr.into(),
                    arguments: received.data.args,
                });
            }
            // The caller has been interrupted, or was the last.
            must_poll = true;
        }
    }

    /// Whether every process under the filter has ended.
    pub fn has_ended(&self) -> bool {
        self.ends_within(Some(&Timespec::default()))
    }

    /// A call ends the wait too.
    fn ends_within(&self, timeout: Option<&Timespec>) -> bool {
        let mut ready = [PollFd::new(&self.descriptor, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut ready, timeout)).is_err() || ready[0].revents().contains(PollFlags::HUP)
    }

    /// Whether the caller still waits, so that its number has not gone to another thread.
    pub fn is_waiting(&self, mut id: u64) -> bool {
        self.control(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut id).is_ok()
    }

    /// Does nothing if the caller has been killed.
    pub fn reply(&self, id: u64, reply: Reply) {
        let mut response = libc::seccomp_notif_resp { id, val: 0, error: 0, flags: 0 };
        match reply {
            Reply::Continue => response.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32,
            Reply::Done => {}
            Reply::Failed(errno) => response.error = -errno.raw_os_error(),
            Reply::Opened { file, closes_on_exec } => match self.hand_over(id, &file, closes_on_exec) {
                Ok(()) => return,
                Err(errno) => response.error = -errno.raw_os_error(),
            },
        }
        let _ = self.control(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut response);
    }

    fn hand_over(&self, id: u64, file: &OwnedFd, closes_on_exec: bool) -> Result<(), Errno> {
        let mut addition = libc::seccomp_notif_addfd {
            id,
            flags: libc::SECCOMP_ADDFD_FLAG_SEND as u32,
            srcfd: file.as_raw_fd().cast_unsigned(),
            newfd: 0,
            newfd_flags: if closes_on_exec { libc::O_CLOEXEC.cast_unsigned() } else { 0 },
        };
        self.control(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut addition)
    }

    fn control<T>(&self, request: libc::Ioctl, argument: &mut T) -> Result<(), Errno> {
        // SAFETY: each caller passes the type that its request takes.
        match unsafe { libc::ioctl(self.descriptor.as_raw_fd(), request, std::ptr::from_mut(argument)) } {
            ..0 => Err(Errno::from_io_error(&io::Error::last_os_error()).unwrap_or(Errno::IO)),
            _ => Ok(()),
        }
    }
}
