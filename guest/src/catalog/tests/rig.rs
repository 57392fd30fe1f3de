//! The catalog with storage in memory and a simulated clock.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::{Value, json};

use crate::catalog::Catalog;
use crate::catalog::storage::Storage;
use crate::config::default_policy;
use crate::wit::catalog::{Action, Briefing, Event, Need, Opening, PromptContext, Reader};
use crate::wit::registration::{Notice, Tool};
use crate::wit::reports::{Command, Listing, Phase, Report, Status};
use crate::wit::servers::{Dialect, Exposure, Inventory, Profile, Start, Surface};
use crate::wit::storage::Pins;
use crate::{json, listing};

#[derive(Clone, Default)]
pub struct Memory {
    pub listings: Rc<RefCell<BTreeMap<String, String>>>,
    pins: Rc<RefCell<BTreeMap<String, String>>>,
}

impl Storage for Memory {
    fn load_cached(&self, key: &str) -> Option<String> {
        self.listings.borrow().get(key).cloned()
    }

    fn save_cached(&self, key: &str, record: Option<&str>) {
        let mut listings = self.listings.borrow_mut();
        listings.remove(key);
        listings.extend(record.map(|record| (key.to_owned(), record.to_owned())));
    }

    fn clear_cache(&self) {
        self.listings.take();
    }

    fn load_pins(&self, key: &str) -> Pins {
        self.pins.borrow().get(key).cloned().map_or(Pins::Absent, Pins::Stored)
    }

    fn save_pins(&self, key: &str, json: &str) {
        self.pins.borrow_mut().insert(key.to_owned(), json.to_owned());
    }
}

pub struct Rig {
    pub catalog: Catalog,
    pub storage: Memory,
    pub commands: Vec<(String, Command)>,
    pub tools: BTreeMap<String, Tool>,
    pub registrations: usize,
    pub warnings: Vec<String>,
    /// The last wait is over.
    pub is_ready: bool,
    now: u64,
    wake_at: Option<u64>,
}

pub fn profile(name: &str, exposure: Exposure) -> Profile {
    Profile {
        name: name.into(),
        dialect: Dialect::Mcporter,
        source: "file".into(),
        in_project: false,
        summary: String::new(),
        description: None,
        enabled: true,
        defect: None,
        fingerprint: "1".into(),
        exposure: Some(exposure),
        tool_exposure: Vec::new(),
        allowed: None,
        blocked: Vec::new(),
        needing_approval: Vec::new(),
        hides_resources: false,
        start: Start::ByExposure,
        keep_alive: false,
        has_timeout: false,
        slow_start_ms: None,
        pin: false,
        sandbox: None,
        can_sign_in: false,
        notes: Vec::new(),
    }
}

pub fn tracker() -> Value {
    json!([
        { "name": "create_issue", "description": "Create a new issue in a team" },
        { "name": "list_issues", "description": "List the issues that match a filter" },
        { "name": "delete_project", "description": "Delete a project and all its work" },
    ])
}

/// As a connection would report these definitions.
pub fn listing_of(tools: &Value) -> Listing {
    Listing {
        id: 1,
        digest: tools.to_string(),
        tools: listing::read_tools(json::items(tools).iter().map(Value::to_string)),
        prompts: Vec::new(),
        has_resources: false,
        instructions: String::new(),
        stateless: false,
        ttl_ms: None,
        is_partial: false,
        warnings: Vec::new(),
    }
}

impl Rig {
    pub fn new(profiles: Vec<Profile>) -> Self {
        Self::resume(profiles, Memory::default(), 0)
    }

    pub fn resume(profiles: Vec<Profile>, storage: Memory, now: u64) -> Self {
        let opening = Opening { excluded: vec![], surface: Surface::Pi, reader: Reader::Model, registers_tools: true };
        let catalog = Catalog::new(opening, Box::new(storage.clone()));
        let (commands, tools, warnings, files, problems, notes) = Default::default();
        let mut rig =
            Self { catalog, storage, commands, tools, registrations: 0, warnings, is_ready: false, now, wake_at: None };
        let inventory = Inventory { profiles, files, problems, notes, auto_enable_codemode: true };
        rig.handle(Event::Configure((inventory, default_policy())));
        rig.handle(Event::Begin);
        rig
    }

    pub fn handle(&mut self, event: Event) {
        self.catalog.handle(self.now, event);
        self.poll();
    }

    pub fn poll(&mut self) {
        let step = self.catalog.poll(self.now);
        self.wake_at = step.wake_at;
        for action in step.actions {
            match action {
                Action::Command(command) => self.commands.extend((command.1 != Command::Release).then_some(command)),
                Action::Ready(_) => self.is_ready = true,
                Action::Notify(Notice::Warning(text)) => self.warnings.push(text),
                Action::Notify(Notice::Update(update)) => {
                    self.registrations += update.tools.len();
                    self.tools.retain(|name, _| !update.withdrawn.contains(name));
                    self.tools.extend(update.tools.into_iter().map(|tool| (tool.name.clone(), tool)));
                }
                _ => {}
            }
        }
    }

    pub fn wait(&mut self, ms: u64) {
        let until = self.now + ms;
        while let Some(at) = self.wake_at.filter(|&at| at <= until) {
            self.now = at;
            self.poll();
        }
        self.now = until;
    }

    pub fn status(&mut self, server: &str, phase: Phase, detail: &str) {
        self.handle(Event::Report((server.into(), Report::Status(Status { phase, detail: detail.into() }))));
    }

    pub fn list(&mut self, server: &str, tools: Value) {
        self.handle(Event::Report((server.into(), Report::Listing(listing_of(&tools)))));
        self.status(server, Phase::Connected, "");
    }

    /// Whether it is met at once.
    pub fn need(&mut self, need: Need) -> bool {
        self.is_ready = false;
        self.handle(Event::Wait((0, need)));
        self.is_ready
    }

    /// `None` if the prompt has to wait.
    pub fn turn(&mut self, prompt: &str, proxy_active: bool) -> Option<Briefing> {
        let context = PromptContext { prompt: prompt.into(), proxy_active, namespaces_listed: false };
        self.need(Need::Prompt).then(|| self.catalog.brief(&context))
    }

    pub fn hits(&mut self, query: &str) -> Vec<String> {
        self.catalog.search(query, None).tools.into_iter().map(|tool| tool.name).collect()
    }

    pub fn declared(&self) -> Vec<&str> {
        self.tools.values().filter(|tool| tool.declared && tool.name != "mcporter").map(|tool| &*tool.name).collect()
    }
}
