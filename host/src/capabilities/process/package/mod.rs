//! Starts a package that `npx` or `uvx` would run, without that launcher.
//!
//! The launcher still chooses: it is run with a shell that only prints the package's command. That answer is kept, and
//! checked again in the background. If the check fails, the next start asks first.

mod lookup;
mod record;

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use self::lookup::Found;
use self::record::Record;
pub use self::record::{FOLDER, LIFETIME};
use super::launcher::{Launcher, Spawned};
use crate::capabilities::sandbox::Launch;
use crate::wit::grants::Package;

/// The check takes a core for a moment, which the server's start and first calls should have.
const CHECK_DELAY: Duration = Duration::from_secs(5);

/// A start without the launcher.
pub struct Direct {
    launcher: Arc<Launcher>,
    package: Package,
    launch: Arc<Launch>,
    found: Found,
    record: Record,
    needs_check: bool,
    _cache_lock: Option<File>,
}

impl Direct {
    /// `None` where the launcher itself must start the server. It then also says what is wrong, if anything is.
    pub async fn prepare(launcher: &Arc<Launcher>, launch: &Arc<Launch>, stopped: watch::Receiver<()>) -> Option<Self> {
        let package = launcher.program.package.clone()?;
        launch.executable.canonicalize().ok().filter(|real| real.ends_with(&package.launcher_file))?;
        let record = Record::of(launcher, launch, &package);
        let kept = record.take_for_start(package.check_args.is_none());
        let needs_check = kept.is_some();
        let found = match kept {
            Some(found) => found,
            None => {
                let found = lookup::run(launcher, launch, &package, &package.lookup_args, stopped).await?;
                record.confirm(&found);
                found
            }
        };
        let _cache_lock = found.hold_cache().ok()?;
        Some(Self {
            launcher: launcher.clone(),
            package,
            launch: launch.clone(),
            found,
            record,
            needs_check,
            _cache_lock,
        })
    }

    pub async fn spawn(&self) -> Result<Spawned, String> {
        let actual = self.found.launch(&self.launch, &self.package);
        self.launcher.spawn_instead(self.launch.clone(), Arc::new(actual)).await
    }

    /// Runs beside the server, and ends with it.
    pub async fn check(&self, mut ended: watch::Receiver<()>) {
        let Some(args) = self.package.check_args.as_ref().filter(|_| self.needs_check) else { return };
        if tokio::time::timeout(CHECK_DELAY, ended.changed()).await.is_ok() {
            return;
        }
        match lookup::run(&self.launcher, &self.launch, &self.package, args, ended.clone()).await {
            Some(found) => self.record.confirm(&found),
            None if ended.has_changed().is_err() => {}
            None => self.forget(),
        }
    }

    /// Leaves the next start to ask the launcher.
    pub fn forget(&self) {
        self.record.remove();
    }
}
