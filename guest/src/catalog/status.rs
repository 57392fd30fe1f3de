//! What the user is shown on request: the rows of `/mcp`, and the policy status.

use std::collections::BTreeMap;

use super::config::Config;
use super::exposure::exposure_name;
use super::registrations::{self, Registered, Registrations, of_server};
use super::server::Server;
use super::servers::{self, Servers};
use crate::text;
use crate::wit::catalog::{Health, Observation, Overview, Scope, ServerRow};
use crate::wit::reports::Phase;
use crate::wit::servers::{Exposure, SandboxLevel};

/// A rough rule for JSON and English.
const BYTES_PER_TOKEN: usize = 4;

const MAX_NAMES_CHARS: usize = 1500;

const EXPOSURES: [(Exposure, &str); 7] = [
    (Exposure::Native, "every tool is declared to the model"),
    (Exposure::Codemode, "scripts call the tools; starts on first use"),
    (Exposure::Deferred, "tool_search loads the tools; starts on first use"),
    (Exposure::Match, "behind mcporter; each prompt gets the tools it is about"),
    (Exposure::Index, "behind mcporter; the model sees the server's name"),
    (Exposure::OnDemand, "behind mcporter; the model sees nothing"),
    (Exposure::Hidden, "unreachable"),
];

pub struct Status<'a> {
    pub config: &'a Config,
    pub servers: &'a Servers,
    pub registrations: &'a Registrations,
}

pub fn state(server: &Server) -> (Health, &'static str) {
    let state = &server.state;
    let is_withholding = server.profile().pin && server.changes().is_some_and(|changes| !changes.is_empty());
    match state.phase() {
        _ if !server.profile().enabled => (Health::Off, "disabled"),
        _ if server.profile().defect.is_some() => (Health::Attention, "cannot start"),
        Phase::NeedsSignIn => (Health::Attention, "needs sign-in"),
        Phase::Failed => (Health::Attention, "failed"),
        Phase::Retrying => (Health::Attention, "retrying"),
        Phase::Connecting if state.failure().is_some() => (Health::Attention, "retrying"),
        _ if is_withholding => (Health::Attention, "tools changed"),
        // Its lists come just before it says that it is connected.
        Phase::Connecting if state.listed().is_some() && !state.is_fetching() => (Health::Good, "connected"),
        Phase::Connecting => (Health::Busy, "connecting"),
        Phase::Idle if state.is_fetching() => (Health::Busy, "starting"),
        Phase::Connected => (Health::Good, "connected"),
        Phase::Idle => (Health::Good, "idle"),
    }
}

impl Status<'_> {
    pub fn overview(&self, observations: &[Observation]) -> Overview {
        let by_server: BTreeMap<&str, &Observation> = observations.iter().map(|it| (&*it.server, it)).collect();
        let row = |server: &Server| {
            let mut row = self.row(server);
            add_observation(&mut row, by_server.get(server.name()).copied());
            row
        };
        let mut servers: Vec<ServerRow> = self.servers.iter().map(row).collect();
        servers.sort_by_key(|row| row.health as u8);
        let problems = self.config.problems();
        let notes = self.config.notes.clone();
        let mut lines = problems.clone();
        lines.extend(servers.iter().map(describe));
        if servers.is_empty() {
            lines.push("No MCP servers are configured. Add one with /mcp add.".into());
        }
        lines.extend(notes.iter().cloned());
        let files = [&self.config.files[..], &self.config.policy.files].concat();
        Overview { text: lines.join("\n"), servers, files, problems, notes }
    }

    pub fn summary(&self, scope: &Scope) -> String {
        let chosen = self.servers.iter().filter(|server| servers::is_in(scope, server));
        let mut lines = self.config.problems();
        lines.extend(chosen.map(|server| describe(&self.row(server))));
        lines.join("\n")
    }

    pub fn introduction(&self, server: &Server) -> String {
        // A shell registers no tools, so the cost is worked out afresh.
        let mut registered = Registered::default();
        registered.replace(of_server::wanted(server, &BTreeMap::new(), &[]), &mut registrations::no_update());
        let mut text = describe(&ServerRow { notes: Vec::new(), ..self.row(server) });
        if server.absence().is_none() {
            let names: Vec<String> = server.visible_tools(&[]).iter().map(|found| found.tool.shown_name()).collect();
            let tokens = context_bytes(server, &registered).div_ceil(BYTES_PER_TOKEN);
            text += &indented(&text::line(&names.join(", "), MAX_NAMES_CHARS));
            text += &indented(&format!("It adds about {tokens} tokens to every request."));
        }
        text
    }

    pub fn policy(&self, now: u64) -> String {
        let policy = &self.config.policy;
        let mut lines = vec![
            format!("Policy files: {}", list(&policy.files)),
            format!("Server files: {}", list(&self.config.files)),
            format!(
                "defaultExposure {}, callTimeoutMs {}, discoveryTimeoutMs {}, maxMatchedTools {}",
                exposure_name(policy.default_exposure),
                policy.call_timeout_ms,
                policy.discovery_timeout_ms,
                policy.max_matched_tools
            ),
        ];
        lines.extend(self.config.problems());
        for server in self.servers.iter().filter(|server| server.is_proxied()) {
            let details = policy_details(server, self.registrations.of(server.name()), now);
            lines.push(describe(&self.row(server)) + &indented(&details.join("\n")));
        }
        for rule in policy.rules.iter().filter(|rule| self.servers.get(&rule.server).is_none()) {
            lines.push(format!("{}: has a policy, but no such server is configured", text::line(&rule.server, 200)));
        }
        lines.join("\n")
    }

    fn row(&self, server: &Server) -> ServerRow {
        let profile = server.profile();
        let registered = self.registrations.of(server.name());
        let (health, state) = state(server);
        let is_ruled = server.exposures().rule.is_some();
        let mut notes = profile.notes.clone();
        notes.extend(is_ruled.then(|| "its exposure is set by a policy in mcporter.json".to_owned()));
        notes.extend(server.listing().into_iter().flat_map(|listing| listing.warnings()));
        notes.extend(registered.skipped.iter().take(20).cloned());
        let changes = server.changes().into_iter().flatten();
        let changes: Vec<String> = changes.map(|(tool, lines)| format!("{}\n{lines}", text::line(tool, 200))).collect();
        let choice = |(level, meaning): &(Exposure, &str)| (exposure_name(*level).to_owned(), (*meaning).to_owned());
        ServerRow {
            name: profile.name.clone(),
            health,
            state: state.to_owned(),
            tool_count: server.listing().map(|listing| listing.tools().len() as u32),
            exposure: exposure_name(server.exposures().level).to_owned(),
            exposures: EXPOSURES.iter().filter(|_| !is_ruled).map(choice).collect(),
            declared_tools: registered.declared.len() as u32,
            context_tokens: context_bytes(server, registered).div_ceil(BYTES_PER_TOKEN) as u32,
            source: profile.source.clone(),
            summary: profile.summary.clone(),
            enabled: profile.enabled,
            in_project: profile.in_project,
            sandbox: profile.sandbox,
            confinement: None,
            holders: None,
            can_sign_in: profile.can_sign_in && server.is_usable(),
            needs_sign_in: server.state.phase() == Phase::NeedsSignIn,
            problem: server.obstacle().filter(|_| profile.enabled),
            notes,
            changes: (!changes.is_empty()).then(|| changes.join("\n\n")),
            stderr: String::new(),
        }
    }
}

fn add_observation(row: &mut ServerRow, observation: Option<&Observation>) {
    let unconfined = observation.and_then(|observation| observation.unconfined.as_ref());
    let label = |level| match level {
        SandboxLevel::Default if unconfined.is_none() => "confined",
        SandboxLevel::Default | SandboxLevel::Off => "unconfined",
        SandboxLevel::Strict => "strictly confined",
    };
    row.confinement = row.sandbox.map(label).map(str::to_owned);
    row.notes.extend(unconfined.map(|why| format!("it runs unconfined, because {why}")));
    if let Some(observation) = observation {
        // A failure already names what was refused.
        let is_new = |note: &&String| row.problem.as_ref().is_none_or(|problem| !problem.contains(*note));
        row.notes.extend(observation.notes.iter().filter(is_new).map(|note| text::line(note, 2000)));
        row.holders = observation.holders.clone();
        let held_by = |holder: &u32| format!("it is held by process {holder}; `pi-mcp stop {}` ends that", row.name);
        row.notes.extend(observation.holders.iter().flatten().map(held_by));
        row.stderr = text::clean(&observation.stderr, usize::MAX);
    }
}

/// What every request pays for this server.
fn context_bytes(server: &Server, registered: &Registered) -> usize {
    let mut bytes = registered.declared_bytes;
    if server.is_scripted() {
        bytes += server.namespace().name.len() + server.summary().map_or(0, |summary| summary.len());
    }
    if server.exposes(&[Exposure::Index, Exposure::Match]) {
        bytes += server.name().len() + 2;
    }
    bytes
}

fn policy_details(server: &Server, registered: &Registered, now: u64) -> Vec<String> {
    let listed_at = server.state.listed().map(|listed| listed.at).or(server.listing().map(|it| it.listed_at));
    let age = |at| format!("listed {} s ago", now.saturating_sub(at) / 1000);
    let mut details = vec![listed_at.map_or("not listed yet".into(), age)];
    if let Some(rule) = &server.exposures().rule {
        details.extend(rule.include_tools.iter().map(|patterns| format!("includes {}", list(patterns))));
        details.extend((!rule.exclude_tools.is_empty()).then(|| format!("excludes {}", list(&rule.exclude_tools))));
    }
    details.extend((!registered.declared.is_empty()).then(|| format!("native tools: {}", list(&registered.declared))));
    details
}

fn list(items: &[String]) -> String {
    if items.is_empty() { "none".to_owned() } else { items.join(", ") }
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("\n    {line}")).collect()
}

fn describe(row: &ServerRow) -> String {
    let tools = row.tool_count.map(|count| format!(", {}", text::count(count as usize, "tool"))).unwrap_or_default();
    let confined = row.confinement.as_ref().map(|label| format!(", {label}")).unwrap_or_default();
    let shared = if row.holders.is_some() { ", shared" } else { "" };
    let changed = row.changes.as_ref().map(|_| "it has changed since it was first seen or accepted".to_owned());
    let details: String = row.problem.iter().chain(&changed).chain(&row.notes).map(|text| indented(text)).collect();
    format!("{}: {}{tools} ({}{confined}{shared}; {}){details}", row.name, row.state, row.exposure, row.source)
}
