//! Turns a call's arguments into what the server asked for, undoing what was done for the model's sake.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::headers::{self, Mirror};
use super::wire::Headers;
use super::words;
use crate::wit::connection::ToolCall;
use crate::{json, schema};

/// What one tool's schema means for its arguments.
pub struct Plan {
    /// The schema as the model saw it.
    schema: Value,
    renamed: BTreeMap<String, String>,
    mirrors: Vec<Mirror>,
}

impl Plan {
    pub fn new(original: &Value) -> Self {
        let (schema, renamed) =
            schema::repair(original).map(|repaired| (repaired.schema, repaired.renamed)).unwrap_or_default();
        Self { schema, renamed, mirrors: headers::mirrors(original).unwrap_or_default() }
    }

    /// The arguments as JSON, and the headers that mirror them.
    pub fn prepare<'a>(&self, call: &'a ToolCall) -> Result<(Cow<'a, str>, Headers), String> {
        let text = &call.arguments_json;
        let untouched =
            self.renamed.is_empty() && self.mirrors.is_empty() && call.written_json.is_none() && call.words.is_empty();
        // A line break would end a stdio message, and many servers cannot read half a surrogate pair.
        if untouched && text.starts_with('{') && !text.contains('\n') && !text.contains("\\ud") {
            return Ok((Cow::Borrowed(text), Vec::new()));
        }
        let read = |text: &str| {
            let mut bytes = text.as_bytes().to_vec();
            json::mend_surrogates(&mut bytes);
            json::parse(&String::from_utf8_lossy(&bytes))
        };
        let mut arguments = read(text).unwrap_or_default();
        if let Some(written) = call.written_json.as_deref().and_then(read) {
            restore(&mut arguments, written, &self.schema);
        }
        let Value::Object(mut arguments) = arguments else { return Err("the arguments are not a JSON object".into()) };
        if !call.words.is_empty() {
            words::apply(&call.words, &self.schema, &mut arguments)?;
        }
        let original = |name: String| self.renamed.get(&name).cloned().unwrap_or(name);
        let arguments =
            Value::from(arguments.into_iter().map(|(name, value)| (original(name), value)).collect::<Map<_, _>>());
        Ok((Cow::Owned(arguments.to_string()), headers::parameters(&self.mirrors, &arguments)))
    }
}

/// Puts back what the model wrote wherever coercion changed the meaning: a null that was dropped or made
/// into a value, a fraction that was cut, digits that were rounded. Harmless coercions stay, and so do
/// changes that another extension made. A null that the schema forbids stays dropped: models write one for
/// an optional parameter that they mean to leave out, and servers refuse it.
fn restore(coerced: &mut Value, written: Value, schema: &Value) {
    match (coerced, written) {
        (Value::Object(coerced), Value::Object(written)) => {
            for (name, value) in written {
                let property = &schema["properties"][&name];
                match coerced.get_mut(&name) {
                    Some(member) => restore(member, value, property),
                    None if value.is_null() && takes_null(property) => drop(coerced.insert(name, value)),
                    None => {}
                }
            }
        }
        (Value::Array(coerced), Value::Array(written)) if coerced.len() == written.len() => {
            coerced.iter_mut().zip(written).for_each(|(item, value)| restore(item, value, &schema["items"]));
        }
        (coerced, Value::Null) => {
            let from_null =
                |value: &Value| [json!("null"), json!(""), json!(0), json!(false), Value::Null].contains(value);
            if from_null(coerced) || matches!(json::items(coerced), [only] if from_null(only)) {
                *coerced = Value::Null;
            }
        }
        (Value::Array(coerced), written) if coerced.len() == 1 => restore(&mut coerced[0], written, &schema["items"]),
        (coerced @ Value::Number(_), written) => {
            let (Some(now), Ok(then)) = (coerced.as_f64(), json::plain(&written).trim().parse::<f64>()) else { return };
            let rounded = then.abs() >= 2f64.powi(53) && then == now;
            if rounded || (then.fract() != 0.0 && then.trunc() == now) {
                *coerced = written;
            }
        }
        _ => {}
    }
}

fn takes_null(schema: &Value) -> bool {
    match (&schema["type"], json::items(&schema["anyOf"])) {
        (Value::Null, []) => schema.get("enum").is_none_or(|values| json::items(values).contains(&Value::Null)),
        (Value::Null, forms) => forms.iter().any(takes_null),
        (types, _) => types == "null" || json::strings(types).any(|name| name == "null"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(schema: Value, arguments: &str, written: Option<&str>) -> String {
        let call = ToolCall {
            tool: "t".into(),
            arguments_json: arguments.into(),
            written_json: written.map(Into::into),
            words: vec![],
        };
        Plan::new(&schema).prepare(&call).unwrap().0.into_owned()
    }

    #[test]
    fn renamed_parameters_get_their_names_back() {
        assert_eq!(
            sent(json!({ "properties": { "f[state]": {} } }), r#"{"f_state":1,"x":2}"#, None),
            r#"{"f[state]":1,"x":2}"#
        );
    }

    #[test]
    fn coercions_that_change_the_meaning_are_undone() {
        let written = r#"{"a":null,"id":"1234567890123456789","n":1.5,"count":"7","gone":null}"#;
        let coerced = r#"{"a":"null","id":1234567890123456800,"n":1,"count":7}"#;
        assert_eq!(
            sent(json!({}), coerced, Some(written)),
            r#"{"a":null,"id":"1234567890123456789","n":1.5,"count":7,"gone":null}"#
        );
    }

    #[test]
    fn a_dropped_null_comes_back_only_where_the_schema_takes_one() {
        let schema =
            json!({ "properties": { "head": { "type": "number" }, "owner": { "type": "string", "nullable": true } } });
        assert_eq!(sent(schema, "{}", Some(r#"{"head":null,"owner":null}"#)), r#"{"owner":null}"#);
    }

    #[test]
    fn a_hooks_change_is_kept() {
        assert_eq!(
            sent(json!({}), r#"{"path":"/safe"}"#, Some(r#"{"path":null,"secret":"x"}"#)),
            r#"{"path":"/safe"}"#
        );
    }

    #[test]
    fn arguments_never_break_the_line() {
        assert_eq!(sent(json!({}), "{\n\"a\": \"\\ud83d\"\n}", None), "{\"a\":\"\u{fffd}\"}");
    }
}
