//! The commands that work on a [`Bridge`]. They ask the component and print what it says.

mod adding;
mod calling;
mod inspecting;
mod managing;
mod printing;
mod serving;

use std::process::ExitCode;
use std::sync::Arc;

use pi_mcp::wit::catalog::{Reader, Scope};
use pi_mcp::wit::config::{Change, Consent, Context, Supplied};
use pi_mcp::wit::servers::Surface;
use pi_mcp::{Bridge, Options};
use serde_json::{Map, Value, json};

use crate::arguments::{AdHoc, Cli, Command, Details};
use crate::call_line::is_url;
use crate::failure::{Failure, INTERRUPTED, USAGE};
use crate::{signals, terminal};

type Done = Result<ExitCode, Failure>;

struct Session {
    bridge: Arc<Bridge>,
    context: Context,
    json: bool,
}

pub async fn run(cli: &Cli, mut options: Options) -> Done {
    let (sender, events) = tokio::sync::mpsc::unbounded_channel();
    if let Command::Serve(_) = cli.command {
        options.surface = Surface::Serve;
        options.reader = Reader::Model;
    }
    let context = Context {
        project: std::env::current_dir()?.to_string_lossy().into_owned(),
        approve: cli.approve.then_some(true),
        trusted_by_pi: None,
        only_file: cli.config.clone(),
        supplied: Vec::new(),
        surface: options.surface,
    };
    let bridge = Arc::new(Bridge::start(options, move |event| {
        let _ = sender.send(event);
    })?);
    let mut session = Session { bridge: bridge.clone(), context, json: cli.json };
    let work = async {
        if let Command::Serve(serve) = &cli.command {
            return session.serve(serve, events).await;
        }
        tokio::spawn(terminal::show_events(bridge.clone(), events));
        session.dispatch(&cli.command).await
    };
    let done = tokio::select! {
        done = work => done,
        () = signals::interrupted() => match cli.command {
            // That is how a server is ended.
            Command::Serve(_) => Ok(ExitCode::SUCCESS),
            _ => Err(Failure::new(INTERRUPTED, "interrupted")),
        },
    };
    terminal::progress("");
    bridge.close().await;
    done
}

/// An entry for a command line or a URL.
fn entry(key: &str, target: Value, details: &Details) -> Value {
    let object = |pairs: &[(String, String)]| {
        (!pairs.is_empty())
            .then(|| pairs.iter().map(|(name, value)| (name.clone(), json!(value))).collect::<Map<_, _>>().into())
    };
    let members = [
        (key, Some(target)),
        ("env", object(&details.env)),
        ("headers", object(&details.header)),
        ("cwd", details.cwd.as_deref().map(Value::from)),
    ];
    members.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect::<Map<_, _>>().into()
}

fn scope(server: Option<&str>) -> Scope {
    server.map_or(Scope::All, |name| Scope::Server(name.to_owned()))
}

impl Session {
    async fn dispatch(&mut self, command: &Command) -> Done {
        match command {
            Command::List { server, schema, brief, refresh, cached, ad_hoc } => {
                let server = self.load(server.as_deref(), ad_hoc).await?;
                let listing = async {
                    match (cached, refresh) {
                        (true, _) => {}
                        (_, true) => self.bridge.probe(scope(server.as_deref())).await,
                        _ => self.bridge.discover(scope(server.as_deref())).await,
                    }
                    Ok(())
                };
                self.ask(listing).await?;
                self.list(server, *schema, *brief).await
            }
            Command::Search { words, limit } => self.search(words.join(" "), *limit).await,
            Command::Describe { selector, ad_hoc } => self.describe(selector, ad_hoc).await,
            Command::Call(call) => self.call(call).await,
            Command::Resource { server, uri, output, ad_hoc } => {
                self.resource(server.as_deref(), uri.as_deref(), *output, ad_hoc).await
            }
            Command::Auth { server, reset, no_browser } => self.auth(server, *reset, !no_browser).await,
            Command::Logout { server } => self.log_out(server).await,
            Command::Add(add) => self.add(add).await,
            Command::Secret { server, name } => self.secret(server, name.as_deref()).await,
            Command::Remove { name } => self.edit(Change::Remove(name.clone())).await,
            Command::Import { client } => self.edit(Change::Adopt(client.clone())).await,
            Command::Trust { yes, sandbox } => self.trust(*yes, *sandbox).await,
            Command::Access { server } => self.access(server.as_deref()).await,
            Command::Revoke { server, target } => self.revoke(server, target.as_deref()).await,
            Command::Changes { server, accept } => self.changes(server, *accept).await,
            Command::Doctor { server } => self.doctor(server.clone()).await,
            Command::Stop { server, .. } => self.stop(server.as_deref()).await,
            Command::Completions { .. }
            | Command::Hold { .. }
            | Command::Serve(_)
            | Command::Pipe { .. }
            | Command::Precompile
            | Command::Protocol => {
                unreachable!("these are run elsewhere")
            }
        }
    }

    async fn configure(&self) -> Result<Vec<Consent>, Failure> {
        Ok(self.bridge.configure(&self.context).await?)
    }

    /// For a command whose output would not show that a file is broken.
    async fn warn_of_problems(&self) -> Result<(), Failure> {
        for problem in self.bridge.problems().await? {
            terminal::remark(&format!("pi-mcp: {problem}"));
        }
        Ok(())
    }

    /// Loads the config, with the ad hoc server if there is one, and gives the name of the server meant.
    async fn load(&mut self, server: Option<&str>, ad_hoc: &AdHoc) -> Result<Option<String>, Failure> {
        self.configure().await?;
        let url = ad_hoc.http_url.as_deref().or(server.filter(|server| is_url(server)));
        let (key, target) = match (url, &ad_hoc.stdio) {
            (Some(url), _) => ("url", url),
            (None, Some(command)) => ("command", command.as_str()),
            (None, None) => return Ok(server.map(str::to_owned)),
        };
        let rows = self.bridge.status().await?.servers;
        // A URL that is configured means that server, with its headers and its sign-in.
        if let Some(row) = rows
            .iter()
            .find(|row| url == Some(&row.summary) && ad_hoc.server_name.is_none() && ad_hoc.details.header.is_empty())
        {
            return Ok(Some(row.name.clone()));
        }
        let host = url
            .and_then(|url| url.split('/').nth(2)?.rsplit('@').next())
            .map(|host| host.replace(|c: char| !c.is_ascii_alphanumeric(), "-"));
        let name = ad_hoc.server_name.clone().or(host).unwrap_or("adhoc".into());
        if rows.iter().any(|row| row.name.replace('-', "_") == name.replace('-', "_")) {
            return Err(Failure::usage(format!(
                "a configured server is already named {name}; choose another with --server-name"
            )));
        }
        let mut entry = entry(key, target.into(), &ad_hoc.details);
        if !ad_hoc.stdio_arg.is_empty() {
            entry["args"] = json!(ad_hoc.stdio_arg);
        }
        self.supply(&name, target, &entry).await?;
        Ok(Some(name))
    }

    /// Adds a server for this run. `target` tells its pins from those of another by the same name.
    async fn supply(&mut self, name: &str, target: &str, entry: &Value) -> Result<(), Failure> {
        let source = format!("the command line ({:.8})", pi_mcp::sha256(target));
        self.context.supplied =
            vec![Supplied { name: name.to_owned(), source, entry_json: entry.to_string(), is_for_project: true }];
        self.configure().await?;
        Ok(())
    }

    /// Shows progress while servers are asked. A wrong name comes with any problem that may be its cause.
    async fn ask<T>(&self, request: impl Future<Output = Result<T, pi_mcp::Error>>) -> Result<T, Failure> {
        terminal::progress("Asking the servers…");
        let reply = request.await.map_err(Failure::from);
        terminal::progress("");
        match reply {
            Err(Failure { code: USAGE, message, .. }) => {
                let overview = self.bridge.status().await?;
                Err(Failure::usage([vec![message], overview.problems, overview.notes].concat().join("\n")))
            }
            reply => reply,
        }
    }

    /// Prints `value` with `--json`, and `text` without.
    fn print(&self, text: &str, value: &Value) {
        terminal::print(&if self.json { format!("{value:#}") } else { text.to_owned() });
    }

    fn report(&self, message: &str) -> Done {
        self.print(message, &json!({ "message": message }));
        Ok(ExitCode::SUCCESS)
    }
}
