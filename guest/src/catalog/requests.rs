//! The catalog's answer to each request of `wit/catalog.wit`.

use super::listing::Texts;
use super::selection::{self, Selector};
use super::server::Server;
use super::status::Status;
use super::{Catalog, briefing, findings, offer, pins, routes, search, servers};
use crate::json;
use crate::wit::catalog::{
    Briefing, Findings, Observation, Offer, Overview, PromptContext, Route, Scope, Selection, Subject, ToolRow,
};
use crate::wit::refusals::Refusal;
use crate::wit::servers::{Exposure, Surface};

const DEFAULT_HITS: u32 = 20;
const MAX_HITS: u32 = 100;
const USAGE_PARAMETERS: usize = 40;

impl Catalog {
    pub fn brief(&mut self, context: &PromptContext) -> Briefing {
        Briefing {
            servers_section: briefing::servers_section(&self.servers, &self.registrations, context.namespaces_listed),
            index_section: briefing::index_section(&self.servers).filter(|_| context.proxy_active),
            matches: if context.proxy_active { self.matches(&context.prompt) } else { None },
        }
    }

    /// The tools that a prompt is about, unless the prompt before it got the same.
    fn matches(&mut self, prompt: &str) -> Option<String> {
        self.servers.iter().find(|server| server.exposes(&[Exposure::Match]))?;
        let limit = self.config.policy.max_matched_tools as usize;
        let rows =
            self.search.rank(&*self.storage, &self.servers, &self.opening.excluded, prompt, limit, search::Mode::Match);
        let message = briefing::matches(&self.servers, &rows)?;
        (self.last_matches.replace(message.clone()).as_ref() != Some(&message)).then_some(message)
    }

    pub fn search(&mut self, query: &str, limit: Option<u32>) -> Findings {
        let limit = limit.unwrap_or(DEFAULT_HITS).clamp(1, MAX_HITS) as usize;
        let hits =
            self.search.rank(&*self.storage, &self.servers, &self.opening.excluded, query, limit, search::Mode::Search);
        findings::of_search(hits, &self.servers, self.opening.reader)
    }

    pub fn describe(&self, selector: &str, limit: Option<u32>) -> Result<Findings, Refusal> {
        let opening = &self.opening;
        let selector = Selector::new(&self.servers, &opening.excluded, selector);
        let limit = limit.unwrap_or(MAX_HITS).clamp(1, MAX_HITS) as usize;
        match selector.whole_server().filter(|server| server.absence().is_none()) {
            Some(server) => Ok(findings::of_server(server, &opening.excluded, limit, opening.reader)),
            None => Ok(findings::of_tool(&selector.tool(opening.surface)?, opening.reader)),
        }
    }

    pub fn select(&mut self, selector: &str, inactive: &[String]) -> Result<Selection, Refusal> {
        let excluded = &self.opening.excluded;
        let found = Selector::new(&self.servers, excluded, selector).tool(self.opening.surface)?;
        let (registered_name, is_new) = self.registrations.name_for_proxy(&found, excluded, inactive);
        let selection = Selection {
            server: found.server.name().to_owned(),
            tool: found.tool.name.clone(),
            registered_name,
            signature: selection::full_name(&found) + &found.tool.signature(USAGE_PARAMETERS),
        };
        if is_new && self.opening.registers_tools {
            let notices = self.registrations.update(&self.servers, std::slice::from_ref(&selection.server), excluded);
            self.notify(notices);
        }
        Ok(selection)
    }

    pub fn resolve(&self, server: &str, subject: &Subject) -> Result<Route, Refusal> {
        routes::resolve(self.servers.require(server)?, subject, &self.opening)
    }

    pub fn list_tools(&self, server: &str) -> Result<Vec<ToolRow>, Refusal> {
        let server = self.servers.require(server)?.require_listing()?;
        Ok(server.tools().iter().map(|tool| findings::row(server, tool)).collect())
    }

    pub fn announce(&self, server: &str) -> Result<String, Refusal> {
        self.servers.require(server)?.require_listing()?;
        Ok(format!("{server} is ready, with: {}", self.registrations.of(server).declared.join(", ")))
    }

    pub fn make_offer(&self, server: Option<&str>) -> Result<Offer, Refusal> {
        server.map_or_else(|| Ok(offer::of_all(&self.servers)), |name| offer::of_one(self.servers.require(name)?))
    }

    pub fn resource_servers(&self, name: Option<&str>) -> Result<Vec<String>, Refusal> {
        let all: Vec<String> =
            self.servers.iter().filter(|it| it.has_resources()).map(|it| it.name().to_owned()).collect();
        let Some(name) = name else { return Ok(all) };
        let server = self.servers.require(name)?;
        if server.has_resources() {
            return Ok(vec![name.to_owned()]);
        }
        let lack = if server.profile().hides_resources { routes::HIDDEN_RESOURCES } else { "it has no resources" };
        let why = server.absence().unwrap_or(lack.into());
        let others = if all.is_empty() { "none".into() } else { all.join(", ") };
        let refusal = server.refusal(&format!("{why}\nServers with resources: {others}"));
        Err(if server.absence().is_some() { refusal } else { Refusal::invalid(refusal.message) })
    }

    pub fn link_advice(&self, name: &str) -> Option<String> {
        let server = self.servers.get(name).filter(|server| server.has_resources())?;
        let quoted = json::quote(name);
        match (self.opening.surface, server.exposures().level) {
            // Its client has ways of its own.
            (Surface::Serve, _) => None,
            (Surface::Shell, _) => Some(format!("Read a resource with: pi-mcp resource {name} URI")),
            (Surface::Pi, Exposure::Native | Exposure::Codemode | Exposure::Deferred) => {
                Some(format!("Read a resource with read_mcp_resource, server {quoted}."))
            }
            (Surface::Pi, _) => Some(format!(
                "Read a resource with mcporter: action \"read\", selector {quoted}, and its URI as query."
            )),
        }
    }

    pub fn introduce(&self, server: &str) -> Result<String, Refusal> {
        Ok(self.view().introduction(self.servers.require(server)?))
    }

    pub fn status(&mut self, observations: &[Observation]) -> Overview {
        // Another pi may have accepted a change.
        self.review_where(|server: &Server| server.changes().is_none_or(|changes| !changes.is_empty()));
        self.view().overview(observations)
    }

    pub fn summarize(&self, scope: &Scope) -> Result<String, Refusal> {
        self.servers.check(scope)?;
        Ok(self.view().summary(scope))
    }

    pub fn problems(&self) -> Vec<String> {
        self.config.problems()
    }

    pub fn policy_status(&self, now: u64) -> String {
        self.view().policy(now)
    }

    pub fn forget(&mut self, scope: &Scope) -> Result<(), Refusal> {
        self.servers.check(scope)?;
        for server in self.servers.iter_mut().filter(|server| servers::is_in(scope, server)) {
            server.invalidate(&*self.storage);
        }
        if *scope == Scope::All {
            self.storage.clear_cache();
        }
        Ok(())
    }

    pub fn accept_changes(&mut self, server: &str) -> Result<(), Refusal> {
        self.servers.require(server)?;
        self.review(server, Texts::new(), pins::Mode::Accept);
        Ok(())
    }

    fn view(&self) -> Status<'_> {
        Status { config: &self.config, servers: &self.servers, registrations: &self.registrations }
    }
}
