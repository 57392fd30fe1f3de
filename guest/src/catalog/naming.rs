//! The names that the model calls tools by. Each depends on the config and on one server's own list,
//! never on which server answered first.

use crate::wit::servers::Dialect;
use crate::{digest, text};

/// The limit of the strictest providers.
const MAX_CHARS: usize = 64;

/// pi's rule makes an identifier for scripts; its predecessors kept hyphens.
fn sanitize(dialect: Dialect, text: &str) -> String {
    text.chars()
        .map(|c| if c.is_ascii_alphanumeric() || (c == '-' && dialect != Dialect::Pi) { c } else { '_' })
        .collect()
}

pub fn namespace(dialect: Dialect, server: &str) -> String {
    sanitize(dialect, &format!("mcp__{server}"))
}

/// The name without a hash, or `None` if the dialect demands one.
pub fn plain(dialect: Dialect, server: &str, tool: &str) -> Option<String> {
    let written = format!("mcp__{server}__{tool}");
    let name = sanitize(dialect, &written);
    (name.len() <= MAX_CHARS && (dialect == Dialect::Pi || name == written)).then_some(name)
}

pub fn hashed(dialect: Dialect, server: &str, tool: &str) -> String {
    let suffix = match dialect {
        Dialect::Pi => format!("_{}", &digest::sha256(format!("{server}\0{tool}"))[..8]),
        _ => format!("__{}", &digest::sha256(format!("{server}.{tool}"))[..10]),
    };
    with_suffix(&sanitize(dialect, &format!("mcp__{server}__{tool}")), &suffix)
}

/// A second name, under which the proxy can call a declared tool that is switched off.
pub fn alias(name: &str) -> String {
    with_suffix(name, &format!("__{}", &digest::sha256(name)[..6]))
}

fn with_suffix(name: &str, suffix: &str) -> String {
    format!("{}{suffix}", &name[..name.len().min(MAX_CHARS - suffix.len())])
}

/// A slash command has no length limit, but must be one word.
pub fn command(dialect: Dialect, server: &str, prompt: &str) -> String {
    format!(
        "{}__{}",
        namespace(dialect, server),
        text::line(prompt, 200).replace(|c: char| !c.is_alphanumeric() && c != '-', "_")
    )
}

/// A name without case or punctuation, for telling what a model meant.
pub fn squash(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_dialect_keeps_the_names_of_its_product() {
        assert_eq!(plain(Dialect::Pi, "my-server", "get.item").unwrap(), "mcp__my_server__get_item");
        assert_eq!(plain(Dialect::Flat, "my-server", "get-item").unwrap(), "mcp__my-server__get-item");
        assert_eq!(plain(Dialect::Mcporter, "s", "files/read"), None);
        assert_eq!(hashed(Dialect::Pi, "s", &"x".repeat(100)).len(), MAX_CHARS);
    }
}
