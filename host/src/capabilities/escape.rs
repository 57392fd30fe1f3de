//! Text from a server or a model, made safe to show in a question.

/// Control characters and invisible ones become escapes.
pub fn visible(characters: impl Iterator<Item = char>) -> String {
    characters.map(|c| if "'\"\\".contains(c) { c.to_string() } else { c.escape_debug().to_string() }).collect()
}
