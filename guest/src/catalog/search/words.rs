//! Cuts names, prose and queries into words.

use rust_stemmers::{Algorithm, Stemmer};

/// Words that say nothing of what a tool does.
const STOP_WORDS: &str = "a about after all also am an and any are as at be been before both but by can could did do does each \
    for from had has have he her here his how i if in into is it its just let like may me more most much must my need no not now of on \
    one only or other our out over please s she should so some such t than thank thanks that the their them then there these they this \
    those to too up us use used using very via want was we were what when where whether which while who will with would you your";

pub fn stop_words() -> impl Iterator<Item = &'static str> {
    STOP_WORDS.split(' ')
}

pub fn stemmer() -> Stemmer {
    Stemmer::create(Algorithm::English)
}

/// Scripts that are written without spaces.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{e00}'..='\u{e7f}')
}

/// Calls `found` with each word in lower case. `getHTTPStatus` gives `get`, `http` and `status`; text
/// without spaces gives each pair of neighbouring characters.
pub fn each(text: &str, mut found: impl FnMut(&str)) {
    let mut word = String::with_capacity(32);
    let mut flush = |word: &mut String| {
        if !word.is_empty() {
            found(word);
            word.clear();
        }
    };
    let mut chars = text.chars().peekable();
    let mut previous = ' ';
    while let Some(c) = chars.next() {
        if c.is_ascii_lowercase() || c.is_ascii_digit() {
            word.push(c);
        } else if c.is_ascii_uppercase() {
            let starts_word = || {
                // The plural of an acronym, as in `URLs`, is not a new word.
                let mut ahead = chars.clone();
                ahead.next().is_some_and(|next| next.is_ascii_lowercase())
                    && ahead.next().is_some_and(|next| next.is_ascii_lowercase())
            };
            if previous.is_ascii_lowercase() || (previous.is_ascii_uppercase() && starts_word()) {
                flush(&mut word);
            }
            word.push(c.to_ascii_lowercase());
        } else if !c.is_ascii() && is_unspaced(c) {
            flush(&mut word);
            match chars.peek().filter(|next| is_unspaced(**next)) {
                Some(&next) => word.extend([c, next]),
                None if !is_unspaced(previous) => word.push(c),
                None => {}
            }
            flush(&mut word);
        } else if !c.is_ascii() && c.is_alphanumeric() {
            word.extend(c.to_lowercase());
        } else {
            flush(&mut word);
        }
        previous = c;
    }
    flush(&mut word);
}

pub fn all(text: &str) -> Vec<String> {
    let mut words = Vec::new();
    each(text, |word| words.push(word.to_owned()));
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_and_unspaced_scripts_are_split() {
        assert_eq!(
            all("getHTTPStatus list_URLs 微博热搜 猫 Größe"),
            ["get", "http", "status", "list", "urls", "微博", "博热", "热搜", "猫", "größe"]
        );
    }
}
