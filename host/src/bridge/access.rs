//! What the user has allowed confined servers, and the folders that those keep.

use super::Bridge;
use crate::capabilities::sandbox::{self, Decided, FolderUse};
use crate::error::Error;
use crate::roles::connection::{Grant, Job};
use crate::wit::refusals::RefusalKind;
use crate::wit::reports::Command;

impl Bridge {
    /// The user's answers to one server's questions, or to those of all that are enabled.
    pub fn answers(&self, server: Option<&str>) -> Result<Vec<Decided>, Error> {
        let grants =
            server.map_or_else(|| Ok(self.connections.grants()), |name| self.grant(name).map(|it| vec![it]))?;
        Ok(grants.iter().filter_map(|grant| grant.sandbox()).flat_map(|it| it.permissions.decided()).collect())
    }

    /// Forgets the answers on one path or host, or all of the server's, and says what was done. A process that has
    /// one of them is started again, as only that closes what it has opened.
    pub async fn revoke(&self, server: &str, target: Option<&str>) -> Result<String, Error> {
        let grant = self.grant(server)?;
        let failed = |why: String| Error::refused(RefusalKind::Failed, why);
        let unasked = || failed(format!("{server} is not confined, so it has asked nothing"));
        let permissions = &grant.sandbox().ok_or_else(unasked)?.permissions;
        // A shell has expanded `~`.
        let target = target.map(|target| permissions.wording.path(target.as_ref()));
        let decided = permissions.decided();
        let meant = decided.iter().filter(|it| target.as_ref().is_none_or(|target| it.target == *target));
        let lines: Vec<String> = meant.map(|it| format!("{server} is no longer {}.", it.text)).collect();
        if lines.is_empty() {
            let targets: Vec<&str> = decided.iter().map(|it| &*it.target).collect();
            return Err(failed(match &targets[..] {
                [] => format!("no answer is kept for {server}"),
                _ => format!("{server} has no answer on that; it has them on {}", targets.join(", ")),
            }));
        }
        if permissions.revoke(target.as_deref()).await.map_err(failed)? {
            self.restart_process(&grant);
        }
        Ok(lines.join("\n"))
    }

    /// The folders of strictly confined servers, of every project, the largest first.
    pub async fn private_folders(&self) -> Vec<FolderUse> {
        let folders = self.services.folders.clone();
        tokio::task::spawn_blocking(move || sandbox::survey(&folders)).await.unwrap_or_default()
    }

    /// Takes up what another process has revoked.
    pub(super) fn apply_revocations(&self) {
        for grant in self.connections.grants() {
            if grant.sandbox().is_some_and(|sandbox| sandbox.is_running() && sandbox.permissions.is_outdated()) {
                self.restart_process(&grant);
            }
        }
    }

    fn restart_process(&self, grant: &Grant) {
        if grant.sandbox().is_some_and(|sandbox| sandbox.is_running()) {
            self.connections.send(&grant.diagnostics.server, Job::Command(Command::Restart));
        }
    }
}
