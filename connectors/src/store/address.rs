//! A database's URL.

use crate::BadTarget;
use crate::net::address::Broker;

/// `example` is a whole URL, whose port and database are the defaults.
pub(crate) fn parse(example: &'static str, rest: &str) -> Result<Broker, BadTarget> {
    if rest.contains('?') {
        return Err(BadTarget::new(
            "a store's URL takes no `?` part",
            "write its settings under the output's `options`",
        ));
    }
    let (rest, default) =
        (rest.trim_end_matches('/'), example.rsplit('/').next().unwrap_or_default());
    match rest.trim_start_matches('/').contains('/') {
        true => Broker::parse(example, rest),
        false => Broker::parse(example, &format!("{rest}/{default}")),
    }
}

pub(crate) fn one_host(address: Broker) -> Result<Broker, BadTarget> {
    if address.servers.len() > 1 {
        return Err(BadTarget::new(
            "this store takes one host",
            "give each host an output, and list them in the action's `output`",
        ));
    }
    Ok(address)
}

/// The host, without the brackets of IPv6, and the port.
pub(crate) fn first_server(address: &Broker) -> (&str, u16) {
    let (host, port) = address.servers[0].rsplit_once(':').unwrap_or_default();
    (host.trim_matches(['[', ']']), port.parse().unwrap_or_default())
}
