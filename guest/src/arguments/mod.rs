//! A call's arguments: the server gets what was written, changed only where the meaning is certain.
//!
//! `rule` is that rule, for every route. pi reaches it through the arguments role, before its permission hooks run.
//! The command line reaches it through the connection, after `shell_arguments` has read what was typed.

mod fit;
mod rule;
mod shell_arguments;

#[cfg(test)]
mod tests;

use serde_json::{Map, Value};

pub use self::rule::Parameters;
pub use self::shell_arguments::read as read_words;
use crate::json;
use crate::schema::Renames;
use crate::wit::arguments::Declaration;

/// The arguments role's one job.
pub fn settle(declaration: Declaration, arguments_json: &str) -> Result<String, String> {
    let schema = json::parse(&declaration.parameters_json).ok_or("the tool's schema is not JSON")?;
    let parameters = Parameters { schema, renames: Renames::from_pairs(declaration.renamed) };
    Ok(parameters.settle(parse(arguments_json)?)?.to_string())
}

pub fn parse(arguments_json: &str) -> Result<Map<String, Value>, String> {
    let mut bytes = arguments_json.as_bytes().to_vec();
    // Many servers cannot read half a surrogate pair.
    json::mend_surrogates(&mut bytes);
    match simdutf8::basic::from_utf8(&bytes).ok().and_then(json::parse) {
        Some(Value::Object(arguments)) => Ok(arguments),
        _ => Err("the arguments are not a JSON object of at most 160 levels".into()),
    }
}
