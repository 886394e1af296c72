//! How a target keeps records apart.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TargetFraming {
    /// A file or a connection, in which each record must mark its own end.
    Stream,
    /// One datagram for each record.
    Datagrams,
    /// One message for each record, with a key and headers, and with no newline.
    Messages,
}
