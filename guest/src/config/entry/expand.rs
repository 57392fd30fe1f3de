//! Fills in the placeholders of an entry's values, in the forms of every supported client.

use std::collections::{BTreeMap, BTreeSet};

use super::{launchers, literals};
use crate::config::inputs::Inputs;
use crate::config::machine::Machine;
use crate::config::variables::is_name;
use crate::config::{credentials, document};
use crate::text;
use crate::wit::grants::{ShellCommand, Value};
use crate::wit::servers::Dialect;

pub struct Expander<'a> {
    pub machine: &'a Machine,
    pub dialect: Dialect,
    /// The folder that relative paths start from.
    pub base: String,
    /// The project is not trusted, and the entry is not its own.
    pub distrusts_project: bool,
    /// The values of the variables that the entry sets, which its arguments get in place of pi's.
    pub own: BTreeMap<String, String>,
    /// Variables that the entry refers to.
    pub named: BTreeSet<String>,
    pub secrets: Vec<String>,
    /// Each file that has gone into a value, with its text.
    pub files: Vec<(String, String)>,
    /// What could not be filled in. Any of these keeps the server from starting.
    pub missing: Vec<String>,
    /// Slips that leave the server usable.
    pub remarks: Vec<String>,
    pub inputs: Inputs<'a>,
}

impl<'a> Expander<'a> {
    pub fn new(
        machine: &'a Machine,
        dialect: Dialect,
        base: &str,
        distrusts_project: bool,
        inputs: Inputs<'a>,
    ) -> Self {
        Self {
            machine,
            dialect,
            base: base.to_owned(),
            distrusts_project,
            own: BTreeMap::new(),
            named: BTreeSet::new(),
            secrets: Vec::new(),
            files: Vec::new(),
            missing: Vec::new(),
            remarks: Vec::new(),
            inputs,
        }
    }

    /// The value of a variable, a header or a secret. In pi's format it may be `!command`, and takes
    /// `$NAME`; elsewhere a password may well start with `!` or hold a `$`.
    pub fn value(&mut self, name: &str, template: &str) -> Value {
        if let Some(line) = template.strip_prefix('!').filter(|_| self.dialect == Dialect::Pi) {
            return Value::Command(self.command(line));
        }
        if self.dialect != Dialect::Pi {
            self.remarks.extend(literals::of_value(self.machine, name, template));
        }
        let value = self.fill(template, self.dialect == Dialect::Pi);
        self.secrets.extend(credentials::secrets_in(name, &value));
        Value::Text(value)
    }

    /// It runs in the project, unless an untrusted one could then choose what a launcher in it runs.
    pub fn command(&self, line: &str) -> ShellCommand {
        let is_open_to_project = || !launchers::find(&launchers::words_of_script(line)).is_empty();
        let cwd = if self.distrusts_project && is_open_to_project() {
            &self.machine.folders.home
        } else {
            &self.machine.context.project
        };
        ShellCommand { line: line.to_owned(), cwd: cwd.clone(), env: Vec::new() }
    }

    pub fn text(&mut self, template: &str) -> String {
        self.fill(template, false)
    }

    /// An argument. A script for a shell is left to that shell, so that no value becomes code.
    pub fn argument(&mut self, template: &str, is_script: bool) -> String {
        if is_script {
            if template.contains("${input:") {
                self.lack("a shell's script takes no ${input:…}; set a variable to it in \"env\", and use that");
            }
            let template = template.replace("${env:", "${");
            let names = template.split('$').skip(1).filter_map(|rest| {
                rest.trim_start_matches('{').split(|c: char| !c.is_alphanumeric() && c != '_').next()
            });
            self.named.extend(names.filter(|name| is_name(name)).map(str::to_owned));
            return template;
        }
        self.remarks.extend(literals::of_argument(self.machine, template));
        let filled = self.text(template);
        self.machine.expand_home(&filled)
    }

    fn fill(&mut self, template: &str, bare_names: bool) -> String {
        if let Some(name) = template.strip_prefix("$env:").filter(|name| is_name(name)) {
            return self.look_up(name, None);
        }
        let mut filled = String::new();
        let mut rest = template;
        while let Some(at) = rest.find(['$', '{']) {
            filled += &rest[..at];
            rest = &rest[at..];
            let (value, length) = self.placeholder(rest, bare_names).unwrap_or((rest[..1].to_owned(), 1));
            filled += &value;
            rest = &rest[length..];
        }
        filled + rest
    }

    /// The value and the length of the placeholder that `text` starts with, if it is one.
    fn placeholder(&mut self, text: &str, bare_names: bool) -> Option<(String, usize)> {
        const MAX_PLACEHOLDER_BYTES: usize = 4096;
        let braced = |opening: &str| {
            let inside = text.strip_prefix(opening)?;
            let mut depth = 0;
            let closes = |b| {
                depth += i32::from(b == b'{') - i32::from(b == b'}');
                depth < 0
            };
            let end = inside.bytes().take(MAX_PLACEHOLDER_BYTES).position(closes)?;
            Some((&inside[..end], opening.len() + end + 1))
        };
        if let Some((name, length)) = braced("${env:").or(braced("{env:")).filter(|(name, _)| is_name(name)) {
            return Some((self.look_up(name, None), length));
        }
        if let Some((path, length)) = braced("{file:").filter(|_| self.dialect != Dialect::Pi) {
            return Some((self.file(path), length));
        }
        if let Some((inside, length)) = braced("${") {
            let (name, fallback) =
                inside.split_once(":-").map_or((inside, None), |(name, fallback)| (name, Some(fallback)));
            let value = match name {
                _ if let Some(value) = self.of_editor(name) => value,
                _ if let Some(id) = name.strip_prefix("input:") => self.input(id),
                _ if !is_name(name) => text[..length].to_owned(),
                _ => {
                    let is_unset = !self.own.contains_key(name) && self.machine.variable(name).is_none();
                    let fallback = fallback.filter(|_| is_unset).map(|text| self.text(text));
                    self.look_up(name, fallback.as_deref())
                }
            };
            return Some((value, length));
        }
        let after = text.strip_prefix('$').filter(|_| bare_names)?;
        if after.starts_with(['$', '!']) {
            return Some((after[..1].to_owned(), 2));
        }
        let name = after.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next().filter(|name| is_name(name))?;
        Some((self.look_up(name, None), 1 + name.len()))
    }

    /// The placeholders that editors define.
    pub fn of_editor(&self, name: &str) -> Option<String> {
        let project = &self.machine.context.project;
        Some(match name {
            "workspaceFolder" | "workspaceRoot" => project.clone(),
            "workspaceFolderBasename" => project.rsplit(['/', '\\']).next()?.to_owned(),
            "userHome" => self.machine.folders.home.clone(),
            "pathSeparator" | "/" => "/".to_owned(),
            _ => return None,
        })
    }

    fn look_up(&mut self, name: &str, fallback: Option<&str>) -> String {
        if let Some(value) = self.own.get(name) {
            return value.clone();
        }
        self.named.insert(name.to_owned());
        let given = self.machine.variable(name).or(fallback).map(str::to_owned);
        match given.map_or_else(|| self.inputs.in_place_of_variable(name), Ok) {
            Ok(value) => {
                self.secrets.extend(credentials::secrets_in(name, &value));
                value
            }
            Err(why) => self.lack(why),
        }
    }

    fn input(&mut self, id: &str) -> String {
        match self.inputs.value(id) {
            Ok((value, is_secret)) => {
                self.secrets.extend(credentials::secrets_in(if is_secret { "password" } else { id }, &value));
                value
            }
            Err(why) => self.lack(why),
        }
    }

    /// The text of a file, as for OpenCode's `{file:path}`.
    pub fn file(&mut self, path: &str) -> String {
        let path = self.machine.resolve(&self.base, path);
        match document::read_text(self.machine, &path) {
            Ok(Some((contents, _))) => {
                let value = contents.trim().to_owned();
                self.files.push((path, value.clone()));
                value
            }
            Ok(None) => self.lack(format!("{} does not exist", self.machine.show(&path))),
            Err(why) => self.lack(why),
        }
    }

    pub fn lack(&mut self, what: impl AsRef<str>) -> String {
        self.missing.push(text::line(what.as_ref(), 400));
        String::new()
    }
}
