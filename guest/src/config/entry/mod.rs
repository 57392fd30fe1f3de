//! One model of a server, from an entry of any supported file.

mod borrowed;
mod command_line;
mod dotenv;
mod expand;
mod inheritance;
mod launchers;
mod literals;
mod oauth;
mod origin;
mod package;
mod place;
mod program;
mod roots;
mod sandbox;
mod sharing;
mod timing;
mod untrusted;
mod visibility;

use serde_json::Value;

use self::borrowed::Lender;
pub use self::command_line::{has_script_ending, is_assignment, is_shell_script, program_name};
use self::expand::Expander;
use self::inheritance::Inheritance;
pub use self::place::Place;
pub use self::untrusted::Influence;
pub use self::visibility::adjust;
use super::consent::Gate;
use super::inputs::Inputs;
use super::keys::{Keys, table};
use super::machine::{self, Machine};
use super::sandbox_rules::SandboxRules;
use super::{credentials, summary};
use crate::wit::config::{Consent, Server, UserInput};
use crate::wit::grants::{self, Credential, Grant, Owner, Program, Target};
use crate::wit::servers::{Dialect, Era, Profile, SandboxLevel, Settings, Surface, Transport};
use crate::{advice, digest, json, text};

const MAX_NAME_CHARS: usize = 128;
pub const NEEDS_TARGET: &str = "it needs \"command\" (a local server) or \"url\" (a remote one)";

pub struct Entry {
    pub server: Server,
    pub profile: Profile,
    /// Slips that leave the server usable.
    pub remarks: Vec<String>,
    /// The project's files that the entry reads, and that wait for the user's word.
    pub consents: Vec<Consent>,
    pub influence: Influence,
    pub inputs: Vec<UserInput>,
    /// The files that it takes values from.
    pub files: Vec<String>,
}

/// Reads the entries of one load.
pub struct Reader<'a> {
    machine: &'a Machine,
    gate: &'a Gate<'a>,
    lender: Lender<'a>,
    trusts_project: bool,
    /// Each file's `settings`, for entries that lack a key of theirs.
    settings: &'a [&'a Value],
}

/// How a server is reached.
struct Access {
    target: Target,
    /// The command line or the URL, as written.
    summary: String,
    fingerprint: String,
    /// The folders among the arguments.
    folders: Vec<String>,
    denied_advice: Option<String>,
    influence: Influence,
    notes: Vec<String>,
}

/// Whether the entry only adjusts a server that is defined elsewhere.
pub fn is_override(entry: &Value) -> bool {
    let keys = Keys::new(entry);
    entry.is_object() && [table::URL, table::COMMAND, table::TYPE].iter().all(|key| keys.get(key).is_none())
}

pub fn is_component(machine: &Machine, entry: &Value) -> bool {
    command_line::read(&Keys::new(entry), machine, &machine.context.project)
        .is_ok_and(|it| command_line::is_component(&it))
}

impl<'a> Reader<'a> {
    pub fn new(machine: &'a Machine, gate: &'a Gate<'a>, settings: &'a [&'a Value]) -> Self {
        Self { machine, gate, lender: Lender::new(machine), trusts_project: gate.trusts_project(), settings }
    }

    pub fn read(&self, name: &str, entry: &Value, place: &Place, sandbox: &SandboxRules) -> Result<Entry, String> {
        if name.trim().is_empty() || text::line(name, MAX_NAME_CHARS) != name {
            return Err(format!("the name must be one line of at most {MAX_NAME_CHARS} visible characters"));
        }
        if !entry.is_object() || is_override(entry) {
            return Err(NEEDS_TARGET.into());
        }
        let keys = Keys::new(entry);
        let mut expander = self.expander(place, Inputs::new(self.machine, &place.path, place.in_project, name, entry));
        let transport = transport(&keys, place.dialect)?;
        let mut access = match transport {
            Transport::Stdio => self.local(&keys, &mut expander, name, place, sandbox)?,
            Transport::Http | Transport::Sse => self.remote(&keys, &mut expander, name, place)?,
        };
        self.lender.lend(&mut access.target, &keys, &mut expander, name, place)?;
        let roots = roots::read(&keys, &mut expander, access.folders)?;
        let timeouts = timing::timeouts(&keys)?;
        let lifecycle = timing::lifecycle(&keys, place.dialect)?;
        let files = expander.files.iter().map(|(path, _)| path.clone()).collect();
        let consents = self.consents(&keys, &mut expander, name, place);
        let mut remarks = check_unknown_keys(&keys, &mut expander);
        remarks.append(&mut expander.remarks);
        let is_component =
            matches!(&access.target, Target::Program(Program { sandbox: Some(it), .. }) if it.is_component);
        let (level, can_sign_in, mut withheld) = match &access.target {
            Target::Program(it) => (Some(level_of(it)), it.sign_in_args.is_some(), it.withheld.clone()),
            Target::Origin(it) => (None, matches!(it.credential, Credential::Oauth(_)), Vec::new()),
        };
        // Advice names these as credentials, and a component lacks nearly every variable.
        withheld.retain(|name| !is_component || self.machine.credentials().iter().any(|(known, _)| known == name));
        let mut secrets = expander.secrets;
        secrets.sort();
        secrets.dedup();
        let mut profile = Profile {
            name: name.to_owned(),
            dialect: place.dialect,
            source: self.machine.show(&place.path),
            in_project: place.in_project,
            summary: text::line(&credentials::mask(&access.summary, &secrets), 500),
            description: keys.text(table::DESCRIPTION)?.map(|it| text::clean(it, text::MAX_DESCRIPTION_CHARS)),
            enabled: true,
            defect: (!expander.missing.is_empty()).then(|| expander.missing.join("\n")),
            fingerprint: access.fingerprint,
            exposure: None,
            tool_exposure: Vec::new(),
            allowed: None,
            blocked: Vec::new(),
            needing_approval: Vec::new(),
            hides_resources: false,
            start: lifecycle.start,
            keep_alive: lifecycle.keep_alive,
            has_timeout: timeouts.is_stated,
            slow_start_ms: timeouts.slow_start_ms,
            pin: keys.flag(table::PIN)?.unwrap_or(false),
            sandbox: level,
            can_sign_in,
            notes: access.notes,
        };
        visibility::read(&mut profile, &keys, self.settings)?;
        let settings = Settings {
            name: name.to_owned(),
            transport,
            era: era(&keys)?,
            timeout_ms: timeouts.call_ms,
            startup_timeout_ms: timeouts.startup_ms,
            slow_start_ms: timeouts.slow_start_ms,
            prefers_tasks: keys.flag(table::TASKS)?.unwrap_or(true),
            idle_ms: lifecycle.idle_ms,
            is_pinned: profile.pin,
            roots,
            related: inheritance::related(&withheld, &format!("{name} {}", profile.summary)),
            withheld,
            denied_advice: access.denied_advice,
            surface: self.machine.context.surface,
            relays: self.machine.context.surface == Surface::Serve,
            is_held: matches!(&access.target, Target::Program(program) if program.sharing.is_some()),
            is_component,
        };
        let server = Server { settings, grant: Grant { target: access.target, secrets } };
        Ok(Entry {
            server,
            profile,
            remarks,
            consents,
            influence: access.influence,
            inputs: expander.inputs.into_list(),
            files,
        })
    }

    fn expander(&self, place: &Place, inputs: Inputs<'a>) -> Expander<'a> {
        let is_mcporters_own = place.dialect == Dialect::Mcporter && !place.imported;
        let base = machine::parent(&place.path).filter(|_| is_mcporters_own).unwrap_or(&self.machine.context.project);
        Expander::new(self.machine, place.dialect, base, !self.trusts_project && !place.is_for_project, inputs)
    }

    fn local(
        &self,
        keys: &Keys,
        expander: &mut Expander,
        name: &str,
        place: &Place,
        sandbox: &SandboxRules,
    ) -> Result<Access, String> {
        let project = place.is_for_project.then(|| self.machine.context.project.clone());
        let local = program::read(keys, expander, sandbox, Owner { server: name.to_owned(), project })?;
        let mut program = local.program;
        // The folder counts only where the entry names one, so that a server's cache serves every project.
        let cwd = keys.get(table::CWD).map(|_| &program.cwd);
        let fingerprint =
            fingerprint(keys, place, &(&program.command, &program.args, sources_of(&program.env), cwd, &local.stamps));
        package::note(self.machine, &mut program);
        let influence = match expander.distrusts_project && local.follows_project && !local.is_component {
            true => untrusted::guard(self.machine, &mut program),
            false => Influence::default(),
        };
        package::allow_scripts(self.machine, &mut program);
        if !influence.unavoidable.is_empty() {
            let files = influence.unavoidable.join(", ");
            expander
                .lack(format!("this project's {files} would decide what its command runs; {}", self.how_to_agree()));
        }
        let mut notes = local.notes;
        if local.inheritance == Inheritance::Nothing {
            notes.push("as a component, it gets only the variables that its entry names".to_owned());
        } else if local.inheritance == Inheritance::Basic {
            notes.push("it gets only basic variables, such as PATH and HOME".to_owned());
        } else if !program.withheld.is_empty() {
            let names = text::line(&program.withheld.join(", "), 1000);
            notes.push(format!("withheld as credentials, unless listed in \"inheritEnv\": {names}"));
        }
        if !influence.averted.is_empty() {
            let files = influence.averted.join(", ");
            notes.push(format!("it starts without this project's {files}; {}", self.how_to_agree()));
        }
        let target = Target::Program(program);
        Ok(Access {
            target,
            summary: local.summary,
            fingerprint,
            folders: local.folders,
            denied_advice: None,
            influence,
            notes,
        })
    }

    fn remote(&self, keys: &Keys, expander: &mut Expander, name: &str, place: &Place) -> Result<Access, String> {
        let remote = origin::read(keys, expander, name, place.path == self.machine.in_agent("mcp.json"))?;
        let origin = remote.origin;
        let helper = origin.headers_helper.as_ref().map(|command| &command.line);
        Ok(Access {
            fingerprint: fingerprint(keys, place, &(&origin.url, sources_of(&origin.headers), helper)),
            target: Target::Origin(origin),
            summary: remote.summary,
            folders: Vec::new(),
            denied_advice: remote.denied_advice,
            influence: Influence::default(),
            notes: Vec::new(),
        })
    }

    /// The questions on the files that the entry took values from. A variable such as `NODE_OPTIONS` is code.
    fn consents(&self, keys: &Keys, expander: &mut Expander, name: &str, place: &Place) -> Vec<Consent> {
        let mut consents = Vec::new();
        for (position, (path, contents)) in std::mem::take(&mut expander.files).into_iter().enumerate() {
            let is_projects = place.in_project || (!place.is_for_project && self.machine.is_in_project(&path));
            if self.trusts_project || !is_projects {
                continue;
            }
            let summary = if position == 0 && keys.get(table::ENV_FILE).is_some() {
                format!("Variables for {name}:\n{}", summary::of_variables(&dotenv::parse(&contents)))
            } else {
                format!("Its text becomes a value in the entry of {name}.")
            };
            if let Some(consent) = self.gate.withholds(&path, &contents.into(), summary) {
                expander.lack(format!("it takes values from {}; {}", self.machine.show(&path), self.how_to_agree()));
                consents.push(consent);
            }
        }
        consents
    }

    fn how_to_agree(&self) -> String {
        match self.gate.is_closed() {
            true => "pi does not trust this project".to_owned(),
            false => format!("to allow that, run {}", advice::consent(self.machine.context.surface)),
        }
    }
}

/// Gives remarks on harmless slips. A key that may have been meant to restrict the server keeps it from starting.
fn check_unknown_keys(keys: &Keys, expander: &mut Expander) -> Vec<String> {
    let mut remarks = Vec::new();
    for (keys, known) in [(keys, table::SERVER), (&keys.within(table::OAUTH), table::OAUTH_KEYS)] {
        for unknown in keys.others(known) {
            if unknown.may_restrict(known) {
                expander.lack(unknown.refusal(known));
            } else {
                remarks.extend(unknown.suggestion(known));
            }
        }
    }
    remarks
}

fn level_of(program: &Program) -> SandboxLevel {
    match &program.sandbox {
        None => SandboxLevel::Off,
        Some(sandbox) if sandbox.private_folder.is_none() => SandboxLevel::Default,
        Some(_) => SandboxLevel::Strict,
    }
}

fn transport(keys: &Keys, dialect: Dialect) -> Result<Transport, String> {
    let has_url = keys.text(table::URL)?.is_some();
    let has_command = keys.get(table::COMMAND).is_some();
    let kind = keys.text(table::TYPE)?.or(keys.get(table::TRANSPORT).and_then(Value::as_str));
    match kind.map(|kind| kind.to_lowercase().replace(['-', '_'], "")).as_deref() {
        Some("sse") if has_url => Ok(Transport::Sse),
        Some("stdio" | "local") if has_command && dialect != Dialect::Mcporter => Ok(Transport::Stdio),
        Some(kind)
            if dialect != Dialect::Mcporter
                && !["stdio", "local", "http", "streamablehttp", "remote", "sse"].contains(&kind) =>
        {
            Err("\"type\" must be stdio, http or sse".into())
        }
        _ if has_url => Ok(Transport::Http),
        _ if has_command => Ok(Transport::Stdio),
        _ => Err(NEEDS_TARGET.into()),
    }
}

fn era(keys: &Keys) -> Result<Era, String> {
    match keys.text(table::PROTOCOL)? {
        Some(revision) if revision.starts_with("2026") => Ok(Era::Stateless),
        Some(revision) if revision.starts_with("20") => Ok(Era::Handshake),
        Some("legacy") => Ok(Era::Handshake),
        None | Some("auto") => Ok(Era::Any),
        Some(other) => {
            Err(format!("\"protocol\" must be auto or a revision such as 2026-07-28, not {}", json::quote(other)))
        }
    }
}

/// Each name with its text or its command line. A command's folder is left out, since it changes with the project.
fn sources_of(values: &[(String, grants::Value)]) -> Vec<(&String, &String)> {
    let sources = values.iter().map(|(name, value)| match value {
        grants::Value::Text(text) => (name, text),
        grants::Value::Command(command) => (name, &command.line),
    });
    sources.collect()
}

/// A hash of all that decides which tools the server lists.
fn fingerprint(keys: &Keys, place: &Place, target: &impl std::fmt::Debug) -> String {
    let settings =
        [table::TYPE, table::PROTOCOL, table::TASKS, table::INHERIT_ENV, table::OAUTH].map(|key| keys.get(key));
    digest::sha256(format!("{target:?}\n{settings:?}\n{:?}", place.in_project.then_some(&place.path)))
}
