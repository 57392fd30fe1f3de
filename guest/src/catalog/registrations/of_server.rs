//! What the embedder should have registered for one server.

use std::collections::{BTreeMap, BTreeSet};

use crate::builtin_tools::declarations;
use crate::catalog::server::{Server, VisibleTool};
use crate::digest;
use crate::wit::registration::{Behaviour, Namespace, Prompt, Remote, Tool};
use crate::wit::servers::Exposure;

/// Marks a server's words wherever the model reads them.
pub const UNTRUSTED: &str = "[untrusted]";

#[derive(Default)]
pub struct Wanted {
    pub namespace: Option<Namespace>,
    pub tools: Vec<Tool>,
    pub prompts: Vec<Prompt>,
    /// Why a tool is missing.
    pub skipped: Vec<String>,
}

/// `proxied` has the tools that the proxy has called, each with the name to register it under for that.
pub fn wanted(server: &Server, proxied: &BTreeMap<String, String>, excluded: &[String]) -> Wanted {
    let is_late = server.listing().is_none() && server.was_awaited() && server.state.is_fetching();
    if is_late && server.exposes(&[Exposure::Native]) {
        let names = server.namespace();
        let name = names.plain("connecting").unwrap_or_else(|| names.hashed("connecting"));
        return Wanted { tools: vec![declarations::placeholder(name, server.name())], ..Wanted::default() };
    }
    let mut tools = BTreeMap::new();
    let mut skipped = Vec::new();
    let is_registered = server.is_scripted() || server.exposes(&[Exposure::Native]) || !proxied.is_empty();
    for found in if is_registered { server.visible_tools(excluded) } else { Vec::new() } {
        if matches!(found.exposure, Exposure::Native | Exposure::Codemode | Exposure::Deferred) {
            let clash = || tools.contains_key(found.name).then(|| format!("another tool has the name {}", found.name));
            if let Some(why) = found.tool.unusable.clone().or_else(clash) {
                skipped.push(format!("{} is skipped: {why}", found.tool.shown_name()));
            } else {
                let namespace = Some(server.namespace().name.clone());
                let declared = found.exposure == Exposure::Native;
                tools.insert(found.name.to_owned(), Tool { namespace, declared, ..tool(&found, found.name) });
            }
        }
        // Without a namespace, so that a call through the proxy does not alter the system prompt.
        if let Some(name) = proxied.get(&found.tool.name) {
            tools.entry(name.clone()).or_insert_with(|| tool(&found, name));
        }
    }
    let namespace = tools.values().any(|tool| tool.namespace.is_some()).then(|| namespace(server));
    Wanted { namespace, tools: tools.into_values().collect(), prompts: prompts(server), skipped }
}

pub fn namespace(server: &Server) -> Namespace {
    let is_users = server.profile().description.is_some();
    Namespace {
        name: server.namespace().name.clone(),
        server: server.name().to_owned(),
        description: server.summary().map(|text| if is_users { text } else { format!("{UNTRUSTED} {text}") }),
        instructions: server.instructions().map(|text| format!("{UNTRUSTED} {text}")),
    }
}

pub fn tool(&VisibleTool { server, tool, .. }: &VisibleTool, name: &str) -> Tool {
    let description = match &*tool.description {
        "" => format!("{} of the MCP server {}", tool.shown_name(), server.name()),
        description if server.namespace().is_legible(name, &tool.name) => format!("{UNTRUSTED} {description}"),
        description => format!("{UNTRUSTED} {}.{}: {description}", server.name(), tool.shown_name()),
    };
    Tool {
        name: name.to_owned(),
        description,
        parameters_json: tool.parameters.get().to_owned(),
        renamed: tool.renamed.clone(),
        output_json: Some(declarations::result_schema(tool.output_json())),
        declared: false,
        namespace: None,
        hints: tool.hints(),
        behaviour: Behaviour::Remote(Remote { server: server.name().to_owned(), tool: tool.name.clone() }),
    }
}

pub fn prompts(server: &Server) -> Vec<Prompt> {
    let Some(listing) = server.listing().filter(|_| server.is_shown()) else { return Vec::new() };
    let as_command = |(name, description): (&str, String)| Prompt {
        command: server.namespace().command(name),
        description,
        server: server.name().to_owned(),
        prompt: name.to_owned(),
    };
    let mut prompts: Vec<Prompt> = listing.prompts().map(as_command).collect();
    let mut seen = BTreeSet::new();
    let shared: BTreeSet<String> =
        prompts.iter().map(|it| it.command.clone()).filter(|it| !seen.insert(it.clone())).collect();
    for prompt in &mut prompts {
        if shared.contains(&prompt.command) && !prompt.command.ends_with(&format!("__{}", prompt.prompt)) {
            prompt.command += &format!("_{:.6}", digest::sha256(&prompt.prompt));
        }
    }
    prompts
}
