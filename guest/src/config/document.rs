//! Reads a config file as editors and shells save it, and remembers where its members are.

use std::collections::{BTreeMap, BTreeSet};

use jsonc_parser::common::Ranged;
use jsonc_parser::{ParseOptions, ast};
use serde_json::Value;

use super::machine::Machine;
use crate::text;

/// JSON with comments and trailing commas. Anything looser would be a guess at what was meant.
pub const JSONC: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

#[derive(Clone)]
pub struct Document {
    pub text: String,
    /// An object; empty for an empty file.
    pub root: Value,
    /// Some bytes were not text, and stand as U+FFFD.
    pub damaged: bool,
}

/// The text of a file in UTF-8 or, by its byte order mark, UTF-16; and whether it was damaged.
pub fn read_text(machine: &Machine, path: &str) -> Result<Option<(String, bool)>, String> {
    let bytes = machine.files.read(path).map_err(|why| format!("{}: {why}", machine.show(path)))?;
    Ok(bytes.map(|bytes| {
        let (text, _, damaged) = encoding_rs::UTF_8.decode(&bytes);
        (text.into_owned(), damaged)
    }))
}

impl Document {
    /// The error names the file, the line and the cause.
    pub fn read(machine: &Machine, path: &str) -> Result<Option<Self>, String> {
        let Some((text, damaged)) = read_text(machine, path)? else { return Ok(None) };
        Self::parse(machine, path, text, damaged).map(Some)
    }

    /// For a file of servers, which keeps its last good text while it has a fault.
    pub fn read_or_last_good(machine: &Machine, path: &str) -> Result<Option<Self>, String> {
        let document = Self::read(machine, path).or_else(|problem| {
            Self::parse(machine, path, machine.last_good.stand_in(path, problem)?, false).map(Some)
        })?;
        machine.last_good.keep(path, document.as_ref().filter(|it| !it.damaged).map(|it| &*it.text));
        Ok(document)
    }

    fn parse(machine: &Machine, path: &str, text: String, damaged: bool) -> Result<Self, String> {
        let root = if path.ends_with(".toml") { parse_toml(&text) } else { parse_json(&text) };
        match root {
            Ok(root) if root.is_object() => Ok(Self { text, root, damaged }),
            Ok(_) => Err(format!("{}:1: the file must hold one object, {{ ... }}", machine.show(path))),
            Err((line, cause)) => Err(format!("{}:{line}: {}", machine.show(path), text::line(&cause, 300))),
        }
    }

    /// Says so if a list of servers, or a server in one, is there twice. JSON keeps only the last.
    pub fn repetition(&self, machine: &Machine, path: &str) -> Option<String> {
        let parsed = jsonc_parser::parse_to_ast(&self.text, &Default::default(), &JSONC).ok()?.value?;
        let root = parsed.as_object()?;
        let repeated = std::iter::once(root).chain(root.get_object("mcpServers")).find_map(|object| {
            let mut seen = BTreeSet::new();
            object
                .properties
                .iter()
                .find(|member| member.value.as_object().is_some() && !seen.insert(member.name.as_str()))
        })?;
        let line = line_at(&self.text, repeated.range().start);
        let name = text::line(repeated.name.as_str(), 100);
        Some(format!(
            "{}:{line}: \"{name}\" is there twice, and the first is ignored; merge the two",
            machine.show(path)
        ))
    }

    /// The line of each member of the object at `path`. It parses again, so it is for errors only.
    pub fn lines(&self, path: &[String]) -> BTreeMap<String, usize> {
        let Ok(Some(ast::Value::Object(root))) =
            jsonc_parser::parse_to_ast(&self.text, &Default::default(), &JSONC).map(|it| it.value)
        else {
            return BTreeMap::new();
        };
        let members = path
            .iter()
            .try_fold(&root, |object, key| object.get_object(key))
            .map_or(&[][..], |object| &object.properties);
        let mut line = 0;
        let mut counted = 0;
        let locate = |member: &ast::ObjectProp| {
            line += line_at(&self.text[counted..], member.range().start - counted) - 1;
            counted = member.range().start;
            (member.name.as_str().to_owned(), line + 1)
        };
        members.iter().map(locate).collect()
    }
}

fn line_at(text: &str, offset: usize) -> usize {
    text.bytes().take(offset).filter(|&b| b == b'\n').count() + 1
}

/// Fails with a line and a cause.
pub fn parse_json(text: &str) -> Result<Value, (usize, String)> {
    match jsonc_parser::parse_to_ast(text, &Default::default(), &JSONC) {
        Ok(parsed) => Ok(parsed.value.map_or_else(|| serde_json::json!({}), Value::from)),
        Err(error) => {
            let line = text.lines().nth(error.line_display().saturating_sub(1)).unwrap_or("");
            let hint = match () {
                () if text.contains('\0') => "; save the file as UTF-8",
                () if line.contains(['“', '”']) => "; use straight quotes (\")",
                () if error.kind().to_string().contains("escape") => "; in a path, write \\\\ or /",
                () => "; fix the file",
            };
            Err((error.line_display(), format!("{} at column {}{hint}", error.kind(), error.column_display())))
        }
    }
}

pub fn parse_toml(text: &str) -> Result<Value, (usize, String)> {
    toml::from_str(text)
        .map_err(|error| (line_at(text, error.span().map_or(0, |span| span.start)), error.message().to_owned()))
}
