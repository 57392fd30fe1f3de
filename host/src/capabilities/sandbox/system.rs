//! What only Unix can tell of users and files. Elsewhere no process is confined, and the answer is no.

#[cfg(not(unix))]
pub use self::other::*;
#[cfg(unix)]
pub use self::unix::*;

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::{FileTypeExt, MetadataExt};
    use std::path::Path;

    pub fn user_id() -> Option<u32> {
        // SAFETY: the call touches no memory.
        Some(unsafe { libc::geteuid() })
    }

    pub fn is_socket(path: &Path) -> bool {
        path.metadata().is_ok_and(|metadata| metadata.file_type().is_socket())
    }

    /// Whether it is another user's and anyone may read it, as in `/nix/store`. It is then no secret, and cannot be
    /// changed.
    pub fn is_systems(path: &Path) -> bool {
        let is_public = |it: std::fs::Metadata| Some(it.uid()) != user_id() && it.mode() & 0o006 == 0o004;
        user_id() != Some(0) && path.metadata().is_ok_and(is_public)
    }

    pub fn is_own_folder(path: &Path) -> bool {
        path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir() && Some(metadata.uid()) == user_id())
    }
}

#[cfg(not(unix))]
mod other {
    use std::path::Path;

    pub fn user_id() -> Option<u32> {
        None
    }

    pub fn is_socket(_: &Path) -> bool {
        false
    }

    pub fn is_systems(_: &Path) -> bool {
        false
    }

    pub fn is_own_folder(_: &Path) -> bool {
        false
    }
}
