//! Holders on Unix: a socket, `flock` and signals.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use tokio::net::{UnixListener, UnixStream};
use tokio::process::{Child, Command};
use tokio::signal::unix::{self, SignalKind};

use crate::capabilities::holders::link::Link;
use crate::capabilities::holders::record::{Record, Signal};
use crate::token::Token;

/// A new holder gets its lock and its listener as these.
const LOCK_DESCRIPTOR: i32 = 3;
const LISTENER_DESCRIPTOR: i32 = 4;

/// `None` if another has the lock.
pub fn lock(record: &Path) -> io::Result<Option<File>> {
    let file = File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(record)?;
    match file.try_lock() {
        // A holder that ends removes its record, and the lock on a removed one keeps nobody out.
        Ok(()) => Ok((file.metadata()?.nlink() > 0).then_some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

pub fn is_locked(record: &Path) -> bool {
    File::open(record).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

pub async fn connect(record: &Path, _: &Token) -> io::Result<Link> {
    let (socket, _folder) = socket(record)?;
    Ok(Link::new(UnixStream::connect(socket).await?.into_split()))
}

/// A socket's path may have only about 100 bytes. On Linux this one is short for as long as the folder is kept open.
fn socket(record: &Path) -> io::Result<(PathBuf, File)> {
    let folder = File::open(record.parent().unwrap_or(record))?;
    let socket = record.with_extension("sock");
    match socket.file_name().filter(|_| cfg!(target_os = "linux")) {
        Some(name) => Ok((Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd())).join(name), folder)),
        None => Ok((socket, folder)),
    }
}

/// The socket is there when this returns.
pub fn spawn_detached(mut command: Command, record: &Path, lock: &File) -> io::Result<Child> {
    let (socket, _folder) = socket(record)?;
    let _ = fs::remove_file(&socket);
    let listener = std::os::unix::net::UnixListener::bind(socket)?;
    let passed = [lock.as_raw_fd(), listener.as_raw_fd()];
    // SAFETY: the closure only makes system calls.
    unsafe { command.pre_exec(move || detach_with(passed)) };
    command.spawn()
}

/// Between `fork` and `exec`: leaves the client's session, and moves two descriptors to their agreed numbers.
fn detach_with(descriptors: [i32; 2]) -> io::Result<()> {
    let checked = |result: i32| if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) };
    // SAFETY: these touch no memory. The copies come first, as one descriptor may have the other's number.
    unsafe {
        checked(libc::setsid())?;
        let copies = descriptors.map(|it| libc::fcntl(it, libc::F_DUPFD_CLOEXEC, LISTENER_DESCRIPTOR + 1));
        checked(libc::dup2(checked(copies[0])?, LOCK_DESCRIPTOR))?;
        checked(libc::dup2(checked(copies[1])?, LISTENER_DESCRIPTOR))?;
    }
    Ok(())
}

pub fn inherit(_: &Token) -> io::Result<(File, Listener)> {
    // SAFETY: they were passed for this. The server must inherit neither.
    let (lock, listener) = unsafe {
        for descriptor in [LOCK_DESCRIPTOR, LISTENER_DESCRIPTOR] {
            libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
        }
        (File::from_raw_fd(LOCK_DESCRIPTOR), std::os::unix::net::UnixListener::from_raw_fd(LISTENER_DESCRIPTOR))
    };
    listener.set_nonblocking(true)?;
    Ok((lock, Listener(UnixListener::from_std(listener)?)))
}

pub struct Listener(UnixListener);

impl Listener {
    pub async fn accept(&mut self) -> io::Result<Link> {
        Ok(Link::new(self.0.accept().await?.0.into_split()))
    }

    pub fn close(self, record: &Path) {
        let _ = fs::remove_file(record.with_extension("sock"));
    }
}

pub fn send(record: &Record, signal: Signal) {
    let number = match signal {
        Signal::Retire => libc::SIGUSR1,
        Signal::Stop => libc::SIGTERM,
        Signal::Kill => libc::SIGKILL,
    };
    // SAFETY: the call touches no memory.
    unsafe { libc::kill(record.holder.process.cast_signed(), number) };
}

pub struct Signals {
    retire: unix::Signal,
    stop: unix::Signal,
}

impl Signals {
    /// Until this is called, each of them kills the process.
    pub fn new() -> io::Result<Self> {
        Ok(Self { retire: unix::signal(SignalKind::user_defined1())?, stop: unix::signal(SignalKind::terminate())? })
    }

    pub async fn next(&mut self, _: &Token) -> io::Result<Signal> {
        tokio::select! {
            _ = self.retire.recv() => Ok(Signal::Retire),
            _ = self.stop.recv() => Ok(Signal::Stop),
        }
    }
}

pub fn machine_name() -> Vec<u8> {
    let mut name = [0u8; 256];
    // SAFETY: it writes at most this many bytes.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len()) };
    let namespace = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    [&name, namespace.as_os_str().as_encoded_bytes()].concat()
}

/// It changes when the folder is removed and made again.
pub fn folder_identity(path: &Path) -> Option<u64> {
    fs::metadata(path).ok().map(|metadata| metadata.ino())
}
