//! `stdout:` writes to standard output, and blocks for as long as its reader does.

use std::fs::File;
use std::os::fd::AsFd;
use std::{fmt, io};

use crate::error::expect_no_address;
use crate::sinks::file::FileSink;
use crate::target::Connector;
use crate::{BadTarget, Route, Setup, Sink, Target, TargetError};

const NAME: &str = "standard output";

pub(crate) fn parse(rest: &str) -> Result<Target, BadTarget> {
    expect_no_address("stdout", rest)?;
    Ok(Target::new(Stdout))
}

#[derive(Debug)]
struct Stdout;

impl fmt::Display for Stdout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("stdout:")
    }
}

impl Connector for Stdout {
    fn route(&self) -> Route {
        Route::Gathered
    }

    fn open(&self, setup: &Setup) -> Result<Box<dyn Sink>, TargetError> {
        // A second descriptor avoids the line buffer of `io::Stdout`.
        let descriptor = io::stdout().as_fd().try_clone_to_owned();
        let descriptor = descriptor.map_err(|error| TargetError::local("open", NAME, &error))?;
        Ok(Box::new(FileSink::inherit(File::from(descriptor), NAME, setup.content)))
    }
}
