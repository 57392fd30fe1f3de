//! A seat from its holder's side.

use std::path::PathBuf;
use std::{fs, io};

use super::link::Link;
use super::record::Record;
use super::system;
use crate::sync::Finally;
use crate::token::Token;

pub struct Post {
    record: PathBuf,
    pub token: Token,
    listener: system::Listener,
    lock: fs::File,
}

impl Post {
    /// Call it once, in a process that a seat has started, after reading the assignment.
    pub fn inherit(record: PathBuf) -> io::Result<Self> {
        let token = Record::read(&record).ok_or(io::ErrorKind::NotFound)?.token;
        let (lock, listener) = system::inherit(&token)?;
        Ok(Self { record, token, listener, lock })
    }

    /// The future gives the link once the client has shown the token.
    pub async fn accept(&mut self) -> io::Result<impl Future<Output = Option<Link>> + use<>> {
        Ok(self.listener.accept().await?.demand(self.token.clone()))
    }

    /// Takes no more clients. Dropping what it gives lets the next holder start.
    pub fn close(self) -> impl Sized {
        let Self { record, listener, lock, .. } = self;
        listener.close(&record);
        Finally(move || {
            let _ = fs::remove_file(&record);
            let _ = lock.unlock();
        })
    }
}
