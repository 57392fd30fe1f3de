//! Turns a server's definitions into what the catalog takes: cleaned, repaired, fingerprinted and bounded.
//!
//! This runs in the server's own connection instance, so that a costly schema costs no other server anything.

mod fingerprint;

use serde_json::Value;

pub use self::fingerprint::fingerprint;
use crate::json::{self, Fields};
use crate::schema::{self, Repaired, Unusable};
use crate::text;
use crate::wit::registration::Hints;
use crate::wit::reports::{ListedPrompt, ListedTool};

/// The largest real servers have a few thousand tools.
pub const MAX_ITEMS: usize = 10_000;
pub const MAX_PAGES: usize = 1000;
pub const MAX_NAME_BYTES: usize = 512;
pub const MAX_INSTRUCTION_CHARS: usize = 16_384;
/// What the repairs of one listing may produce, kept or not. Tools past it take any arguments.
const MAX_SCHEMA_BYTES: usize = 20 << 20;
/// Of one tool's fingerprint, and of all of them. A change past these is noticed, but not shown.
const MAX_TEXT_BYTES: usize = 64 << 10;
const MAX_TOTAL_TEXT_BYTES: usize = 8 << 20;

/// Each definition is JSON. Those that are not, or that lack a usable name, are left out.
pub fn read_tools(definitions: impl Iterator<Item = String>) -> Vec<ListedTool> {
    let mut budget = Budget { schema_bytes: MAX_SCHEMA_BYTES, text_bytes: MAX_TOTAL_TEXT_BYTES };
    definitions.filter_map(|definition| read_tool(&Fields::of(&definition), &mut budget)).collect()
}

pub fn read_prompts(definitions: impl Iterator<Item = String>) -> Vec<ListedPrompt> {
    definitions.filter_map(|definition| read_prompt(&json::parse(&definition)?)).collect()
}

struct Budget {
    schema_bytes: usize,
    text_bytes: usize,
}

fn read_tool(fields: &Fields, budget: &mut Budget) -> Option<ListedTool> {
    let name = name_in(&fields.value("name"))?;
    // All that can steer a model or a permission check.
    let steering = ["title", "description", "annotations", "inputSchema", "outputSchema"];
    let whole: Value = steering.into_iter().map(|field| (field, fields.value(field))).collect();
    let description = [&whole["description"], &whole["title"], &whole["annotations"]["title"]]
        .into_iter()
        .filter_map(|prose| Some(text::clean(prose.as_str()?, text::MAX_DESCRIPTION_CHARS)))
        .find(|prose| !prose.is_empty())
        .unwrap_or_default();
    let is_too_deep = whole["inputSchema"].is_null() && fields.raw("inputSchema").is_some();
    let repaired = if is_too_deep { Err(Unusable::TooDeep) } else { budget.repair(&whole["inputSchema"]) };
    let unusable = repaired.as_ref().err().map(Unusable::to_string);
    let repaired = repaired.or_else(|_| schema::repair(&Value::Null)).ok()?;
    let hint = |name| json::field(&whole["annotations"], name).as_bool();
    let hints = Hints {
        read_only: hint("readOnlyHint"),
        destructive: hint("destructiveHint"),
        idempotent: hint("idempotentHint"),
        open_world: hint("openWorldHint"),
    };
    let output_json = budget.tidy(&whole["outputSchema"]);
    let fingerprint = fingerprint(whole, budget.text_bytes.min(MAX_TEXT_BYTES));
    budget.text_bytes -= fingerprint.text.len();
    Some(ListedTool {
        name,
        description,
        parameters_json: repaired.json,
        renamed: repaired.renames.into_pairs(),
        unusable,
        output_json,
        hints,
        fingerprint,
    })
}

impl Budget {
    fn repair(&mut self, schema: &Value) -> Result<Repaired, Unusable> {
        if self.schema_bytes == 0 {
            return Err(Unusable::ListTooLarge(MAX_SCHEMA_BYTES >> 20));
        }
        let repaired = schema::repair(schema);
        self.spend(repaired.as_ref().map_or(schema::MAX_BYTES, |repaired| repaired.json.len()));
        repaired
    }

    fn tidy(&mut self, schema: &Value) -> Option<String> {
        if self.schema_bytes == 0 || !schema.is_object() {
            return None;
        }
        let tidied = schema::tidy(schema);
        self.spend(tidied.as_ref().map_or(schema::COMFORTABLE_BYTES, String::len));
        tidied
    }

    fn spend(&mut self, bytes: usize) {
        self.schema_bytes = self.schema_bytes.saturating_sub(bytes);
    }
}

fn name_in(name: &Value) -> Option<String> {
    name.as_str().filter(|name| name.len() <= MAX_NAME_BYTES).map(str::to_owned)
}

fn read_prompt(prompt: &Value) -> Option<ListedPrompt> {
    let about = text::line(prompt["description"].as_str().or(prompt["title"].as_str()).unwrap_or(""), 200);
    let description = format!("{} {about}", schema::prompt_usage(prompt)).trim().to_owned();
    Some(ListedPrompt { name: name_in(&prompt["name"])?, description })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn small_schemas_that_expand_are_bounded_together() {
        let properties: serde_json::Map<_, _> =
            (0..100).map(|i| (format!("p{i}"), json!({ "$ref": "#/$defs/e" }))).collect();
        let schema = json!({ "properties": properties, "$defs": { "e": { "enum": ["x".repeat(4000)] } } });
        let tools = read_tools((0..150).map(|i| json!({ "name": i.to_string(), "inputSchema": schema }).to_string()));
        let bytes: usize = tools.iter().map(|tool| tool.parameters_json.len()).sum();
        assert!((MAX_SCHEMA_BYTES..MAX_SCHEMA_BYTES + schema::MAX_BYTES).contains(&bytes), "{bytes}");
        assert_eq!(tools[0].unusable, None);
        assert_eq!(tools[149].unusable, Some(Unusable::ListTooLarge(20).to_string()));
    }
}
