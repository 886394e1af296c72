#![allow(dead_code, reason = "each test binary uses some of these")]

use std::path::Path;

use throng_connectors::{Content, Delivery, Item, Setup, Sink, Target, TargetError};

pub fn records(header: &str) -> Content {
    Content::Records { header: header.into() }
}

pub fn open(url: &str, folder: &Path, content: &Content) -> Result<Box<dyn Sink>, TargetError> {
    Target::parse(url).unwrap().open(&Setup { folder, content, options: &[] })
}

/// Distinct lines of `length` bytes, newline included.
pub fn lines(count: usize, length: usize) -> Vec<Vec<u8>> {
    (0..count).map(|n| format!("{n:0width$}\n", width = length - 1).into_bytes()).collect()
}

pub fn items(contents: &[Vec<u8>]) -> Vec<Item<'_>> {
    contents.iter().map(|bytes| Item { time: 0, bytes }).collect()
}

/// Sent, failed and unsent.
pub fn counts(delivery: &Delivery) -> (u64, u64, u64) {
    (delivery.sent, delivery.failed, delivery.unsent)
}
