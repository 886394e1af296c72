//! `null:` counts items and drops them.

use std::fmt;

use crate::error::expect_no_address;
use crate::target::Connector;
use crate::{BadTarget, Delivery, Item, Route, Setup, Sink, Target, TargetError};

pub(crate) fn parse(rest: &str) -> Result<Target, BadTarget> {
    expect_no_address("null", rest)?;
    Ok(Target::new(Null))
}

#[derive(Debug)]
struct Null;

impl fmt::Display for Null {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("null:")
    }
}

impl Connector for Null {
    fn route(&self) -> Route {
        Route::Discarded
    }

    fn open(&self, _setup: &Setup) -> Result<Box<dyn Sink>, TargetError> {
        Ok(Box::new(Null))
    }
}

impl Sink for Null {
    fn send(&mut self, items: &[Item], _keep_waiting: &dyn Fn() -> bool) -> Delivery {
        let bytes = items.iter().map(|item| item.bytes.len() as u64).sum();
        Delivery { sent: items.len() as u64, bytes, ..Delivery::default() }
    }

    fn close(&mut self) -> Result<(), TargetError> {
        Ok(())
    }
}
