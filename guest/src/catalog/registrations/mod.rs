//! Keeps the embedder's tools and commands in step with the catalog, sending only what changed: in pi each
//! registration rebuilds the whole registry.

pub mod of_server;
mod registered;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

pub use self::of_server::UNTRUSTED;
use self::of_server::Wanted;
pub use self::registered::Registered;
use super::naming;
use super::server::{Server, VisibleTool};
use super::servers::Servers;
use crate::builtin_tools::declarations;
use crate::wit::registration::{Notice, Reach, Update};
use crate::wit::servers::Exposure;

#[derive(Default)]
pub struct Registrations {
    by_server: BTreeMap<String, Registered>,
    builtin: Registered,
    reach: Option<Reach>,
}

impl Registrations {
    pub fn of(&self, server: &str) -> &Registered {
        static NOTHING: LazyLock<Registered> = LazyLock::new(Registered::default);
        self.by_server.get(server).unwrap_or(&NOTHING)
    }

    /// The name under which the proxy can call a tool, and whether that is still to be registered.
    pub fn name_for_proxy(&mut self, found: &VisibleTool, excluded: &[String], inactive: &[String]) -> (String, bool) {
        let has_twin = found.server.visible_tools_where(excluded, |_, name| name == found.name).len() > 1;
        let name = if has_twin {
            naming::alias(&found.server.namespace().hashed(&found.tool.name))
        } else if found.exposure == Exposure::Native && inactive.iter().any(|name| name == found.name) {
            naming::alias(found.name)
        } else {
            found.name.to_owned()
        };
        let registered = self.by_server.entry(found.server.name().to_owned()).or_default();
        let is_new = !registered.has_tool(&name);
        if is_new {
            registered.proxied.insert(found.tool.name.clone(), name.clone());
        }
        (name, is_new)
    }

    /// The notices for servers that have changed or are gone, and for our own tools.
    pub fn update(&mut self, servers: &Servers, changed: &[String], excluded: &[String]) -> Vec<Notice> {
        let mut update = no_update();
        let mut notices = Vec::new();
        for (_, mut gone) in self.by_server.extract_if(.., |name, _| servers.get(name).is_none()) {
            gone.replace(Wanted::default(), &mut update);
            notices.extend(gone.pending.map(|name| Notice::Settled((name, Some("it is no longer configured".into())))));
        }
        for server in changed.iter().filter_map(|name| servers.get(name)) {
            let registered = self.by_server.entry(server.name().to_owned()).or_default();
            registered.replace(of_server::wanted(server, &registered.proxied, excluded), &mut update);
        }
        self.builtin.replace(builtin_tools(servers), &mut update);
        // A name that passes from one server to another is registered, not withdrawn.
        let registered: BTreeSet<&String> = update.tools.iter().map(|tool| &tool.name).collect();
        update.withdrawn.retain(|name| !registered.contains(name));
        let counts = [update.tools.len(), update.withdrawn.len(), update.prompts.len(), update.withdrawn_prompts.len()];
        notices.splice(0..0, (counts != [0; 4]).then_some(Notice::Update(update)));
        notices
    }

    pub fn update_reach(&mut self, servers: &Servers, may_enable_codemode: bool) -> Option<Notice> {
        let reach = Reach {
            codemode: servers.iter().any(|server| server.exposes(&[Exposure::Codemode])),
            tool_search: servers.iter().any(|server| server.exposes(&[Exposure::Deferred])),
            may_enable_codemode,
        };
        (self.reach.replace(reach) != Some(reach)).then_some(Notice::Reach(reach))
    }

    /// The notices for namespaces whose tools are now on their way, or no longer are.
    pub fn update_pending(&mut self, servers: &Servers) -> Vec<Notice> {
        let mut notices = Vec::new();
        // After `update` both have the same names.
        for (server, registered) in servers.iter().zip(self.by_server.values_mut()) {
            let is_pending = server.listing().is_none() && server.state.is_fetching() && server.is_scripted();
            if is_pending && registered.pending.is_none() {
                registered.pending = Some(server.namespace().name.clone());
                notices.push(Notice::Pending(of_server::namespace(server)));
            } else if let Some(namespace) = registered.pending.take_if(|_| !is_pending) {
                notices.push(Notice::Settled((namespace, server.obstacle().filter(|_| server.listing().is_none()))));
            }
        }
        notices
    }
}

pub fn no_update() -> Update {
    let (namespaces, tools, withdrawn, prompts, withdrawn_prompts) = Default::default();
    Update { namespaces, tools, withdrawn, prompts, withdrawn_prompts }
}

fn builtin_tools(servers: &Servers) -> Wanted {
    let mut tools = Vec::from_iter(servers.iter().any(Server::is_proxied).then(declarations::proxy));
    // The resource tools take the widest exposure among their servers. The proxy has actions for those of its own.
    let any_has =
        |levels: &[Exposure]| servers.iter().any(|it| it.has_resources() && levels.contains(&it.exposures().level));
    if any_has(&[Exposure::Native, Exposure::Codemode, Exposure::Deferred]) {
        tools.extend(declarations::resource_tools(any_has(&[Exposure::Native])));
    }
    Wanted { tools, ..Wanted::default() }
}
