//! Arguments as people type them in a shell: `key=value`, `key:value`, `key:=json`, `--key value`, positionals, and
//! `(key: value, ...)`. The tool's schema says which values are text.

use std::collections::BTreeSet;
use std::iter::Peekable;

use serde_json::{Map, Value};

use super::fit;
use super::rule::Parameters;
use crate::wit::connection::{CommandLine, Guessing, ShellOption};
use crate::{json, schema, text};

const SIGNATURE_PARAMETERS: usize = 20;

struct Reader<'a> {
    parameters: &'a Parameters,
    guessing: Guessing,
    arguments: Map<String, Value>,
    /// The parameters that a word has named.
    named: BTreeSet<String>,
    positionals: Vec<Given<'a>>,
}

enum Given<'a> {
    Text(&'a str),
    Json(Value),
}

/// Adds what was typed to `arguments`.
pub fn read(
    typed: &CommandLine,
    parameters: &Parameters,
    arguments: Map<String, Value>,
) -> Result<Map<String, Value>, String> {
    let mut reader =
        Reader { parameters, guessing: typed.guessing, arguments, named: BTreeSet::new(), positionals: Vec::new() };
    let mut words = typed.words.iter().map(String::as_str).peekable();
    while let Some(word) = words.next() {
        reader.read_word(word, &mut words)?;
    }
    typed.options.iter().try_for_each(|option| reader.check_option(option))?;
    reader.assign_positionals()?;
    Ok(reader.arguments)
}

impl<'a> Reader<'a> {
    fn read_word(&mut self, word: &'a str, rest: &mut Peekable<impl Iterator<Item = &'a str>>) -> Result<(), String> {
        if let Some(inside) = word.strip_prefix('(').and_then(|rest| rest.trim_end().strip_suffix(')')) {
            return self.read_call(inside);
        }
        if let Some(name) =
            word.strip_prefix('-').and_then(|key| self.parameter(key)).filter(|_| !word.starts_with("--"))
        {
            return Err(format!(
                "{word} may be a value or a flag. Write --{name} for the flag, or NAME={word} for the value"
            ));
        }
        let flag = word.strip_prefix("--");
        let pair = flag.unwrap_or(word);
        let (key, assignment) = pair.split_at(pair.find(['=', ':']).unwrap_or(pair.len()));
        let parameter = self.parameter(key);
        // `https://example.com` and `a b=c` are values unless the tool has such a parameter.
        let is_named = parameter.is_some() && !assignment.is_empty();
        if flag.is_none() && !is_named && !(is_name(key) && assignment.starts_with('=')) {
            self.positionals.push(Given::Text(word));
            return Ok(());
        }
        if parameter.is_none() {
            self.check_unknown(key, flag.is_some())?;
        }
        let name = parameter.unwrap_or(key);
        let given = match assignment {
            "" if fit::type_names(self.property(name)).contains(&"boolean") => {
                Given::Json((rest.next_if(|next| matches!(*next, "true" | "false")) != Some("false")).into())
            }
            "" | ":" => Given::Text(rest.next().ok_or(format!("{word} needs a value"))?),
            _ => match assignment.strip_prefix(":=") {
                Some(text) => json::parse(text).map_or(Given::Text(text), Given::Json),
                None => Given::Text(&assignment[1..]),
            },
        };
        self.assign(name, given)
    }

    /// The inside of `(...)`.
    fn read_call(&mut self, inside: &str) -> Result<(), String> {
        for part in split_top_level(inside) {
            if let Some(Value::Object(members)) = literal(&format!("{{{part}}}")) {
                self.arguments.extend(members);
            } else {
                let value = literal(part).ok_or(format!("cannot read `{part}`; put text in quotes"))?;
                self.positionals.push(Given::Json(value));
            }
        }
        Ok(())
    }

    fn names(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        json::members(&self.parameters.schema["properties"]).map(|(name, _)| name.as_str())
    }

    fn property(&self, name: &str) -> &'a Value {
        fit::member_schema(&self.parameters.schema, name)
    }

    /// The parameter that `key` means: `team-id` finds `teamId` and `team_id`.
    fn parameter(&self, key: &str) -> Option<&'a str> {
        let key = self.parameters.renames.declared(key);
        let squashed = |name: &str| name.replace(['-', '_'], "").to_lowercase();
        self.names().find(|name| *name == key).or_else(|| self.names().find(|name| squashed(name) == squashed(key)))
    }

    /// An open schema takes any name, but an unknown flag or a near miss is far likelier a mistake.
    fn check_unknown(&self, key: &str, is_flag: bool) -> Result<(), String> {
        let near = text::nearest(key, self.names());
        let is_slip = near.first().is_some_and(|name| strsim::osa_distance(name, key) <= 1);
        if self.parameters.schema["additionalProperties"] != false && !is_flag && !is_slip {
            return Ok(());
        }
        let hint = near.first().map(|name| format!("; did you mean {name}?")).unwrap_or_default();
        Err(format!("the tool has no parameter {key}{hint}"))
    }

    /// Refuses an option of the command that may as well have been meant for the tool.
    fn check_option(&self, option: &ShellOption) -> Result<(), String> {
        let Some(name) = self.parameter(&option.name).filter(|name| !self.arguments.contains_key(*name)) else {
            return Ok(());
        };
        let property = self.property(name);
        let would_fit = |text: &String| match json::parse(text) {
            Some(object @ Value::Object(_)) => fit::fits(&object, property),
            _ => typed(text, property, self.guessing).is_ok_and(|value| fit::fits(&value, property)),
        };
        if !option.value.as_ref().is_none_or(would_fit) {
            return Ok(());
        }
        Err(format!(
            "--{0} is an option of pi-mcp and a parameter of this tool. Write {name}=VALUE for the tool, or put --{0} \
             before the tool's name for pi-mcp. Nothing was called.",
            option.name
        ))
    }

    /// A list grows with each word that names it.
    fn assign(&mut self, name: &str, given: Given) -> Result<(), String> {
        let value = match given {
            Given::Text(text) => {
                typed(text, self.property(name), self.guessing).map_err(|why| format!("{name}: {why}"))?
            }
            Given::Json(value) => value,
        };
        if self.named.insert(name.to_owned()) {
            self.arguments.insert(name.to_owned(), value);
            return Ok(());
        }
        let (Some(Value::Array(items)), Value::Array(more)) = (self.arguments.get_mut(name), value) else {
            return Err(format!("{name} is given twice, and takes one value"));
        };
        items.extend(more);
        Ok(())
    }

    fn assign_positionals(&mut self) -> Result<(), String> {
        let Parameters { schema, renames } = self.parameters;
        let mut positionals = std::mem::take(&mut self.positionals).into_iter();
        for name in json::strings(&schema["required"]).chain(self.names()) {
            let is_free = [name, renames.original(name)].iter().all(|name| !self.arguments.contains_key(*name));
            if is_free && let Some(given) = positionals.next() {
                self.assign(name, given)?;
            }
        }
        let too_many = |left| {
            format!("{} too many for {}", text::count(left, "value"), schema::signature(schema, SIGNATURE_PARAMETERS))
        };
        if positionals.len() == 0 { Ok(()) } else { Err(too_many(positionals.len())) }
    }
}

fn is_name(key: &str) -> bool {
    !key.is_empty() && key.chars().all(|c| c.is_alphanumeric() || "_-.[]$".contains(c))
}

/// Text where the parameter takes text, so that `007` and `true` stay as typed; else JSON if it is.
fn typed(text: &str, property: &Value, guessing: Guessing) -> Result<Value, String> {
    let types = fit::type_names(property);
    match json::parse(text) {
        Some(list @ Value::Array(_)) if types.contains(&"array") => Ok(list),
        Some(object @ Value::Object(_)) if types.contains(&"object") => Ok(object),
        _ if types.contains(&"string") => Ok(text.into()),
        Some(Value::Null) if types.contains(&"null") => Ok(Value::Null),
        parsed if types.contains(&"array") => list(text, parsed.is_some(), property, guessing),
        _ if fit::is_admitted(&text.into(), property)
            && fit::forms(property).iter().any(|it| it["enum"].is_array()) =>
        {
            Ok(text.into())
        }
        Some(Value::Number(_)) if types.is_empty() && guessing == Guessing::NoNumbers => Ok(text.into()),
        _ if types.is_empty() && guessing == Guessing::None => Ok(text.into()),
        parsed => Ok(parsed.unwrap_or_else(|| text.into())),
    }
}

/// A list from text that is not a JSON list: one item, or several where a comma cannot be part of one.
fn list(text: &str, is_json: bool, property: &Value, guessing: Guessing) -> Result<Value, String> {
    let items = fit::forms(property).into_iter().find_map(|form| form.get("items")).unwrap_or(&Value::Null);
    if text.is_empty() || (text.starts_with('[') && !is_json) {
        return Err(r#"write the list as JSON, such as '["a","b"]'"#.into());
    }
    if is_json || !text.contains(',') {
        return Ok(vec![typed(text, items, guessing)?].into());
    }
    if fit::is_admitted(&text.into(), items) {
        return Err(
            r#"a comma may part two items or be in one. Name it once per item, or write JSON: '["a","b"]'"#.into()
        );
    }
    text.split(',').map(|item| typed(item.trim(), items, guessing)).collect()
}

/// A JavaScript literal: JSON with bare keys, single quotes and trailing commas.
fn literal(text: &str) -> Option<Value> {
    let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default()).ok()?;
    parsed.value.map(Value::from)
}

/// Splits at the commas outside quotes and brackets.
fn split_top_level(text: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0i32;
    let mut quote = None;
    let mut escaped = false;
    let is_separator = move |c: char| {
        match (quote, c) {
            (Some(open), _) if c == open && !escaped => quote = None,
            (None, '"' | '\'') => quote = Some(c),
            (None, '[' | '{') => depth += 1,
            (None, ']' | '}') => depth -= 1,
            _ => {}
        }
        escaped = c == '\\' && !escaped;
        c == ',' && depth == 0 && quote.is_none()
    };
    text.split(is_separator).map(str::trim).filter(|part| !part.is_empty())
}
