//! One model of a server, from an entry of any supported file.

use serde_json::Value;

use super::borrowed::Lender;
use super::expand::Expander;
use super::keys::{self, Keys};
use super::machine::{self, Machine};
use super::{origin, program, secrets};
use crate::wit::config::Server;
use crate::wit::grants::{self, Credential, Grant, Target};
use crate::wit::servers::{Dialect, Era, Exposure, Profile, Settings, Start, Transport};
use crate::{digest, json, text};

const DEFAULT_TIMEOUT_MS: u32 = 60_000;
/// pi-mcp-adapter's, for an entry that asks to be lazy.
const LAZY_IDLE_MS: u32 = 10 * 60_000;
const MAX_NAME_CHARS: usize = 128;

/// Where an entry comes from.
#[derive(Clone)]
pub struct Place {
    /// A file's path, or an extension's.
    pub path: String,
    pub dialect: Dialect,
    pub in_project: bool,
    pub imported: bool,
}

pub struct Entry {
    pub server: Server,
    pub profile: Profile,
    pub remarks: Vec<String>,
}

/// Whether the entry only adjusts a server that is defined elsewhere.
pub fn is_override(entry: &Value) -> bool {
    let keys = Keys::new(entry);
    entry.is_object() && keys.get(&origin::URL_KEYS).or(keys.get(&["command", "executable", "type"])).is_none()
}

/// Applies the keys that an override may set.
pub fn adjust(profile: &mut Profile, keys: &Keys) -> Result<(), String> {
    let disabled = keys.flag(&["disabled"])?.map(|disabled| !disabled);
    profile.enabled = keys.flag(&["enabled"])?.or(disabled).unwrap_or(profile.enabled);
    profile.exposure = keys.read(&["exposure"], keys::EXPOSURES, keys::exposure)?.or(profile.exposure);
    let by_tool = |value: &Value| {
        value.as_object()?.iter().map(|(pattern, level)| Some((pattern.clone(), keys::exposure(level)?))).collect()
    };
    if let Some(by_tool) =
        keys.read(&["toolExposure"], &format!("an object whose values are each {}", keys::EXPOSURES), by_tool)?
    {
        profile.tool_exposure = by_tool;
    }
    Ok(())
}

pub fn read(machine: &Machine, lender: &Lender, name: &str, entry: &Value, place: &Place) -> Result<Entry, String> {
    if name.trim().is_empty() || text::line(name, MAX_NAME_CHARS) != name {
        return Err(format!("the name must be one line of at most {MAX_NAME_CHARS} visible characters"));
    }
    if !entry.is_object() || is_override(entry) {
        return Err("it needs \"command\" (a local server) or \"url\" (a remote one)".into());
    }
    let keys = Keys::new(entry);
    let folder = machine::parent(&place.path).unwrap_or(&place.path);
    let base = if place.dialect == Dialect::Mcporter && !place.imported { folder } else { &machine.context.project };
    let (local, named, found, missing) = Default::default();
    let mut expander =
        Expander { machine, dialect: place.dialect, base: base.to_owned(), local, named, secrets: found, missing };
    let transport = transport(&keys, place.dialect)?;
    let (mut target, summary, stamps, denied_advice) = if transport == Transport::Stdio {
        let local = program::read(&keys, &mut expander, name, base)?;
        (Target::Program(local.program), local.summary, local.stamps, None)
    } else {
        let remote = origin::read(&keys, &mut expander, name, place.path == machine.in_agent("mcp.json"))?;
        (Target::Origin(remote.origin), remote.summary, String::new(), remote.denied_advice)
    };
    let fingerprint = fingerprint(&keys, &target, &stamps, place);
    borrow_token(&mut target, &keys, &mut expander, lender, name, place)?;
    let (start, keep_alive, idle_ms) = lifecycle(&keys, place.dialect)?;
    let timeout_ms = timeout(&keys, place)?;
    let (confined, can_sign_in, withheld) = match &target {
        Target::Program(program) => {
            (program.sandbox.is_some(), program.sign_in_args.is_some(), program.withheld.clone())
        }
        Target::Origin(origin) => (false, matches!(origin.credential, Credential::Oauth(_)), Vec::new()),
    };
    let mut found = expander.secrets;
    // The longest first, so that none is left half masked by one that it contains.
    found.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
    found.dedup();
    let direct = keys.get(&["directTools"]);
    let mut profile = Profile {
        name: name.to_owned(),
        dialect: place.dialect,
        source: machine.show(&place.path),
        in_project: place.in_project,
        summary: text::line(&secrets::mask(&summary, &found), 500),
        description: keys
            .text(&["description"])?
            .map(|description| text::clean(description, text::MAX_DESCRIPTION_CHARS)),
        enabled: true,
        defect: (!expander.missing.is_empty()).then(|| expander.missing.join("\n")),
        fingerprint,
        exposure: direct.filter(|direct| **direct == true).map(|_| Exposure::Native),
        tool_exposure: direct
            .into_iter()
            .flat_map(json::strings)
            .map(|tool| (tool.to_owned(), Exposure::Native))
            .collect(),
        allowed: keys.list(&["allowedTools", "includeTools", "enabledTools"])?,
        blocked: keys.list(&["blockedTools", "excludeTools", "disabledTools"])?.unwrap_or_default(),
        start,
        keep_alive,
        has_timeout: timeout_ms.is_some(),
        pin: keys.flag(&["pin"])?.unwrap_or(false),
        confined,
        can_sign_in,
        shadowed: Vec::new(),
    };
    adjust(&mut profile, &keys)?;
    let settings = Settings {
        name: name.to_owned(),
        transport,
        era: if keys.text(&["protocol", "protocolVersion"])?.is_some_and(|version| version.starts_with("2026")) {
            Era::Stateless
        } else {
            Era::Handshake
        },
        timeout_ms: timeout_ms.unwrap_or(DEFAULT_TIMEOUT_MS),
        idle_ms,
        root: root_url(&machine.context.project),
        withheld,
        denied_advice,
        surface: machine.context.surface,
    };
    let unsupported = keys
        .get(&["approveTools"])
        .map(|_| "\"approveTools\" has no effect here; use a permission extension".to_owned());
    let remarks = keys.slips().into_iter().chain(unsupported).collect();
    Ok(Entry { server: Server { settings, grant: Grant { target, secrets: found } }, profile, remarks })
}

fn transport(keys: &Keys, dialect: Dialect) -> Result<Transport, String> {
    let has_url = keys.text(&origin::URL_KEYS)?.is_some();
    let has_command = keys.get(&["command", "executable"]).is_some();
    let kind = keys.text(&["type"])?.or(keys.get(&["transport"]).and_then(Value::as_str));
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
        _ => Err("it needs \"command\" (a local server) or \"url\" (a remote one)".into()),
    }
}

fn timeout(keys: &Keys, place: &Place) -> Result<Option<u32>, String> {
    let stated =
        keys.duration(&["requestTimeoutMs", "timeoutMs"], 1.0)?.or(keys.duration(&["toolTimeoutSec"], 1000.0)?);
    // Ours is in seconds. Other clients differ, but none means a quarter of an hour or less than a second.
    let in_ms = place.imported && keys.duration(&["timeout"], 1.0)?.is_some_and(|n| n >= 1000);
    Ok(stated.or(keys.duration(&["timeout"], if in_ms { 1.0 } else { 1000.0 })?))
}

/// When the server starts, whether it then stays, and after how long without a call it stops.
fn lifecycle(keys: &Keys, dialect: Dialect) -> Result<(Start, bool, Option<u32>), String> {
    let lifecycle = keys.get(&["lifecycle"]).unwrap_or(&Value::Null);
    let idle_ms =
        Keys::new(lifecycle).duration(&["idleTimeoutMs"], 1.0)?.or(keys.duration(&["idleTimeout"], 60_000.0)?);
    Ok(match lifecycle.get("mode").unwrap_or(lifecycle).as_str() {
        None => (Start::ByExposure, false, idle_ms),
        Some("keep-alive") if dialect == Dialect::Mcporter => (Start::ByExposure, true, idle_ms),
        Some("keep-alive" | "eager") => (Start::Eager, true, idle_ms),
        Some("lazy-keep-alive") => (Start::Lazy, true, idle_ms),
        Some("lazy") => (Start::Lazy, false, idle_ms.or(keys.get(&["idleTimeout"]).is_none().then_some(LAZY_IDLE_MS))),
        Some("ephemeral") => (Start::Lazy, false, idle_ms.or(Some(0))),
        Some(_) => return Err("\"lifecycle\" must be lazy, eager, keep-alive, lazy-keep-alive or ephemeral".into()),
    })
}

/// The folder pi was started in counts only where the entry names one, so that a server's cache serves
/// every project.
fn fingerprint(keys: &Keys, target: &Target, stamps: &str, place: &Place) -> String {
    let reaches = match target {
        Target::Program(program) => {
            format!("{:?}", (&program.command, &program.args, &program.env, keys.get(&["cwd"]).map(|_| &program.cwd)))
        }
        Target::Origin(origin) => format!("{:?}", (&origin.url, &origin.headers)),
    };
    let settings = [keys.get(&["type"]), keys.get(&["protocol"]), keys.get(&["inheritEnv"]), keys.get(&["oauth"])];
    digest::sha256(format!(
        "{reaches}\n{stamps}\n{}\n{:?}",
        serde_json::json!(settings),
        place.in_project.then_some(&place.path)
    ))
}

fn borrow_token(
    target: &mut Target,
    keys: &Keys,
    expander: &mut Expander,
    lender: &Lender,
    name: &str,
    place: &Place,
) -> Result<(), String> {
    let machine = expander.machine;
    let cache_folder = keys.text(&["tokenCacheDir"])?.map(|folder| machine.resolve(&expander.base, folder));
    let plain_name: String =
        name.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect();
    let own_file = || match place.dialect {
        _ if place.in_project => None,
        Dialect::Flat => lender.in_file(&machine.in_pi(&format!("mcp-oauth/{plain_name}.json"))),
        Dialect::Mcporter => lender.in_file(&format!(
            "{}/tokens.json",
            cache_folder.clone().unwrap_or(machine.in_home(&format!(".mcporter/{name}")))
        )),
        Dialect::Pi => None,
    };
    match target {
        Target::Origin(origin) => {
            if let Credential::Oauth(oauth) = &mut origin.credential {
                oauth.client.borrowed_token = lender.for_url(name, &origin.url).or_else(own_file);
            }
        }
        // MCPorter's `refreshable_bearer` hands a local server its token in a variable.
        Target::Program(program) => {
            let variable =
                keys.get(&["refresh"]).and_then(|refresh| Keys::new(refresh).get(&["accessTokenEnv"])?.as_str());
            if let Some((variable, token)) = variable.and_then(|variable| Some((variable, own_file()?))) {
                expander.secrets.push(token.clone());
                program.env.push((variable.to_owned(), grants::Value::Text(token)));
            }
        }
    }
    Ok(())
}

fn root_url(folder: &str) -> String {
    let mut url = url::Url::parse("file:///").expect("this is a URL");
    url.path_segments_mut()
        .expect("a file URL has a path")
        .clear()
        .extend(folder.split(['/', '\\']).filter(|part| !part.is_empty()));
    url.into()
}
