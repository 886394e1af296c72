//! The sizes of datagrams, and of the batches that they are sent in.

/// The most datagrams in one system call: the oldest kernels with offload segment no more.
pub(super) const MAX_BATCH: usize = 64;
pub(super) const MAX_IPV4_PAYLOAD: usize = 65_507;
pub(super) const MAX_IPV6_PAYLOAD: usize = 65_527;
