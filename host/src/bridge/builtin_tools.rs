//! Carries out what the arguments role reads from a call of the proxy, a resource tool or a placeholder.

use futures_util::future::join_all;
use serde_json::json;

use super::Bridge;
use crate::builtin_call::{BuiltinCall, BuiltinResult, Delegation};
use crate::error::Error;
use crate::output::{self, Content};
use crate::wit::arguments::{Plan, ProxyCall, ResourceAddress, ResourceList};
use crate::wit::catalog::{Scope, Selection};
use crate::wit::connection::{Block, Fault, Operation, Outcome, Request, ResourcePage};

impl Bridge {
    /// Puts what a model wrote for the proxy into the shape of its schema.
    pub async fn repair_proxy_input(&self, input_json: &str) -> Result<String, Error> {
        self.arguments.repair_proxy_input(input_json).await
    }

    pub async fn call_builtin(&self, call: BuiltinCall) -> Result<BuiltinResult, Error> {
        let outcome = match self.arguments.read_plan(&call.tool, &call.input_json).await? {
            Plan::Call(proxied) => return self.delegate(proxied, call.inactive).await,
            Plan::Search(lookup) => answer(self.search(&lookup.text, lookup.limit).await?.text, call.whole),
            Plan::Describe(lookup) => answer(self.describe(&lookup.text, lookup.limit).await?.text, call.whole),
            Plan::ListResources(list) => self.list_resources(list).await?,
            Plan::SurveyResources(server) => self.survey_resources(server, call.whole).await?,
            Plan::ReadResource(ResourceAddress { server, uri }) => {
                self.resource_servers(Some(&server)).await?;
                self.perform_quietly(&server, Operation::ReadResource(uri), call.whole).await
            }
            Plan::AwaitServer(server) => {
                self.discover(Scope::Server(server.clone())).await;
                output::text(self.catalog.announce(server).await??, None)
            }
        };
        Ok(BuiltinResult::Output(self.deliver(outcome).await))
    }

    async fn delegate(&self, call: ProxyCall, inactive: Vec<String>) -> Result<BuiltinResult, Error> {
        let selection = self.select(&call.selector, inactive).await?;
        let usage = format!("\nThe tool takes (untrusted server metadata): {}", selection.signature);
        Ok(match call.arguments_json {
            Ok(arguments_json) => {
                let Selection { registered_name: name, server, tool, .. } = selection;
                BuiltinResult::Delegation(Delegation {
                    name,
                    server,
                    tool,
                    arguments_json,
                    timeout_ms: call.timeout_ms,
                    usage,
                })
            }
            Err(why) => BuiltinResult::Output(self.deliver(output::text(why + &usage, Some(Fault::Arguments))).await),
        })
    }

    async fn list_resources(&self, list: ResourceList) -> Result<Outcome, Error> {
        let servers = self.resource_servers(list.server.as_deref()).await?;
        let list_of = |server| self.perform_quietly(server, Operation::ListResources(list.page.clone()), true);
        if let Some(server) = &list.server {
            return Ok(list_of(server).await);
        }
        let outcomes = join_all(servers.iter().map(|server| list_of(server))).await;
        let lists: Vec<_> = servers.iter().cloned().zip(outcomes.into_iter().map(whole_or_error)).collect();
        self.arguments.merge_resources(list.page.templates, &lists).await
    }

    async fn survey_resources(&self, server: String, whole: bool) -> Result<Outcome, Error> {
        let mut lists = Vec::new();
        for templates in [false, true] {
            let page = ResourcePage { templates, cursor: None, all_pages: true };
            let outcome = self.list_resources(ResourceList { server: Some(server.clone()), page }).await?;
            if outcome.fault.is_some() {
                return Ok(outcome);
            }
            lists.extend(output::texts_of(&outcome.blocks).map(|text| String::from_utf8_lossy(text).into_owned()));
        }
        Ok(answer(lists.join("\n"), whole))
    }

    async fn perform_quietly(&self, server: &str, operation: Operation, whole: bool) -> Outcome {
        let (outcome, _) = self.perform(server, Request { operation, timeout_ms: None, whole }, Box::new(drop)).await;
        outcome
    }
}

/// A script gets the text uncut, in the shape of any other result.
fn answer(text: String, whole: bool) -> Outcome {
    let whole_json = whole.then(|| json!({ "content": [Content::Text { text: text.clone() }] }).to_string());
    Outcome { whole_json, ..output::text(text, None) }
}

fn whole_or_error(outcome: Outcome) -> Result<String, String> {
    match (outcome.fault, outcome.blocks.first()) {
        (Some(_), Some(Block::Text(error))) => Err(String::from_utf8_lossy(error).into_owned()),
        _ => Ok(outcome.whole_json.unwrap_or_default()),
    }
}
