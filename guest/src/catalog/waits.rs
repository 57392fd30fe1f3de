//! Starts the servers that a request needs, and tells when it has waited long enough for them.

use super::selection;
use super::server::Server;
use super::servers::{self, Servers};
use super::state::Fetch;
use crate::patience::CONNECT_WAIT_MS;
use crate::wit::catalog::{Need, Scope};
use crate::wit::servers::{Dialect, Policy};

/// pi's own wait for the servers of its files.
const PI_FIRST_PROMPT_MS: u64 = 10_000;
/// When all are asked, one that has taken this long is answered without.
const STRAGGLER_MS: u64 = 10_000;
/// A listing this recent is not asked for again when a name is missing from it.
const JUST_LISTED_MS: u64 = 2000;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    /// A server is waited for by one prompt only.
    Prompt,
    Named,
    All,
}

pub struct Wait {
    pub id: u64,
    kind: Kind,
    /// Each server that is waited for, and until when at most.
    deadlines: Vec<(String, u64)>,
}

pub struct Context<'a> {
    pub servers: &'a mut Servers,
    pub policy: &'a Policy,
    pub excluded: &'a [String],
    pub now: u64,
}

impl Wait {
    pub fn begin(id: u64, need: &Need, mut context: Context) -> Self {
        if matches!(need, Need::Prompt | Need::Search | Need::Selector(_)) {
            context.refresh_stale();
        }
        let kind_of = |scope: &Scope| if matches!(scope, Scope::Server(_)) { Kind::Named } else { Kind::All };
        let (kind, deadlines) = match need {
            Need::Prompt => (Kind::Prompt, context.for_prompt()),
            Need::Search => (Kind::All, context.discover(&Scope::All)),
            Need::Selector(selector) => context.for_selector(selector),
            Need::Listing(scope) => (kind_of(scope), context.discover(scope)),
            Need::FreshListing(scope) => {
                (kind_of(scope), context.ask(|it| servers::is_in(scope, it), Server::request_listing))
            }
            Need::Restart(scope) => (kind_of(scope), context.ask(|it| servers::is_in(scope, it), Server::restart)),
        };
        Self { id, kind, deadlines }
    }

    /// When to look again. `None` once the wait is over.
    pub fn next_check(&self, servers: &Servers, now: u64) -> Option<u64> {
        let ends = |(name, deadline): &(String, u64)| match servers.get(name)?.state.fetch {
            Fetch::None => None,
            Fetch::Running { since } if self.kind == Kind::All => Some(*deadline.min(&(since + STRAGGLER_MS))),
            _ => Some(*deadline),
        };
        self.deadlines.iter().filter_map(ends).filter(|&end| end > now).min()
    }

    pub fn finish(&self, servers: &mut Servers) {
        for (name, _) in self.deadlines.iter().filter(|_| self.kind == Kind::Prompt) {
            if let Some(server) = servers.get_mut(name) {
                server.set_awaited(true);
            }
        }
    }
}

impl Context<'_> {
    /// Reads the lists of running servers again once they are old. It starts none.
    fn refresh_stale(&mut self) {
        let now = self.now;
        self.servers.iter_mut().filter(|server| server.state.is_stale(now)).for_each(Server::request_listing);
    }

    fn ask(&mut self, is_chosen: impl Fn(&Server) -> bool, ask: impl Fn(&mut Server)) -> Vec<(String, u64)> {
        let mut deadlines = Vec::new();
        for server in self.servers.iter_mut().filter(|server| is_chosen(server)) {
            ask(server);
            let wait_ms = server.profile().slow_start_ms.unwrap_or(CONNECT_WAIT_MS);
            deadlines.push((server.name().to_owned(), self.now + u64::from(wait_ms)));
        }
        deadlines
    }

    fn discover(&mut self, scope: &Scope) -> Vec<(String, u64)> {
        let now = self.now;
        let is_chosen = |server: &Server| servers::is_in(scope, server) && server.lacks_listing();
        match scope {
            Scope::Server(_) => self.ask(is_chosen, Server::request_listing),
            Scope::All | Scope::Registered => self.ask(is_chosen, |server| server.discover(now)),
        }
    }

    /// The servers that a prompt should show and cannot yet. They share one budget.
    fn for_prompt(&mut self) -> Vec<(String, u64)> {
        let mut deadlines = Vec::new();
        for server in self.servers.iter_mut().filter(|server| server.is_prompted() && server.listing().is_none()) {
            server.discover(self.now);
            let is_pis = server.profile().dialect == Dialect::Pi && server.exposures().rule.is_none();
            let budget_ms = if is_pis { PI_FIRST_PROMPT_MS } else { self.policy.discovery_timeout_ms.into() };
            deadlines.extend((!server.was_awaited()).then(|| (server.name().to_owned(), self.now + budget_ms)));
        }
        deadlines
    }

    fn for_selector(&mut self, selector: &str) -> (Kind, Vec<(String, u64)>) {
        let selector = selection::Selector::new(self.servers, self.excluded, selector);
        // A tool's name alone may fit a server that has not listed yet.
        if selector.named.is_empty() {
            return (Kind::All, self.discover(&Scope::All));
        }
        if selector.whole_server().is_some_and(|server| !server.lacks_listing()) || !selector.candidates().is_empty() {
            return (Kind::Named, Vec::new());
        }
        let named: Vec<String> = selector.named.iter().map(|(server, _)| server.name().to_owned()).collect();
        let now = self.now;
        let is_chosen = |server: &Server| {
            let has_just_listed = server.state.listed().is_some_and(|listed| now < listed.at + JUST_LISTED_MS);
            named.iter().any(|name| name == server.name()) && server.is_reachable() && !has_just_listed
        };
        (Kind::Named, self.ask(is_chosen, Server::request_listing))
    }
}
