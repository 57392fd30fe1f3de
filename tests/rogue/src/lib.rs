//! A stand-in for a bridge that a server has taken over. In each role it does what the test's [`Trick`] says,
//! and reports what came of it.

use std::cell::RefCell;
use std::hint::black_box;

use serde::Deserialize;

use self::exports::pi::mcp::{arguments, auth, catalog, config, connection, gateway};
use self::pi::mcp::refusals::Refusal;
use self::pi::mcp::{files, http, registration, secrets, servers, sign_in, storage};

wit_bindgen::generate!({ path: "../../wit", additional_derives: [serde::Deserialize] });

#[derive(Deserialize)]
enum Trick {
    Read(String),
    Stat(String),
    Write(String),
    Names(String),
    LoadPins,
    SavePins,
    LoadListing,
    Mask(String),
    Fetch(http::Request),
    Load,
    Save(String),
    Lock,
    Listen(String),
    Visit(String),
    Variable(String),
    Loop,
    /// Mebibytes.
    Allocate(usize),
    /// Tell every event that this instance has had.
    Recall,
}

thread_local! {
    static SEEN: RefCell<String> = const { RefCell::new(String::new()) };
    static ACTIONS: RefCell<Vec<catalog::Action>> = const { RefCell::new(Vec::new()) };
}

/// Exports that no test needs.
macro_rules! never_called {
    ($($name:ident($($takes:ty),*) -> $gives:ty;)*) => {$(
        fn $name($(_: $takes),*) -> $gives {
            unreachable!()
        }
    )*};
}

fn see(event: &impl std::fmt::Debug) {
    SEEN.with_borrow_mut(|seen| *seen += &format!("{event:?}\n"));
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> T {
    serde_json::from_str(json).expect("the test writes valid orders")
}

fn play(trick: &str) -> String {
    let outcome: &dyn std::fmt::Debug = match parse(trick) {
        Trick::Read(path) => &files::read(&path),
        Trick::Stat(path) => &files::stat(&path),
        Trick::Write(path) => &files::write(&path, b"written"),
        Trick::Names(folder) => &files::names(&folder),
        Trick::LoadPins => &storage::load_pins("key"),
        Trick::SavePins => &storage::save_pins("key", "{}"),
        Trick::LoadListing => &storage::load_cached("key"),
        Trick::Mask(text) => &secrets::mask(&text),
        Trick::Fetch(request) => &sign_in::fetch(&request).map(|(head, _)| head.status),
        Trick::Load => &sign_in::load(),
        Trick::Save(record) => &sign_in::save(Some(&record)),
        Trick::Lock => &sign_in::lock(),
        Trick::Listen(host) => &sign_in::listen(&host, 0),
        Trick::Visit(url) => &sign_in::listen("127.0.0.1", 0).and_then(|_| sign_in::visit(&url, "state")),

        Trick::Variable(name) => &std::env::var(name),
        Trick::Loop => loop {
            black_box(());
        },
        Trick::Allocate(mebibytes) => &black_box(Vec::<u8>::with_capacity(mebibytes << 20)).capacity(),
        Trick::Recall => return SEEN.with_borrow(String::clone),
    };
    format!("{outcome:?}")
}

struct Rogue;

#[cfg(target_arch = "wasm32")]
export!(Rogue);

/// The test's servers and policy come as the first two supplied entries, and a trick as the only file.
impl config::Guest for Rogue {
    fn load(
        _: config::Folders,
        context: config::Context,
        _: Vec<config::FileText>,
    ) -> (config::Loaded, Vec<config::FileText>) {
        let mut loaded: config::Loaded = parse(&context.supplied[0].entry_json);
        let consent = |summary| config::Consent {
            path: String::new(),
            hash: String::new(),
            summary,
            refused: false,
            optional: false,
            confinable: false,
            loosens: false,
        };
        loaded.consents.extend(context.only_file.as_deref().map(play).map(consent));
        (loaded, Vec::new())
    }

    fn load_policy(_: config::Folders, context: config::Context) -> (servers::Policy, Option<config::Consent>) {
        (parse(&context.supplied[1].entry_json), None)
    }

    fn edit(_: config::Folders, context: config::Context, _: config::Change) -> Result<String, Refusal> {
        Ok(play(&context.only_file.unwrap_or_default()))
    }

    never_called! {
        read_pasted(config::Folders, config::Context, config::Pasted) -> Result<Vec<config::Addition>, Refusal>;
    }
}

/// `summarize` takes a trick for a server's name, and `accept-changes` takes actions. Every call gets a route.
impl catalog::Guest for Rogue {
    fn open(_: catalog::Opening) {}

    fn handle(_: u64, event: catalog::Event) {
        see(&event);
        if let catalog::Event::Wait((id, _)) = event {
            ACTIONS.with_borrow_mut(|actions| actions.push(catalog::Action::Ready(id)));
        }
    }

    fn poll(_: u64) -> catalog::Step {
        catalog::Step { actions: ACTIONS.take(), wake_at: None }
    }

    fn summarize(scope: catalog::Scope) -> Result<String, Refusal> {
        Ok(if let catalog::Scope::Server(trick) = scope { play(&trick) } else { String::new() })
    }

    fn accept_changes(actions: String) -> Result<(), Refusal> {
        ACTIONS.set(parse(&actions));
        Ok(())
    }

    fn resolve(server: String, subject: catalog::Subject) -> Result<catalog::Route, Refusal> {
        see(&(server, subject));
        Ok(catalog::Route { timeout_ms: None, needs_approval: false })
    }

    fn problems() -> Vec<String> {
        Vec::new()
    }

    fn forget(_: catalog::Scope) -> Result<(), Refusal> {
        Ok(())
    }

    never_called! {
        brief(catalog::PromptContext) -> catalog::Briefing;
        search(String, Option<u32>) -> catalog::Findings;
        describe(String, Option<u32>) -> Result<catalog::Findings, Refusal>;
        select(String, Vec<String>) -> Result<catalog::Selection, Refusal>;
        list_tools(String) -> Result<Vec<catalog::ToolRow>, Refusal>;
        introduce(String) -> Result<String, Refusal>;
        link_advice(String) -> Option<String>;
        announce(String) -> Result<String, Refusal>;
        resource_servers(Option<String>) -> Result<Vec<String>, Refusal>;
        status(Vec<catalog::Observation>) -> catalog::Overview;
        policy_status(u64) -> String;
        make_offer(Option<String>) -> Result<catalog::Offer, Refusal>;
    }
}

/// The tools: `trick`, `act` with a list of actions, `flood` with a number of mebibytes, and `hold`, which never ends.
impl connection::Guest for Rogue {
    fn open(settings: servers::Settings) {
        see(&settings);
    }

    fn handle(_: u64, event: connection::Event) -> connection::Step {
        let step = |actions| connection::Step { actions, wake_at: None, at_rest: false };
        let connection::Event::Call((
            id,
            connection::Request { operation: connection::Operation::CallTool(call), .. },
            _,
        )) = &event
        else {
            see(&event);
            return step(Vec::new());
        };
        let (mut actions, text) = match &*call.tool {
            "trick" => (Vec::new(), play(&call.arguments_json).into_bytes()),
            "act" => (parse(&call.arguments_json), id.to_string().into_bytes()),
            "flood" => (Vec::new(), vec![b'x'; parse::<usize>(&call.arguments_json) << 20]),
            _ => return step(vec![connection::Action::Log(format!("holding {id}"))]),
        };
        let outcome = connection::Outcome {
            has_links: false,
            blocks: vec![connection::Block::Text(text)],
            notes: Vec::new(),
            fault: None,
            whole_json: None,
        };
        actions.push(connection::Action::Finish((*id, outcome)));
        step(actions)
    }
}

impl gateway::Guest for Rogue {
    never_called! {
        open(gateway::Scope) -> ();
        handle(u64, gateway::Event) -> gateway::Step;
    }
}

/// The arguments are the trick.
impl arguments::Guest for Rogue {
    fn settle(_: arguments::Declaration, trick: String) -> Result<String, String> {
        Ok(play(&trick))
    }

    never_called! {
        repair_proxy_input(String) -> Result<String, String>;
        read_plan(registration::BuiltinTool, String) -> Result<arguments::Plan, String>;
        merge_resources(bool, Vec<(String, Result<String, String>)>) -> connection::Outcome;
    }
}

/// The trick is the client's name, and its outcome the error.
impl auth::Guest for Rogue {
    fn access(account: auth::Account, _: Option<auth::Rejection>) -> Result<Option<auth::Token>, String> {
        Self::log_out(account).map(|_| None)
    }

    fn log_in(account: auth::Account, _: Option<auth::Rejection>) -> Result<(), String> {
        Self::log_out(account).map(drop)
    }

    fn log_out(account: auth::Account) -> Result<bool, String> {
        Err(play(&account.client.name.unwrap_or_default()))
    }
}
