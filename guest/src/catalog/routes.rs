//! The one check that every call passes, whichever front end makes it.

use super::exposure::{matches_any, restricts};
use super::server::Server;
use crate::wit::catalog::{Opening, Reader, Route, Subject};
use crate::wit::refusals::{Refusal, RefusalKind};
use crate::wit::servers::{Exposure, Surface};
use crate::{advice, text};

pub const HIDDEN_RESOURCES: &str = "its resources are hidden by exposeResources";

pub fn resolve(server: &Server, subject: &Subject, opening: &Opening) -> Result<Route, Refusal> {
    server.require_usable()?;
    // The proxy must not get round `--exclude-tools`.
    if *subject == Subject::ResourceContents && matches_any(&opening.excluded, "read_mcp_resource") {
        return Err(server.refusal("read_mcp_resource is excluded, so its resources cannot be read"));
    }
    if server.profile().hides_resources && is_about_resources(subject) {
        return Err(server.refusal(HIDDEN_RESOURCES));
    }
    let Subject::Tool(tool) = subject else {
        let route = Route { timeout_ms: None, needs_approval: false };
        return if server.is_shown() { Ok(route) } else { Err(server.refusal("it is hidden")) };
    };
    check_pin(server, tool, opening.surface)?;
    let name = server.namespace().plain(tool).unwrap_or_else(|| server.namespace().hashed(tool));
    if server.exposure_of(tool) == Exposure::Hidden || matches_any(&opening.excluded, &name) {
        let message = format!("There is no tool {}.{}.", server.name(), text::line(tool, 200));
        return Err(Refusal { kind: RefusalKind::UnknownTool, message });
    }
    Ok(Route {
        timeout_ms: server.exposures().call_timeout_ms.filter(|_| opening.reader == Reader::Model),
        needs_approval: restricts(&server.profile().needing_approval, tool),
    })
}

fn is_about_resources(subject: &Subject) -> bool {
    match subject {
        Subject::ResourceLists | Subject::ResourceContents => true,
        Subject::Relayed(method) => method.as_ref().is_some_and(|method| method.starts_with("resources/")),
        Subject::Tool(_) | Subject::Prompts => false,
    }
}

pub fn check_pin(server: &Server, tool: &str, surface: Surface) -> Result<(), Refusal> {
    if !server.withholds(tool) {
        return Ok(());
    }
    let message = format!("{}: {}", server.name(), advice::withheld_tool(surface, server.name(), tool));
    Err(Refusal { kind: RefusalKind::Withheld, message })
}
