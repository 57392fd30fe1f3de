//! Answers for the processes that outlive us, such as a daemon that a server started. Without a listener, each call
//! that the filter reports would fail.
//!
//! The keeper is a fork that ends with the last of them. It leaves to Landlock what that governs, and refuses the rest.

use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, WaitOptions, getpid, pidfd_open, setsid, waitpid};

use super::listener::{Listener, Notification, Reply};
use super::syscalls::{self, FileCall};

pub fn start(listener: &Listener, limits_network: bool) {
    let Ok(ourselves) = pidfd_open(getpid(), PidfdFlags::empty()) else { return };
    // SAFETY: the children only make system calls, and never return. The second fork leaves us no child to wait for.
    unsafe {
        match libc::fork() {
            0 => {
                if libc::fork() == 0 {
                    keep(listener, &ourselves, limits_network);
                }
                libc::_exit(0);
            }
            child => {
                let _ = Pid::from_raw(child.max(0)).map(|child| waitpid(Some(child), WaitOptions::empty()));
            }
        }
    }
}

fn keep(listener: &Listener, parent: &OwnedFd, limits_network: bool) {
    let _ = setsid();
    let _ = rustix::process::chdir(c"/");
    close_all_but([listener.as_fd().as_raw_fd(), parent.as_raw_fd()]);
    // The broker answers for as long as our parent runs. A hang-up is reported without being asked for.
    let mut ends = [PollFd::new(parent, PollFlags::IN), PollFd::new(listener, PollFlags::empty())];
    let _ = rustix::io::retry_on_intr(|| poll(&mut ends, None));
    while let Some(notification) = listener.next() {
        listener.reply(notification.id, reply(&notification, limits_network));
    }
}

fn reply(notification: &Notification, limits_network: bool) -> Reply {
    let is_of_network = [libc::SYS_connect, libc::SYS_listen, libc::SYS_socket].contains(&notification.syscall);
    match syscalls::decode(notification.syscall, notification.arguments) {
        Some(FileCall::Change(..)) => Reply::Failed(Errno::PERM),
        _ if is_of_network && limits_network => Reply::Failed(Errno::ACCESS),
        _ => Reply::Continue,
    }
}

fn close_all_but(mut kept: [i32; 2]) {
    kept.sort_unstable();
    let [low, high] = kept;
    for (first, last) in [(0, low - 1), (low + 1, high - 1), (high + 1, i32::MAX)] {
        if first <= last {
            // SAFETY: this process uses no other descriptor again.
            unsafe { libc::syscall(libc::SYS_close_range, first, last, 0) };
        }
    }
}
