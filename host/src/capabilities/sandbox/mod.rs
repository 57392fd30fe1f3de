//! Confines a local server, with the `confine` crate.
//!
//! `places.txt` lists what is protected and what is open. At each start `plan` makes the rules from that and from the
//! grant. While the server runs, `arbiter` turns what it reaches for into a question or a refusal.

mod answers;
mod arbiter;
mod enclosure;
mod installation;
mod launcher;
mod ledger;
mod permissions;
mod places;
mod plan;
mod private_folder;
mod protection;
mod scope;
mod system;
mod wording;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use confine::links::Resolver;
use confine::{Permission, Rules, Support};
use tokio::sync::watch;

use self::answers::Answers;
use self::arbiter::Arbiter;
pub use self::enclosure::Enclosure;
pub use self::permissions::{Decided, Permissions};
use self::places::{Kind, Surroundings};
pub use self::plan::SPARES_FOLDER;
use self::plan::{Plan, Start};
pub use self::private_folder::{FolderUse, survey};
use self::scope::Scopes;
use self::wording::Wording;
pub use self::wording::is_refusal;
use crate::capabilities::diagnostics::Diagnostics;
use crate::capabilities::secrets::Secrets;
use crate::embedder::Embedder;
use crate::sync::locked;
use crate::wit::config::{ConfigFiles, Folders};
use crate::wit::grants;

/// These gain privileges or make mounts, which no confined process can. Most then confine what they run themselves.
#[rustfmt::skip]
const UNCONFINABLE: &[&str] = &[
    "apptainer", "bwrap", "distrobox", "doas", "firejail", "flatpak", "nerdctl", "pkexec", "podman", "singularity",
    "snap", "srt", "su", "sudo",
];
const WITHOUT_QUESTIONS: &str = "This system does not let the sandbox ask, or tell what it refuses, and chmod is not \
    confined. Nothing new can be made directly in ~, ~/.config or the like. If the server lacks a path, make it or add \
    it to \"sandbox\", or set \"sandbox\": false.";
const WITHOUT_SOCKETS: &str = "This system does not let the sandbox ask about sockets.";

/// Those of the latest load.
pub type SharedConfigFiles = Arc<Mutex<ConfigFiles>>;

/// One server's confinement, whether or not it runs.
pub struct Sandbox {
    pub permissions: Arc<Permissions>,
    grant: grants::Sandbox,
    folders: Arc<Folders>,
    config_files: SharedConfigFiles,
    last_start: Mutex<LastStart>,
    /// It has a receiver for as long as a process is confined.
    is_running: watch::Sender<()>,
}

#[derive(Default)]
struct LastStart {
    unconfined: Option<String>,
    notes: Vec<String>,
}

/// What is to be run.
pub struct Launch {
    pub executable: PathBuf,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    pub variables: Vec<(String, String)>,
}

/// Keep it until the process has ended.
pub struct Confined {
    pub confinement: confine::Confinement,
    _presence: Presence,
}

/// Marks a server as running. Dropping it withdraws that run's question.
pub struct Presence {
    _ends_questions: watch::Sender<()>,
    _running: watch::Receiver<()>,
}

/// What one run is held to.
struct Prepared {
    rules: Rules,
    arbiter: Arc<Arbiter>,
    temporary_folder: Option<PathBuf>,
    presence: Presence,
}

/// The stored answers that none of these sandboxes would use: those of a server that is gone or of another project.
pub fn unused_permissions(in_use: &[&Sandbox], folders: &Folders, embedder: &Arc<Embedder>) -> Vec<Arc<Permissions>> {
    let is_unused = |(_, answers): &(String, Answers)| in_use.iter().all(|it| it.permissions.answers != *answers);
    let permissions = |(server, answers)| {
        let home = Resolver::default().real(&folders.home);
        let diagnostics = Diagnostics::new(server, Secrets::new(&[]), embedder.clone(), false);
        Permissions::new(answers, Wording { home, is_strict: false, place_of_rules: String::new() }, diagnostics.into())
    };
    Answers::all(folders).into_iter().filter(is_unused).map(permissions).map(Arc::new).collect()
}

impl Sandbox {
    pub fn new(
        grant: grants::Sandbox,
        folders: Arc<Folders>,
        config_files: SharedConfigFiles,
        diagnostics: Arc<Diagnostics>,
    ) -> Self {
        let wording = Wording {
            home: Resolver::default().real(&folders.home),
            is_strict: grant.private_folder.is_some(),
            place_of_rules: grant.place_of_rules.clone(),
        };
        let permissions = Arc::new(Permissions::new(Answers::of(&folders, &grant), wording, diagnostics));
        Self { permissions, grant, folders, config_files, last_start: Mutex::default(), is_running: Default::default() }
    }

    /// `None` where the default level cannot be had, and the server runs as it is. It blocks on files.
    ///
    /// `program` is the launch's own, or the one that its launcher would run.
    pub fn confine(&self, launch: &Launch, program: &Path) -> Result<Option<(Command, Confined)>, String> {
        let unconfined = self.unconfined_here().or_else(|| self.unconfinable(&launch.executable));
        *locked(&self.last_start) = LastStart { unconfined: unconfined.clone(), notes: Vec::new() };
        if unconfined.is_some() {
            return Ok(None);
        }
        let support = confine::support().map_err(|error| error.to_string())?;
        let Prepared { mut rules, arbiter, temporary_folder, presence } = self.prepare(launch, support)?;
        if program != launch.executable {
            rules.launcher = confine::Launcher::default();
        }
        let (mut command, confinement) =
            confine::command(program, rules, arbiter).map_err(|error| error.to_string())?;
        command.envs(temporary_folder.map(|folder| ("TMPDIR", folder)));
        Ok(Some((command, Confined { confinement, _presence: presence })))
    }

    /// For a component, whose every reach the host checks itself. It blocks on files.
    pub fn enclose(&self, launch: &Launch) -> Result<(Enclosure, Presence), String> {
        let Prepared { rules, arbiter, presence, .. } = self.prepare(launch, Support::AsksForHosts)?;
        Ok((Enclosure::new(rules, arbiter), presence))
    }

    pub fn is_component(&self) -> bool {
        self.grant.is_component
    }

    fn prepare(&self, launch: &Launch, support: Support) -> Result<Prepared, String> {
        let config_files = locked(&self.config_files).clone();
        let private_folder = self.grant.private_folder.as_ref();
        let surroundings = Surroundings {
            folders: &self.folders,
            cwd: &launch.cwd,
            variables: &launch.variables,
            private_folder: private_folder.map(|folder| folder.path.as_ref()),
        };
        if let Some(folder) = private_folder {
            private_folder::claim(folder).map_err(|error| format!("{}: {error}", folder.path))?;
        }
        let Launch { executable, args, .. } = launch;
        let start = Start {
            grant: &self.grant,
            surroundings,
            config_files: &config_files,
            executable,
            args,
            support,
            links: Resolver::default(),
        };
        let mut plan = Plan::new(&start);
        #[cfg(unix)]
        if !self.is_component() {
            private_folder::link_settings(&plan.places, &start.surroundings);
        }
        locked(&self.last_start).notes = std::mem::take(&mut plan.notes);

        let mut rules = plan.rules(&start);
        for permission in self.permissions.begin_run() {
            match (permission, &mut rules.hosts) {
                (Permission::Path(grant), _) => rules.grants.push(grant),
                (Permission::Host(host), Some(hosts)) if support == Support::AsksForHosts => hosts.push(host),
                (Permission::Host(_), _) => {}
            }
        }
        let (ends_questions, running) = watch::channel(());
        let arbiter = Arc::new(self.arbiter(plan, &start.links, running));
        let temporary_folder = plan::other_temporary_folder(&start, &rules);
        let presence = Presence { _ends_questions: ends_questions, _running: self.is_running.subscribe() };
        Ok(Prepared { rules, arbiter, temporary_folder, presence })
    }

    fn arbiter(&self, plan: Plan, links: &Resolver, running: watch::Receiver<()>) -> Arbiter {
        let named = self.grant.named_folders.iter().map(|folder| links.real(folder));
        Arbiter {
            permissions: self.permissions.clone(),
            unreported: plan.paths(Kind::Unreported).iter().map(|path| links.real(path)).collect(),
            scopes: Scopes { home: plan.home, wholes: plan.project.into_iter().chain(named).collect() },
            protected: plan.protection.protected,
            runtime: tokio::runtime::Handle::current(),
            running,
            turn: Mutex::default(),
        }
    }

    pub fn is_running(&self) -> bool {
        !self.is_running.is_closed()
    }

    /// Why the server runs unconfined, if it does.
    pub fn unconfined(&self) -> Option<String> {
        self.unconfined_here().or_else(|| locked(&self.last_start).unconfined.clone())
    }

    /// What the user should know of its confinement.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = locked(&self.last_start).notes.clone();
        notes.extend(self.permissions.decided().into_iter().map(|decided| decided.text));
        notes.extend(self.causes_of_failure());
        let lacks_sockets = self.support().is_ok_and(|support| support == Support::AsksForPaths);
        notes.extend(lacks_sockets.then(|| WITHOUT_SOCKETS.to_owned()));
        notes
    }

    /// Gives the mark for [`Self::end_call`].
    pub fn begin_call(&self) -> u64 {
        self.permissions.ledger().begin_call()
    }

    /// What to say beside the call's result.
    pub fn end_call(&self, mark: u64, has_failed: bool) -> Vec<String> {
        let refusals = self.permissions.ledger().tell_since(mark);
        let mut notes = self.permissions.notes(&refusals);
        notes.extend(has_failed.then(|| self.blind_spot()).flatten());
        notes
    }

    /// What it has been refused since it started, as far as that is known.
    pub fn causes_of_failure(&self) -> Vec<String> {
        let refusals = self.permissions.ledger().refusals();
        let mut notes = self.permissions.notes(&refusals);
        notes.extend(self.blind_spot());
        notes
    }

    /// Said of any failure where refusals cannot be seen.
    fn blind_spot(&self) -> Option<String> {
        let is_blind = self.unconfined().is_none() && self.support().is_ok_and(plan::cannot_make_beside_barriers);
        is_blind.then(|| WITHOUT_QUESTIONS.to_owned())
    }

    /// A component needs nothing of the system.
    fn support(&self) -> Result<Support, confine::Error> {
        if self.is_component() { Ok(Support::AsksForHosts) } else { confine::support() }
    }

    /// A rule that the user wrote must hold, or the server must not start.
    fn is_required(&self) -> bool {
        self.grant.private_folder.is_some() || !self.grant.deny.is_empty()
    }

    fn unconfined_here(&self) -> Option<String> {
        match self.support() {
            _ if self.is_required() => None,
            Ok(_) if cfg!(target_os = "macos") => Some("on macOS only \"sandbox\": true confines a server".into()),
            Ok(_) => None,
            Err(error) => Some(error.to_string()),
        }
    }

    /// A snap's command is a link to `snap`.
    fn unconfinable(&self, executable: &Path) -> Option<String> {
        let real = executable.canonicalize().ok()?;
        let names = [Some(&*self.grant.first_program), real.file_name().and_then(|name| name.to_str())];
        let name = names.into_iter().flatten().find(|name| UNCONFINABLE.contains(name) && !self.is_required())?;
        Some(format!("{name} needs privileges or mounts, which a confined process cannot have"))
    }
}
