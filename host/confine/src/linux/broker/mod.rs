//! The thread that answers a confined process's system calls.
//!
//! What Landlock allows is left to the kernel. Anything else is judged by its real path and then done here, with our
//! own copy of the arguments, since the process can change its memory at any time.

mod addresses;
mod attributes;
mod dns;
mod entries;
mod files;
mod network;
mod pages;
mod processes;
mod request;
mod sockets;
mod state;

use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::{io, thread};

use rustix::io::Errno;

use self::request::{Outcome, Request, Stop};
pub use self::state::State;
use super::capabilities;
use super::listener::{self, Listener, Notification, Reply};
use super::syscalls::{self, FileCall};

/// Serves the process that will send its listener on `socket`, and its children, until they have all ended.
pub fn start(state: Arc<State>, socket: UnixStream) -> io::Result<()> {
    let serve = move || {
        capabilities::keep(capabilities::OF_BROKER).ok()?;
        let (listener, first_process) = listener::receive(socket)?;
        let listener = Arc::new(listener);
        state.begin(first_process, &listener);
        // The first call is the `exec` of the program. Whoever starts it is blocked, and could answer no question.
        listener.reply(listener.next()?.id, Reply::Continue);
        while let Some(notification) = listener.next() {
            answer(&state, &listener, notification, false);
        }
        Some(())
    };
    thread::Builder::new().name("broker".into()).spawn(serve)?;
    Ok(())
}

/// A call that must wait starts over on a thread of its own, so that the process's other threads go on.
fn answer(state: &Arc<State>, listener: &Arc<Listener>, notification: Notification, may_wait: bool) {
    let reply = match dispatch(&Request::new(state, listener, &notification, may_wait), &notification) {
        Ok(reply) => reply,
        Err(Stop::LeftToKernel) => Reply::Continue,
        Err(Stop::Failed(errno)) => Reply::Failed(errno),
        Err(Stop::MustWait) => {
            let listener = listener.clone();
            match state.spawn(move |state| answer(state, &listener, notification, true)) {
                true => return,
                false => Reply::Failed(Errno::AGAIN),
            }
        }
    };
    listener.reply(notification.id, reply);
}

fn dispatch(request: &Request, notification: &Notification) -> Outcome {
    let [first, second, third, ..] = notification.arguments;
    match notification.syscall {
        libc::SYS_connect => sockets::connect(request, first as i32, second, third as u32),
        libc::SYS_bind => sockets::bind(request, first as i32, second, third as u32),
        libc::SYS_listen => sockets::listen(request, first as i32, second as i32),
        libc::SYS_socket => sockets::create(request, first as i32, second as i32),
        libc::SYS_kill => processes::signal(request, first as i32),
        libc::SYS_mount => processes::mount(request),
        syscall => on_file(request, syscalls::decode(syscall, notification.arguments).ok_or(Errno::NOSYS)?),
    }
}

fn on_file(request: &Request, call: FileCall) -> Outcome {
    match call {
        FileCall::Open { at, flags, mode } => files::open(request, at, flags, mode),
        FileCall::OpenHow { at, how } => files::open_how(request, at, how),
        FileCall::Execute(at) => files::execute(request, at),
        FileCall::Truncate { at, length } => files::truncate(request, at, length),
        FileCall::MakeFolder { at, mode } => entries::make_folder(request, at, mode),
        FileCall::MakeNode { at, mode } => entries::make_node(request, at, mode),
        FileCall::Symlink { target, at } => entries::symlink(request, target, at),
        FileCall::Link { from, to, flags } => entries::link(request, from, to, flags),
        FileCall::Rename { from, to, flags } => entries::rename(request, from, to, flags),
        FileCall::Remove { at, flags } => entries::remove(request, at, flags),
        FileCall::Change(subject, attribute) => attributes::change(request, subject, attribute),
    }
}
