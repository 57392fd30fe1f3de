//! One configured server: its entry, its listing, and the review of that against its pins.

use std::cell::OnceCell;

use super::cache;
use super::exposure::{Exposures, matches_any};
use super::listing::{Listing, Texts};
use super::naming::Namespace;
use super::pins::{self, Changes, INSTRUCTIONS, Mode};
use super::state::{Fetch, Listed, State};
use super::storage::Storage;
use super::tool::Tool;
use crate::text;
use crate::wit::refusals::{Refusal, RefusalKind};
use crate::wit::reports::{self, Admission, Command, Phase, Status};
use crate::wit::servers::{Dialect, Exposure, Policy, Profile, Start};

/// An unchanged listing is written again only when its cached copy is this old.
const RESAVE_MS: u64 = 3600 * 1000;

pub struct Server {
    pub state: State,
    profile: Profile,
    namespace: Namespace,
    exposures: Exposures,
    listing: Option<Listing>,
    /// The model's name for each tool of the listing, in its order.
    tool_names: OnceCell<Vec<String>>,
    /// The cache was cleared, so the listing must be asked for again.
    is_invalidated: bool,
    /// `None` until the listing is reviewed.
    changes: Option<Changes>,
    /// A prompt has already waited for it, and no other will.
    was_awaited: bool,
    /// What the embedder has of it is out of date.
    is_dirty: bool,
}

/// A tool that is neither hidden nor excluded.
pub struct VisibleTool<'a> {
    pub server: &'a Server,
    pub tool: &'a Tool,
    /// For the model.
    pub name: &'a str,
    pub exposure: Exposure,
}

impl Server {
    pub fn new(profile: Profile, namespace: Namespace, policy: &Policy) -> Self {
        Self {
            state: State::default(),
            exposures: Exposures::new(&profile, policy),
            profile,
            namespace,
            listing: None,
            tool_names: OnceCell::new(),
            is_invalidated: false,
            changes: None,
            was_awaited: false,
            is_dirty: true,
        }
    }

    pub fn name(&self) -> &str {
        &self.profile.name
    }

    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    pub fn namespace(&self) -> &Namespace {
        &self.namespace
    }

    pub fn exposures(&self) -> &Exposures {
        &self.exposures
    }

    pub fn listing(&self) -> Option<&Listing> {
        self.listing.as_ref()
    }

    pub fn changes(&self) -> Option<&Changes> {
        self.changes.as_ref()
    }

    pub fn was_awaited(&self) -> bool {
        self.was_awaited
    }
}

/// What changes a server.
impl Server {
    pub fn reconfigure(&mut self, profile: Profile, namespace: Namespace, policy: &Policy) {
        // A server that runs on after its script has changed still has the tools that it listed.
        if self.profile.fingerprint != profile.fingerprint && self.state.phase() != Phase::Connected {
            self.set_listing(None);
            self.changes = None;
            self.was_awaited = false;
            self.state.forget_listing();
        }
        self.is_dirty |= self.profile != profile || self.namespace != namespace;
        if self.namespace != namespace {
            self.tool_names.take();
        }
        self.profile = profile;
        self.namespace = namespace;
        self.apply_policy(policy);
        if !self.is_usable() {
            self.state = State::default();
        }
    }

    fn set_listing(&mut self, listing: Option<Listing>) {
        self.listing = listing;
        self.tool_names.take();
    }

    pub fn apply_policy(&mut self, policy: &Policy) {
        let exposures = Exposures::new(&self.profile, policy);
        self.is_dirty |= exposures != self.exposures;
        self.exposures = exposures;
    }

    pub fn load_cached(&mut self, storage: &dyn Storage, now: u64) {
        if self.listing.is_none() {
            self.set_listing(cache::load(storage, &self.profile, now));
            self.is_dirty |= self.listing.is_some();
        }
    }

    pub fn invalidate(&mut self, storage: &dyn Storage) {
        self.is_invalidated = true;
        cache::remove(storage, &self.profile);
    }

    pub fn take_status(&mut self, status: &Status, now: u64) {
        if self.is_usable() {
            self.state.take_status(status, now);
            // It may have a placeholder.
            self.is_dirty |= self.listing.is_none() && self.was_awaited;
        }
    }

    /// Gives the texts for a review, if one is due.
    pub fn take_listing(&mut self, report: reports::Listing, storage: &dyn Storage, now: u64) -> Option<Texts> {
        self.state.take_listing(Listed { id: report.id, at: now, ttl_ms: report.ttl_ms });
        let was_invalidated = std::mem::take(&mut self.is_invalidated);
        let is_partial = report.is_partial;
        let texts = match &mut self.listing {
            Some(listing) if listing.digest == report.digest => {
                if !was_invalidated && now < listing.listed_at + RESAVE_MS {
                    // Its connection waits for the verdict.
                    return self.profile.pin.then(Texts::new);
                }
                listing.listed_at = now;
                Texts::new()
            }
            _ => {
                let (listing, texts) = Listing::of(report, now);
                self.set_listing(Some(listing));
                self.is_dirty = true;
                texts
            }
        };
        // Part of a list must not pass for the whole in later runs.
        if let Some(listing) = self.listing.as_ref().filter(|_| !is_partial) {
            cache::save(storage, &self.profile, listing);
        }
        Some(texts)
    }

    /// Compares the listing with the pins. Gives the changes that the user has not been told of.
    pub fn review(&mut self, storage: &dyn Storage, texts: Texts, mode: Mode) -> Vec<String> {
        let Some(listing) = &self.listing else { return Vec::new() };
        let review = pins::review(storage, &self.profile, listing, texts, mode);
        self.is_dirty |= self.profile.pin && self.changes.as_ref() != Some(&review.changes);
        self.changes = Some(review.changes);
        review.untold
    }

    pub fn set_awaited(&mut self, was_awaited: bool) {
        self.was_awaited = was_awaited;
        self.is_dirty = true;
    }

    pub fn take_dirty(&mut self) -> bool {
        std::mem::take(&mut self.is_dirty)
    }

    pub fn request_listing(&mut self) {
        if self.is_usable() {
            self.state.queue_listing();
        }
    }

    /// Asks for its lists if they are missing, unless it has failed only just now.
    pub fn discover(&mut self, now: u64) {
        if self.lacks_listing() && self.is_reachable() && !self.state.has_failed_lately(now) {
            self.request_listing();
        }
    }

    pub fn restart(&mut self) {
        if self.is_usable() {
            self.state.fetch = Fetch::Queued { command: Command::Restart, not_before: 0 };
        }
    }
}

/// How it is reached.
impl Server {
    /// It has a grant.
    pub fn is_usable(&self) -> bool {
        self.profile.enabled && self.profile.defect.is_none()
    }

    /// Whether the config gives any tool one of these exposures.
    pub fn exposes(&self, levels: &[Exposure]) -> bool {
        self.is_usable() && self.exposures.include(&self.profile, levels)
    }

    pub fn is_reachable(&self) -> bool {
        use Exposure::*;
        self.exposes(&[Native, Codemode, Deferred, Match, Index, OnDemand])
    }

    /// It is one of the servers that the `mcporter` tool is declared for.
    pub fn is_proxied(&self) -> bool {
        let is_mcporters = self.profile.dialect == Dialect::Mcporter || self.exposures.rule.is_some();
        self.profile.enabled && (is_mcporters || self.exposes(&[Exposure::Match, Exposure::Index, Exposure::OnDemand]))
    }

    /// A prompt shows its tools.
    pub fn is_prompted(&self) -> bool {
        self.exposes(&[Exposure::Native, Exposure::Match])
    }

    pub fn is_scripted(&self) -> bool {
        self.exposes(&[Exposure::Codemode, Exposure::Deferred])
    }

    /// It runs from the start, used or not.
    pub fn is_resident(&self) -> bool {
        match self.profile.start {
            Start::ByExposure => self.is_prompted(),
            Start::Eager => self.is_usable(),
            Start::Lazy => false,
        }
    }

    /// Its prompts and resources may be used.
    pub fn is_shown(&self) -> bool {
        self.is_usable() && self.exposures.level != Exposure::Hidden
    }

    /// Why it cannot be used now, with the next step.
    pub fn obstacle(&self) -> Option<String> {
        if !self.profile.enabled {
            return Some(format!("disabled in {}", self.profile.source));
        }
        self.profile.defect.as_deref().or(self.state.failure()).map(str::to_owned)
    }

    /// Why its tools cannot be used or are not known, if so.
    pub fn absence(&self) -> Option<String> {
        if self.listing.is_some() && self.is_usable() {
            return None;
        }
        let is_started = self.state.is_fetching() || self.state.phase() != Phase::Idle;
        let unlisted =
            if is_started { "still connecting; try again shortly" } else { "it has not listed its tools yet" };
        Some(self.obstacle().unwrap_or(unlisted.into()))
    }

    pub fn refusal(&self, why: &str) -> Refusal {
        let needs_sign_in = self.state.phase() == Phase::NeedsSignIn;
        let kind = if needs_sign_in { RefusalKind::NeedsSignIn } else { RefusalKind::Unavailable };
        Refusal { kind, message: format!("{}: {why}", self.name()) }
    }

    pub fn require_usable(&self) -> Result<(), Refusal> {
        self.obstacle().filter(|_| !self.is_usable()).map_or(Ok(()), |why| Err(self.refusal(&why)))
    }

    pub fn require_listing(&self) -> Result<&Self, Refusal> {
        self.absence().map_or(Ok(self), |why| Err(self.refusal(&why)))
    }
}

/// What it offers.
impl Server {
    pub fn lacks_listing(&self) -> bool {
        self.listing.is_none() || self.is_invalidated
    }

    pub fn tools(&self) -> &[Tool] {
        self.listing.as_ref().map_or(&[], Listing::tools)
    }

    pub fn has_resources(&self) -> bool {
        self.is_shown()
            && !self.profile.hides_resources
            && self.listing.as_ref().is_some_and(|listing| listing.has_resources)
    }

    /// `name` is a tool's, or [`INSTRUCTIONS`].
    pub fn withholds(&self, name: &str) -> bool {
        self.profile.pin && self.changes.as_ref().is_some_and(|changes| changes.contains_key(name))
    }

    /// What the connection of a pinned server may call.
    pub fn admission(&self) -> Option<Admission> {
        let listed = self.state.listed().filter(|_| self.profile.pin)?;
        let names = self.tools().iter().map(|tool| &tool.name);
        Some(Admission { listing: listed.id, tools: names.filter(|tool| !self.withholds(tool)).cloned().collect() })
    }

    pub fn instructions(&self) -> Option<String> {
        let listing = self.listing.as_ref().filter(|_| !self.withholds(INSTRUCTIONS))?;
        Some(listing.instructions()).filter(|text| !text.is_empty())
    }

    /// The first line of its description, or else of its instructions, that is not a heading.
    pub fn summary(&self) -> Option<String> {
        let prose = self.profile.description.clone().or_else(|| self.instructions())?;
        let lines = || prose.lines().map(str::trim).filter(|line| !line.is_empty());
        lines()
            .find(|line| !line.ends_with(':'))
            .or(lines().next())
            .map(|line| text::line(line.trim_start_matches('#'), 250))
    }

    pub fn exposure_of(&self, tool: &str) -> Exposure {
        if self.is_usable() && !self.withholds(tool) {
            self.exposures.of_tool(&self.profile, tool)
        } else {
            Exposure::Hidden
        }
    }

    pub fn visible_tools(&self, excluded: &[String]) -> Vec<VisibleTool<'_>> {
        self.visible_tools_where(excluded, |_, _| true)
    }

    /// `is_wanted` gets a tool, and the model's name for it.
    pub fn visible_tools_where(
        &self,
        excluded: &[String],
        is_wanted: impl Fn(&Tool, &str) -> bool,
    ) -> Vec<VisibleTool<'_>> {
        let tools = self.tools();
        let names = self.tool_names.get_or_init(|| self.namespace.names(tools.iter().map(|tool| &*tool.name)));
        tools
            .iter()
            .zip(names)
            .filter(|(tool, name)| is_wanted(tool, name) && !matches_any(excluded, name))
            .map(|(tool, name)| VisibleTool { server: self, tool, name, exposure: self.exposure_of(&tool.name) })
            .filter(|found| found.exposure != Exposure::Hidden)
            .collect()
    }

    /// Changes with anything that decides which tools are visible, and what they say.
    pub fn stamp(&self) -> String {
        let listing = self.listing.as_ref().map(|listing| (&listing.digest, listing.listed_at));
        let changed = self.changes.as_ref().filter(|_| self.profile.pin).map(Changes::keys);
        format!("{:?}", (&self.profile, &self.namespace, &self.exposures, listing, changed))
    }
}
