//! The capabilities of one server, whether or not it runs.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::capabilities::approvals::Approvals;
use crate::capabilities::component;
use crate::capabilities::diagnostics::Diagnostics;
use crate::capabilities::http::Origin;
use crate::capabilities::process::{self, Holding, Launcher};
use crate::capabilities::sandbox::Sandbox;
use crate::capabilities::secrets::Secrets;
use crate::roles::auth::{Credentials, NO_OAUTH};
use crate::roles::services::Services;
use crate::wit::catalog::Observation;
use crate::wit::config::Server;
use crate::wit::grants::Target;

pub struct Grant {
    pub config: Server,
    pub diagnostics: Arc<Diagnostics>,
    pub approvals: Approvals,
    /// Set for a local server.
    pub launcher: Option<Arc<Launcher>>,
    /// Set for a remote one.
    pub credentials: Option<Credentials>,
}

impl Grant {
    pub fn new(services: &Arc<Services>, config: Server) -> Self {
        let name = config.settings.name.clone();
        let secrets = Secrets::new(&config.grant.secrets);
        let diagnostics = Arc::new(Diagnostics::new(name, secrets, services.embedder.clone(), services.is_traced));
        let mut launcher = None;
        let mut credentials = None;
        match config.grant.target.clone() {
            Target::Program(mut program) => {
                let confine = |grant| {
                    Sandbox::new(grant, services.folders.clone(), services.config_files.clone(), diagnostics.clone())
                };
                let holding = |holder_program: &PathBuf| Holding {
                    holder_program: holder_program.clone(),
                    component: services.component.clone(),
                    folders: services.folders.clone(),
                    config_files: services.config_files.clone(),
                    server: config.clone(),
                };
                let holding = services.holder_program.as_ref().filter(|_| program.sharing.is_some()).map(holding);
                let sandbox = program.sandbox.take().map(confine).map(Arc::new);
                let source = |sandbox| component::Source {
                    path: Path::new(&program.cwd).join(&program.command),
                    sandbox,
                    cache: component::cache_folder(&services.folders),
                    clients: services.clients.clone(),
                    diagnostics: diagnostics.clone(),
                    loading: Mutex::default(),
                };
                let component = sandbox.clone().filter(|it| it.is_component()).map(source).map(Arc::new);
                let (diagnostics, folders) = (diagnostics.clone(), services.folders.clone());
                launcher = Some(Arc::new(Launcher { program, sandbox, holding, component, diagnostics, folders }));
            }
            Target::Origin(origin) => {
                let origin = Origin::new(origin, diagnostics.clone(), services.clients.clone());
                credentials = origin.map(|origin| Credentials::new(Arc::new(origin), services.clone()));
            }
        }
        Self { config, diagnostics, approvals: Approvals::default(), launcher, credentials }
    }

    /// `None` for a remote server, and at the level `off`.
    pub fn sandbox(&self) -> Option<&Sandbox> {
        self.launcher.as_ref()?.sandbox.as_deref()
    }

    /// Set if a holder has the process.
    pub fn holding(&self) -> Option<&Holding> {
        self.launcher.as_ref()?.holding.as_ref()
    }

    /// Set for a component that runs in this process.
    pub fn component(&self) -> Option<(&Launcher, &Arc<component::Source>)> {
        let launcher = self.launcher.as_ref().filter(|launcher| launcher.holding.is_none())?;
        Some((launcher, launcher.component.as_ref()?))
    }

    pub fn observe(&self) -> Observation {
        Observation {
            server: self.diagnostics.server.clone(),
            stderr: self.diagnostics.stderr_tail(),
            holders: self.holding().map(Holding::running),
            unconfined: self.sandbox().and_then(Sandbox::unconfined),
            notes: self.sandbox().map(Sandbox::notes).unwrap_or_default(),
        }
    }

    pub fn can_sign_in(&self) -> bool {
        self.credentials.is_some() || self.launcher.as_ref().is_some_and(|it| it.program.sign_in_args.is_some())
    }

    pub async fn log_in(&self, opens_browser: bool) -> Result<(), String> {
        if let Some(launcher) = &self.launcher
            && let Some(args) = &launcher.program.sign_in_args
        {
            return process::sign_in(launcher, args).await;
        }
        self.credentials.as_ref().ok_or(NO_OAUTH)?.log_in(opens_browser).await
    }

    pub async fn log_out(&self) -> Result<bool, String> {
        self.credentials.as_ref().ok_or(NO_OAUTH)?.log_out().await
    }
}
