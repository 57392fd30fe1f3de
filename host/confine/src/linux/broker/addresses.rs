//! What a process has learnt of the network: the names behind addresses, and the ports that it listens on.

use std::collections::VecDeque;
use std::net::IpAddr;

/// The oldest are forgotten.
const MAX_REMEMBERED: usize = 4096;

#[derive(Default)]
pub struct Addresses {
    names: VecDeque<(IpAddr, String)>,
    own_ports: VecDeque<u16>,
}

impl Addresses {
    pub fn learn(&mut self, address: IpAddr, name: &str) {
        remember(&mut self.names, (address, name.to_owned()));
    }

    /// The latest first.
    pub fn names_of(&self, address: IpAddr) -> Vec<String> {
        self.names.iter().filter(|(own, _)| *own == address).map(|(_, name)| name.clone()).collect()
    }

    pub fn listen_on(&mut self, port: u16) {
        remember(&mut self.own_ports, port);
    }

    pub fn has_listened_on(&self, port: u16) -> bool {
        self.own_ports.contains(&port)
    }
}

fn remember<T: PartialEq>(list: &mut VecDeque<T>, item: T) {
    list.retain(|other| *other != item);
    list.truncate(MAX_REMEMBERED - 1);
    list.push_front(item);
}
