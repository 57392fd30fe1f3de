//! Arguments as people type them in a shell: `key=value`, `key:value`, `--key value`, positionals, and
//! `(key: value, ...)`. The tool's schema says which values are text.

use serde_json::{Map, Value};

use crate::{json, schema, text};

pub fn apply(words: &[String], schema: &Value, arguments: &mut Map<String, Value>) -> Result<(), String> {
    let properties = &schema["properties"];
    let (mut positionals, mut named) = (Vec::new(), std::collections::BTreeSet::new());
    let mut words = words.iter();
    while let Some(word) = words.next() {
        if let Some(inside) = word.strip_prefix('(').and_then(|rest| rest.trim_end().strip_suffix(')')) {
            for part in split_top_level(inside) {
                match literal(&format!("{{{part}}}")) {
                    Some(Value::Object(members)) => arguments.extend(members),
                    _ => positionals
                        .push(Word::Value(literal(part).ok_or(format!("cannot read `{part}`; put text in quotes"))?)),
                }
            }
            continue;
        }
        let flag = word.strip_prefix("--");
        let pair = flag
            .unwrap_or(word)
            .split_once(['=', ':'])
            .map(|(key, value)| {
                (key, value.strip_prefix('=').filter(|_| word.contains(&format!("{key}:="))).unwrap_or(value))
            })
            .or(flag.map(|flag| (flag, "")));
        // `https://example.com` and `a=b c` are values unless the tool has such a parameter.
        let Some((key, value)) = pair.filter(|(key, _)| {
            parameter(key, properties).is_some()
                || flag.is_some()
                || (is_name(key) && word[key.len()..].starts_with('='))
        }) else {
            positionals.push(Word::Text(word));
            continue;
        };
        let name = parameter(key, properties).unwrap_or(key);
        let value = match word.strip_suffix(':').or(flag).filter(|rest| *rest == key) {
            Some(_) if flag.is_some() && properties[name]["type"] == "boolean" => "true",
            Some(_) => words.next().ok_or(format!("{word} needs a value"))?,
            None => value,
        };
        if properties.get(name).is_none() {
            let near = text::nearest(key, json::members(properties).map(|(name, _)| name.as_str()));
            // An open schema takes any name, but an unknown flag or a near miss is far likelier a mistake.
            let is_slip = near.first().is_some_and(|name| strsim::osa_distance(name, key) <= 1);
            if schema["additionalProperties"] == false || flag.is_some() || is_slip {
                let hint = near.first().map(|name| format!("; did you mean {name}?")).unwrap_or_default();
                return Err(format!("the tool has no parameter {key}{hint}"));
            }
        }
        match (arguments.get_mut(name).filter(|_| named.contains(name)), typed(value, &properties[name])) {
            (Some(Value::Array(items)), Value::Array(more)) => items.extend(more),
            (_, value) => {
                named.insert(name);
                arguments.insert(name.to_owned(), value);
            }
        }
    }
    let in_order = json::strings(&schema["required"]).chain(json::members(properties).map(|(name, _)| name.as_str()));
    let mut positionals = positionals.into_iter();
    for name in in_order {
        if !arguments.contains_key(name)
            && let Some(word) = positionals.next()
        {
            arguments.insert(
                name.to_owned(),
                match word {
                    Word::Text(text) => typed(text, &properties[name]),
                    Word::Value(value) => value,
                },
            );
        }
    }
    match positionals.len() {
        0 => Ok(()),
        left => Err(format!("{} too many for {}", text::count(left, "value"), schema::signature(schema, 20))),
    }
}

enum Word<'a> {
    Text(&'a str),
    Value(Value),
}

fn is_name(key: &str) -> bool {
    !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-.[]$".contains(c))
}

/// The parameter that `key` means: `team-id` finds `teamId` and `team_id`.
fn parameter<'a>(key: &str, properties: &'a Value) -> Option<&'a str> {
    let squashed = |name: &str| name.replace(['-', '_'], "").to_lowercase();
    let names = || json::members(properties).map(|(name, _)| name.as_str());
    names().find(|name| *name == key).or_else(|| names().find(|name| squashed(name) == squashed(key)))
}

/// Text where the parameter takes text, so that `007` and `true` stay as typed; else JSON if it is.
fn typed(value: &str, property: &Value) -> Value {
    let takes = |kind: &str| {
        let forms = std::iter::once(property).chain(json::items(&property["anyOf"]));
        forms.map(|form| &form["type"]).any(|types| types == kind || json::strings(types).any(|name| name == kind))
    };
    match json::parse(value) {
        Some(parsed @ (Value::Array(_) | Value::Object(_))) if takes("array") || takes("object") => parsed,
        _ if takes("string") => value.into(),
        _ if takes("array") => value.split(',').map(|item| typed(item, &property["items"])).collect(),
        parsed => parsed.unwrap_or_else(|| value.into()),
    }
}

/// A JavaScript literal: JSON with bare keys, single quotes and trailing commas.
fn literal(text: &str) -> Option<Value> {
    let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default()).ok()?;
    parsed.value.map(Value::from)
}

/// Splits at the commas outside quotes and brackets.
fn split_top_level(text: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut quote, mut escaped) = (0i32, None, false);
    let is_separator = move |c: char| {
        match (quote, c) {
            (Some(open), _) if c == open && !escaped => quote = None,
            (None, '"' | '\'') => quote = Some(c),
            (None, '[' | '{') => depth += 1,
            (None, ']' | '}') => depth -= 1,
            _ => {}
        }
        escaped = c == '\\' && !escaped;
        c == ',' && depth == 0 && quote.is_none()
    };
    text.split(is_separator).map(str::trim).filter(|part| !part.is_empty())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(words: &[&str]) -> Result<Value, String> {
        let schema = json!({ "required": ["url"], "additionalProperties": false, "properties": {
            "teamId": { "type": "string" }, "url": { "type": "string" }, "n": { "type": "integer" },
            "tags": { "type": "array", "items": { "type": "string" } }, "force": { "type": "boolean" },
        } });
        let mut arguments = Map::new();
        apply(&words.iter().map(ToString::to_string).collect::<Vec<_>>(), &schema, &mut arguments)
            .map(|()| arguments.into())
    }

    #[test]
    fn the_schema_decides_what_is_text() {
        let expected =
            json!({ "teamId": "007", "n": 7, "tags": ["a", "b"], "force": true, "url": "https://a.example/?x=1" });
        assert_eq!(
            read(&["--team-id", "007", "n:=7", "tags=a", "tags=b", "--force", "https://a.example/?x=1"]),
            Ok(expected)
        );
    }

    #[test]
    fn call_syntax_takes_named_and_positional_literals() {
        assert_eq!(
            read(&["('a, b', tags: ['x', \"y\"], n: 1,)"]),
            Ok(json!({ "tags": ["x", "y"], "n": 1, "url": "a, b" }))
        );
    }

    #[test]
    fn a_misspelt_parameter_is_refused_with_the_right_one() {
        assert_eq!(read(&["tasg=a"]), Err("the tool has no parameter tasg; did you mean tags?".into()));
    }
}
