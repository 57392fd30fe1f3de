//! Whether a server is on, and which of its tools the model can reach.

use serde_json::Value;

use crate::config::keys::{self, Keys, table};
use crate::json;
use crate::wit::servers::{Exposure, Profile};

/// Applies the keys that an override may set.
pub fn adjust(profile: &mut Profile, keys: &Keys) -> Result<(), String> {
    profile.enabled = match (keys.flag(table::ENABLED)?, keys.flag(table::DISABLED)?) {
        (Some(false), _) | (_, Some(true)) => false,
        (Some(true), _) | (_, Some(false)) => true,
        (None, None) => profile.enabled,
    };
    match keys.get(table::DIRECT_TOOLS) {
        Some(Value::Bool(true)) => profile.exposure = Some(Exposure::Native),
        Some(Value::Bool(false)) => profile.exposure = profile.exposure.filter(|level| *level != Exposure::Native),
        Some(Value::String(mode)) if mode == "search" => profile.exposure = Some(Exposure::Deferred),
        Some(tools) => profile.tool_exposure.extend(json::strings(tools).map(|it| (it.to_owned(), Exposure::Native))),
        None => {}
    }
    profile.exposure = keys.read(table::EXPOSURE, keys::exposure)?.or(profile.exposure);
    let by_tool = |value: &Value| {
        value.as_object()?.iter().map(|(pattern, level)| Some((pattern.clone(), keys::exposure(level)?))).collect()
    };
    if let Some(by_tool) = keys.read(table::TOOL_EXPOSURE, by_tool)? {
        profile.tool_exposure = by_tool;
    }
    // They add up, so that an override cannot show what the entry blocks.
    profile.blocked.extend(with_own_names(keys.read_all(table::BLOCKED_TOOLS, keys::list)?.concat(), &profile.name));
    let asked = keys.read(table::APPROVE_TOOLS, approval_patterns)?.unwrap_or_default();
    profile.needing_approval.extend(with_own_names(asked, &profile.name));
    profile.hides_resources |= keys.flag(table::EXPOSE_RESOURCES)? == Some(false);
    profile.allowed = allowed(keys, profile.allowed.clone())?;
    Ok(())
}

/// Applies all such keys of a server's own entry. `settings` are those of all files.
pub fn read(profile: &mut Profile, keys: &Keys, settings: &[&Value]) -> Result<(), String> {
    let switched_off = codex_tools(keys).filter(|(_, tool)| tool.get(table::TOOL_ENABLED) == Some(&Value::Bool(false)));
    profile.blocked = with_own_names(switched_off.map(|(name, _)| name.clone()).collect(), &profile.name);
    profile.needing_approval = with_own_names(implied_approvals(keys, settings), &profile.name);
    profile.hides_resources = keys.get(table::EXPOSE_RESOURCES).is_none()
        && values_of(settings, "exposeResources").any(|value| keys::flag(value) != Some(true));
    adjust(profile, keys)
}

/// A pattern may be for a tool's full name: pi-mcp-adapter's `server_tool`, also without a final `-mcp`, or the one that the model sees.
fn with_own_names(patterns: Vec<String>, server: &str) -> Vec<String> {
    if patterns.is_empty() {
        return patterns;
    }
    let short = server.strip_suffix("mcp").unwrap_or(server).trim_end_matches('-');
    let spellings = [server.to_owned(), server.replace('-', "_"), short.to_owned(), short.replace('-', "_")];
    let prefixes = spellings.map(|server| [format!("{server}_"), format!("mcp__{server}__")]).concat();
    let unprefixed = |pattern: &String| Some(prefixes.iter().find_map(|it| pattern.strip_prefix(it))?.to_owned());
    patterns.iter().cloned().chain(patterns.iter().filter_map(unprefixed)).collect()
}

fn allowed(keys: &Keys, so_far: Option<Vec<String>>) -> Result<Option<Vec<String>>, String> {
    let mut lists = keys.read_all(table::ALLOWED_TOOLS, keys::list)?;
    lists.extend(keys.get(table::TOOLS).and_then(keys::list).filter(|list| *list != ["*"]));
    lists.extend(so_far);
    lists.dedup();
    if lists.len() > 1 {
        return Err("it has two different lists of allowed tools; keep one, as \"allowedTools\"".into());
    }
    Ok(lists.pop())
}

fn values_of<'a>(settings: &[&'a Value], key: &str) -> impl Iterator<Item = &'a Value> {
    settings.iter().map(move |settings| &settings[key]).filter(|value| !value.is_null())
}

fn all() -> Vec<String> {
    vec!["*".to_owned()]
}

fn approval_patterns(value: &Value) -> Option<Vec<String>> {
    keys::flag(value).map(|on| if on { all() } else { Vec::new() }).or(keys::list(value))
}

/// Those that do not come from the entry's own `approveTools`, which takes the place of the settings.
fn implied_approvals(keys: &Keys, settings: &[&Value]) -> Vec<String> {
    let approvals = values_of(settings, "approveTools").filter(|_| keys.get(table::APPROVE_TOOLS).is_none());
    // Settings that cannot be read may have been meant for any tool.
    let mut patterns: Vec<String> = approvals.flat_map(|it| approval_patterns(it).unwrap_or_else(all)).collect();
    // Codex's `approve` means approved in advance.
    let asks = |mode: Option<&Value>| mode.is_some_and(|mode| mode != "auto" && mode != "approve");
    if asks(keys.get(table::DEFAULT_APPROVAL_MODE)) {
        patterns.extend(all());
    }
    patterns.extend(
        codex_tools(keys).filter(|(_, tool)| asks(tool.get(table::APPROVAL_MODE))).map(|(name, _)| name.clone()),
    );
    patterns
}

fn codex_tools<'a>(keys: &Keys<'a>) -> impl Iterator<Item = (&'a String, Keys<'a>)> + use<'a> {
    json::members(keys.get(table::TOOLS).unwrap_or(&Value::Null)).map(|(name, tool)| (name, Keys::new(tool)))
}
