//! `pcap:PATH` is a file that takes only frames.

use std::fmt;
use std::path::{Path, PathBuf};

use crate::file::{FileSink, parse_path};
use crate::target::Connector;
use crate::{BadTarget, Content, Route, Setup, Sink, SinkError, Target};

pub(crate) fn parse(rest: &str) -> Result<Target, BadTarget> {
    Ok(Target::new(Capture { path: parse_path("pcap", rest)? }))
}

#[derive(Debug)]
struct Capture {
    path: PathBuf,
}

impl fmt::Display for Capture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "pcap:{}", self.path.display())
    }
}

impl Connector for Capture {
    fn route(&self) -> Route {
        Route::Gathered
    }

    fn path(&self) -> Option<&Path> {
        Some(&self.path)
    }

    fn accepts(&self, content: &Content) -> Result<(), BadTarget> {
        match content {
            Content::Frames => Ok(()),
            Content::Records { .. } => Err(BadTarget::new(
                format!("`{self}` holds network frames, but this output is given records"),
                "write records to `file:PATH`",
            )),
        }
    }

    fn open(&self, setup: &Setup) -> Result<Box<dyn Sink>, SinkError> {
        Ok(Box::new(FileSink::create(&setup.folder.join(&self.path), setup.content)?))
    }
}
