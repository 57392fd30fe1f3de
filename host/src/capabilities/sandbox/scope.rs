//! What a question is about: not the one file that a server tried, but the folder that it belongs to.

use std::path::{Path, PathBuf};

use confine::{Access, Grant, Permission, Reach};

use super::places::XDG_FOLDERS;

/// Its paths are real ones.
pub struct Scopes {
    pub home: PathBuf,
    /// The project, and then the folders that the entry names.
    pub wholes: Vec<PathBuf>,
}

impl Scopes {
    pub fn of(&self, reach: &Reach) -> Permission {
        match reach {
            Reach::Host(host) => Permission::Host(host.clone()),
            Reach::Path { path, access, barrier, .. } => Permission::Path(Grant {
                path: barrier.as_ref().map_or_else(|| self.folder_of(path), |barrier| barrier.path.clone()),
                access: Access::Read.max(*access),
            }),
        }
    }

    fn folder_of(&self, path: &Path) -> PathBuf {
        let kind = path.symlink_metadata().map(|metadata| metadata.file_type()).ok();
        let is_socket_or_device = kind.is_some_and(|kind| !kind.is_file() && !kind.is_dir() && !kind.is_symlink());
        if is_socket_or_device {
            return path.to_owned();
        }
        let whole = self.wholes.iter().find(|whole| path.starts_with(whole) && !self.home.starts_with(whole));
        let parent =
            path.parent().filter(|parent| !kind.is_some_and(|kind| kind.is_dir()) && !self.home.starts_with(parent));
        whole.cloned().or_else(|| self.folder_of_program(path)).unwrap_or_else(|| parent.unwrap_or(path).to_owned())
    }

    /// `~/.name` or `~/.config/name`, where one program keeps its files.
    fn folder_of_program(&self, path: &Path) -> Option<PathBuf> {
        let first_below = |base: PathBuf| Some(base.join(path.strip_prefix(&base).ok()?.iter().next()?));
        let is_hidden =
            |folder: &PathBuf| folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let in_xdg = XDG_FOLDERS.iter().find_map(|(_, folder)| first_below(self.home.join(folder)));
        in_xdg.or_else(|| first_below(self.home.clone()).filter(is_hidden))
    }
}

/// Whether a server that has `held` needs no answer on `wanted`. A barrier needs an answer of its own.
pub fn includes(held: &Permission, wanted: &Permission, is_barrier: bool) -> bool {
    match (held, wanted) {
        (Permission::Path(held), Permission::Path(wanted)) => {
            let is_inside = if is_barrier { wanted.path == held.path } else { wanted.path.starts_with(&held.path) };
            is_inside && held.access >= wanted.access
        }
        (Permission::Host(held), Permission::Host(wanted)) => held.includes(wanted),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_is_on_a_folder_and_never_widens_to_the_home_folder() {
        let scopes = Scopes { home: "/h/me".into(), wholes: vec!["/h/me/code/app".into(), "/h/me".into()] };
        for (path, folder) in [
            ("/h/me/code/app/.git/index.lock", "/h/me/code/app"),
            ("/h/me/papers/2026/a.pdf", "/h/me/papers/2026"),
            ("/h/me/.tool/cache/a", "/h/me/.tool"),
            ("/h/me/.local/share/tool/db/a", "/h/me/.local/share/tool"),
            ("/h/me/notes.txt", "/h/me/notes.txt"),
            ("/h/file", "/h/file"),
        ] {
            assert_eq!(scopes.folder_of(path.as_ref()), Path::new(folder));
        }
    }
}
