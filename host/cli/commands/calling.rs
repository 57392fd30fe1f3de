//! `call` and `resource`.

use std::collections::VecDeque;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use pi_mcp::Output;
use pi_mcp::wit::catalog::Selection;
use pi_mcp::wit::connection::{CommandLine, Fault, Guessing, Operation, Preparation, Request, ResourcePage, ToolCall};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Done, Session, is_url, printing};
use crate::arguments::{AdHoc, Call, Format};
use crate::call_line::{could_be_name, split_url};
use crate::failure::{FAILED, Failure, SIGN_IN, TIMEOUT, UNAVAILABLE, USAGE};
use crate::terminal;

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

/// The text of `--args`.
fn read_object(given: &str) -> Result<String, Failure> {
    let text = if given == "-" { read_text(given)? } else { given.to_owned() };
    let text = text.trim_start_matches('\u{feff}').trim();
    serde_json::from_str::<printing::Members>(text)
        .map_err(|error| Failure::usage(format!("--args must be a JSON object: {error}")))?;
    Ok(text.to_owned())
}

/// `tool(a: 1)` as the name, and the arguments in their brackets.
fn split_inline(word: &str) -> (&str, Option<&str>) {
    word.find('(').map_or((word, None), |at| (&word[..at], Some(&word[at..])))
}

/// From `--server` and `--tool`, and from the first word for whichever of them is missing.
fn take_selector(call: &Call, words: &mut VecDeque<String>) -> Result<String, Failure> {
    let is_ad_hoc = call.ad_hoc.stdio.is_some() || call.ad_hoc.http_url.is_some();
    let missing = || Failure::usage("name a tool, as in `pi-mcp call server.tool`; `pi-mcp search WORDS` finds one");
    // The tool must come after the URL's host, and not become part of it.
    let is_bare_host = |server: &str| is_url(server) && server.matches('/').count() == 2;
    let join = |server: &str, tool: &str| format!("{server}{}.{tool}", if is_bare_host(server) { "/" } else { "" });
    let mut take_name = || words.pop_front_if(|word| could_be_name(word));
    Ok(match (&call.server, &call.tool) {
        (Some(server), Some(tool)) => join(server, tool),
        (Some(server), None) => take_name().map_or_else(|| server.clone(), |tool| join(server, &tool)),
        (None, Some(tool)) if !is_ad_hoc && let Some(server) = take_name() => join(&server, tool),
        (None, Some(tool)) => tool.clone(),
        (None, None) => words.pop_front().ok_or_else(missing)?,
    })
}

impl Session {
    /// Loads the config, and gives the selector with the name of its ad hoc server, if it has one, in front.
    pub async fn qualify(&mut self, selector: &str, ad_hoc: &AdHoc) -> Result<String, Failure> {
        let (url, tool) = if is_url(selector) { split_url(selector) } else { ("", Some(selector)) };
        Ok(match (self.load(Some(url).filter(|url| !url.is_empty()), ad_hoc).await?, tool) {
            (Some(server), Some(tool)) => {
                format!("{server}.{}", tool.strip_prefix(&format!("{server}.")).unwrap_or(tool))
            }
            (Some(server), None) => server,
            (None, _) => selector.to_owned(),
        })
    }

    pub async fn call(&mut self, call: &Call) -> Done {
        let mut words = VecDeque::from(call.words.clone());
        let selector = take_selector(call, &mut words)?;
        let (selector, inline) = split_inline(&selector);
        let arguments_json = read_object(call.args.as_deref().unwrap_or("{}"))?;
        let selector = self.qualify(selector, &call.ad_hoc).await?;
        let selection = self.select(&selector, &mut words).await?;
        let mut words = words.iter().map(|word| with_file(word)).collect::<Result<Vec<_>, _>>()?;
        words.splice(0..0, inline.map(str::to_owned));
        if let Some(folder) = &call.save_images {
            // Before the call, whose images would otherwise be lost.
            let cannot = |error| Failure::usage(format!("--save-images: cannot make {}: {error}", folder.display()));
            std::fs::create_dir_all(folder).map_err(cannot)?;
        }
        let guessing = match (call.no_coerce, call.raw_strings) {
            (true, _) => Guessing::None,
            (_, true) => Guessing::NoNumbers,
            _ => Guessing::Json,
        };
        let preparation = Preparation::Typed(CommandLine { words, options: call.trailing_options.clone(), guessing });
        let operation = Operation::CallTool(ToolCall { tool: selection.tool.clone(), arguments_json, preparation });
        let done = self.perform(&selection.server, operation, call.timeout, call.output, call.save_images.as_deref());
        done.await.map_err(|mut failure| {
            if failure.code == USAGE {
                failure.message += &format!("\nIt takes: {}", selection.signature);
            }
            Failure { tool: Some((selection.server, selection.tool)), ..failure }
        })
    }

    /// The tool that is meant. After a server's name, that is the next of `words`, or else the server's only tool.
    async fn select(&self, selector: &str, words: &mut VecDeque<String>) -> Result<Selection, Failure> {
        let select = async |selector: &str| self.ask(self.bridge.select(selector, Vec::new())).await;
        if !self.bridge.has_server(selector) {
            return select(selector).await;
        }
        let mut unknown_word = None;
        if let Some(word) = words.front().filter(|word| could_be_name(word) && !is_url(word)) {
            let (tool, inline) = split_inline(word);
            let inline = inline.map(str::to_owned);
            match select(&format!("{selector}.{tool}")).await {
                Ok(selection) => {
                    words.pop_front();
                    inline.into_iter().for_each(|inline| words.push_front(inline));
                    return Ok(selection);
                }
                Err(failure) => unknown_word = Some(failure),
            }
        }
        // A server may be named after one of its tools, as `fetch` is.
        if let Ok(selection) = select(selector).await {
            return Ok(selection);
        }
        // A misspelt tool must not become an argument of the only one.
        if let Some(failure) = unknown_word {
            return Err(failure);
        }
        let mut tools = self.ask(self.bridge.list_tools(selector)).await?;
        tools.retain(|tool| tool.exposure != "hidden");
        match &tools[..] {
            [only] => select(&format!("{selector}.{}", only.name)).await,
            _ => Err(Failure::usage(format!("name a tool of {selector}; `pi-mcp list {selector}` shows them"))),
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
            return self.perform(&server, Operation::ReadResource(uri.to_owned()), None, format, None).await;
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
        Err(Failure::new(code, [vec![printing::text_of(&output, false)], output.notes].concat().join("\n")))
    }

    async fn perform(
        &self,
        server: &str,
        operation: Operation,
        timeout_ms: Option<u32>,
        format: Format,
        image_folder: Option<&Path>,
    ) -> Done {
        self.warn_of_problems().await?;
        let format = if self.json && format == Format::Text { Format::Raw } else { format };
        let output =
            self.request(server, operation, timeout_ms, format != Format::Text || image_folder.is_some()).await?;
        terminal::print(&match (format, &output.whole) {
            (Format::Raw, Some(whole)) => printing::escaped(whole.get()),
            (Format::Json, Some(whole)) => printing::escaped(&printing::data_of(whole)),
            _ => printing::text_of(&output, image_folder.is_some()),
        });
        let notes = if format == Format::Text || output.fault.is_some() { &output.notes } else { &output.refusals };
        notes.iter().for_each(|note| terminal::remark(&format!("pi-mcp: {note}")));
        let mut status = if output.fault.is_some() { FAILED } else { 0 };
        if let Some((whole, folder)) = output.whole.as_deref().zip(image_folder) {
            match printing::save_images(whole, folder) {
                Ok(paths) => paths.iter().for_each(|path| terminal::remark(&format!("Saved {}", path.display()))),
                // The result is printed already, so this must not print a second one.
                Err(error) => {
                    terminal::remark(&format!("pi-mcp: an image could not be saved: {error}"));
                    status = FAILED;
                }
            }
        }
        Ok(ExitCode::from(status))
    }
}
