//! Targets that give no answer: files, standard output, sockets and network interfaces.

pub(crate) mod file;
pub(crate) mod framing;
#[cfg(target_os = "linux")]
pub(crate) mod iface;
pub(crate) mod null;
pub(crate) mod pcap;
pub(crate) mod stdout;
pub(crate) mod stream;
pub(crate) mod tcp;
pub(crate) mod udp;
