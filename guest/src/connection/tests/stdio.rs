//! A connection against a scripted process and a simulated clock.

use serde_json::{Value, json};

use super::settings;
use super::simulation::{Scripted, Simulation};
use crate::wit::connection::{Action, Block, Event, Fault, Operation, Outcome, Preparation, Request, ToolCall};
use crate::wit::dialogs::Answer;
use crate::wit::process::{Exit, ProcessCommand, ProcessEvent};
use crate::wit::reports::{Command, Listing, Phase, Report, Status};
use crate::wit::servers::{Settings, Transport};

/// Gives the result for a method and its parameters, an error with a `code`, or `None` to stay silent.
type Script = Box<dyn Fn(&str, &Value) -> Option<Value>>;

struct Rig {
    simulation: Simulation,
    script: Script,
    /// The process exits as soon as it starts.
    is_broken: bool,
    spawned_at: Vec<u64>,
    is_running: bool,
    sent: Vec<Value>,
    outcomes: Vec<Outcome>,
    question: Option<u64>,
    status: Option<Status>,
    listing: Option<Listing>,
}

fn usual(method: &str, params: &Value) -> Option<Value> {
    match method {
        "initialize" => Some(json!({ "protocolVersion": "2025-11-25", "capabilities": { "tools": {} } })),
        "tools/list" => Some(json!({ "tools": [{ "name": "quick" }, { "name": "slow" }] })),
        _ => (params["name"] == "quick").then(|| json!({ "content": [] })),
    }
}

fn names(listing: &Listing) -> Vec<&str> {
    listing.tools.iter().map(|tool| tool.name.as_str()).collect()
}

fn exited() -> Event {
    Event::Process(ProcessEvent::Exited(Exit { status: "status 1".into(), stderr_tail: String::new() }))
}

fn stdout(mut message: Value) -> Event {
    message["jsonrpc"] = json!("2.0");
    Event::Process(ProcessEvent::Stdout(format!("{message}\n").into_bytes()))
}

impl Scripted for Rig {
    fn simulation(&mut self) -> &mut Simulation {
        &mut self.simulation
    }

    fn dispatch(&mut self, action: Action) -> Option<Event> {
        match action {
            Action::Process(ProcessCommand::Spawn) => {
                self.spawned_at.push(self.simulation.now);
                self.is_running = true;
                return self.is_broken.then(exited);
            }
            Action::Process(ProcessCommand::Write(bytes)) if !self.is_broken => {
                let message: Value = serde_json::from_slice(&bytes).unwrap();
                self.sent.push(message.clone());
                let result = (self.script)(message["method"].as_str()?, &message["params"])?;
                let member = if result.get("code").is_some() { "error" } else { "result" };
                return Some(stdout(json!({ "id": message.get("id")?, member: result })));
            }
            Action::Process(ProcessCommand::Stop) => self.is_running = false,
            Action::Finish((_, outcome)) => self.outcomes.push(outcome),
            Action::Ask((id, _)) => self.question = Some(id),
            Action::Report(Report::Status(status)) => self.status = Some(status),
            Action::Report(Report::Listing(listing)) => self.listing = Some(listing),
            _ => {}
        }
        None
    }
}

impl Rig {
    fn new(idle_ms: Option<u32>, script: impl Fn(&str, &Value) -> Option<Value> + 'static) -> Self {
        let settings = Settings { idle_ms, ..settings(Transport::Stdio) };
        let mut rig = Self {
            simulation: Simulation::new(settings),
            script: Box::new(script),
            is_broken: false,
            spawned_at: Vec::new(),
            is_running: false,
            sent: Vec::new(),
            outcomes: Vec::new(),
            question: None,
            status: None,
            listing: None,
        };
        rig.handle(Event::Command(Command::Connect));
        rig
    }

    fn call(&mut self, tool: &str) {
        let call = ToolCall { tool: tool.into(), arguments_json: "{}".into(), preparation: Preparation::Settled };
        let request = Request { operation: Operation::CallTool(call), timeout_ms: None, whole: false };
        self.handle(Event::Call((self.sent.len() as u64, request, None)));
    }

    fn count(&self, method: &str) -> usize {
        self.sent.iter().filter(|message| message["method"] == method).count()
    }

    fn phase(&self) -> Phase {
        self.status.as_ref().unwrap().phase
    }

    fn last_outcome(&self) -> Option<(Option<Fault>, String)> {
        let outcome = self.outcomes.last()?;
        let Block::Text(text) = &outcome.blocks[0] else { panic!("not text") };
        Some((outcome.fault, String::from_utf8_lossy(text).into_owned()))
    }
}

#[test]
fn a_dead_server_is_retried_after_1_2_4_8_and_15_seconds_and_then_left() {
    let mut rig = Rig::new(None, usual);
    rig.is_broken = true;
    rig.handle(exited());
    rig.wait(600_000);
    assert_eq!(rig.spawned_at, [0, 1000, 3000, 7000, 15_000, 30_000]);
    assert_eq!(rig.phase(), Phase::Failed);

    rig.is_broken = false;
    rig.call("quick");
    assert_eq!(rig.last_outcome().unwrap().0, None);
}

#[test]
fn a_call_is_not_resent_after_a_crash() {
    let mut rig = Rig::new(None, usual);
    rig.call("slow");
    rig.handle(exited());
    rig.wait(5000);
    let (fault, text) = rig.last_outcome().unwrap();
    assert_eq!((fault, rig.phase(), rig.count("tools/call")), (Some(Fault::Unavailable), Phase::Connected, 1));
    assert!(text.contains("outcome is unknown"), "{text}");
}

#[test]
fn a_call_waits_30_seconds_for_a_server_that_is_connecting() {
    let mut rig = Rig::new(None, |_, _| None);
    rig.call("quick");
    rig.wait(29_999);
    assert_eq!(rig.last_outcome(), None);
    rig.wait(1);
    assert_eq!(rig.last_outcome().unwrap().0, Some(Fault::Timeout));
}

#[test]
fn the_timeout_stands_still_while_the_user_answers() {
    let mut rig = Rig::new(None, usual);
    rig.call("slow");
    rig.handle(stdout(json!({ "id": "q", "method": "elicitation/create", "params": { "message": "Go on?" } })));
    rig.wait(1_000_000);
    rig.handle(Event::Answer((rig.question.unwrap(), Answer::Text("Accept".into()))));
    assert_eq!(rig.sent.last().unwrap()["result"]["action"], "accept");
    rig.wait(59_999);
    assert_eq!(rig.last_outcome(), None);
    rig.wait(1);
    assert_eq!((rig.last_outcome().unwrap().0, rig.count("notifications/cancelled")), (Some(Fault::Timeout), 1));
}

#[test]
fn a_released_server_stops_unless_it_has_served_a_call() {
    for has_served in [false, true] {
        let mut rig = Rig::new(None, usual);
        if has_served {
            rig.call("quick");
        }
        rig.handle(Event::Command(Command::Release));
        rig.wait(3_600_000);
        assert_eq!(rig.is_running, has_served);
    }
}

#[test]
fn an_idle_limit_stops_the_server_between_calls_and_never_during_one() {
    let mut rig = Rig::new(Some(10_000), usual);
    rig.call("slow");
    rig.wait(69_999);
    assert!(rig.is_running);
    rig.wait(1);
    assert_eq!((rig.is_running, rig.phase()), (false, Phase::Idle));
}

#[test]
fn a_storm_of_changes_costs_few_listings_and_the_last_change_is_seen() {
    let mut rig = Rig::new(None, usual);
    for _ in 0..10_000 {
        rig.wait(1);
        rig.handle(stdout(json!({ "method": "notifications/tools/list_changed" })));
    }
    rig.script = Box::new(|_, _| Some(json!({ "tools": [{ "name": "last" }] })));
    rig.wait(60_000);
    assert!(rig.count("tools/list") < 10, "{} listings", rig.count("tools/list"));
    assert_eq!(names(&rig.listing.unwrap()), ["last"]);
}

#[test]
fn lists_pass_at_each_limit_and_fail_just_past_it() {
    let listed = |pages: usize, each: usize| {
        let rig = Rig::new(None, move |method, params| {
            let page: usize = params["cursor"].as_str().map_or(0, |cursor| cursor.parse().unwrap());
            let tools: Vec<_> = (0..each).map(|i| json!({ "name": format!("{page}-{i}") })).collect();
            let listing = json!({ "tools": tools, "nextCursor": (page + 1 < pages).then(|| (page + 1).to_string()) });
            if method == "tools/list" { Some(listing) } else { usual(method, params) }
        });
        rig.status.unwrap().detail
    };
    assert_eq!(listed(1000, 10), "");
    assert!(listed(1001, 1).contains("1,000 pages"));
    assert!(listed(1, 10_001).contains("10,000 tools"));
}

#[test]
fn a_question_left_over_from_one_call_does_not_hold_the_next() {
    let mut rig = Rig::new(None, usual);
    rig.handle(stdout(json!({ "id": "q", "method": "elicitation/create", "params": {} })));
    rig.call("slow");
    rig.wait(60_000);
    assert_eq!(rig.last_outcome().unwrap().0, Some(Fault::Timeout));
}

#[test]
fn prompts_that_never_come_hold_up_the_tools_only_briefly() {
    let greeting = json!({ "capabilities": { "tools": {}, "prompts": {} } });
    let mut rig = Rig::new(
        None,
        move |method, params| if method == "initialize" { Some(greeting.clone()) } else { usual(method, params) },
    );
    rig.wait(2000);
    assert!(rig.listing.unwrap().warnings[0].starts_with("its prompts could not be listed"));
}

#[test]
fn an_error_on_a_later_page_keeps_the_pages_before_it_and_what_was_listed_earlier() {
    for code in [-32603, -32602] {
        let broken = move |method: &str, params: &Value| match (method, params["cursor"].as_str()) {
            ("tools/list", None) => Some(json!({ "tools": [{ "name": "first" }], "nextCursor": "2" })),
            ("tools/list", Some(_)) => Some(json!({ "code": code, "message": "no page 2" })),
            _ => usual(method, params),
        };
        let listing = Rig::new(None, broken).listing.unwrap();
        assert_eq!(names(&listing), ["first"]);
        assert!(listing.is_partial && listing.warnings[0].contains("no page 2"), "{listing:?}");

        let mut rig = Rig::new(None, usual);
        rig.script = Box::new(broken);
        rig.handle(Event::Command(Command::Refresh));
        assert_eq!(names(&rig.listing.unwrap()), ["first", "quick", "slow"]);
    }
}

#[test]
fn a_tool_for_an_apps_page_alone_is_not_listed() {
    let tool = |name: &str, audiences: &[&str]| json!({ "name": name, "_meta": { "ui": { "visibility": audiences } } });
    let shared = tool("shared", &["model", "app"]);
    let tools = json!({ "tools": [tool("poll", &["app"]), shared] });
    let rig = Rig::new(
        None,
        move |method, params| if method == "tools/list" { Some(tools.clone()) } else { usual(method, params) },
    );
    assert_eq!(names(&rig.listing.unwrap()), [&shared["name"]]);
}

#[test]
fn a_crash_is_blamed_only_on_a_variable_that_it_may_concern() {
    let advice = |stderr: &str| {
        let mut rig = Rig::new(None, usual);
        rig.handle(Event::Process(ProcessEvent::Exited(Exit {
            status: "status 1".into(),
            stderr_tail: stderr.into(),
        })));
        rig.status
            .unwrap()
            .detail
            .split_once("\"inheritEnv\": ")
            .map(|(_, rest)| rest.split(' ').next().unwrap().to_owned())
    };
    assert_eq!(advice("Error: set OPENAI_API_KEY").unwrap(), r#"["OPENAI_API_KEY"]"#);
    assert_eq!(advice("401 Bad credentials").unwrap(), r#"["GITHUB_TOKEN"]"#);
    for unrelated in ["", "SyntaxError: Unexpected token '}'", "MY_GITHUB_TOKENS is not a function"] {
        assert_eq!(advice(unrelated), None, "{unrelated}");
    }
}

#[test]
fn rounds_that_carry_only_state_are_paced_and_end_at_the_timeout() {
    let mut rig = Rig::new(None, |method, params| match method {
        "initialize" => Some(json!({ "code": -32601, "message": "stateless" })),
        "server/discover" => Some(json!({ "capabilities": { "tools": {} } })),
        "tools/call" => Some(json!({ "resultType": "input_required", "requestState": "busy" })),
        _ => usual(method, params),
    });
    rig.call("quick");
    let rounds = |rig: &Rig| rig.count("tools/call");
    assert_eq!(rounds(&rig), 1);
    rig.wait(59_000);
    assert!(rig.outcomes.is_empty() && (30..40).contains(&rounds(&rig)), "{}", rounds(&rig));
    rig.wait(5000);
    assert_eq!(rig.outcomes[0].fault, Some(Fault::Timeout));
}

#[test]
fn after_three_refusals_a_server_gets_no_dialog_until_it_is_called() {
    let mut rig = Rig::new(None, usual);
    let asks = |rig: &mut Rig| {
        let params = json!({ "mode": "url", "url": "https://a.example" });
        rig.handle(stdout(json!({ "id": "q", "method": "elicitation/create", "params": params })));
        rig.question.take().map(|id| rig.handle(Event::Answer((id, Answer::Dismissed)))).is_some()
    };
    assert_eq!([(); 5].map(|()| asks(&mut rig)), [true, true, true, false, false]);
    rig.call("quick");
    assert!(asks(&mut rig));
}

#[test]
fn calls_with_large_arguments_wait_their_turn() {
    let mut rig = Rig::new(None, usual);
    let arguments_json = json!({ "text": "x".repeat(12 << 20) }).to_string();
    for id in 0..4 {
        let call =
            ToolCall { tool: "slow".into(), arguments_json: arguments_json.clone(), preparation: Preparation::Settled };
        rig.handle(Event::Call((
            id,
            Request { operation: Operation::CallTool(call), timeout_ms: None, whole: false },
            None,
        )));
    }
    assert_eq!(rig.count("tools/call"), 2);
    rig.handle(Event::Cancel(2));
    rig.handle(Event::Cancel(0));
    assert_eq!((rig.count("tools/call"), rig.outcomes.len()), (3, 0));
}
