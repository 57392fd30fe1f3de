//! The listings of earlier runs, one record per server and entry.

use super::listing::Listing;
use super::storage::Storage;
use crate::wit::servers::Profile;

const LIFETIME_MS: u64 = 24 * 3600 * 1000;

/// Another version may repair the same schema differently.
fn key(profile: &Profile) -> String {
    format!("{}@{}@{}", profile.name, profile.fingerprint, env!("CARGO_PKG_VERSION"))
}

pub fn load(storage: &dyn Storage, profile: &Profile, now: u64) -> Option<Listing> {
    let listing = Listing::from_record(storage.load_cached(&key(profile))?)?;
    (now.abs_diff(listing.listed_at) < LIFETIME_MS).then_some(listing)
}

pub fn save(storage: &dyn Storage, profile: &Profile, listing: &Listing) {
    storage.save_cached(&key(profile), listing.to_record().as_deref());
}

pub fn remove(storage: &dyn Storage, profile: &Profile) {
    storage.save_cached(&key(profile), None);
}
