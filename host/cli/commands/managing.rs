//! `auth`, `logout`, `remove`, `import`, `trust`, `access` and `revoke`.

use std::process::ExitCode;

use pi_mcp::wit::config::{Change, Decision};
use serde_json::json;

use super::{Done, Session};
use crate::arguments::AdHoc;
use crate::failure::{FAILED, Failure};
use crate::terminal;

impl Session {
    async fn named(&mut self, server: &str) -> Result<String, Failure> {
        Ok(self.load(Some(server), &AdHoc::default()).await?.unwrap_or_default())
    }

    pub async fn auth(&mut self, server: &str, reset: bool, open_browser: bool) -> Done {
        let server = self.named(server).await?;
        if reset {
            self.bridge.log_out(&server).await?;
        }
        let state = self.bridge.log_in(&server, open_browser).await?;
        self.report(&format!("Signed in. {state}"))
    }

    pub async fn log_out(&mut self, server: &str) -> Done {
        let server = self.named(server).await?;
        let had_any = self.bridge.log_out(&server).await?;
        self.report(&if had_any {
            format!("Signed out of {server}.")
        } else {
            format!("No sign-in is stored for {server}.")
        })
    }

    pub async fn edit(&self, change: Change) -> Done {
        self.report(&self.bridge.edit(&self.context, &change).await?)
    }

    pub async fn access(&self, server: Option<&str>) -> Done {
        self.configure().await?;
        let answers = self.bridge.answers(server);
        let lines: Vec<String> = answers.iter().map(|answer| format!("{}: {}", answer.server, answer.text)).collect();
        self.print(&if lines.is_empty() { "No answer is kept.".into() } else { lines.join("\n") }, &json!(answers));
        Ok(ExitCode::SUCCESS)
    }

    pub async fn revoke(&self, server: &str, target: Option<&str>) -> Done {
        self.configure().await?;
        self.report(&self.bridge.revoke(server, target).await?)
    }

    pub async fn trust(&self, yes: bool, confines: bool) -> Done {
        let mut done = Vec::new();
        let mut asked = Vec::new();
        // Agreeing to an MCPorter file turns on imports, which may bring more files to ask about.
        while let Some(consent) = self.configure().await?.into_iter().find(|consent| !asked.contains(&consent.path)) {
            asked.push(consent.path.clone());
            terminal::remark(&format!("{} has:\n{}", consent.path, consent.summary));
            let is_wanted = !(confines && consent.loosens);
            if is_wanted && (yes || terminal::confirm("Use it?").await) {
                let confine = confines && consent.confinable;
                let decision = Decision { path: consent.path, hash: consent.hash, allow: true, confine };
                done.push(self.bridge.edit(&self.context, &Change::Decide(decision)).await?);
            }
        }
        match (asked.is_empty(), done.is_empty()) {
            (true, _) => self.report("No file of this project waits for your consent."),
            (_, true) => Err(Failure::new(FAILED, "nothing was agreed to; without a terminal, pass --yes")),
            _ => self.report(&done.join("\n")),
        }
    }
}
