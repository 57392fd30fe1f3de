//! The state of servers, and what the user can do about it.

use std::sync::Arc;

use super::Bridge;
use crate::capabilities::holders::{self, Holder};
use crate::clock::now_ms;
use crate::error::Error;
use crate::roles::auth::NO_OAUTH;
use crate::roles::connection::Grant;
use crate::wit::catalog::{Need, Overview, Scope};
use crate::wit::refusals::RefusalKind;

impl Bridge {
    pub async fn status(&self) -> Result<Overview, Error> {
        self.catalog.status(self.connections.grants().iter().map(|grant| grant.observe()).collect()).await
    }

    /// Whether an enabled server that can be started has exactly this name.
    pub fn has_server(&self, name: &str) -> bool {
        self.connections.grant(name).is_some()
    }

    /// The faults in the config that the user must fix.
    pub async fn problems(&self) -> Result<Vec<String>, Error> {
        self.catalog.problems().await
    }

    /// The policy in effect, as text.
    pub async fn policy_status(&self) -> Result<String, Error> {
        self.catalog.policy_status(now_ms()).await
    }

    /// Starts these servers afresh, and gives their state as text. A shared one keeps its process unless it is named.
    pub async fn restart(&self, scope: Scope) -> Result<String, Error> {
        if let Scope::Server(server) = &scope
            && self.connections.grant(server).is_some_and(|grant| grant.holding().is_some())
        {
            self.stop_holders(Some(server)).await;
        }
        self.catalog.wait_for(Need::Restart(scope.clone())).await;
        Ok(self.catalog.summarize(scope).await??)
    }

    /// A server's state, its tools and what they cost, for a user who has just added it.
    pub async fn introduce(&self, server: &str) -> Result<String, Error> {
        self.discover(Scope::Server(server.to_owned())).await;
        Ok(self.catalog.introduce(server.to_owned()).await??)
    }

    /// The holders of shared servers that run, of every project.
    pub fn holders(&self) -> Vec<Holder> {
        holders::list(&self.services.folders)
    }

    /// Ends the holders of this project's server, or all of every project, and gives those that it ended. A client
    /// that still needs one starts the next.
    pub async fn stop_holders(&self, server: Option<&str>) -> Vec<Holder> {
        let grant = server.and_then(|server| self.connections.grant(server));
        let is_meant = |holder: &Holder| match grant.as_ref().and_then(|grant| grant.holding()) {
            Some(holding) => holding.is_its(holder),
            // Its entry has changed or gone since.
            None => server.is_none_or(|name| holder.server == name && is_working_folder(&holder.folder)),
        };
        holders::stop(&self.services.folders, is_meant).await
    }

    /// Drops what is cached of these servers.
    pub async fn forget(&self, scope: Scope) -> Result<(), Error> {
        Ok(self.catalog.forget(scope).await??)
    }

    /// Makes the server's present instructions and tools its pins.
    pub async fn accept_changes(&self, server: &str) -> Result<(), Error> {
        Ok(self.catalog.accept_changes(server.to_owned()).await??)
    }

    /// Signs in, asking a [`Question::SignIn`](crate::Question::SignIn), and connects anew. Gives the server's state.
    pub async fn log_in(&self, server: &str, open_browser: bool) -> Result<String, Error> {
        let failed = |why| Error::refused(RefusalKind::NeedsSignIn, format!("{server}: the sign-in failed: {why}"));
        let grant = self.grant(server)?;
        if !grant.can_sign_in() {
            return Err(Error::refused(RefusalKind::Invalid, format!("{server}: {NO_OAUTH}")));
        }
        grant.log_in(open_browser).await.map_err(failed)?;
        self.restart(Scope::Server(server.to_owned())).await
    }

    /// Deletes the stored sign-in and what was cached under it. False if there was none.
    pub async fn log_out(&self, server: &str) -> Result<bool, Error> {
        let failed = |why| Error::refused(RefusalKind::Failed, format!("{server}: {why}"));
        let had_any = self.grant(server)?.log_out().await.map_err(failed)?;
        self.forget(Scope::Server(server.to_owned())).await?;
        Ok(had_any)
    }

    pub(super) fn grant(&self, server: &str) -> Result<Arc<Grant>, Error> {
        let unknown = || Error::refused(RefusalKind::UnknownServer, format!("no enabled MCP server is named {server}"));
        self.connections.grant(server).ok_or_else(unknown)
    }
}

fn is_working_folder(folder: &str) -> bool {
    std::env::current_dir().is_ok_and(|working| working == std::path::Path::new(folder))
}
