//! What the two ways of putting frames on an interface have in common.

use std::io::{self, IoSlice};

pub(super) const ETHERNET_HEADER: usize = 14;
pub(super) const VLAN_TAG: usize = 4;

/// What became of the leading frames of a group. If none was taken or dropped, the device is busy.
#[derive(Default)]
pub(super) struct Progress {
    pub taken: usize,
    /// The frame after those was discarded by the device.
    pub dropped: bool,
}

pub(super) trait Transmitter: Send {
    /// Is given the frames that are left of a group again and again, until none is.
    fn transmit(&mut self, frames: &[IoSlice]) -> io::Result<Progress>;

    /// The caller gives up on the frames that are left.
    fn withdraw(&mut self) {}
}
