//! The table of URL schemes.

use crate::protocols::{http, nats, sip};
use crate::sinks::{file, null, pcap, stdout, tcp, udp};
use crate::{BadTarget, Target};

struct Scheme {
    name: &'static str,
    usage: &'static str,
    /// Takes what follows the scheme's colon.
    parse: fn(&str) -> Result<Target, BadTarget>,
}

const SCHEMES: &[Scheme] = &[
    Scheme { name: "file", usage: "file:PATH", parse: file::parse },
    Scheme { name: "stdout", usage: "stdout:", parse: stdout::parse },
    Scheme { name: "null", usage: "null:", parse: null::parse },
    Scheme { name: "pcap", usage: "pcap:PATH", parse: pcap::parse },
    Scheme { name: "pcapng", usage: "pcapng:PATH", parse: pcap::parse_pcapng },
    #[cfg(target_os = "linux")]
    Scheme { name: "iface", usage: "iface:NAME", parse: crate::sinks::iface::parse },
    Scheme { name: "tcp", usage: "tcp://HOST:PORT", parse: tcp::parse },
    Scheme { name: "udp", usage: "udp://HOST:PORT", parse: udp::parse },
    Scheme { name: "sip", usage: "sip://HOST:PORT", parse: sip::parse },
    Scheme { name: "http", usage: "http://HOST/PATH", parse: http::parse },
    Scheme { name: "https", usage: "https://HOST/PATH", parse: http::parse_secure },
    #[cfg(feature = "kafka")]
    Scheme {
        name: "kafka",
        usage: "kafka://HOST:PORT/TOPIC",
        parse: crate::protocols::kafka::parse,
    },
    Scheme { name: "nats", usage: "nats://HOST:PORT/SUBJECT", parse: nats::parse },
    Scheme { name: "memory", usage: "memory:", parse: crate::protocols::memory::parse },
    Scheme { name: "dir", usage: "dir:PATH", parse: crate::protocols::dir::parse },
    Scheme { name: "redis", usage: "redis://HOST:PORT", parse: crate::protocols::redis::parse },
    Scheme {
        name: "postgres",
        usage: "postgres://HOST/DATABASE",
        parse: crate::protocols::postgres::parse,
    },
    #[cfg(feature = "mongodb")]
    Scheme {
        name: "mongodb",
        usage: "mongodb://HOST/DATABASE",
        parse: crate::protocols::mongodb::parse,
    },
    #[cfg(feature = "cassandra")]
    Scheme {
        name: "cassandra",
        usage: "cassandra://HOST/KEYSPACE",
        parse: crate::protocols::cassandra::parse,
    },
    #[cfg(feature = "s3")]
    Scheme { name: "s3", usage: "s3://BUCKET/PREFIX", parse: crate::protocols::s3::parse },
];

/// The schemes whose clients are behind a feature of the same name.
const OPTIONAL: [&str; 4] = ["kafka", "mongodb", "cassandra", "s3"];

pub(crate) fn parse(url: &str) -> Result<Target, BadTarget> {
    // A missing colon is forgiven because YAML reads an unquoted `stdout:` as a key.
    let (written_name, rest) = url.split_once(':').unwrap_or((url, ""));
    let name = written_name.to_ascii_lowercase().replace("postgresql", "postgres");
    match SCHEMES.iter().find(|scheme| scheme.name == name) {
        Some(scheme) if has_slash_in_password(scheme.name, rest) => Err(BadTarget::new(
            format!("the password of this `{name}:` address has a `/`, which ends the host"),
            "in a user name or password, write `/` as `%2F`, `?` as `%3F` and `#` as `%23`",
        )),
        Some(scheme) => (scheme.parse)(rest),
        None => Err(explain_unknown(url, &name, rest)),
    }
}

/// Such a URL would be read with the user as its host and the password as its port and path, which
/// messages show and a request would carry to the wrong machine.
fn has_slash_in_password(scheme: &str, rest: &str) -> bool {
    let Some((authority, path)) = rest.strip_prefix("//").and_then(|rest| rest.split_once('/'))
    else {
        return false;
    };
    let host = authority.rsplit('@').next().unwrap_or_default();
    let port = host.rsplit_once(':').filter(|_| !host.ends_with(']')).map(|(_, port)| port);
    let lacks_port = port.is_some_and(|port| port.parse::<u16>().is_err());
    let has_free_path = matches!(scheme, "http" | "https" | "nats" | "s3");
    authority.contains(':') && path.contains('@') && (lacks_port || !has_free_path)
}

/// A target of each scheme, to be asked about options and never opened.
pub(crate) fn one_of_each() -> impl Iterator<Item = Target> {
    let url = |scheme: &Scheme| scheme.usage.replace("PORT", "1").to_lowercase();
    SCHEMES.iter().filter_map(move |scheme| parse(&url(scheme)).ok())
}

pub(crate) fn has_every_client() -> bool {
    OPTIONAL.iter().all(|name| SCHEMES.iter().any(|scheme| scheme.name == *name))
}

fn explain_unknown(url: &str, name: &str, rest: &str) -> BadTarget {
    let usages: Vec<String> = SCHEMES.iter().map(|scheme| format!("`{}`", scheme.usage)).collect();
    let supported = format!("use one of {}", usages.join(", "));
    if url.is_empty() {
        BadTarget::new("the target is empty", supported)
    } else if url.contains('@') && !rest.starts_with("//") {
        // This may be `user:password@host`, so none of it is quoted.
        BadTarget::new("the target has no known scheme", supported)
    } else if OPTIONAL.contains(&name) {
        let hint = format!("build it with the feature `{name}`, or `full` for every client");
        BadTarget::new(format!("this build has no client for `{name}:`"), hint)
    } else if name == "iface" {
        BadTarget::new("`iface:` is for Linux only", supported)
    } else if name == "rediss" {
        BadTarget::new("unknown scheme `rediss:`", "write `redis://`, with the option `tls: true`")
    } else if url.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok())
        && !url.contains('/')
    {
        let hint = format!("write `tcp://{url}` or `udp://{url}`");
        BadTarget::new(format!("`{url}` has no scheme"), hint)
    } else if !url.contains(':') {
        BadTarget::new(format!("`{url}` has no scheme"), format!("for a file, write `file:{url}`"))
    } else {
        BadTarget::new(format!("unknown scheme `{name}:`"), supported)
    }
}

/// For schemes that are a whole URL by themselves.
pub(crate) fn expect_no_address(scheme: &str, rest: &str) -> Result<(), BadTarget> {
    if matches!(rest, "" | "//") {
        return Ok(());
    }
    Err(BadTarget::new(
        format!("`{scheme}:` takes no path or address"),
        format!("write `{scheme}:` alone"),
    ))
}
