//! Changes a JSON file in place, keeping its comments and layout.

use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde_json::Value;

use crate::config::document::{Document, JSONC};
use crate::config::machine::Machine;

pub fn rewrite(
    machine: &Machine,
    path: &str,
    change: impl FnOnce(&CstObject) -> Result<(), String>,
) -> Result<(), String> {
    let untouched = |why: String| format!("{why}. Nothing was changed");
    let text = match Document::read(machine, path).map_err(untouched)? {
        Some(document) if document.damaged => return Err(untouched(format!("{} is not UTF-8", machine.show(path)))),
        Some(document) if let Some(why) = document.repetition(machine, path) => return Err(untouched(why)),
        Some(document) => document.text,
        None => "{\n}\n".to_owned(),
    };
    let root = CstRootNode::parse(&text, &JSONC).map_err(|error| untouched(error.to_string()))?;
    change(&root.object_value_or_set())?;
    machine
        .files
        .write(path, root.to_string().as_bytes())
        .map_err(|why| untouched(format!("{}: {why}", machine.show(path))))
}

pub fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(members) => {
            CstInputValue::Object(members.iter().map(|(key, value)| (key.clone(), input(value))).collect())
        }
    }
}

/// The last of a name, which is the one that counts.
pub fn member(object: &CstObject, name: &str) -> Option<jsonc_parser::cst::CstObjectProp> {
    object
        .properties()
        .into_iter()
        .rfind(|member| member.name().and_then(|it| it.decoded_value().ok()).as_deref() == Some(name))
}

pub fn put(object: &CstObject, key: &str, value: &Value) {
    match member(object, key) {
        Some(member) => member.set_value(input(value)),
        None => {
            object.append(key, input(value));
        }
    }
}
