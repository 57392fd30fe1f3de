//! How far a server and each of its tools is exposed, by its entry and by the policy.

use wildmatch::WildMatch;

use crate::wit::servers::{Dialect, Exposure, Policy, Profile, Rule};

#[derive(Debug, PartialEq)]
pub struct Exposures {
    /// Of the server, with the policy and the defaults applied.
    pub level: Exposure,
    pub rule: Option<Rule>,
    /// MCPorter's servers take the policy's, unless their entry has one.
    pub call_timeout_ms: Option<u32>,
}

pub fn matches_any(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| pattern == name || WildMatch::new(pattern).matches(name))
}

/// For a restriction, which users also write with the `_` that the model sees in place of other marks.
pub fn restricts(patterns: &[String], tool: &str) -> bool {
    let plain = |text: &str| text.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    matches_any(patterns, tool) || (!patterns.is_empty() && matches_any(patterns, &plain(tool)))
}

impl Exposures {
    pub fn new(profile: &Profile, policy: &Policy) -> Self {
        let rule = policy.rules.iter().find(|rule| rule.server == profile.name).cloned();
        let by_default = match profile.dialect {
            Dialect::Pi => Exposure::Codemode,
            Dialect::Flat => Exposure::Native,
            // An invalid policy leaves only the proxy.
            Dialect::Mcporter if policy.error.is_some() => Exposure::OnDemand,
            Dialect::Mcporter => policy.default_exposure,
        };
        let own = profile.exposure.unwrap_or(by_default);
        let level = rule.as_ref().map(|rule| rule.exposure).filter(|_| own != Exposure::Hidden).unwrap_or(own);
        let takes_timeout = !profile.has_timeout && (profile.dialect == Dialect::Mcporter || rule.is_some());
        Self { level, rule, call_timeout_ms: takes_timeout.then_some(policy.call_timeout_ms) }
    }

    /// Whether any tool may have one of these.
    pub fn include(&self, profile: &Profile, levels: &[Exposure]) -> bool {
        let by_tool = profile.tool_exposure.iter().filter(|_| self.rule.is_none()).map(|(_, level)| level);
        by_tool.chain([&self.level]).any(|level| levels.contains(level))
    }

    pub fn of_tool(&self, profile: &Profile, tool: &str) -> Exposure {
        let is_allowed = profile.allowed.as_ref().is_none_or(|allowed| matches_any(allowed, tool));
        let exact = profile.tool_exposure.iter().find(|(pattern, _)| pattern == tool);
        let by_pattern = || profile.tool_exposure.iter().find(|(pattern, _)| WildMatch::new(pattern).matches(tool));
        let own = exact.or_else(by_pattern).map_or(self.level, |(_, level)| *level);
        match &self.rule {
            _ if !is_allowed || restricts(&profile.blocked, tool) || own == Exposure::Hidden => Exposure::Hidden,
            Some(rule) if self.level != Exposure::Hidden => {
                let is_included = rule.include_tools.as_ref().is_none_or(|patterns| matches_any(patterns, tool));
                let is_selected = is_included && !matches_any(&rule.exclude_tools, tool);
                if is_selected || rule.exposure == Exposure::OnDemand { rule.exposure } else { Exposure::Index }
            }
            _ => own,
        }
    }
}

pub fn exposure_name(exposure: Exposure) -> &'static str {
    match exposure {
        Exposure::Native => "native",
        Exposure::Codemode => "codemode",
        Exposure::Deferred => "deferred",
        Exposure::Match => "match",
        Exposure::Index => "index",
        Exposure::OnDemand => "on-demand",
        Exposure::Hidden => "hidden",
    }
}
