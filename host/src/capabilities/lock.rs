//! A lock on a file, between processes.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};
use std::{fs, io};

use tokio::task::JoinHandle;

use super::files;

/// For the locks that only our own processes take, and only for one write.
pub const OWN_LOCK_STALE: Duration = Duration::from_secs(3);
const RETRY: Duration = Duration::from_millis(10);

/// A lock as `proper-lockfile` takes it, and so pi: a folder named `<file>.lock`, whose time its holder
/// keeps fresh. `flock` would not keep pi out. Dropping it releases it.
pub struct Lock {
    folder: PathBuf,
    heartbeat: JoinHandle<()>,
}

impl Lock {
    /// A lock that has not been touched for `stale` was left by a killed process, and is taken over.
    pub async fn acquire(file: &Path, stale: Duration) -> io::Result<Self> {
        // The lock of a linked file is beside its target.
        let folder = fs::canonicalize(file).as_deref().unwrap_or(file).with_added_extension("lock");
        files::create_private_folder(file.parent().unwrap_or(Path::new(".")))?;
        let give_up = Instant::now() + 2 * stale;
        while let Err(error) = fs::create_dir(&folder) {
            // Windows denies access to a folder that is being removed.
            let is_denied = cfg!(windows) && error.kind() == io::ErrorKind::PermissionDenied;
            let is_late = Instant::now() > give_up;
            if error.kind() != io::ErrorKind::AlreadyExists && (!is_denied || is_late) {
                return Err(error);
            }
            if is_late {
                return Err(io::Error::other(format!("another process holds {}", folder.display())));
            }
            let age =
                fs::metadata(&folder).and_then(|metadata| metadata.modified()).ok().and_then(|at| at.elapsed().ok());
            if age.is_none_or(|age| age < stale) || fs::remove_dir(&folder).is_err() {
                tokio::time::sleep(RETRY).await;
            }
        }
        let touched = folder.clone();
        let heartbeat = tokio::spawn(async move {
            loop {
                tokio::time::sleep(stale / 4).await;
                let _ = touch(&touched);
            }
        });
        Ok(Self { folder, heartbeat })
    }
}

fn touch(folder: &Path) -> io::Result<()> {
    let mut options = fs::File::options();
    #[cfg(windows)]
    {
        use std::os::windows::fs::OpenOptionsExt;

        use windows_sys::Win32::Storage::FileSystem::{FILE_FLAG_BACKUP_SEMANTICS, FILE_WRITE_ATTRIBUTES};
        // A folder opens only with the second.
        options.access_mode(FILE_WRITE_ATTRIBUTES).custom_flags(FILE_FLAG_BACKUP_SEMANTICS);
    }
    options.read(true).open(folder)?.set_modified(SystemTime::now())
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.heartbeat.abort();
        let _ = fs::remove_dir(&self.folder);
    }
}
