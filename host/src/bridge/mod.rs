//! The library's face. This file starts, configures and closes a bridge. The others add what it can be asked.

mod access;
mod builtin_tools;
mod calls;
mod last_load;
mod servers;
mod serving;
mod tools;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use tokio::sync::mpsc;

use self::last_load::LastLoad;
use crate::capabilities::{files, sign_in, sweep};
use crate::embedder::{Embedder, Event};
use crate::error::Error;
use crate::folders;
use crate::roles::arguments::Arguments;
use crate::roles::catalog::{Catalog, MAX_UNREAD_MESSAGES};
use crate::roles::config;
use crate::roles::connection::Connections;
use crate::roles::services::Services;
use crate::sync::locked;
use crate::wit::catalog::{self, Opening, Reader};
use crate::wit::config::{Addition, Change, Consent, Context, FollowUps, Pasted};
use crate::wit::dialogs::Answer;
use crate::wit::files::Stamp;
use crate::wit::reports::{Phase, Report, Status};
use crate::wit::servers::Surface;

/// How to start a [`Bridge`].
pub struct Options {
    /// The path of `bridge.wasm`.
    pub component: PathBuf,
    /// Whether advice names the commands of pi, or those of `pi-mcp`.
    pub surface: Surface,
    /// For a model, output is cut and server metadata is marked as untrusted.
    pub reader: Reader,
    /// Send [`Event::Notice`] with the tools and prompts to register.
    pub registers_tools: bool,
    /// Patterns of tool names to treat as hidden.
    pub excluded: Vec<String>,
    /// Send [`Event::Trace`] for all traffic.
    pub trace: bool,
    /// The path of the `pi-mcp` program, which holds shared servers. Without it this bridge starts them itself.
    pub holder_program: Option<PathBuf>,
}

impl Options {
    /// For a program that a person runs in a shell.
    pub fn new(component: PathBuf) -> Self {
        Self {
            component,
            surface: Surface::Shell,
            reader: Reader::Person,
            registers_tools: false,
            excluded: Vec::new(),
            trace: false,
            holder_program: None,
        }
    }
}

/// The MCP servers of one project. It needs a Tokio runtime, and must be [closed](Self::close).
///
/// The [`Event`]s that a request causes come before its reply.
pub struct Bridge {
    services: Arc<Services>,
    connections: Arc<Connections>,
    catalog: Catalog,
    arguments: Arguments,
    reader: Reader,
    /// Held for the whole of a load, so that loads do not interleave.
    loading: tokio::sync::Mutex<LastLoad>,
    credentials_seen: Mutex<Option<Stamp>>,
}

impl Bridge {
    /// Loads the component. No server is known until [`configure`](Self::configure). `listener` must not block.
    pub fn start(options: Options, listener: impl Fn(Event) + Send + Sync + 'static) -> anyhow::Result<Self> {
        let Options { component, surface, reader, registers_tools, excluded, trace, holder_program } = options;
        let embedder = Arc::new(Embedder::new(Box::new(listener)));
        let folders = folders::find()?;
        if let Err(error) = folders::migrate(&folders) {
            embedder.warn(format!("MCP: cannot move pins and consents into {} ({error}).", folders.pi));
        }
        let services =
            Arc::new(Services { is_traced: trace, holder_program, ..Services::new(component, folders, embedder)? });
        let (reporter, reports) = mpsc::channel(MAX_UNREAD_MESSAGES);
        let connections = Arc::new(Connections::new(services.clone(), reporter));
        let opening = Opening { excluded, surface, reader, registers_tools };
        Ok(Self {
            catalog: Catalog::start(services.clone(), connections.clone(), opening, reports),
            arguments: Arguments::new(services.runtime.clone()),
            credentials_seen: Mutex::new(files::stamp(&sign_in::credentials_file(&services.folders))),
            loading: Default::default(),
            services,
            connections,
            reader,
        })
    }

    /// Reads the config, and gives the project files that wait for the user's consent. A server whose
    /// entry is unchanged keeps running.
    pub async fn configure(&self, context: &Context) -> Result<Vec<Consent>, Error> {
        let mut last_load = self.loading.lock().await;
        last_load.restamp();
        let (loaded, (policy, policy_consent)) =
            config::load(&self.services, context, &mut last_load.good_texts).await?;
        last_load.note(&loaded);
        *locked(&self.services.config_files) = loaded.config_files;
        for closed in self.connections.configure(loaded.servers) {
            let idle = Status { phase: Phase::Idle, detail: String::new() };
            self.catalog.send(catalog::Event::Report((closed, Report::Status(idle)))).await;
        }
        self.catalog.send(catalog::Event::Configure((loaded.inventory, policy))).await;
        self.catch_up().await?;
        Ok(loaded.consents.into_iter().chain(policy_consent).collect())
    }

    /// Whether a config file has been made, changed or removed since [`configure`](Self::configure).
    pub async fn is_outdated(&self) -> bool {
        self.loading.lock().await.is_outdated()
    }

    /// Lets servers start in the background. Without this, each starts only when it is needed.
    pub async fn begin(&self) {
        self.catalog.send(catalog::Event::Begin).await;
        let _ = self.catch_up().await;
        let folders = self.services.folders.clone();
        tokio::task::spawn_blocking(move || sweep::sweep(&folders));
    }

    /// Takes up changes to the policy files, to stored sign-ins and to stored answers, as is due before each prompt.
    /// Gives the project's policy file if that waits for consent.
    pub async fn refresh_policy(&self, context: &Context) -> Result<Option<Consent>, Error> {
        let (policy, consent) = config::load_policy(&self.services, context).await?;
        self.catalog.send(catalog::Event::Policy(policy)).await;
        let stamp = files::stamp(&sign_in::credentials_file(&self.services.folders));
        if std::mem::replace(&mut *locked(&self.credentials_seen), stamp) != stamp {
            self.catalog.send(catalog::Event::CredentialsChanged).await;
        }
        self.connections.apply_revocations();
        Ok(consent)
    }

    /// Changes a config file, and says what was done. [`configure`](Self::configure) then applies it.
    pub async fn edit(&self, context: &Context, change: &Change) -> Result<String, Error> {
        let _loading = self.loading.lock().await;
        Ok(config::edit(&self.services, context, change).await??)
    }

    /// The servers in a URL, a command line or a README's block, for [`Change::Add`]. It changes nothing.
    pub async fn read_pasted(&self, context: &Context, pasted: &Pasted) -> Result<Vec<Addition>, Error> {
        Ok(config::read_pasted(&self.services, context, pasted).await??)
    }

    /// What the user may be offered, as of the last [`configure`](Self::configure).
    pub async fn follow_ups(&self) -> FollowUps {
        self.loading.lock().await.follow_ups.clone()
    }

    /// Answers an [`Event::Ask`].
    pub fn answer(&self, id: u64, answer: Answer) {
        self.services.embedder.answer(id, answer);
    }

    /// Ends every server, and waits until they are gone and everything is saved.
    pub async fn close(&self) {
        self.connections.configure(Vec::new());
        self.catalog.close().await;
        self.services.tasks.wait().await;
    }

    /// The catalog takes messages in order, so any reply shows that it has acted on the events before.
    async fn catch_up(&self) -> Result<(), Error> {
        self.catalog.problems().await?;
        Ok(())
    }
}
