//! Parsing that cannot overflow the stack.

use serde::Deserialize;
use serde_json::Value;

/// Room for a schema of 64 levels, each of which takes two levels of JSON.
const MAX_DEPTH: usize = 160;

/// `None` if the text is not JSON or is nested too deeply.
pub fn parse(text: &str) -> Option<Value> {
    if let Ok(value) = serde_json::from_str(text) {
        return Some(value);
    }
    // serde_json's own limit is 128, and cannot be raised but only removed.
    let mut deserializer = serde_json::Deserializer::from_str(text);
    deserializer.disable_recursion_limit();
    (depth(text) <= MAX_DEPTH)
        .then(|| Value::deserialize(&mut deserializer).ok().filter(|_| deserializer.end().is_ok()))?
}

fn depth(text: &str) -> usize {
    let mut depth = 0usize;
    let mut deepest = 0;
    for (c, in_string) in with_context(text) {
        match c {
            '{' | '[' if !in_string => depth += 1,
            '}' | ']' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

/// Each character, and whether it is inside a string.
pub fn with_context(text: &str) -> impl Iterator<Item = (char, bool)> {
    let mut in_string = false;
    let mut escaped = false;
    text.chars().map(move |c| {
        in_string ^= c == '"' && !escaped;
        escaped = in_string && c == '\\' && !escaped;
        (c, in_string)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn depth_is_accepted_up_to_the_limit_and_refused_past_it() {
        let nested = |n: usize| format!("{}\"[\\\"[\"{}", "[".repeat(n), "]".repeat(n));
        assert!(parse(&nested(MAX_DEPTH)).is_some());
        assert!(parse(&nested(MAX_DEPTH + 1)).is_none());
        assert!(parse(&nested(1_000_000)).is_none());
    }
}
