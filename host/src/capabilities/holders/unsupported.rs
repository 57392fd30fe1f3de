//! A system on which the config shares no server.

use std::io;
use std::path::Path;

use super::record::Holder;
use crate::wit::config::Folders;

pub type Link = tokio::net::TcpStream;

pub enum Seat {}

impl Seat {
    pub fn new(_: &Folders, _identity: &str, _build: &str) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub async fn connect(&self) -> io::Result<Link> {
        match *self {}
    }

    pub fn take(&self) -> io::Result<Option<std::fs::File>> {
        match *self {}
    }

    pub async fn start(&self, _: std::fs::File, _: &Path, _: &str, _: &str, _: &[u8]) -> io::Result<()> {
        match *self {}
    }
}

pub fn list(_: &Folders) -> Vec<Holder> {
    Vec::new()
}

pub fn inode(_: &Path) -> Option<u64> {
    None
}

pub async fn stop(_: &Folders, _is_meant: impl Fn(&Holder) -> bool) -> Vec<Holder> {
    Vec::new()
}
