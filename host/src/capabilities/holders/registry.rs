//! Finds the holders that run, and ends them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::record::{Holder, Record, Signal};
use super::system;
use crate::capabilities::files;
use crate::digest::sha256;
use crate::wit::config::Folders;

const FOLDER: &str = "mcp-shared";
/// Longer than a holder takes to stop its server.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);

pub fn list(folders: &Folders) -> Vec<Holder> {
    running(&folder(folders)).into_iter().map(|(_, record)| record.holder).collect()
}

/// Gives the holders that it has ended, once they are gone.
pub async fn stop(folders: &Folders, is_meant: impl Fn(&Holder) -> bool) -> Vec<Holder> {
    let mut meant = running(&folder(folders));
    meant.retain(|(_, record)| is_meant(&record.holder));
    meant.iter().for_each(|(_, record)| system::send(record, Signal::Stop));
    for (path, record) in &meant {
        if timeout(STOP_TIMEOUT, ended(path, &record.holder)).await.is_err() {
            system::send(record, Signal::Kill);
        }
    }
    meant.into_iter().map(|(_, record)| record.holder).collect()
}

/// One for each machine, since a home folder may be on several, and a process ID means nothing on another.
pub fn folder(folders: &Folders) -> PathBuf {
    Path::new(&folders.pi).join(FOLDER).join(format!("{:.8}", sha256(system::machine_name())))
}

pub fn running(folder: &Path) -> Vec<(PathBuf, Record)> {
    let paths = files::names(folder).into_iter().filter(|name| name.ends_with(".json")).map(|name| folder.join(name));
    paths.filter_map(|path| Some((live_record(&path)?, path))).map(|(record, path)| (path, record)).collect()
}

fn live_record(path: &Path) -> Option<Record> {
    let is_locked = system::is_locked(path);
    Record::read(path).filter(|record| is_locked && record.holder.process > 0)
}

/// A client may have started the next one at once.
pub async fn ended(path: &Path, holder: &Holder) {
    while live_record(path).is_some_and(|now| now.holder.process == holder.process) {
        sleep(Duration::from_millis(5)).await;
    }
}
