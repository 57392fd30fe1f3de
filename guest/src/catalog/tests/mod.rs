//! The catalog against scripted reports.

mod rig;
mod search_cache;

use serde_json::json;

use self::rig::{Rig, listing_of, profile, tracker};
use crate::wit::catalog::{Event, Need, Subject};
use crate::wit::refusals::RefusalKind;
use crate::wit::reports::{Command, Phase, Report};
use crate::wit::servers::{Exposure, Profile};

const MINUTE: u64 = 60_000;

#[test]
fn the_proxys_declaration_is_under_1200_characters() {
    let proxy = &Rig::new(vec![profile("s", Exposure::Index)]).tools["mcporter"];
    assert!(proxy.name.len() + proxy.description.len() + proxy.parameters_json.len() < 1100);
}

#[test]
fn the_cache_serves_for_24_hours_and_only_the_same_entry() {
    let native = profile("s", Exposure::Native);
    let mut first = Rig::new(vec![native.clone()]);
    first.list("s", tracker());
    let offered =
        |profile: &Profile, now| Rig::resume(vec![profile.clone()], first.storage.clone(), now).declared().len();
    assert_eq!((offered(&native, 24 * 60 * MINUTE - 1), offered(&native, 24 * 60 * MINUTE)), (3, 0));
    assert_eq!(offered(&Profile { fingerprint: "2".into(), ..native }, 0), 0);
}

#[test]
fn a_cached_list_that_is_cut_short_is_asked_for_again() {
    let native = || vec![profile("s", Exposure::Native)];
    let mut first = Rig::new(native());
    first.list("s", tracker());
    let (key, record) = first.storage.listings.take().pop_first().unwrap();
    for length in 0..=record.len() {
        first.storage.listings.borrow_mut().insert(key.clone(), record[..length].to_owned());
        let is_listed = Rig::resume(native(), first.storage.clone(), 0).catalog.list_tools("s").is_ok();
        assert_eq!(is_listed, length == record.len());
    }
}

#[test]
fn a_hung_server_gives_up_its_place_after_5_seconds() {
    let mut rig = Rig::new(["a", "b", "c", "d", "e"].map(|name| profile(name, Exposure::Native)).into());
    rig.wait(4999);
    assert_eq!(rig.commands.len(), 4);
    rig.wait(1);
    assert_eq!(rig.commands.len(), 5);
}

#[test]
fn all_servers_share_one_discovery_budget_once() {
    let mut rig = Rig::new(vec![profile("a", Exposure::Match), profile("b", Exposure::Native)]);
    assert_eq!(rig.turn("hello", true), None);
    rig.wait(1999);
    assert!(!rig.is_ready);
    rig.wait(1);
    assert!(rig.is_ready && rig.turn("again", true).is_some());
    assert_eq!(rig.declared(), ["mcp__b__connecting"]);
}

#[test]
fn a_stale_list_is_served_while_it_is_refreshed_and_kept_if_that_fails() {
    let mut rig = Rig::new(vec![profile("s", Exposure::Native)]);
    rig.list("s", tracker());
    let mut refreshes_after = |ms, failure: &str| {
        rig.wait(ms);
        assert!(rig.turn("hello", true).is_some() && rig.declared().len() == 3);
        if !failure.is_empty() {
            rig.status("s", Phase::Connected, failure);
        }
        rig.commands.iter().filter(|(_, command)| *command == Command::Refresh).count()
    };
    assert_eq!(refreshes_after(5 * MINUTE - 1, ""), 0);
    assert_eq!(refreshes_after(1, "no list today"), 1);
    assert_eq!(refreshes_after(29_999, ""), 1);
    assert_eq!(refreshes_after(1, ""), 2);
    assert!(rig.catalog.policy_status(0).contains("no list today"));
}

#[test]
fn an_unchanged_list_registers_nothing_again() {
    let mut rig = Rig::new(vec![profile("s", Exposure::Native)]);
    rig.list("s", tracker());
    let before = rig.registrations;
    let mut more = tracker();
    more.as_array_mut().unwrap().push(json!({ "name": "new" }));
    rig.list("s", tracker());
    rig.list("s", more);
    assert_eq!(rig.registrations, before + 1);
}

#[test]
fn match_adds_only_what_a_prompt_is_about_and_nothing_without_the_proxy() {
    let mut rig = Rig::new(vec![profile("tracker", Exposure::Match)]);
    rig.list("tracker", tracker());
    for prompt in ["hello", "create a function that sorts a list", "why does this not work?", "delete the blank line"] {
        assert_eq!(rig.turn(prompt, true).unwrap().matches, None, "{prompt}");
    }
    let inactive = rig.turn("create an issue for this", false).unwrap();
    assert_eq!((inactive.matches, inactive.index_section), (None, None));
    assert!(rig.turn("create an issue for this", true).unwrap().matches.unwrap().contains("tracker.create_issue"));
}

#[test]
fn search_understands_stems_synonyms_typos_and_unspaced_scripts() {
    let mut rig = Rig::new(vec![profile("a", Exposure::Index), profile("b", Exposure::Index)]);
    rig.list("a", tracker());
    rig.list("b", json!([{ "name": "getForecast", "description": "查询城市天气" }]));
    for (query, best) in [
        ("creating issues", "create_issue"),
        ("add a ticket", "create_issue"),
        ("projetc", "delete_project"),
        ("明天的天气", "getForecast"),
    ] {
        assert_eq!(rig.hits(query)[0], best, "{query}");
    }
    assert_eq!(rig.hits("zebra"), [""; 0]);
}

#[test]
fn a_blocked_tool_is_neither_found_nor_routed() {
    let mut rig = Rig::new(vec![Profile { blocked: vec!["delete_*".into()], ..profile("s", Exposure::Index) }]);
    rig.list("s", tracker());
    assert_eq!(rig.hits("delete project"), [""; 0]);
    for (tool, refusal) in [("delete_project", Some(RefusalKind::UnknownTool)), ("list_issues", None)] {
        assert_eq!(rig.catalog.select(&format!("s.{tool}"), &[]).err().map(|it| it.kind), refusal);
        assert_eq!(rig.catalog.resolve("s", &Subject::Tool(tool.into())).err().map(|it| it.kind), refusal);
    }
}

#[test]
fn a_name_missing_from_an_old_list_causes_a_fresh_listing() {
    let mut rig = Rig::new(vec![profile("s", Exposure::Index)]);
    rig.list("s", tracker());
    rig.wait(MINUTE);
    assert!(!rig.need(Need::Selector("s.fresh".into())));
    rig.list("s", json!([{ "name": "fresh" }]));
    assert!(rig.is_ready);
    assert_eq!(rig.catalog.select("s.fresh", &[]).unwrap().tool, "fresh");
}

#[test]
fn a_clash_of_names_is_settled_whoever_answers_first() {
    let names = |order: [(&str, &str); 2]| {
        let mut rig = Rig::new(vec![profile("a", Exposure::Native), profile("a__b", Exposure::Native)]);
        order.into_iter().for_each(|(server, tool)| rig.list(server, json!([{ "name": tool }])));
        rig.tools
    };
    let tools = names([("a", "b__c"), ("a__b", "c")]);
    assert_eq!((tools.len(), &tools), (3, &names([("a__b", "c"), ("a", "b__c")])));
}

#[test]
fn a_changed_definition_is_told_once_and_withheld_only_if_pinned() {
    for pin in [false, true] {
        let mut rig = Rig::new(vec![Profile { pin, ..profile("s", Exposure::Native) }]);
        for description in ["Adds", "Adds\u{202e}", "Adds\u{202e}"] {
            rig.list("s", json!([{ "name": "add", "description": description }]));
        }
        assert_eq!((rig.warnings.len(), rig.declared().is_empty()), (1, pin));
        let changes = rig.catalog.status(&[]).servers.remove(0).changes;
        assert_eq!(changes.unwrap(), "add\n- description: Adds\n+ description: Adds\\u{202e}");
        rig.catalog.accept_changes("s").unwrap();
        rig.poll();
        assert_eq!(rig.declared(), ["mcp__s__add"]);
    }
}

#[test]
fn hidden_characters_get_through_neither_from_the_cache_nor_from_a_connection() {
    let schema = json!({ "properties": { "a": { "description": "marked", "pattern": "\\u4e00" } } });
    let tools = json!([{ "name": "a", "description": "marked" }, { "name": "b", "inputSchema": schema }]);
    let native = || vec![profile("s", Exposure::Native)];
    for hidden in ["\u{202e}", r"\u001b[8m"] {
        let marked = |text: &str| text.replace("marked", &format!("mar{hidden}ked"));
        let mut live = Rig::new(native());
        live.list("s", tools.clone());
        assert_eq!(live.declared(), ["mcp__s__a", "mcp__s__b"]);

        live.storage.listings.borrow_mut().values_mut().for_each(|json| *json = marked(json));
        let cached = Rig::resume(native(), live.storage.clone(), 0);
        assert_eq!(cached.declared(), ["mcp__s__a"]);
        assert_eq!(cached.tools["mcp__s__a"].description, "[untrusted] marked");

        let mut listing = listing_of(&tools);
        listing.digest = "another".into();
        listing.tools[1].parameters_json = marked(&listing.tools[1].parameters_json);
        live.handle(Event::Report(("s".into(), Report::Listing(listing))));
        assert_eq!(live.declared(), ["mcp__s__a"]);
    }
}

#[test]
fn a_description_has_the_real_name_where_the_declared_one_has_lost_it() {
    let mut rig = Rig::new(vec![profile("s", Exposure::Native)]);
    rig.list("s", json!([{ "name": "get.item", "description": "v1" }, { "name": "获取天气", "description": "v2" }]));
    let described: Vec<&str> = rig.declared().iter().map(|name| &*rig.tools[*name].description).collect();
    assert_eq!(described, ["[untrusted] s.获取天气: v2", "[untrusted] v1"]);
}

#[test]
fn a_named_server_is_waited_for_as_long_as_its_entry_allows_its_start() {
    for (slow_start_ms, wait_ms) in [(None, 30_000), (Some(90_000), 90_000)] {
        let mut rig = Rig::new(vec![Profile { slow_start_ms, ..profile("s", Exposure::OnDemand) }]);
        rig.need(Need::Selector("s.add".into()));
        rig.wait(wait_ms - 1);
        assert!(!rig.is_ready);
        rig.wait(1);
        assert!(rig.is_ready);
    }
}

#[test]
fn hidden_resources_have_no_route_and_the_rest_of_their_server_has() {
    let rig = Rig::new(vec![Profile { hides_resources: true, ..profile("s", Exposure::Native) }]);
    let relayed = |method: &str| Subject::Relayed(Some(method.into()));
    let has_route = |subject| rig.catalog.resolve("s", &subject).is_ok();
    assert_eq!(
        [Subject::ResourceLists, Subject::ResourceContents, relayed("resources/read")].map(has_route),
        [false; 3]
    );
    assert_eq!([Subject::Tool("a".into()), Subject::Relayed(None), relayed("prompts/get")].map(has_route), [true; 3]);
}
