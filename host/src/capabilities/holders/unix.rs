//! Holders on Unix sockets.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::time::{sleep, timeout};

use super::record::Holder;
use crate::capabilities::files;
use crate::token::Token;
use crate::wit::config::Folders;

const FOLDER: &str = "mcp-shared";
/// A new holder gets its lock and its listener as these.
const LOCK_DESCRIPTOR: i32 = 3;
const LISTENER_DESCRIPTOR: i32 = 4;
/// The holder's answer to the token. A client that lacks it has sent nothing, and can try again.
const WELCOME: u8 = b'\n';
/// A holder may first have to compile the component.
const GREETING_TIMEOUT: Duration = Duration::from_secs(10);
/// Longer than a holder takes to stop its server.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);

pub type Link = UnixStream;

#[derive(Serialize, Deserialize)]
struct Record {
    #[serde(flatten)]
    holder: Holder,
    token: Token,
}

/// The place of one identity's holder, whether or not there is one.
pub struct Seat {
    record: PathBuf,
    /// The start of its name, which other builds' seats share.
    identity: String,
    folder: File,
}

impl Seat {
    pub fn new(folders: &Folders, identity: &str, build: &str) -> io::Result<Self> {
        let path = folder(folders);
        files::create_private_folder(&path)?;
        let identity = format!("{identity:.16}");
        Ok(Self { record: path.join(format!("{identity}-{build:.6}.json")), identity, folder: File::open(path)? })
    }

    pub async fn connect(&self) -> io::Result<Link> {
        let token = read(&self.record).ok_or(io::ErrorKind::NotFound)?.token;
        let greet = async {
            let mut link = UnixStream::connect(self.socket()).await?;
            link.write_all(token.reveal().as_bytes()).await?;
            link.read_u8().await?;
            Ok(link)
        };
        timeout(GREETING_TIMEOUT, greet).await?
    }

    /// The lock, unless a holder or another client has it.
    pub fn take(&self) -> io::Result<Option<File>> {
        let file =
            File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(&self.record)?;
        match file.try_lock() {
            // A holder that ends removes its record, and the lock on a removed one keeps nobody out.
            Ok(()) => Ok((file.metadata()?.nlink() > 0).then_some(file)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// The socket is there when this returns, though the holder may not accept on it yet.
    pub async fn start(
        &self,
        mut lock: File,
        program: &Path,
        server: &str,
        folder: &str,
        assignment: &[u8],
    ) -> io::Result<()> {
        self.retire_other_builds().await;
        lock.set_len(0)?;
        let _ = fs::remove_file(self.socket());
        let listener = std::os::unix::net::UnixListener::bind(self.socket())?;
        let passed = [lock.as_raw_fd(), listener.as_raw_fd()];
        let mut command = tokio::process::Command::new(program);
        command
            .arg("hold")
            .arg(&self.record)
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        // SAFETY: the closure only makes system calls.
        unsafe { command.pre_exec(move || detach_with(passed)) };
        let mut child = command.spawn()?;
        let holder = Holder { server: server.to_owned(), folder: folder.to_owned(), process: child.id().unwrap_or(0) };
        lock.write_all(&serde_json::to_vec(&Record { holder, token: Token::random() })?)?;
        child.stdin.take().expect("it is piped").write_all(assignment).await
    }

    /// One that still has clients stays. Another must go first, as its server may hold a port or a profile.
    async fn retire_other_builds(&self) {
        let is_other = |path: &Path| {
            path != self.record && path.file_name().is_some_and(|it| it.to_string_lossy().starts_with(&self.identity))
        };
        for (path, holder) in running(self.record.parent().unwrap_or(&self.record)) {
            if is_other(&path) {
                signal(&holder, libc::SIGUSR1);
                let _ = timeout(Duration::from_secs(1), ended(&path, &holder)).await;
            }
        }
    }

    /// A socket's path may have only about 100 bytes, and on Linux this one is short wherever the folder is.
    fn socket(&self) -> PathBuf {
        let socket = self.record.with_extension("sock");
        match socket.file_name().filter(|_| cfg!(target_os = "linux")) {
            Some(name) => Path::new(&format!("/proc/self/fd/{}", self.folder.as_raw_fd())).join(name),
            None => socket,
        }
    }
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

/// A seat from its holder's side.
pub struct Post {
    record: PathBuf,
    token: Token,
    listener: UnixListener,
    _lock: File,
}

impl Post {
    /// Call it once, in a process that [`Seat::start`] has started, after reading the assignment.
    pub fn inherit(record: PathBuf) -> io::Result<Self> {
        let token = read(&record).ok_or(io::ErrorKind::NotFound)?.token;
        // SAFETY: they were passed for this. The server must inherit neither.
        let (lock, listener) = unsafe {
            for descriptor in [LOCK_DESCRIPTOR, LISTENER_DESCRIPTOR] {
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            (File::from_raw_fd(LOCK_DESCRIPTOR), std::os::unix::net::UnixListener::from_raw_fd(LISTENER_DESCRIPTOR))
        };
        listener.set_nonblocking(true)?;
        Ok(Self { record, token, listener: UnixListener::from_std(listener)?, _lock: lock })
    }

    /// The future gives the link once the client has shown the token.
    pub async fn accept(&self) -> io::Result<impl Future<Output = Option<Link>> + use<>> {
        let (mut link, _) = self.listener.accept().await?;
        let token = self.token.clone();
        Ok(async move {
            let mut shown = vec![0; token.reveal().len()];
            timeout(GREETING_TIMEOUT, link.read_exact(&mut shown)).await.ok()?.ok()?;
            token.is(&shown).then_some(())?;
            link.write_u8(WELCOME).await.ok()?;
            Some(link)
        })
    }

    /// Takes no more clients. Dropping what it gives lets the next holder start.
    pub fn close(self) -> impl Sized {
        let _ = fs::remove_file(self.record.with_extension("sock"));
        let Self { record, _lock: lock, .. } = self;
        crate::sync::Finally(move || {
            let _ = fs::remove_file(&record);
            let _ = lock.unlock();
        })
    }
}

pub fn list(folders: &Folders) -> Vec<Holder> {
    running(&folder(folders)).into_iter().map(|(_, holder)| holder).collect()
}

pub fn inode(path: &Path) -> Option<u64> {
    fs::metadata(path).ok().map(|metadata| metadata.ino())
}

/// Gives the holders that it has ended, once they are gone.
pub async fn stop(folders: &Folders, is_meant: impl Fn(&Holder) -> bool) -> Vec<Holder> {
    let mut meant = running(&folder(folders));
    meant.retain(|(_, holder)| is_meant(holder));
    meant.iter().for_each(|(_, holder)| signal(holder, libc::SIGTERM));
    for (path, holder) in &meant {
        if timeout(STOP_TIMEOUT, ended(path, holder)).await.is_err() {
            signal(holder, libc::SIGKILL);
        }
    }
    meant.into_iter().map(|(_, holder)| holder).collect()
}

/// One for each machine, since a home folder may be on several, and a process ID means nothing on another.
fn folder(folders: &Folders) -> PathBuf {
    let mut name = [0u8; 256];
    // SAFETY: it writes at most this many bytes.
    unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len()) };
    let namespace = fs::read_link("/proc/self/ns/pid").unwrap_or_default();
    let machine = Sha256::new().chain_update(name).chain_update(namespace.as_os_str().as_encoded_bytes()).finalize();
    Path::new(&folders.pi).join(FOLDER).join(format!("{:.8}", format!("{machine:x}")))
}

fn running(folder: &Path) -> Vec<(PathBuf, Holder)> {
    let records = files::names(folder).into_iter().filter(|name| name.ends_with(".json")).map(|name| folder.join(name));
    records.filter_map(|path| Some((holder_at(&path)?, path))).map(|(holder, path)| (path, holder)).collect()
}

fn holder_at(record: &Path) -> Option<Holder> {
    let is_locked = matches!(File::open(record).ok()?.try_lock_shared(), Err(TryLockError::WouldBlock));
    read(record).map(|record| record.holder).filter(|holder| is_locked && holder.process > 0)
}

fn read(record: &Path) -> Option<Record> {
    serde_json::from_slice(&fs::read(record).ok()?).ok()
}

/// A client may have started the next one at once.
async fn ended(record: &Path, holder: &Holder) {
    while holder_at(record).is_some_and(|now| now.process == holder.process) {
        sleep(Duration::from_millis(5)).await;
    }
}

fn signal(holder: &Holder, signal: i32) {
    // SAFETY: the call touches no memory.
    unsafe { libc::kill(holder.process.cast_signed(), signal) };
}
