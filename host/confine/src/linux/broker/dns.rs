//! The name server of a process that has a list of hosts. It speaks DNS over TCP (RFC 7766), as the process has no UDP.

use std::io::{self, Read, Write};
use std::net::{IpAddr, TcpStream};

use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, Question, RCODE, ResourceRecord, TYPE};

use super::network::Network;

pub const PORT: u16 = 53;
/// What the process reads as `/etc/resolv.conf`. The timeout is the longest there is, as a query may wait for the user.
pub const RESOLVER_SETTINGS: &str = "nameserver 127.0.0.1\noptions use-vc timeout:30 attempts:5\n";
const TTL_SECONDS: u32 = 30;

/// Runs until the process closes the connection.
pub fn serve(mut stream: TcpStream, network: &Network) -> io::Result<()> {
    stream.set_nodelay(true)?;
    loop {
        let mut length = [0; 2];
        stream.read_exact(&mut length)?;
        let mut query = vec![0; u16::from_be_bytes(length).into()];
        stream.read_exact(&mut query)?;
        let reply = answer(&query, network).map_err(io::Error::other)?;
        stream.write_all(&[&(reply.len() as u16).to_be_bytes()[..], &reply].concat())?;
    }
}

fn answer(query: &[u8], network: &Network) -> simple_dns::Result<Vec<u8>> {
    let query = Packet::parse(query)?;
    let mut reply = Packet::new_reply(query.id());
    reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
    match query.questions.first().map_or(Err(RCODE::FormatError), |question| records(question, network)) {
        Ok(records) => reply.answers = records,
        Err(code) => *reply.rcode_mut() = code,
    }
    reply.questions.extend(query.questions.first().cloned());
    reply.build_bytes_vec()
}

fn records<'a>(question: &Question<'a>, network: &Network) -> Result<Vec<ResourceRecord<'a>>, RCODE> {
    let QTYPE::TYPE(kind @ (TYPE::A | TYPE::AAAA)) = question.qtype else { return Err(RCODE::NotImplemented) };
    let name = question.qname.to_string().to_ascii_lowercase();
    let is_host_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let addresses = is_host_name.then(|| network.resolve(&name)).flatten().unwrap_or_default();
    if addresses.is_empty() {
        return Err(RCODE::NameError);
    }
    let data = addresses.into_iter().map(|address| match address {
        IpAddr::V4(address) => RData::A(address.into()),
        IpAddr::V6(address) => RData::AAAA(address.into()),
    });
    let record = |data| ResourceRecord::new(question.qname.clone(), CLASS::IN, TTL_SECONDS, data);
    Ok(data.filter(|data| data.type_code() == kind).map(record).collect())
}
