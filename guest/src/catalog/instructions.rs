//! What servers tell the model about using their tools.

use super::registrations::UNTRUSTED;
use super::server::Server;
use crate::text;

const MAX_CHARS_OF_ONE: usize = 2048;
const MAX_CHARS_OF_ALL: usize = 16_384;

/// One line for each server that has any, so that none can pass its text off as another's.
pub fn lines<'a>(servers: impl IntoIterator<Item = &'a Server>) -> Vec<String> {
    let given: Vec<_> =
        servers.into_iter().filter_map(|server| Some((server.name(), server.instructions()?))).collect();
    let room = (MAX_CHARS_OF_ALL / given.len().max(1)).min(MAX_CHARS_OF_ONE);
    let line = |(name, said): (&str, String)| format!("On using {name}: {UNTRUSTED} {}", text::line(&said, room));
    given.into_iter().map(line).collect()
}

/// The same, to go after other text.
pub fn appendix<'a>(servers: impl IntoIterator<Item = &'a Server>) -> String {
    lines(servers).iter().map(|line| format!("\n{line}")).collect()
}
