//! The input of the `mcporter` tool, however a model writes it.

use serde_json::{Map, Value};

use crate::wit::arguments::{Lookup, Plan, ProxyCall, ResourceAddress};
use crate::{arguments, json};

type Input = Map<String, Value>;

/// Some models fill in every member of the schema, whatever the action.
const SEARCH_KEYS: [&str; 2] = ["query", "limit"];
const ARGUMENT_KEYS: [&str; 3] = ["args", "arguments", "argsJson"];

pub fn repair_input(input_json: &str) -> Result<String, String> {
    Ok(Value::from(repair(arguments::parse(input_json)?)?).to_string())
}

pub fn plan(input: Input) -> Result<Plan, String> {
    let mut input = repair(input)?;
    let selector = text_of(&input, "selector");
    let query = text_of(&input, "query");
    let limit = positive(&input, "limit");
    let action = text_of(&input, "action").unwrap_or_default();
    let lacks_selector = || format!("{action} needs a selector, such as \"server.tool\". Use search to find one.");
    Ok(match action.as_str() {
        "search" => Plan::Search(Lookup { text: query.or(selector).unwrap_or_default(), limit }),
        "describe" => Plan::Describe(Lookup { text: selector.or(query).ok_or_else(lacks_selector)?, limit }),
        "call" => Plan::Call(ProxyCall {
            selector: selector.ok_or_else(lacks_selector)?,
            timeout_ms: positive(&input, "timeoutMs"),
            arguments_json: tool_arguments(&mut input).map_err(|why| format!("argsJson must be a JSON object: {why}.")),
        }),
        "resources" => Plan::SurveyResources(selector.ok_or("resources needs a server as its selector.")?),
        "read" => {
            let (server, uri) =
                selector.zip(query).ok_or("read needs a server as its selector, and a URI as its query.")?;
            Plan::ReadResource(ResourceAddress { server, uri })
        }
        _ => return Err("action must be search, describe, call, resources or read.".into()),
    })
}

fn repair(mut input: Input) -> Result<Input, String> {
    let selector = take_selector(&mut input);
    let action = take_action(&mut input, &selector);
    let mut repaired = Input::new();
    repaired.insert("action".into(), action.as_str().into());
    repaired.insert("selector".into(), selector.into());
    repaired.extend(input.shift_remove_entry("timeoutMs"));
    if action == "call" {
        repaired.extend(gather_arguments(input)?);
    } else {
        if let Some(uri) = input.shift_remove("uri").filter(|uri| action == "read" && !is_blank(uri)) {
            input.insert("query".into(), uri);
        }
        repaired.extend(SEARCH_KEYS.iter().filter_map(|key| input.shift_remove_entry(*key)));
    }
    repaired.retain(|_, value| !is_blank(value));
    Ok(repaired)
}

/// From `selector`, or from `server` and `tool`.
fn take_selector(input: &mut Input) -> String {
    let mut take = |key| input.shift_remove(key).filter(|value| !is_blank(value)).map(|value| json::plain(&value));
    let name = take("selector").or(take("tool"));
    match (take("server"), name) {
        (Some(server), Some(name)) if !name.starts_with(&format!("{server}.")) => format!("{server}.{name}"),
        (server, name) => name.or(server).unwrap_or_default(),
    }
}

fn take_action(input: &mut Input, selector: &str) -> String {
    let has_arguments = ARGUMENT_KEYS.iter().filter_map(|key| input.get(*key)).any(|form| !is_empty(form));
    let written = text_of(input, "action").map(|action| action.trim().to_lowercase());
    input.shift_remove("action");
    match written.as_deref() {
        Some("find" | "list") => "search",
        Some("schema") => "describe",
        Some("invoke" | "run" | "execute") => "call",
        Some(action) => action,
        None if has_arguments => "call",
        None if selector.is_empty() => "search",
        None => "describe",
    }
    .to_owned()
}

/// The tool's arguments as `args`, `argsJson` or both. Fails where any choice would drop something.
fn gather_arguments(mut others: Input) -> Result<Input, String> {
    let forms = ARGUMENT_KEYS.iter().filter_map(|key| others.shift_remove(*key)).filter(|form| !is_empty(form));
    let (texts, objects): (Vec<Value>, Vec<Value>) = forms.partition(Value::is_string);
    let strays: Vec<&String> = others.iter().filter(|(_, value)| !is_blank(value)).map(|(key, _)| key).collect();
    if texts.is_empty() && objects.is_empty() {
        // The other members can only be meant for the tool.
        let wrapped = match strays[..] {
            [only] if only == "params" || only == "input" => others[only].as_object().cloned(),
            _ => None,
        };
        others.retain(|key, value| !(is_blank(value) && SEARCH_KEYS.contains(&key.as_str())));
        return Ok(Input::from_iter([("args".to_owned(), wrapped.unwrap_or(others).into())]));
    }
    let misplaced = strays.iter().filter(|key| !SEARCH_KEYS.contains(&key.as_str()));
    let misplaced: String = misplaced.map(|key| format!(", {key} too")).collect();
    if !misplaced.is_empty() || objects.len() > 1 || texts.len() > 1 {
        return Err(format!("Put all of the tool's arguments in args{misplaced}. Nothing was called."));
    }
    let objects = objects.into_iter().map(|object| ("args".to_owned(), object));
    Ok(objects.chain(texts.into_iter().map(|text| ("argsJson".to_owned(), text))).collect())
}

fn tool_arguments(input: &mut Input) -> Result<String, &'static str> {
    let object = input.shift_remove("args");
    let parsed = text_of(input, "argsJson").map(|text| json::parse(&text).ok_or("it is not valid JSON")).transpose()?;
    if object.is_some() && parsed.is_some() && object != parsed {
        return Err("args is given too, and differs");
    }
    match parsed.or(object) {
        Some(arguments) if arguments.is_object() => Ok(arguments.to_string()),
        Some(_) => Err("it is not an object"),
        None => Ok("{}".into()),
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value == ""
}

fn is_empty(form: &Value) -> bool {
    is_blank(form)
        || form.as_str().is_some_and(|text| text.trim() == "{}")
        || form.as_object().is_some_and(Map::is_empty)
}

fn text_of(input: &Input, key: &str) -> Option<String> {
    input.get(key).filter(|value| !value.is_null()).map(json::plain).filter(|text| !text.trim().is_empty())
}

fn positive(input: &Input, key: &str) -> Option<u32> {
    text_of(input, key)?.parse::<f64>().ok().filter(|number| *number >= 1.0).map(|number| number.round() as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(input: &str) -> Result<(String, String), String> {
        // The shim has the input repaired before pi's hooks see it, so it may be repaired twice.
        let repaired = repair_input(input)?;
        assert_eq!(repair_input(&repaired)?, repaired);
        let Plan::Call(call) = plan(arguments::parse(&repaired)?)? else { panic!("not a call: {input}") };
        Ok((call.selector, call.arguments_json?))
    }

    #[test]
    fn arguments_are_found_wherever_a_model_puts_them_and_keep_their_digits() {
        for input in [
            r#"{"action":"call","selector":"s.t","args":{"id":9007199254740993},"query":"","limit":5}"#,
            r#"{"server":"s","tool":"t","arguments":{"id":9007199254740993}}"#,
            r#"{"action":"Invoke","server":"s","tool":"s.t","args":"{\"id\":9007199254740993}"}"#,
            r#"{"action":"call","selector":"s.t","args":{},"id":9007199254740993}"#,
            r#"{"action":"call","selector":"s.t","params":{"id":9007199254740993}}"#,
        ] {
            assert_eq!(call(input), Ok(("s.t".into(), r#"{"id":9007199254740993}"#.into())), "{input}");
        }
    }

    #[test]
    fn nothing_is_dropped_in_silence() {
        for (input, complaint) in [
            (r#"{"selector":"t","args":{"a":1},"b":2}"#, "b too"),
            (r#"{"selector":"t","args":{"a":1},"argsJson":"{\"a\":2}"}"#, "differs"),
            (r#"{"selector":"t","argsJson":"[1]"}"#, "not an object"),
        ] {
            assert!(call(input).unwrap_err().contains(complaint), "{input}");
        }
    }
}
