//! The values that the user has been asked for, which are kept in a private file and never in a config.

use serde_json::{Map, Value, json};

use super::credentials;
use super::document::Document;
use super::keys::{Keys, table};
use super::machine::Machine;
use crate::wit::config::{InputState, InputValue, UserInput};
use crate::{advice, digest, json, text};

const FILE: &str = "mcp-secrets.json";
const MAX_QUESTION_CHARS: usize = 500;

pub fn path(machine: &Machine) -> String {
    machine.in_pi(FILE)
}

/// The key of one server's values. Others write a project's file, so there the values hold only for as long as the
/// entry runs the same command or has the same URL.
pub fn owner(file: &str, in_project: bool, server: &str, entry: &Value) -> String {
    if !in_project {
        return format!("{file}#{server}");
    }
    let keys = Keys::new(entry);
    let target = json!([table::URL, table::COMMAND, table::ARGS].map(|key| keys.get(key)));
    format!("{file}#{server}#{:.16}", digest::sha256(target.to_string()))
}

/// The inputs of one entry, collected as its placeholders are filled in.
pub struct Inputs<'a> {
    machine: &'a Machine,
    server: String,
    owner: String,
    /// The entry's `inputs`.
    declared: Vec<Value>,
    /// Read when the first is needed.
    stored: Option<Result<Value, String>>,
    list: Vec<UserInput>,
}

impl<'a> Inputs<'a> {
    pub fn new(machine: &'a Machine, file: &str, in_project: bool, server: &str, entry: &Value) -> Self {
        Self {
            machine,
            server: server.to_owned(),
            owner: owner(file, in_project, server, entry),
            declared: Keys::new(entry).get(table::INPUTS).map(json::items).unwrap_or_default().to_vec(),
            stored: None,
            list: Vec::new(),
        }
    }

    pub fn into_list(self) -> Vec<UserInput> {
        self.list
    }

    /// The value of `${input:id}` and whether it is a secret, or what to do about its lack.
    pub fn value(&mut self, id: &str) -> Result<(String, bool), String> {
        let declaration = self.declared.iter().find(|input| input["id"] == id).cloned().unwrap_or_default();
        let keys = Keys::new(&declaration);
        let is_secret = keys.flag(table::INPUT_PASSWORD)?.unwrap_or(declaration.is_null() || names_credential(id));
        let mut question = match keys.text(table::INPUT_DESCRIPTION)? {
            Some(description) => format!("{id} ({description})"),
            None => id.to_owned(),
        };
        if let Some(options) = keys.get(table::INPUT_OPTIONS) {
            let value_of = |option: &Value| json::plain(option.get("value").unwrap_or(option));
            question +=
                &format!(", one of: {}", json::items(options).iter().map(value_of).collect::<Vec<_>>().join(", "));
        }
        let default_value = keys.get(table::INPUT_DEFAULT).map(json::plain).unwrap_or_default();
        let input = UserInput { default_value, is_secret, ..self.input(id, &question, InputState::Unasked) };
        let value = self.look_up(input)?.ok_or_else(|| format!("it needs a value for {id}; run {}", self.advice()))?;
        Ok((value, is_secret))
    }

    /// The value that the user has given for a variable which is not set, or what to do about its lack.
    pub fn in_place_of_variable(&mut self, name: &str) -> Result<String, String> {
        self.look_up(self.input(name, name, InputState::Missing))?.ok_or_else(|| {
            format!("the variable {name} is not set; set it and start again, or give a value with {}", self.advice())
        })
    }

    /// Whether the word is one `${input:…}`, to which the user's answer was empty.
    pub fn is_left_blank(&mut self, word: &str) -> bool {
        let id = word.strip_prefix("${input:").and_then(|rest| rest.strip_suffix('}')).filter(|id| !id.contains('}'));
        id.is_some_and(|id| self.value(id).is_ok_and(|(value, _)| value.is_empty()))
    }

    fn input(&self, name: &str, question: &str, state: InputState) -> UserInput {
        UserInput {
            server: self.server.clone(),
            owner: self.owner.clone(),
            name: name.to_owned(),
            question: text::line(question, MAX_QUESTION_CHARS),
            default_value: String::new(),
            is_secret: true,
            state,
        }
    }

    fn look_up(&mut self, mut input: UserInput) -> Result<Option<String>, String> {
        let stored = self.stored.get_or_insert_with(|| read(self.machine)).as_ref().map_err(String::clone)?;
        let record = stored[&self.owner].get(&input.name);
        let value = record.and_then(Value::as_str).map(str::to_owned);
        if record.is_some() {
            input.state = if value.is_some() { InputState::Stored } else { InputState::Missing };
        }
        if self.list.iter().all(|known| known.name != input.name) {
            self.list.push(input);
        }
        Ok(value)
    }

    fn advice(&self) -> String {
        advice::secret(self.machine.context.surface, &self.server)
    }
}

pub fn names_credential(text: &str) -> bool {
    credentials::words(text).iter().any(|word| credentials::is_credential_word(word))
}

fn read(machine: &Machine) -> Result<Value, String> {
    Ok(Document::read(machine, &path(machine))?.map_or_else(|| json!({}), |document| document.root))
}

/// To decline keeps a value that is there.
pub fn store(machine: &Machine, given: InputValue) -> Result<String, String> {
    change(machine, |all| {
        let mut values = all.get(&given.owner).and_then(Value::as_object).cloned().unwrap_or_default();
        let value = values.entry(given.name).or_insert(Value::Null);
        if let Some(text) = given.value {
            *value = text.into();
        }
        all.insert(given.owner, values.into());
    })?;
    Ok(format!("Saved to {}.", machine.show(&path(machine))))
}

pub fn replace_all(machine: &Machine, owner: &str, values: Vec<(String, String)>) -> Result<(), String> {
    change(machine, |all| {
        all.shift_remove(owner);
        if !values.is_empty() {
            all.insert(owner.to_owned(), values.into_iter().collect());
        }
    })
}

fn change(machine: &Machine, change: impl FnOnce(&mut Map<String, Value>)) -> Result<(), String> {
    let before = read(machine).map_err(|why| format!("{why}. Nothing was changed"))?;
    let mut all = before.as_object().cloned().unwrap_or_default();
    change(&mut all);
    let after = Value::from(all);
    if after == before {
        return Ok(());
    }
    let path = path(machine);
    machine
        .files
        .write(&path, format!("{after:#}\n").as_bytes())
        .map_err(|why| format!("{}: {why}", machine.show(&path)))
}
