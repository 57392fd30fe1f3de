//! SHA-256 as hexadecimal text, for the names of files and pipes.

use sha2::{Digest, Sha256};

/// The SHA-256 of `data`, in hexadecimal.
pub fn sha256(data: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(data))
}
