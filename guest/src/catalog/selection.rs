//! Finds the tool that a model or a person means by a selector.

use super::server::{Server, VisibleTool};
use super::servers::Servers;
use super::{naming, routes, spelling};
use crate::text;
use crate::wit::refusals::{Refusal, RefusalKind};
use crate::wit::servers::Surface;

pub struct Selector<'a> {
    servers: &'a Servers,
    excluded: &'a [String],
    text: &'a str,
    /// The servers that it may start with, each with the rest of it.
    pub named: Vec<(&'a Server, &'a str)>,
}

impl<'a> Selector<'a> {
    pub fn new(servers: &'a Servers, excluded: &'a [String], written: &'a str) -> Self {
        let text = spelling::bare(written);
        let named = |loosely| -> Vec<_> {
            servers.iter().filter_map(|it| Some((it, spelling::tool_part(text, it.name(), loosely)?))).collect()
        };
        let exact = named(false);
        Self { servers, excluded, text, named: if exact.is_empty() { named(true) } else { exact } }
    }

    /// The server, if the selector is no more than its name.
    pub fn whole_server(&self) -> Option<&'a Server> {
        self.named.iter().find(|(_, tool)| tool.is_empty()).map(|(server, _)| *server)
    }

    /// The tools that fit best.
    pub fn candidates(&self) -> Vec<VisibleTool<'a>> {
        match self.fitting(&self.named) {
            found if found.is_empty() => {
                self.fitting(&self.servers.iter().map(|it| (it, self.text)).collect::<Vec<_>>())
            }
            found => found,
        }
    }

    /// Those spelt exactly so, or else those that differ in case and punctuation.
    fn fitting(&self, scope: &[(&'a Server, &'a str)]) -> Vec<VisibleTool<'a>> {
        let exactly = |&(server, part): &(&'a Server, &str)| {
            server.visible_tools_where(self.excluded, |tool, name| tool.name == part || name == self.text)
        };
        let loosely = |&(server, part): &(&'a Server, &str)| {
            let wanted = naming::squash(part);
            server
                .visible_tools_where(self.excluded, |tool, _| !part.is_empty() && naming::squash(&tool.name) == wanted)
        };
        let names_a_tool = |(server, part): &(&Server, &str)| server.tools().iter().any(|tool| tool.name == *part);
        let exact: Vec<VisibleTool> = scope.iter().flat_map(exactly).collect();
        // A hidden tool's exact name must not fall through to a visible tool that is spelt much like it.
        if !exact.is_empty() || scope.iter().any(names_a_tool) {
            return exact;
        }
        scope.iter().flat_map(loosely).collect()
    }

    /// The one tool that is meant, or what to try instead.
    pub fn tool(&self, surface: Surface) -> Result<VisibleTool<'a>, Refusal> {
        let mut found = self.candidates();
        if found.len() > 1 {
            let choices: Vec<String> = found.iter().take(10).map(full_name).collect();
            let message = format!("{} fits several tools. Choose one: {}", self.shown(), choices.join(", "));
            return Err(Refusal { kind: RefusalKind::Ambiguous, message });
        }
        if let Some(found) = found.pop() {
            return Ok(found);
        }
        for (server, tool) in &self.named {
            server.require_listing()?;
            routes::check_pin(server, tool, surface)?;
        }
        Err(self.unknown())
    }

    fn unknown(&self) -> Refusal {
        let is_in_scope =
            |server: &&Server| self.named.is_empty() || self.named.iter().any(|(it, _)| it.name() == server.name());
        let tools = self.servers.iter().filter(is_in_scope).flat_map(|server| server.visible_tools(self.excluded));
        let names: Vec<String> = tools.map(|found| full_name(&found)).collect();
        let advice = match (text::nearest(self.text, names.iter().map(String::as_str)), self.text.split_once('.')) {
            (near, _) if !near.is_empty() => format!("The nearest: {}", near.join(", ")),
            (_, Some((server, _))) if self.named.is_empty() => return self.servers.unknown(server),
            _ => "Use search to find one.".into(),
        };
        Refusal { kind: RefusalKind::UnknownTool, message: format!("There is no tool {}. {advice}", self.shown()) }
    }

    fn shown(&self) -> String {
        text::line(self.text, 200)
    }
}

pub fn full_name(found: &VisibleTool) -> String {
    format!("{}.{}", found.server.name(), found.tool.shown_name())
}
