//! One file for each note, so that two sessions never overwrite each other's.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{fs, io};

/// In hexadecimal, a title then fits in a file's name on every system.
const MAX_TITLE_BYTES: usize = 100;

pub struct Store(PathBuf);

impl Store {
    pub fn open(folder: PathBuf) -> io::Result<Self> {
        fs::create_dir_all(&folder)?;
        Ok(Self(folder))
    }

    pub fn save(&self, title: &str, text: &str) -> io::Result<()> {
        let path = self.path(title)?;
        // A crash leaves the old note or the new one.
        let draft = self.0.join(format!("{:x}.draft", wasip2::random::random::get_random_u64()));
        fs::write(&draft, serde_json::to_vec(&(title, text))?)?;
        fs::rename(draft, path)
    }

    pub fn remove(&self, title: &str) -> io::Result<()> {
        fs::remove_file(self.path(title)?)
    }

    /// Texts by title.
    pub fn all(&self) -> io::Result<BTreeMap<String, String>> {
        let mut notes = BTreeMap::new();
        for entry in fs::read_dir(&self.0)? {
            let path = entry?.path();
            if path.extension().is_some_and(|ending| ending == "json") {
                let (title, text) = serde_json::from_slice(&fs::read(path)?)?;
                notes.insert(title, text);
            }
        }
        Ok(notes)
    }

    fn path(&self, title: &str) -> io::Result<PathBuf> {
        if title.is_empty() || title.len() > MAX_TITLE_BYTES {
            return Err(io::Error::other(format!("give a title of 1 to {MAX_TITLE_BYTES} bytes")));
        }
        let name: String = title.bytes().map(|byte| format!("{byte:02x}")).collect();
        Ok(self.0.join(name + ".json"))
    }
}
