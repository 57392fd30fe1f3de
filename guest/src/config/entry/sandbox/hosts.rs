//! One item of `network`.

use std::net::IpAddr;

use crate::json;
use crate::wit::grants::Endpoint;

pub fn parse(written: &str) -> Result<Endpoint, String> {
    let invalid = || {
        let forms = "api.example.com, *.example.com or localhost:5432";
        format!("{} in \"network\" is not a host; write it as {forms}", json::quote(written))
    };
    let written = written.trim();
    if let Ok(address) = written.parse::<IpAddr>() {
        return Ok(Endpoint { name: address.to_canonical().to_string(), port: None });
    }
    let (wildcard, rest) = written.strip_prefix("*.").map_or(("", written), |rest| ("*.", rest));
    let (name, port) = match rest.rsplit_once(':').filter(|_| !rest.ends_with(']')) {
        Some((name, port)) => (name, Some(port.parse().map_err(|_| invalid())?)),
        None => (rest, None),
    };
    let name = match url::Host::parse(name.trim_end_matches('.')).map_err(|_| invalid())? {
        url::Host::Domain(name) if !name.contains('*') => format!("{wildcard}{name}"),
        url::Host::Ipv4(address) if wildcard.is_empty() => address.to_string(),
        url::Host::Ipv6(address) if wildcard.is_empty() => address.to_canonical().to_string(),
        _ => return Err(invalid()),
    };
    Ok(Endpoint { name, port })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_addresses_are_read_with_or_without_a_port() {
        for (written, name, port) in [
            (" API.Example.com. ", "api.example.com", None),
            ("*.example.com:443", "*.example.com", Some(443)),
            ("localhost:5432", "localhost", Some(5432)),
            ("10.0.0.1:80", "10.0.0.1", Some(80)),
            ("[0::1]:80", "::1", Some(80)),
            ("[::1]", "::1", None),
            ("::1", "::1", None),
        ] {
            let host = parse(written).unwrap();
            assert_eq!((&*host.name, host.port), (name, port));
        }
    }

    #[test]
    fn what_would_mean_less_than_it_says_is_refused() {
        for written in ["", "*", "a.*.com", "https://a.example", "a.example/path", "a.example:99999", "10.0.0.0/8"] {
            assert!(parse(written).is_err(), "{written}");
        }
    }
}
