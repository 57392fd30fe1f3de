//! What the user has allowed confined servers, and the folders that those keep.

use std::sync::Arc;

use super::Bridge;
use crate::capabilities::sandbox::{self, Decided, FolderUse, Permissions, Sandbox};
use crate::error::Error;
use crate::roles::connection::{Grant, Job};
use crate::wit::refusals::RefusalKind;
use crate::wit::reports::Command;

impl Bridge {
    /// The user's answers to one server's questions, or to those of all.
    pub fn answers(&self, server: Option<&str>) -> Vec<Decided> {
        let describe = |(permissions, is_in_use): (Arc<Permissions>, bool)| {
            let remark = if is_in_use { "" } else { " (not in use here)" };
            permissions.decided().into_iter().map(move |it| Decided { text: it.text + remark, ..it })
        };
        self.permissions(server).into_iter().flat_map(describe).collect()
    }

    /// Forgets the answers on one path or host, or all, of every server of this name, and says what was done. A
    /// process that has one of them is started again, as only that closes what it has opened.
    pub async fn revoke(&self, server: &str, target: Option<&str>) -> Result<String, Error> {
        let failed = |why: String| Error::refused(RefusalKind::Failed, why);
        let invalid = |why: String| Error::refused(RefusalKind::Invalid, why);
        let mut lines = Vec::new();
        for (permissions, _) in self.permissions(Some(server)) {
            // A shell has expanded `~`.
            let target = target.map(|target| permissions.wording.path(target.as_ref()));
            let meant =
                permissions.decided().into_iter().filter(|it| target.as_ref().is_none_or(|own| it.target == *own));
            lines.extend(meant.map(|it| format!("{server} is no longer {}.", it.text)));
            if permissions.revoke(target.as_deref()).await.map_err(failed)? {
                self.connections.grant(server).iter().for_each(|grant| self.restart_process(grant));
            }
        }
        let targets: Vec<String> = self.answers(Some(server)).into_iter().map(|it| it.target).collect();
        match (lines.is_empty(), targets.is_empty()) {
            (false, _) => Ok(lines.join("\n")),
            (true, true) => Err(invalid(format!("no answer is kept for {server}"))),
            (true, false) => {
                Err(invalid(format!("{server} has no answer on that; it has them on {}", targets.join(", "))))
            }
        }
    }

    /// Each with whether a server of this config has it.
    fn permissions(&self, server: Option<&str>) -> Vec<(Arc<Permissions>, bool)> {
        let grants = self.connections.grants();
        let sandboxes: Vec<&Sandbox> = grants.iter().filter_map(|grant| grant.sandbox()).collect();
        let unused = sandbox::unused_permissions(&sandboxes, &self.services.folders, &self.services.embedder);
        let all =
            sandboxes.iter().map(|it| (it.permissions.clone(), true)).chain(unused.into_iter().map(|it| (it, false)));
        all.filter(|(permissions, _)| server.is_none_or(|name| permissions.diagnostics.server == name)).collect()
    }

    /// The folders of strictly confined servers, of every project, the largest first.
    pub async fn private_folders(&self) -> Vec<FolderUse> {
        let folders = self.services.folders.clone();
        tokio::task::spawn_blocking(move || sandbox::survey(&folders)).await.unwrap_or_default()
    }

    fn restart_process(&self, grant: &Grant) {
        if grant.sandbox().is_some_and(|sandbox| sandbox.is_running()) {
            self.connections.send(&grant.diagnostics.server, Job::Command(Command::Restart));
        }
    }
}
