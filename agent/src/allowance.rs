//! The targets that an agent's owner lets it send to.

use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;

/// `[SCHEME://]HOST[:PORT]`, where the host may be a network, `iface:NAME`, or `file:FOLDER`.
///
/// A name allows only that name and a network only addresses, so no DNS record can widen it.
#[derive(Clone, Debug, PartialEq)]
pub struct Allowance {
    scheme: Option<String>,
    host: Host,
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq)]
enum Host {
    Network(IpNet),
    Name(String),
    Interface(String),
    Folder(std::path::PathBuf),
}

impl FromStr for Allowance {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let usage =
            "write it like 10.1.0.0/16, tcp://db.example:9000, [fd00::/64]:9000 or iface:eth1";
        if let Some(name) = text.strip_prefix("iface:") {
            return Ok(Self { scheme: None, host: Host::Interface(name.into()), port: None });
        }
        if let Some(path) = text.strip_prefix("file:") {
            let folder = Some(Host::Folder(path.into())).filter(|_| path.starts_with('/'));
            return Ok(Self {
                scheme: None,
                host: folder.ok_or("write a folder's whole path")?,
                port: None,
            });
        }
        let text = text.to_ascii_lowercase();
        let (scheme, rest) =
            text.split_once("://").map_or((None, &*text), |(s, rest)| (Some(s.into()), rest));
        let (host, port) = match rest.rsplit_once(':') {
            Some((host, port)) if host.ends_with(']') || !host.contains(':') => {
                (host, Some(port.parse().map_err(|_| usage)?))
            }
            _ => (rest, None),
        };
        let host = host.trim_matches(['[', ']']);
        let is_name =
            !host.is_empty() && host.chars().all(|c| c.is_alphanumeric() || "-._".contains(c));
        let host = match host.parse::<IpAddr>().map(IpNet::from).or_else(|_| host.parse()) {
            Ok(network) => Host::Network(network),
            Err(_) if is_name => Host::Name(host.into()),
            Err(_) => return Err(usage),
        };
        Ok(Self { scheme, host, port })
    }
}

impl Allowance {
    /// `target` is a URL as a connector prints it.
    pub fn covers(&self, target: &str) -> bool {
        let Ok(target) = target.parse::<Self>() else { return false };
        let host = match (&self.host, &target.host) {
            (Host::Network(allowed), Host::Network(address)) => allowed.contains(address),
            (Host::Folder(allowed), Host::Folder(file)) => file.starts_with(allowed),
            (allowed, host) => allowed == host,
        };
        host && (self.scheme.is_none() || self.scheme == target.scheme)
            && (self.port.is_none() || self.port == target.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_covers_what_it_names_and_no_more() {
        for (allowed, covered, other) in [
            ("198.18.0.0/16", "tcp://198.18.255.1:9", "tcp://198.19.0.1:9"),
            ("198.18.0.0/16", "udp://198.18.0.1:9", "udp://198.18.0.1.example:9"),
            ("udp://198.18.0.1", "udp://198.18.0.1:9", "tcp://198.18.0.1:9"),
            ("DB.example:5432", "tcp://db.example:5432", "tcp://db.example:5433"),
            ("db.example", "tcp://db.example:1", "iface:db.example"),
            ("[2001:db8::/64]:80", "tcp://[2001:db8::7]:80", "tcp://[2001:db8:1::7]:80"),
            ("::1", "tcp://[::1]:80", "tcp://localhost:80"),
            ("file:/data/out", "file:/data/out/a.jsonl", "file:/data/out2/a.jsonl"),
            ("iface:eth1", "iface:eth1", "iface:eth10"),
        ] {
            let allowance: Allowance = allowed.parse().unwrap();
            assert!(allowance.covers(covered) && !allowance.covers(other), "{allowed}");
        }
        assert!(
            ["", "tcp://", "host:port", "10.0.0.0/40", "*"]
                .iter()
                .all(|bad| bad.parse::<Allowance>().is_err())
        );
    }
}
