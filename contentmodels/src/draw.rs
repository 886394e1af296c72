//! What a tree sees and changes while it is drawn, and the ways in which a draw can fail.

pub(crate) mod bag;
pub(crate) mod context;
pub(crate) mod fault;
pub(crate) mod journal;
pub(crate) mod pool;
