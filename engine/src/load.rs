//! When each load entry's actors arrive, and which worker starts each of them.

pub(crate) mod arrivals;
pub(crate) mod changes;
pub(crate) mod share;
pub(crate) mod spacing;
pub(crate) mod tournament;
