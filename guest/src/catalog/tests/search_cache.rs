//! The search index that a later run finds in the cache.

use serde_json::{Value, json};

use super::rig::{Memory, Rig, profile};
use crate::wit::servers::{Exposure, Profile};

fn many_tools(description: &str) -> Value {
    (0..120).map(|n| json!({ "name": format!("tool_{n}"), "description": format!("{description} {n}") })).collect()
}

fn stored_index(storage: &Memory) -> (String, String) {
    storage.listings.borrow().clone().into_iter().find(|(key, _)| key.starts_with("search@")).unwrap()
}

/// The storage of a run that has searched.
fn searched(profile: &Profile) -> Memory {
    let mut rig = Rig::new(vec![profile.clone()]);
    rig.list("s", many_tools("Brews tea"));
    assert_eq!(rig.hits("brewing 7")[0], "tool_7");
    rig.storage
}

#[test]
fn a_later_run_uses_the_index_and_finds_the_same() {
    let open = profile("s", Exposure::Index);
    let storage = searched(&open);
    let expected = Rig::resume(vec![open.clone()], storage.clone(), 0).hits("brewing 7");
    // Only the stored index still knows the word.
    storage
        .listings
        .borrow_mut()
        .values_mut()
        .for_each(|record| *record = record.replace(r#""description":"Brews"#, r#""description":"Unknown"#));
    assert_eq!(Rig::resume(vec![open.clone()], storage.clone(), 0).hits("brewing 7"), expected);
    storage.listings.borrow_mut().retain(|key, _| !key.starts_with("search@"));
    assert_eq!(Rig::resume(vec![open], storage, 0).hits("brewing"), [""; 0]);
}

#[test]
fn a_change_of_the_list_or_of_what_is_visible_makes_a_new_index() {
    let open = profile("s", Exposure::Index);
    let storage = searched(&Profile { blocked: vec!["tool_119".into()], ..open.clone() });
    let mut rig = Rig::resume(vec![open], storage, 0);
    assert_eq!(rig.hits("119"), ["tool_119"]);
    rig.list("s", many_tools("Roasts coffee"));
    assert_eq!((rig.hits("tea").len(), rig.hits("coffee").len()), (0, 20));
}

#[test]
fn a_stored_index_cannot_show_a_hidden_tool() {
    const STAMP_CHARS: usize = 64;
    let open = profile("s", Exposure::Index);
    let restricted = Profile { blocked: vec!["tool_119".into()], ..open.clone() };
    let (_, with_all) = stored_index(&searched(&open));
    let storage = searched(&restricted);
    let (key, own) = stored_index(&storage);
    storage.listings.borrow_mut().insert(key, own[..STAMP_CHARS].to_owned() + &with_all[STAMP_CHARS..]);
    assert_eq!(Rig::resume(vec![restricted], storage, 0).hits("119"), [""; 0]);
}

#[test]
fn a_damaged_index_never_stops_a_search() {
    let open = profile("s", Exposure::Index);
    let storage = searched(&open);
    let (key, record) = stored_index(&storage);
    let search_with = |damaged: String| {
        storage.listings.borrow_mut().insert(key.clone(), damaged);
        Rig::resume(vec![open.clone()], storage.clone(), 0).hits("brewing 7")
    };
    assert_eq!(search_with(record[..record.len() / 2].to_owned())[0], "tool_7");
    for at in (0..record.len() - 2).step_by(7) {
        let hits = search_with(format!("{}9/{}", &record[..at], &record[at + 2..]));
        assert!(hits.iter().all(|name| name.starts_with("tool_")));
    }
}
