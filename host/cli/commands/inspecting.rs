//! `list`, `search`, `describe`, `doctor` and `changes`.

use std::process::ExitCode;
use std::time::Duration;

use pi_mcp::FolderUse;
use pi_mcp::wit::catalog::{Health, ServerRow, ToolRow};
use serde_json::{Value, json};

use super::{Done, Session, scope};
use crate::arguments::AdHoc;
use crate::failure::{FAILED, Failure, USAGE};
use crate::terminal::{self, BOLD, DIM, GREEN, RED, YELLOW, paint};

fn tool_json(tool: &ToolRow) -> Value {
    let schema: Value = serde_json::from_str(&tool.schema_json).unwrap_or_default();
    json!({ "server": tool.server, "name": tool.name, "description": tool.description, "exposure": tool.exposure, "inputSchema": schema })
}

fn server_json(row: &ServerRow) -> Value {
    let is_confined = row.confinement.as_ref().is_some_and(|confinement| confinement != "unconfined");
    json!({
        "name": row.name, "state": row.state, "tools": row.tool_count, "exposure": row.exposure, "source": row.source,
        "target": row.summary, "confined": is_confined, "confinement": row.confinement, "holders": row.holders,
        "problem": row.problem, "notes": row.notes, "changes": row.changes,
    })
}

fn indent(text: &str) -> String {
    text.lines().map(|line| format!("\n    {line}")).collect()
}

fn server_lines(rows: &[ServerRow], detailed: bool) -> Vec<String> {
    let width = rows.iter().map(|row| row.name.chars().count()).max().unwrap_or(0);
    let line = |row: &ServerRow| {
        let colour = match row.health {
            Health::Attention => RED,
            Health::Busy => YELLOW,
            Health::Good => GREEN,
            Health::Off => DIM,
        };
        let tools =
            row.tool_count.map_or(String::new(), |count| format!("{count} tool{}", if count == 1 { "" } else { "s" }));
        let confinement = row.confinement.as_ref().map(|label| format!(", {label}")).unwrap_or_default();
        let sharing = match row.holders.as_deref() {
            None => "",
            Some([_, ..]) if row.problem.is_none() => ", shared and running",
            Some(_) => ", shared",
        };
        let place = format!("{}{confinement}{sharing}  {}", row.exposure, row.source);
        let details = [&row.summary].into_iter().chain(&row.notes).filter(|_| detailed).chain(&row.problem);
        let name = paint(BOLD, &format!("{:width$}", row.name));
        let state = paint(colour, &format!("{:13}", row.state));
        format!(
            "{name}  {state} {tools:>9}  {}{}",
            paint(DIM, &place),
            details.map(|text| indent(text)).collect::<String>()
        )
    };
    rows.iter().map(line).collect()
}

fn folder_line(folder: &FolderUse) -> String {
    let owner = match (&folder.server, &folder.project) {
        (Some(server), Some(project)) => format!("{server}, of {}", pi_mcp::visible(project.chars())),
        (Some(server), None) => server.clone(),
        (None, _) => "a server that has not started since version 0.1".to_owned(),
    };
    format!("{}  {:>7.1} MB  {owner}", folder.path.display(), folder.bytes as f64 / 1e6)
}

impl Session {
    pub async fn list(&self, server: Option<String>, schema: bool, brief: bool) -> Done {
        let Some(server) = server else { return self.show_servers(None, false).await };
        let tools = self.ask(self.bridge.list_tools(&server)).await?;
        let show = |tool: &ToolRow| {
            let description = if brief { String::new() } else { paint(DIM, &indent(&tool.description)) };
            let schema = if schema { indent(&format!("{:#}", tool_json(tool)["inputSchema"])) } else { String::new() };
            let hidden = if tool.exposure == "hidden" { " (hidden)" } else { "" };
            format!(
                "{}{}{hidden}{description}{schema}",
                paint(BOLD, &format!("{server}.{}", tool.name)),
                tool.signature
            )
        };
        let text = if tools.is_empty() {
            format!("{server} has no tools.")
        } else {
            tools.iter().map(show).collect::<Vec<_>>().join("\n")
        };
        self.print(&text, &json!({ "name": server, "tools": tools.iter().map(tool_json).collect::<Vec<_>>() }));
        Ok(ExitCode::SUCCESS)
    }

    pub async fn doctor(&self, server: Option<String>) -> Done {
        self.configure().await?;
        self.probe(server.as_deref()).await;
        // A first start may have much to fetch. Its own timeout ends the wait.
        while self.bridge.status().await?.servers.iter().any(|row| row.health == Health::Busy) {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        // A server that is known and fails is what this command is for.
        if let Some(name) = &server
            && let Err(failure @ Failure { code: USAGE, .. }) = self.ask(self.bridge.list_tools(name)).await
        {
            return Err(failure);
        }
        self.show_servers(server, true).await
    }

    async fn probe(&self, server: Option<&str>) {
        terminal::progress("Asking the servers…");
        self.bridge.probe(scope(server)).await;
        terminal::progress("");
    }

    /// Fails if anything needs attention.
    async fn show_servers(&self, only: Option<String>, detailed: bool) -> Done {
        let mut overview = self.bridge.status().await?;
        overview.servers.retain(|row| only.as_ref().is_none_or(|name| *name == row.name));
        let mut lines = Vec::new();
        if detailed {
            lines.push(format!(
                "Files read, the first to define a name winning:{}\n",
                indent(&overview.files.join("\n"))
            ));
        }
        lines.extend(overview.problems.iter().map(|problem| paint(RED, problem)));
        lines.extend(server_lines(&overview.servers, detailed));
        lines.extend(
            overview.servers.is_empty().then(|| "No servers are configured. Add one with `pi-mcp add`.".to_owned()),
        );
        lines.extend(overview.notes.iter().map(|note| paint(DIM, note)));
        let mut folders = if detailed { self.bridge.private_folders().await } else { Vec::new() };
        folders.retain(|folder| only.is_none() || folder.server == only);
        if !folders.is_empty() {
            let list: Vec<String> = folders.iter().map(folder_line).collect();
            lines.push(format!("\nFolders of strictly confined servers:{}", indent(&list.join("\n"))));
        }
        let servers: Vec<_> = overview.servers.iter().map(server_json).collect();
        let mut report = json!({ "servers": servers, "files": overview.files, "problems": overview.problems, "notes": overview.notes });
        if detailed {
            report["folders"] = json!(folders);
        }
        self.print(&lines.join("\n"), &report);
        let is_well =
            overview.problems.is_empty() && overview.servers.iter().all(|row| row.health != Health::Attention);
        Ok(ExitCode::from(if is_well { 0 } else { FAILED }))
    }

    /// Fails if nothing is found, as `grep` does.
    pub async fn search(&self, query: String, limit: u32) -> Done {
        for consent in self.configure().await?.iter().filter(|consent| !consent.optional) {
            terminal::remark(&format!("pi-mcp: {} is not searched until you run `pi-mcp trust`", consent.path));
        }
        self.warn_of_problems().await?;
        let found = self.ask(self.bridge.search(&query, Some(limit))).await?;
        self.print(&found.text, &found.tools.iter().map(tool_json).collect());
        Ok(ExitCode::from(if found.tools.is_empty() { FAILED } else { 0 }))
    }

    pub async fn describe(&mut self, selector: &str, ad_hoc: &AdHoc) -> Done {
        let selector = self.qualify(selector, ad_hoc).await?;
        let found = self.ask(self.bridge.describe(&selector, None)).await?;
        let mut tools: Vec<Value> = found.tools.iter().map(tool_json).collect();
        self.print(&found.text, &if tools.len() == 1 { tools.remove(0) } else { tools.into() });
        Ok(ExitCode::SUCCESS)
    }

    pub async fn changes(&self, server: &str, accept: bool) -> Done {
        self.configure().await?;
        // What is accepted must be what was last shown, so only showing asks the server again.
        if accept {
            self.bridge.discover(scope(Some(server))).await;
        } else {
            self.probe(Some(server)).await;
        }
        self.ask(self.bridge.list_tools(server)).await?;
        let row = self.bridge.status().await?.servers.into_iter().find(|row| row.name == server);
        let changes = row.and_then(|row| row.changes);
        self.print(
            changes.as_deref().unwrap_or("No tool has changed."),
            &json!({ "changes": changes, "accepted": accept }),
        );
        if accept {
            self.bridge.accept_changes(server).await?;
            terminal::remark(&format!("The present tools of {server} are accepted."));
        } else if changes.is_some() {
            terminal::remark(&format!("To accept them: pi-mcp changes {server} --accept"));
        }
        Ok(ExitCode::SUCCESS)
    }
}
