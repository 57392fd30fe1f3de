//! Holders on Windows: named pipes, and a record that only one can have open for writing.
//!
//! Any user may make a pipe of any name. So the names come from the token, which only the record's owner can read.

use std::fs::File;
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsHandle, AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::Path;

use tokio::net::windows::named_pipe::{ClientOptions, NamedPipeServer, ServerOptions};
use tokio::process::{Child, Command};
use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION, HANDLE_FLAG_INHERIT, SetHandleInformation,
};
use windows_sys::Win32::Storage::FileSystem::{FILE_SHARE_DELETE, FILE_SHARE_READ};
use windows_sys::Win32::System::Threading::{
    CREATE_NEW_PROCESS_GROUP, DETACHED_PROCESS, OpenProcess, PROCESS_TERMINATE, TerminateProcess,
};

use crate::capabilities::holders::link::Link;
use crate::capabilities::holders::record::{Record, Signal};
use crate::digest::sha256;
use crate::token::Token;

const NO_OTHER_WRITER: u32 = FILE_SHARE_READ | FILE_SHARE_DELETE;

/// `None` if another has the lock.
pub fn lock(record: &Path) -> io::Result<Option<File>> {
    match File::options().write(true).create(true).truncate(false).share_mode(NO_OTHER_WRITER).open(record) {
        // A record that is being removed cannot be opened.
        Err(error) if has_code(&error, ERROR_SHARING_VIOLATION) || has_code(&error, ERROR_ACCESS_DENIED) => Ok(None),
        opened => opened.map(Some),
    }
}

pub fn is_locked(record: &Path) -> bool {
    let opened = File::options().read(true).share_mode(NO_OTHER_WRITER).open(record);
    opened.is_err_and(|error| has_code(&error, ERROR_SHARING_VIOLATION))
}

fn has_code(error: &io::Error, code: u32) -> bool {
    error.raw_os_error() == Some(code.cast_signed())
}

/// That for a signal, or else for clients.
fn pipe_name(token: &Token, signal: Option<Signal>) -> String {
    format!(r"\\.\pipe\pi-mcp-{}", sha256(format!("{} {signal:?}", token.reveal())))
}

pub async fn connect(record: &Path, token: &Token) -> io::Result<Link> {
    // The name of a killed holder's pipe has been seen, and may now be another user's.
    if !is_locked(record) {
        return Err(io::ErrorKind::NotFound.into());
    }
    Ok(Link::new(tokio::io::split(ClientOptions::new().open(pipe_name(token, None))?)))
}

/// The holder gets the lock as its stdout.
pub fn spawn_detached(mut command: Command, _record: &Path, lock: &File) -> io::Result<Child> {
    keep_standard_handles();
    command.stdout(lock.try_clone()?).creation_flags(DETACHED_PROCESS | CREATE_NEW_PROCESS_GROUP).spawn()
}

/// A child would otherwise inherit them, and whoever waits for their end would wait for that child too.
fn keep_standard_handles() {
    for handle in [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()] {
        // SAFETY: the call touches no memory, and only fails for a handle that is not open.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
}

pub fn inherit(token: &Token) -> io::Result<(File, Listener)> {
    keep_standard_handles();
    let name = pipe_name(token, None);
    let next = ServerOptions::new().first_pipe_instance(true).create(&name)?;
    Ok((io::stdout().as_handle().try_clone_to_owned()?.into(), Listener { name, next }))
}

pub struct Listener {
    name: String,
    next: NamedPipeServer,
}

impl Listener {
    pub async fn accept(&mut self) -> io::Result<Link> {
        self.next.connect().await?;
        let connected = std::mem::replace(&mut self.next, ServerOptions::new().create(&self.name)?);
        Ok(Link::new(tokio::io::split(connected)))
    }

    pub fn close(self, _record: &Path) {}
}

/// To open a signal's pipe is to send it.
pub fn send(record: &Record, signal: Signal) {
    if signal != Signal::Kill {
        let _ = File::options().write(true).open(pipe_name(&record.token, Some(signal)));
        return;
    }
    // SAFETY: these touch no memory, and the handle is ours to close.
    unsafe {
        let process = OpenProcess(PROCESS_TERMINATE, 0, record.holder.process);
        if !process.is_null() {
            TerminateProcess(OwnedHandle::from_raw_handle(process).as_raw_handle(), 1);
        }
    }
}

/// Their pipes are made at the first wait, when the token is known.
pub struct Signals(Option<[NamedPipeServer; 2]>);

impl Signals {
    pub fn new() -> io::Result<Self> {
        Ok(Self(None))
    }

    pub async fn next(&mut self, token: &Token) -> io::Result<Signal> {
        // Other users may open a pipe for reading, and these can only be written.
        let listen = |signal| ServerOptions::new().access_outbound(false).create(pipe_name(token, Some(signal)));
        let [retire, stop] = match &mut self.0 {
            Some(pipes) => pipes,
            none => none.insert([listen(Signal::Retire)?, listen(Signal::Stop)?]),
        };
        tokio::select! {
            _ = retire.connect() => *retire = listen(Signal::Retire)?,
            _ = stop.connect() => return Ok(Signal::Stop),
        }
        Ok(Signal::Retire)
    }
}

pub fn machine_name() -> Vec<u8> {
    std::env::var_os("COMPUTERNAME").unwrap_or_default().into_encoded_bytes()
}

/// A process keeps its working folder from being removed, so it cannot become another.
pub fn folder_identity(_: &Path) -> Option<u64> {
    None
}
