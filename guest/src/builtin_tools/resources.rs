//! The input of the three resource tools, and one list from those of several servers.

use serde_json::{Map, Value, json};

use crate::wit::arguments::{Plan, ResourceAddress, ResourceList};
use crate::wit::connection::{Block, Outcome, ResourcePage};
use crate::{json, text};

fn given(input: &Map<String, Value>, key: &str) -> Option<String> {
    input.get(key)?.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

pub fn plan_list(input: &Map<String, Value>, templates: bool) -> Result<Plan, String> {
    let server = given(input, "server");
    let cursor = given(input, "cursor");
    if cursor.is_some() && server.is_none() {
        return Err("A cursor belongs to one server: give server too.".into());
    }
    Ok(Plan::ListResources(ResourceList {
        page: ResourcePage { templates, cursor, all_pages: server.is_none() },
        server,
    }))
}

pub fn plan_read(input: &Map<String, Value>) -> Result<Plan, String> {
    let (server, uri) = given(input, "server").zip(given(input, "uri")).ok_or("Give both server and uri.")?;
    Ok(Plan::ReadResource(ResourceAddress { server, uri }))
}

pub fn merge(templates: bool, lists: Vec<(String, Result<String, String>)>) -> Outcome {
    let key = if templates { "resourceTemplates" } else { "resources" };
    let mut items = Vec::new();
    let mut errors = Vec::new();
    for (server, list) in lists {
        match list.map(|list| json::parse(&list).unwrap_or_default()) {
            Ok(list) => {
                items.extend(json::items(&list[key]).iter().filter_map(|item| under_name(&server, item)));
                errors.extend(json::items(&list["errors"]).iter().filter_map(|error| under_name(&server, error)));
            }
            Err(error) => errors.push(json!({ "server": server, "error": error })),
        }
    }
    let mut merged = json!({ key: items });
    if !errors.is_empty() {
        merged["errors"] = errors.into();
    }
    let whole = merged.to_string();
    let shown = text::escape_controls(&whole).text.into_owned();
    Outcome {
        blocks: vec![Block::Text(shown.into_bytes())],
        notes: Vec::new(),
        fault: None,
        whole_json: Some(whole),
        has_links: false,
    }
}

/// An instance cannot list in another server's name.
fn under_name(server: &str, item: &Value) -> Option<Value> {
    let mut members = item.as_object()?.clone();
    members.insert("server".into(), server.into());
    Some(members.into())
}

#[test]
fn each_item_and_error_stands_under_the_server_that_gave_it() {
    let list = r#"{"resources":[{"server":"b","uri":"x"}],"errors":[{"error":"page 2"}]}"#;
    let merged = merge(false, vec![("a".into(), Ok(list.into())), ("b".into(), Err("down".into()))]);
    let errors = json!([{ "server": "a", "error": "page 2" }, { "server": "b", "error": "down" }]);
    let expected = json!({ "resources": [{ "server": "a", "uri": "x" }], "errors": errors });
    assert_eq!(json::parse(&merged.whole_json.unwrap()), Some(expected));
}
