//! What a server offers, live or from the cache. Nothing in here is trusted, and everything is cleaned on
//! its way out. Each step of reading is put off until it is needed, because start-up needs few of them.

use std::cell::OnceCell;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::schema::{self, Repaired};
use crate::wit::registration::Hints;
use crate::wit::reports::Listing;
use crate::{json, text};

const MAX_NAME_CHARS: usize = 512;
const MAX_TOOLS: usize = 10_000;

/// A listing in the form that the cache holds.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Stored {
    pub listed_at: u64,
    pub tools: Box<RawValue>,
    pub prompts: Box<RawValue>,
    pub has_resources: bool,
    pub instructions: String,
    pub stateless: bool,
    pub warnings: Vec<String>,
}

impl Stored {
    pub fn new(listing: Listing, now: u64) -> Self {
        let raw = |text| RawValue::from_string(text).unwrap_or_default();
        Self {
            listed_at: now,
            tools: raw(listing.tools_json),
            prompts: raw(listing.prompts_json),
            has_resources: listing.has_resources,
            instructions: listing.instructions,
            stateless: listing.stateless,
            warnings: listing.warnings,
        }
    }

    pub fn offers_the_same(&self, other: &Self) -> bool {
        (self.tools.get(), self.prompts.get(), self.has_resources, &self.instructions, self.stateless, &self.warnings)
            == (
                other.tools.get(),
                other.prompts.get(),
                other.has_resources,
                &other.instructions,
                other.stateless,
                &other.warnings,
            )
    }
}

pub struct Known {
    pub stored: Stored,
    tools: OnceCell<Vec<Tool>>,
}

impl Known {
    pub fn new(stored: Stored) -> Self {
        Self { stored, tools: OnceCell::new() }
    }

    /// Sorted by name.
    pub fn tools(&self) -> &[Tool] {
        self.tools.get_or_init(|| {
            let definitions: Vec<&RawValue> = serde_json::from_str(self.stored.tools.get()).unwrap_or_default();
            let read = |raw: &&RawValue| {
                serde_json::from_str::<Tool>(raw.get()).ok().filter(|tool| tool.name.len() <= MAX_NAME_CHARS)
            };
            let mut tools: Vec<Tool> = definitions.iter().take(MAX_TOOLS).filter_map(read).collect();
            tools.sort_by(|a, b| a.name.cmp(&b.name));
            tools.dedup_by(|a, b| a.name == b.name);
            tools
        })
    }

    pub fn prompts(&self) -> Vec<Value> {
        let definitions: Vec<&RawValue> = serde_json::from_str(self.stored.prompts.get()).unwrap_or_default();
        definitions
            .iter()
            .filter_map(|raw| json::parse(raw.get()))
            .filter(|prompt| prompt["name"].is_string())
            .collect()
    }

    pub fn instructions(&self) -> String {
        text::clean(&self.stored.instructions, 4 * text::MAX_DESCRIPTION_CHARS)
    }
}

/// Members stay raw, so that one of the wrong type or too deep costs only itself.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tool {
    /// As the server wants it back, so not fit to show.
    pub name: String,
    title: Option<Box<RawValue>>,
    description: Option<Box<RawValue>>,
    #[serde(alias = "input_schema")]
    input_schema: Option<Box<RawValue>>,
    output_schema: Option<Box<RawValue>>,
    annotations: Option<Box<RawValue>>,
}

fn value(raw: &Option<Box<RawValue>>) -> Value {
    raw.as_ref().and_then(|raw| json::parse(raw.get())).unwrap_or_default()
}

impl Tool {
    pub fn shown_name(&self) -> String {
        text::line(&self.name, MAX_NAME_CHARS)
    }

    pub fn description(&self) -> String {
        let prose = |value: Value| {
            Some(text::clean(value.as_str()?, text::MAX_DESCRIPTION_CHARS)).filter(|text| !text.is_empty())
        };
        prose(value(&self.description))
            .or_else(|| prose(value(&self.title)))
            .or_else(|| prose(value(&self.annotations)["title"].clone()))
            .unwrap_or_default()
    }

    pub fn raw_schema(&self) -> &str {
        self.input_schema.as_ref().map_or("null", |raw| raw.get())
    }

    pub fn schema(&self) -> Result<Repaired, schema::Unusable> {
        schema::repair(&json::parse(self.raw_schema()).ok_or(schema::Unusable::TooDeep)?)
    }

    /// Any arguments, for a tool that is called by name though its schema is of no use.
    pub fn schema_or_open(&self) -> Repaired {
        self.schema().or_else(|_| schema::repair(&Value::Null)).expect("an empty schema is usable")
    }

    /// The schema of `structuredContent`.
    pub fn output_json(&self) -> Option<String> {
        Some(value(&self.output_schema)).filter(Value::is_object).and_then(|output| schema::tidy(&output))
    }

    pub fn hints(&self) -> Hints {
        let annotations = value(&self.annotations);
        let hint = |name: &str| annotations[name].as_bool();
        Hints {
            read_only: hint("readOnlyHint"),
            destructive: hint("destructiveHint"),
            idempotent: hint("idempotentHint"),
            open_world: hint("openWorldHint"),
        }
    }

    /// All of the definition that can steer a model or a permission check.
    pub fn definition(&self) -> Value {
        let mut definition = json!({
            "title": value(&self.title),
            "description": value(&self.description),
            "inputSchema": value(&self.input_schema),
            "outputSchema": value(&self.output_schema),
            "annotations": value(&self.annotations),
        });
        definition.sort_all_objects();
        definition
    }
}
