//! Rules as a Seatbelt profile, in the arguments of `sandbox-exec`.

use std::ffi::OsString;
use std::path::Path;

use crate::rules::{Access, Rules};

const BASE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork file-read-metadata ipc-posix-sem)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow file-read* (literal "/"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.system.logger"))
"#;
const NETWORK: &str = r#"(allow network* (local ip) (remote ip))
(allow system-socket)
(allow network-outbound (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SecurityServer")
  (global-name "com.apple.SystemConfiguration.configd") (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
"#;

/// Paths go in as parameters, so that no path is ever read as part of the profile.
pub fn arguments(rules: &Rules) -> Vec<OsString> {
    let mut clauses: Vec<(&Path, u8, &str)> = Vec::new();
    for barrier in &rules.barriers {
        let clause = if barrier.access == Access::Write { "deny file-write*" } else { "deny file-read* file-write*" };
        clauses.push((&barrier.path, if barrier.is_final { 2 } else { 0 }, clause));
    }
    for grant in &rules.grants {
        let clause = match grant.access {
            Access::Write => "allow file-read* file-map-executable file-write*",
            Access::Read | Access::List => "allow file-read* file-map-executable",
        };
        clauses.push((&grant.path, 1, clause));
    }
    // The last clause that matches wins.
    clauses.sort_by_key(|(path, rank, _)| (path.as_os_str().len(), *rank));
    let mut profile = format!("{BASE}{}", if rules.hosts.is_none() { NETWORK } else { "" });
    let mut arguments = Vec::new();
    for (i, (path, _, clause)) in clauses.into_iter().enumerate() {
        profile += &format!("({clause} (subpath (param \"P{i}\")))\n");
        arguments.push([format!("-DP{i}=").as_ref(), path.as_os_str()].into_iter().collect());
    }
    [arguments, vec!["-p".into(), profile.into()]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::{Barrier, Grant};

    fn profile(rules: &Rules) -> String {
        arguments(rules).pop().unwrap().into_string().unwrap()
    }

    #[test]
    fn paths_are_parameters_and_a_barrier_comes_after_the_grant_around_it() {
        let rules = Rules {
            grants: vec![Grant { path: "/a\")(allow default".into(), access: Access::Write }],
            barriers: vec![Barrier { path: "/a\")(allow default/b".into(), access: Access::Write, is_final: false }],
            ..Rules::default()
        };
        assert_eq!(arguments(&rules)[..2], ["-DP0=/a\")(allow default", "-DP1=/a\")(allow default/b"]);
        assert!(profile(&rules).ends_with("(deny file-write* (subpath (param \"P1\")))\n"));
        assert!(!profile(&rules).contains("allow default"));
    }

    #[test]
    fn the_network_is_open_only_without_a_list() {
        assert!(profile(&Rules::default()).contains("network*"));
        assert!(!profile(&Rules { hosts: Some(Vec::new()), ..Rules::default() }).contains("network"));
    }
}
