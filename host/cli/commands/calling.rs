//! `call` and `resource`.

use std::process::ExitCode;

use anyhow::Context;
use pi_mcp::wit::connection::{CommandLine, Fault, Operation, Preparation, Request, ResourcePage, ToolCall};
use pi_mcp::{Content, Output};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Done, Session, is_url};
use crate::arguments::{AdHoc, Call, Format};
use crate::failure::{FAILED, Failure, SIGN_IN, TIMEOUT, UNAVAILABLE, USAGE};
use crate::terminal;

type Members = std::collections::BTreeMap<String, Box<RawValue>>;

fn read_text(path: &str) -> Result<String, Failure> {
    let text = if path == "-" { std::io::read_to_string(std::io::stdin()) } else { std::fs::read_to_string(path) };
    text.with_context(|| format!("cannot read {path} (write @@ for a value that starts with @)"))
        .map_err(|error| Failure::usage(format!("{error:#}")))
}

/// Only this process can read files, so `key=@file` is filled in here.
fn with_file(word: &str) -> Result<String, Failure> {
    match word.split_once("=@").filter(|(key, _)| !key.contains(['=', ' ', '/'])) {
        Some((key, rest)) if rest.starts_with('@') => Ok(format!("{key}={rest}")),
        Some((key, path)) => Ok(format!("{key}={}", read_text(path)?)),
        None => Ok(word.to_owned()),
    }
}

fn text_of(output: &Output) -> String {
    let line = |content: &Content| match content {
        Content::Text { text } => text.clone(),
        Content::Image { mime_type, .. } => format!("[An image ({mime_type}); --output raw has its data]"),
    };
    output.content.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The structured content, else the text if it is JSON, else the text as a string. Numbers keep their digits.
fn data_of(whole: &RawValue, output: &Output) -> String {
    let mut members: Members = serde_json::from_str(whole.get()).unwrap_or_default();
    if let Some(structured) = members.remove("structuredContent").filter(|structured| structured.get() != "null") {
        return structured.get().to_owned();
    }
    // JSON can hold the control characters that the shown text has as escapes.
    let exact = members.get("content").or(members.get("contents")).and_then(|blocks| {
        let blocks: Vec<Value> = serde_json::from_str(blocks.get()).ok()?;
        let texts: Option<Vec<&str>> = blocks.iter().map(|block| block["text"].as_str()).collect();
        Some(texts?.join("\n"))
    });
    let text = exact.unwrap_or_else(|| text_of(output));
    serde_json::from_str::<&RawValue>(&text).map_or_else(|_| json!(text).to_string(), |raw| raw.get().to_owned())
}

impl Session {
    /// Loads the config, and gives the selector with the name of its ad hoc server, if it has one, in front.
    pub async fn qualify(&mut self, selector: &str, ad_hoc: &AdHoc) -> Result<String, Failure> {
        let (url, tool) = selector
            .rsplit_once('.')
            .filter(|_| is_url(selector))
            .map_or((None, selector), |(url, tool)| (Some(url), tool));
        Ok(match self.load(url, ad_hoc).await? {
            Some(server) => format!("{server}.{}", tool.strip_prefix(&format!("{server}.")).unwrap_or(tool)),
            None => selector.to_owned(),
        })
    }

    pub async fn call(&mut self, call: &Call) -> Done {
        let (selector, inline) = call.selector.split_at(call.selector.find('(').unwrap_or(call.selector.len()));
        let mut words = call.words.iter().map(|word| with_file(word)).collect::<Result<Vec<_>, _>>()?;
        words.splice(0..0, Some(inline.to_owned()).filter(|inline| !inline.is_empty()));
        let arguments_json = call
            .args
            .as_deref()
            .map_or(Ok("{}".to_owned()), |args| if args == "-" { read_text(args) } else { Ok(args.to_owned()) })?;
        let arguments_json = arguments_json.trim_start_matches('\u{feff}').trim().to_owned();
        serde_json::from_str::<Members>(&arguments_json)
            .map_err(|error| Failure::usage(format!("--args must be a JSON object: {error}")))?;
        let selector = self.qualify(selector, &call.ad_hoc).await?;
        let selection = self.ask(self.bridge.select(&selector, Vec::new())).await?;
        let preparation = Preparation::Typed(CommandLine { words, options: call.trailing_options.clone() });
        let operation = Operation::CallTool(ToolCall { tool: selection.tool, arguments_json, preparation });
        match self.perform(&selection.server, operation, call.timeout, call.output).await {
            Err(Failure { code: USAGE, message }) => {
                Err(Failure::usage(format!("{message}\nIt takes: {}", selection.signature)))
            }
            done => done,
        }
    }

    pub async fn resource(&mut self, server: Option<&str>, uri: Option<&str>, format: Format, ad_hoc: &AdHoc) -> Done {
        // With an ad hoc server the first word is already the URI.
        let is_ad_hoc = ad_hoc.stdio.is_some() || ad_hoc.http_url.is_some();
        let (server, uri) = if is_ad_hoc { (None, uri.or(server)) } else { (server, uri) };
        let server =
            self.load(server, ad_hoc).await?.ok_or(Failure::usage("name a server; `pi-mcp list` shows them"))?;
        self.ask(self.bridge.resource_servers(Some(&server))).await?;
        if let Some(uri) = uri {
            return self.perform(&server, Operation::ReadResource(uri.to_owned()), None, format).await;
        }
        let mut all = json!({ "server": server });
        let mut lines = Vec::new();
        for (templates, key, address) in [(false, "resources", "uri"), (true, "resourceTemplates", "uriTemplate")] {
            let output = self
                .request(
                    &server,
                    Operation::ListResources(ResourcePage { templates, cursor: None, all_pages: true }),
                    None,
                    true,
                )
                .await?;
            let mut listed: Value = serde_json::from_str(output.whole.as_deref().map_or("{}", RawValue::get))?;
            if let Some(error) = listed["errors"][0]["error"].as_str() {
                terminal::remark(&format!("pi-mcp: {server}: {error}"));
            }
            all[key] = listed[key].take();
            let field = |item: &Value, name: &str| item[name].as_str().unwrap_or("").replace(char::is_control, " ");
            lines.extend(all[key].as_array().into_iter().flatten().map(|item| {
                format!("{}  {}", field(item, address), terminal::paint(terminal::DIM, &field(item, "name")))
            }));
        }
        self.json |= format != Format::Text;
        self.print(&lines.join("\n"), &all);
        Ok(ExitCode::SUCCESS)
    }

    /// Fails unless the server answered with a result. A tool's own error is a result.
    async fn request(
        &self,
        server: &str,
        operation: Operation,
        timeout_ms: Option<u32>,
        whole: bool,
    ) -> Result<Output, Failure> {
        let output =
            self.bridge.call(server, Request { operation, timeout_ms, whole }, |text| terminal::progress(&text)).await;
        terminal::progress("");
        let code = match output.fault {
            Some(Fault::Tool) if output.whole.is_none() => FAILED,
            Some(Fault::Arguments) => USAGE,
            Some(Fault::SignIn) => SIGN_IN,
            Some(Fault::Unavailable) => UNAVAILABLE,
            Some(Fault::Timeout) => TIMEOUT,
            _ => return Ok(output),
        };
        Err(Failure { code, message: [vec![text_of(&output)], output.notes].concat().join("\n") })
    }

    async fn perform(&self, server: &str, operation: Operation, timeout_ms: Option<u32>, format: Format) -> Done {
        self.warn_of_problems().await?;
        let format = if self.json && format == Format::Text { Format::Raw } else { format };
        let output = self.request(server, operation, timeout_ms, format != Format::Text).await?;
        // JSON lets these two kinds of control stand unescaped in a string.
        let escaped = |json: &str| match json.contains(|c| ('\u{7f}'..='\u{9f}').contains(&c)) {
            true => json
                .chars()
                .map(|c| if ('\u{7f}'..='\u{9f}').contains(&c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() })
                .collect(),
            false => json.to_owned(),
        };
        terminal::print(&match (format, &output.whole) {
            (Format::Raw, Some(whole)) => escaped(whole.get()),
            (Format::Json, Some(whole)) => escaped(&data_of(whole, &output)),
            _ => text_of(&output),
        });
        let notes = if format == Format::Text || output.fault.is_some() { &output.notes } else { &output.refusals };
        notes.iter().for_each(|note| terminal::remark(&format!("pi-mcp: {note}")));
        Ok(ExitCode::from(if output.fault.is_some() { FAILED } else { 0 }))
    }
}
