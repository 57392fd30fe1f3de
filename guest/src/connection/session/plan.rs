//! Turns a call's arguments into the text and the headers of its request.

use std::borrow::Cow;

use serde_json::Value;

use super::headers::{self, Mirror};
use crate::arguments::{self, Parameters};
use crate::connection::transport::message::Headers;
use crate::schema;
use crate::wit::connection::{Preparation, ToolCall};

/// What one tool's schema means for its arguments.
pub struct Plan {
    parameters: Parameters,
    mirrors: Vec<Mirror>,
}

impl Plan {
    pub fn new(input_schema: &Value) -> Self {
        let parameters = schema::repair(input_schema)
            .map(|repaired| Parameters { schema: repaired.schema, renames: repaired.renames })
            .unwrap_or_default();
        Self { parameters, mirrors: headers::mirrors(input_schema).unwrap_or_default() }
    }

    /// The arguments as JSON, and the headers that mirror them.
    pub fn prepare<'a>(&self, call: &'a ToolCall) -> Result<(Cow<'a, str>, Headers), String> {
        let text = &call.arguments_json;
        let is_final = call.preparation == Preparation::Settled && self.parameters.renames.is_empty();
        // A line break would end a stdio message, and many servers cannot read half a surrogate pair.
        let is_sendable = text.starts_with('{')
            && ["\n", "\\ud"].iter().all(|it| memchr::memmem::find(text.as_bytes(), it.as_bytes()).is_none());
        if is_final && is_sendable && self.mirrors.is_empty() {
            return Ok((Cow::Borrowed(text), Vec::new()));
        }
        let given = arguments::parse(text)?;
        let mut arguments = match &call.preparation {
            Preparation::Settled => given.into(),
            Preparation::Written => self.parameters.settle(given)?,
            Preparation::Typed(line) => {
                self.parameters.settle(arguments::read_words(line, &self.parameters, given)?)?
            }
        };
        self.parameters.restore_names(&mut arguments);
        Ok((Cow::Owned(arguments.to_string()), headers::parameters(&self.mirrors, &arguments)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn sent(arguments: &str, preparation: Preparation) -> String {
        let call = ToolCall { tool: "t".into(), arguments_json: arguments.into(), preparation };
        let plan = Plan::new(&json!({ "properties": { "f[n]": { "type": "integer" } } }));
        plan.prepare(&call).unwrap().0.into_owned()
    }

    #[test]
    fn settled_arguments_only_get_their_names_back() {
        assert_eq!(sent(r#"{"f_n":"1"}"#, Preparation::Written), r#"{"f[n]":1}"#);
        assert_eq!(sent(r#"{"f_n":"1"}"#, Preparation::Settled), r#"{"f[n]":"1"}"#);
    }

    #[test]
    fn arguments_never_break_the_line() {
        assert_eq!(sent("{\n\"a\": \"\\ud83d\"\n}", Preparation::Settled), "{\"a\":\"\u{fffd}\"}");
    }
}
