//! Judges names and addresses by a list of hosts. Each function may block.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use super::state::State;
use crate::arbiter::Reach;
use crate::hosts::Host;

const LOCALHOST: &str = "localhost";

/// The network, as one process may use it.
pub struct Network<'a> {
    pub state: &'a State,
    pub is_launcher: bool,
}

impl Network<'_> {
    /// `None` if the name is refused. Such a name is looked up nowhere, so it carries nothing out.
    pub fn resolve(&self, name: &str) -> Option<Vec<IpAddr>> {
        if name == LOCALHOST || is_own_name(name) {
            return Some(vec![Ipv4Addr::LOCALHOST.into()]);
        }
        let is_listed = || self.hosts().iter().any(|host| host.has_name(name));
        let is_allowed = is_listed() || (self.ask(name, None) && is_listed());
        is_allowed.then(|| self.look_up(name))
    }

    pub fn permits(&self, target: SocketAddr) -> bool {
        let address = target.ip().to_canonical();
        let port = target.port();
        if is_local(address) && self.state.addresses().has_listened_on(port) {
            return true;
        }
        if self.is_listed(address, port) {
            return true;
        }
        // The process may have the address from `/etc/hosts`, or from an earlier run.
        let is_plain_name = |host: &Host| !host.name.starts_with('*') && host.name.parse::<IpAddr>().is_err();
        let hosts = self.hosts();
        let mut candidates = hosts.iter().filter(|host| host.has_port(port) && is_plain_name(host));
        if candidates.any(|host| self.look_up(&host.name).contains(&address)) {
            return true;
        }
        self.ask(&self.names_of(address)[0], Some(port)) && self.is_listed(address, port)
    }

    fn is_listed(&self, address: IpAddr, port: u16) -> bool {
        let names = self.names_of(address);
        self.hosts().iter().any(|host| host.has_port(port) && names.iter().any(|name| host.has_name(name)))
    }

    /// The one to show comes first, and the address itself last.
    fn names_of(&self, address: IpAddr) -> Vec<String> {
        let mut names = self.state.addresses().names_of(address);
        if is_local(address) {
            names.insert(0, LOCALHOST.to_owned());
        }
        names.push(address.to_string());
        names
    }

    fn look_up(&self, name: &str) -> Vec<IpAddr> {
        let addresses = self.state.arbiter.resolve(name).unwrap_or_default();
        for address in &addresses {
            self.state.addresses().learn(*address, name);
        }
        addresses
    }

    fn ask(&self, name: &str, port: Option<u16>) -> bool {
        self.state.ask(&Reach::Host(Host { name: name.to_owned(), port }))
    }

    fn hosts(&self) -> Vec<Host> {
        let rules = self.state.rules();
        let of_launcher = rules.launcher.hosts.iter().filter(|_| self.is_launcher);
        rules.hosts.iter().flatten().chain(of_launcher).cloned().collect()
    }
}

/// A connection to the unspecified address goes to loopback.
fn is_local(address: IpAddr) -> bool {
    address == Ipv4Addr::LOCALHOST || address == Ipv6Addr::LOCALHOST || address.is_unspecified()
}

fn is_own_name(name: &str) -> bool {
    rustix::system::uname().nodename().to_bytes().eq_ignore_ascii_case(name.as_bytes())
}
