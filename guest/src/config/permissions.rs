//! Turns another client's permission rules, which name a tool with its server, into the keys of one entry.

use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Allow,
    Ask,
    Deny,
}

impl Effect {
    pub fn named(name: &str) -> Option<Self> {
        match name {
            "allow" => Some(Self::Allow),
            "ask" => Some(Self::Ask),
            "deny" => Some(Self::Deny),
            _ => None,
        }
    }
}

/// A later rule wins. The client calls a tool `prefix` and then its name.
pub fn apply<'a>(entry: &mut Value, prefix: &str, rules: impl IntoIterator<Item = (&'a str, Effect)>) {
    let mut restricted: Vec<(&str, Effect)> = Vec::new();
    let mut exceptions: Vec<&str> = Vec::new();
    for (pattern, effect) in rules {
        // To ask before every tool is the client's general policy, which in pi is a permission extension's job.
        if pattern == "*" && effect == Effect::Ask {
            continue;
        }
        for tools in after_prefix(pattern, prefix) {
            if tools == "*" {
                restricted.clear();
                exceptions.clear();
            }
            restricted.retain(|(earlier, _)| *earlier != tools);
            match effect {
                Effect::Allow if tools != "*" && restricted.contains(&("*", Effect::Deny)) => exceptions.push(tools),
                Effect::Allow => {}
                Effect::Ask | Effect::Deny => restricted.push((tools, effect)),
            }
        }
    }
    if !exceptions.is_empty() && entry["allowedTools"].is_null() {
        restricted.retain(|(tools, _)| *tools != "*");
        entry["allowedTools"] = json!(exceptions);
    }
    for (tools, effect) in restricted {
        match &mut entry[if effect == Effect::Ask { "approveTools" } else { "blockedTools" }] {
            Value::Array(patterns) => patterns.push(tools.into()),
            unset @ (Value::Null | Value::Bool(false)) => *unset = json!([tools]),
            _ => {}
        }
    }
}

/// The patterns that a tool's name must fit, for `pattern` to fit `prefix` and that name.
fn after_prefix<'a>(pattern: &'a str, prefix: &str) -> Vec<&'a str> {
    let mut rests = vec![pattern];
    for c in prefix.chars() {
        let step = |rest: &'a str| {
            let literal = rest.trim_start_matches('*');
            let in_star = (literal.len() < rest.len()).then_some(rest);
            in_star.into_iter().chain(literal.strip_prefix([c, '?']))
        };
        rests = rests.into_iter().flat_map(step).collect();
        rests.sort_by_key(|rest| std::cmp::Reverse(rest.len()));
        rests.dedup();
    }
    rests.retain(|rest| !rest.is_empty());
    rests
}

#[cfg(test)]
mod tests {
    use super::Effect::{Allow, Ask, Deny};
    use super::*;

    fn keys(rules: &[(&'static str, Effect)]) -> Value {
        let mut entry = json!({});
        apply(&mut entry, "s_", rules.iter().copied());
        entry
    }

    #[test]
    fn a_pattern_may_span_the_servers_name() {
        assert_eq!(keys(&[("*_delete_*", Deny), ("t_*", Deny)]), json!({ "blockedTools": ["*_delete_*", "delete_*"] }));
        assert_eq!(keys(&[("*", Ask), ("s_a", Ask), ("bash", Deny)]), json!({ "approveTools": ["a"] }));
    }

    #[test]
    fn a_later_rule_wins() {
        assert_eq!(keys(&[("s_*", Deny), ("s_a", Allow)]), json!({ "allowedTools": ["a"] }));
        assert_eq!(keys(&[("s_a", Allow), ("s_*", Deny)]), json!({ "blockedTools": ["*"] }));
        assert_eq!(keys(&[("*", Deny), ("s*", Allow), ("s_a", Deny), ("s_a", Allow)]), json!({}));
    }
}
