//! Names of environment variables.

pub fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The variables that `text` names as `$NAME`, each with the position of its `$`. Only a name in upper case counts,
/// and only at the start of a word, since a password may hold a `$` too.
pub fn bare(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.match_indices('$').filter_map(|(at, _)| {
        let name = text[at + 1..].split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
        let starts_word = at == 0 || text[..at].ends_with([' ', '=', ':', '/']);
        (starts_word && name.len() > 1 && is_name(name) && !name.contains(char::is_lowercase)).then_some((at, name))
    })
}

/// `text` with each `$NAME` as `${NAME}`.
pub fn braced(text: &str) -> String {
    let mut braced = text.to_owned();
    for (at, name) in bare(text).collect::<Vec<_>>().into_iter().rev() {
        braced.replace_range(at..=at + name.len(), &format!("${{{name}}}"));
    }
    braced
}
