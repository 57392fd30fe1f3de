//! `serve` and `stop`.

use std::process::ExitCode;

use pi_mcp::{Event, Gateway, Holder};
use serde_json::json;
use tokio::sync::mpsc::UnboundedReceiver;

use super::{Done, Session};
use crate::arguments::Serve;
use crate::failure::Failure;
use crate::{http, streams, terminal};

/// The component sets it for the servers that `serve` starts.
const SERVING_VARIABLE: &str = "PI_MCP_SERVING";
const COMMAND_NAME: &str = "served";

impl Session {
    pub async fn serve(&mut self, serve: &Serve, events: UnboundedReceiver<Event>) -> Done {
        let only = match serve.command.split_first() {
            Some((command, args)) => {
                let mut entry = json!({ "command": [command], "args": args, "inheritEnv": serve.inherit_env, "exposure": "native" });
                if serve.sandbox {
                    entry["sandbox"] = true.into();
                }
                self.supply(COMMAND_NAME, &serve.command.join(" "), &entry).await?;
                Some(COMMAND_NAME.to_owned())
            }
            None if std::env::var_os(SERVING_VARIABLE).is_some() => {
                return Err(Failure::usage(
                    "pi-mcp serve was started by pi-mcp serve; take that entry out of its config",
                ));
            }
            None => {
                for consent in self.configure().await?.iter().filter(|consent| !consent.optional) {
                    terminal::remark(&format!("pi-mcp: {} is not used until you run `pi-mcp trust`", consent.path));
                }
                serve.server.clone()
            }
        };
        self.warn_of_problems().await?;
        let (gateway, running) = self.bridge.serve(only).await?;
        tokio::spawn(pass_events(gateway.clone(), events));
        // Tasks, because waking the future that the runtime blocks on costs a system call.
        let serving = match serve.http {
            true => tokio::spawn(http::serve(gateway, serve.port.unwrap_or(0))),
            false => {
                let (input, output) = streams::standard()?;
                tokio::spawn(async move {
                    gateway.converse(input, output).await;
                    Ok(())
                })
            }
        };
        tokio::select! {
            served = serving => served.map_err(anyhow::Error::from)??,
            stopped = tokio::spawn(running) => return Err(stopped.map_err(anyhow::Error::from)?.into()),
        }
        Ok(ExitCode::SUCCESS)
    }

    pub async fn stop(&mut self, server: Option<&str>) -> Done {
        if server.is_some() {
            self.configure().await?;
        }
        let stopped = self.bridge.stop_holders(server).await;
        let describe = |holder: &Holder| format!("{} in {}", holder.server, pi_mcp::visible(holder.folder.chars()));
        let mut lines: Vec<String> = stopped.iter().map(|holder| format!("Stopped {}.", describe(holder))).collect();
        match server {
            _ if !stopped.is_empty() => {}
            None => lines.push("No shared server is running.".into()),
            Some(server) => {
                let others: Vec<String> = self.bridge.holders().iter().map(describe).collect();
                lines.push(format!("{server} is not running here."));
                lines.extend((!others.is_empty()).then(|| format!("`stop --all` ends {}.", others.join(", "))));
                if self.bridge.status().await?.servers.iter().all(|row| row.name != server) {
                    return Err(Failure::usage(format!("no server has that name. {}", lines.join(" "))));
                }
            }
        }
        self.print(&lines.join("\n"), &json!(stopped));
        Ok(ExitCode::SUCCESS)
    }
}

async fn pass_events(gateway: Gateway, mut events: UnboundedReceiver<Event>) {
    while let Some(event) = events.recv().await {
        gateway.tell(event).iter().for_each(terminal::show);
    }
}
