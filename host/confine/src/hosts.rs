//! The hosts that a process may connect to.

use std::fmt;

/// A name or an IP address, in lower case. `*.example.com` stands for every name below `example.com`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    pub name: String,
    /// `None` for every port.
    pub port: Option<u16>,
}

impl Host {
    pub fn has_name(&self, name: &str) -> bool {
        match self.name.strip_prefix('*') {
            Some(ending) => name.ends_with(ending),
            None => name == self.name,
        }
    }

    pub fn has_port(&self, port: u16) -> bool {
        self.port.is_none_or(|own| own == port)
    }

    /// Whether whoever may reach this may also reach `other`.
    pub fn includes(&self, other: &Self) -> bool {
        self.has_name(&other.name) && (self.port.is_none() || self.port == other.port)
    }
}

impl fmt::Display for Host {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.port {
            Some(port) if self.name.contains(':') => write!(formatter, "[{}]:{port}", self.name),
            Some(port) => write!(formatter, "{}:{port}", self.name),
            None => formatter.write_str(&self.name),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wildcard_takes_the_names_below_it_and_no_others() {
        let host = Host { name: "*.example.com".into(), port: None };
        assert!(host.has_name("a.example.com"));
        assert!(host.has_name("a.b.example.com"));
        assert!(!host.has_name("example.com"));
        assert!(!host.has_name("badexample.com"));
        assert!(!host.has_name("a.example.com.test"));
    }

    #[test]
    fn one_port_does_not_include_all() {
        let host = |port| Host { name: "db.test".into(), port };
        assert!(host(None).includes(&host(Some(1))));
        assert!(!host(Some(1)).includes(&host(None)));
        assert!(!host(Some(1)).includes(&host(Some(2))));
    }
}
