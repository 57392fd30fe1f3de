//! `add` and `secret`.

use std::io::{IsTerminal, stdin};
use std::process::ExitCode;

use pi_mcp::wit::catalog::{Scope, ServerRow};
use pi_mcp::wit::config::{Change, InputState, InputValue, Pasted, UserInput};
use serde_json::json;

use super::{Done, Session};
use crate::arguments::{Add, Details};
use crate::failure::Failure;
use crate::terminal;

/// The command line again, in the one form that the component reads.
fn words_of(add: &Add) -> Result<Vec<String>, Failure> {
    let Details { env, header, cwd } = &add.details;
    let mut words = Vec::new();
    words.extend(env.iter().map(|(name, value)| format!("--env={name}={value}")));
    words.extend(header.iter().map(|(name, value)| format!("--header={name}={value}")));
    let with_values = [("cwd", cwd), ("exposure", &add.exposure), ("url", &add.url)];
    words.extend(with_values.iter().filter_map(|(option, value)| Some(format!("--{option}={}", value.as_ref()?))));
    let switches = [("--sandbox", add.sandbox), ("--sse", add.sse), ("--project", add.project)];
    words.extend(switches.iter().filter(|(_, is_on)| *is_on).map(|(option, _)| (*option).to_owned()));
    let (name, target) = match (&add.words[..], &add.command[..]) {
        ([name], []) if add.url.is_some() => return Ok([words, vec![name.clone()]].concat()),
        ([] | [_], []) => (None, add.words.clone()),
        (given, command) => (given.first(), [given.get(1..).unwrap_or_default(), command].concat()),
    };
    let target = if target == ["-"] { vec![std::io::read_to_string(stdin())?] } else { target };
    words.extend(name.cloned());
    words.extend((!target.is_empty()).then(|| "--".to_owned()));
    Ok([words, target].concat())
}

impl Session {
    /// In a terminal it goes on to ask for what is missing, and to connect.
    pub async fn add(&self, add: &Add) -> Done {
        let additions = self.bridge.read_pasted(&self.context, &Pasted::Words(words_of(add)?)).await?;
        let mut added = Vec::new();
        let mut said = Vec::new();
        for addition in additions {
            let name = addition.name.clone();
            match self.bridge.edit(&self.context, &Change::Add(addition)).await {
                Ok(done) => said.push(done),
                Err(error) => {
                    said.iter().for_each(|done| terminal::remark(done));
                    return Err(error.into());
                }
            }
            added.push(name);
        }
        self.print(&said.join("\n"), &json!({ "message": said.join("\n"), "servers": added }));
        let missing = self.inputs(|input| added.contains(&input.server) && input.state != InputState::Stored).await?;
        if self.json || !stdin().is_terminal() {
            for UserInput { server, name, .. } in &missing {
                terminal::remark(&format!(
                    "pi-mcp: {server} needs {name}; give it with `pi-mcp secret {server} {name}`"
                ));
            }
            return Ok(ExitCode::SUCCESS);
        }
        self.ask_for(&missing).await?;
        self.configure().await?;
        for server in &added {
            self.introduce(server).await?;
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Connects, offers the sign-in, and shows the tools and their cost.
    async fn introduce(&self, server: &str) -> Result<(), Failure> {
        terminal::progress(&format!("Connecting to {server}…"));
        self.bridge.probe(Scope::Server(server.to_owned())).await;
        terminal::progress("");
        let needs_sign_in = |row: &ServerRow| row.name == server && row.needs_sign_in && row.can_sign_in;
        if self.bridge.status().await?.servers.iter().any(needs_sign_in)
            && terminal::confirm(&format!("Sign in to {server} now?")).await
        {
            self.bridge.log_in(server, true).await?;
        }
        terminal::print(&self.bridge.introduce(server).await?);
        Ok(())
    }

    pub async fn secret(&self, server: &str, name: Option<&str>) -> Done {
        let all = self.inputs(|input| input.server == server).await?;
        let names = all.iter().map(|input| input.name.as_str()).collect::<Vec<_>>().join(", ");
        let meant: Vec<UserInput> =
            all.iter().filter(|input| name.is_none_or(|name| input.name == name)).cloned().collect();
        match &meant[..] {
            [] if all.is_empty() => Err(Failure::usage(format!(
                "no enabled server named {server} takes a value; write ${{input:NAME}} in its entry where one belongs"
            ))),
            [_, ..] if stdin().is_terminal() => self.report(&self.ask_for(&meant).await?),
            [only] => {
                let value = std::io::read_to_string(stdin())?;
                let value = value.trim_start_matches('\u{feff}').trim();
                if value.is_empty() {
                    return Err(Failure::usage(format!("give the value of {} on stdin", only.name)));
                }
                self.report(&self.store(only, value.to_owned()).await?)
            }
            _ => Err(Failure::usage(format!("name one of {server}'s values: {names}"))),
        }
    }

    async fn inputs(&self, is_wanted: impl Fn(&UserInput) -> bool) -> Result<Vec<UserInput>, Failure> {
        self.configure().await?;
        Ok(self.bridge.follow_ups().await.inputs.into_iter().filter(is_wanted).collect())
    }

    async fn ask_for(&self, inputs: &[UserInput]) -> Result<String, Failure> {
        let mut done = "Nothing was changed.".to_owned();
        for input in inputs {
            let is_stored = input.state == InputState::Stored;
            let if_empty = if is_stored { "keep" } else { &input.default_value };
            let hint = if if_empty.is_empty() { String::new() } else { format!(" [{if_empty}]") };
            let prompt = format!("{} needs {}{hint}:", input.server, input.question);
            match terminal::read_value(&prompt, input.is_secret).await?.trim() {
                "" if is_stored => {}
                "" => done = self.store(input, input.default_value.clone()).await?,
                value => done = self.store(input, value.to_owned()).await?,
            }
        }
        Ok(done)
    }

    async fn store(&self, input: &UserInput, value: String) -> Result<String, Failure> {
        let given = InputValue { owner: input.owner.clone(), name: input.name.clone(), value: Some(value) };
        Ok(self.bridge.edit(&self.context, &Change::Store(given)).await?)
    }
}
