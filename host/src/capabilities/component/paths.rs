//! From a path as an instance writes it to the folder and the name that it really stands for.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::path::{Component, Path, PathBuf, Prefix};
use std::sync::Arc;

use cap_primitives::ambient_authority;
use cap_primitives::fs::{open_ambient_dir, open_dir_nofollow};
use confine::Access;
use confine::links::Resolver;
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;

use crate::capabilities::sandbox::Enclosure;

pub struct Paths {
    pub enclosure: Arc<Enclosure>,
    pub cwd: PathBuf,
    /// The real path of each descriptor that the instance has opened. Any other is the root that it was given.
    pub opened: HashMap<u32, PathBuf>,
}

/// A name in a folder that is held open, so that a link which is put on the way later leads nowhere.
pub struct Entry {
    pub path: PathBuf,
    pub folder: File,
    pub name: String,
}

#[cfg(target_os = "linux")]
impl Entry {
    /// Most paths are real as they are written, which Linux tells without a look at each name. `None` for any other.
    fn of_real(written: &Path, follows_last: bool) -> Option<Self> {
        let path: PathBuf = written.components().collect();
        if path.components().any(|part| part == Component::ParentDir) || (follows_last && path.is_symlink()) {
            return None;
        }
        let name = path.file_name()?.to_str()?.to_owned();
        let folder = confine::open_real_folder(path.parent()?)?;
        Some(Self { path, folder, name })
    }
}

impl Paths {
    pub fn new(enclosure: Arc<Enclosure>, cwd: &Path) -> Self {
        Self { enclosure, cwd: Resolver::default().real(cwd), opened: HashMap::new() }
    }

    /// `written` starts from the descriptor `base`.
    pub fn find(&self, base: u32, written: &str, follows_last: bool) -> Result<Entry, ErrorCode> {
        let written = Path::new(written);
        if cfg!(windows) && !is_plain_on_windows(written) {
            return Err(ErrorCode::Access);
        }
        let path = self.opened.get(&base).map_or_else(|| self.below_root(written), |folder| folder.join(written));
        #[cfg(target_os = "linux")]
        if let Some(entry) = Entry::of_real(&path, follows_last) {
            return Ok(entry);
        }
        let path = Resolver::default().resolve_up_to(&path, follows_last).ok_or(ErrorCode::Loop)?.path;
        let name = path.file_name().map_or(Some("."), |name| name.to_str()).ok_or(ErrorCode::IllegalByteSequence)?;
        let folder = open_without_links(path.parent().unwrap_or(&path))?;
        Ok(Entry { name: name.to_owned(), folder, path })
    }

    /// WASI's C library passes `/a/b` and `a/b` alike. So a path is absolute if the rules open it so, or if more of it
    /// exists below the root than below the working folder.
    fn below_root(&self, written: &Path) -> PathBuf {
        let root = self.cwd.ancestors().last().unwrap_or(&self.cwd);
        let absolute = root.join(written);
        let lacks = |folder: &Path, part: &Path| folder.join(part).symlink_metadata().is_err();
        let missing_names = |folder: &Path| written.ancestors().take_while(|part| lacks(folder, part)).count();
        let is_absolute = written.is_absolute()
            || self.enclosure.allows(&absolute, Access::Read)
            || missing_names(root) < missing_names(&self.cwd);
        if is_absolute { absolute } else { self.cwd.join(written) }
    }
}

/// False for a share, a device, a file's other streams, and a name that Windows would shorten to another.
fn is_plain_on_windows(path: &Path) -> bool {
    path.components().all(|component| match component {
        Component::Prefix(prefix) => matches!(prefix.kind(), Prefix::Disk(_)),
        Component::Normal(name) => name.to_str().is_some_and(|name| !name.contains(':') && !name.ends_with(['.', ' '])),
        _ => true,
    })
}

fn open_without_links(folder: &Path) -> io::Result<File> {
    let root = folder.ancestors().last().unwrap_or(folder);
    let mut names = folder.iter().skip(root.iter().count());
    names.try_fold(open_ambient_dir(root, ambient_authority())?, |folder, name| {
        open_dir_nofollow(&folder, name.as_ref())
    })
}
