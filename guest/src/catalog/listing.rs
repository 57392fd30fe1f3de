//! What a server offers, live or from the cache.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::tool::Tool;
use crate::listing::{MAX_INSTRUCTION_CHARS, MAX_ITEMS, MAX_NAME_BYTES};
use crate::text;
use crate::wit::reports;

const MAX_WARNINGS: usize = 20;

/// The text of each tool's fingerprint, by its name. Only pins keep these.
pub type Texts = BTreeMap<String, String>;

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Listing {
    pub listed_at: u64,
    pub digest: String,
    /// Parsed only when needed, which for most servers behind the proxy is never.
    #[serde(skip)]
    tools_json: String,
    #[serde(skip)]
    parsed_tools: OnceCell<Vec<Tool>>,
    /// Each with its description.
    prompts: BTreeMap<String, String>,
    pub has_resources: bool,
    instructions: String,
    pub stateless: bool,
    warnings: Vec<String>,
}

impl Listing {
    pub fn of(report: reports::Listing, now: u64) -> (Self, Texts) {
        let mut texts = Texts::new();
        let mut tools = Vec::new();
        for mut listed in report.tools.into_iter().take(MAX_ITEMS) {
            texts.insert(listed.name.clone(), std::mem::take(&mut listed.fingerprint.text));
            tools.extend(Tool::of(listed));
        }
        let tools = checked(tools);
        let listing = Self {
            listed_at: now,
            digest: report.digest,
            tools_json: serde_json::to_string(&tools).unwrap_or_default(),
            parsed_tools: tools.into(),
            prompts: report.prompts.into_iter().map(|prompt| (prompt.name, prompt.description)).collect(),
            has_resources: report.has_resources,
            instructions: report.instructions,
            stateless: report.stateless,
            warnings: report.warnings,
        };
        (listing, texts)
    }

    /// The tools have a line of their own, so that a start need not read through them. It is the first, so that a
    /// record which is cut short is no record.
    pub fn to_record(&self) -> Option<String> {
        Some([&*self.tools_json, &serde_json::to_string(self).ok()?].join("\n"))
    }

    pub fn from_record(mut record: String) -> Option<Self> {
        let (tools_json, rest) = record.rsplit_once('\n')?;
        let listing = serde_json::from_str(rest).ok()?;
        record.truncate(tools_json.len());
        Some(Self { tools_json: record, ..listing })
    }

    /// Sorted by name.
    pub fn tools(&self) -> &[Tool] {
        self.parsed_tools.get_or_init(|| checked(serde_json::from_str(&self.tools_json).unwrap_or_default()))
    }

    /// Each prompt's name and description.
    pub fn prompts(&self) -> impl Iterator<Item = (&str, String)> {
        let prompts = self.prompts.iter().filter(|(name, _)| name.len() <= MAX_NAME_BYTES).take(MAX_ITEMS);
        prompts.map(|(name, description)| (name.as_str(), text::line(description, 1500)))
    }

    pub fn instructions(&self) -> String {
        text::clean(&self.instructions, MAX_INSTRUCTION_CHARS)
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.warnings.iter().take(MAX_WARNINGS).map(|warning| text::line(warning, 300))
    }
}

fn checked(tools: Vec<Tool>) -> Vec<Tool> {
    let mut tools: Vec<Tool> = tools.into_iter().take(MAX_ITEMS).filter_map(Tool::checked).collect();
    tools.sort_by(|a, b| a.name.cmp(&b.name));
    tools.dedup_by(|a, b| a.name == b.name);
    tools
}
