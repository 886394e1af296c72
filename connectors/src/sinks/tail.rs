//! A file that another program appends lines to, read as it grows.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::source::{AT_ONCE, MESSAGE_BYTES};
use crate::{Message, Source, TargetError};

/// How often it looks for more, which is also the error of its times.
const LOOK: Duration = Duration::from_millis(1);

/// A line that has had no end for this long is not in the middle of being written.
const STUCK: Duration = Duration::from_millis(100);

pub(crate) struct Tail {
    path: PathBuf,
    /// `None` until the file exists.
    file: Option<BufReader<File>>,
    /// As much of a line as has been written.
    line: Vec<u8>,
    /// When more of that line last came.
    grew_at: Instant,
}

impl Tail {
    pub fn open(path: &Path) -> Result<Self, TargetError> {
        let mut tail =
            Self { path: path.into(), file: None, line: Vec::new(), grew_at: Instant::now() };
        let opened = tail
            .reopen()
            .and_then(|()| tail.file.as_mut().map(|file| file.seek(SeekFrom::End(0))).transpose());
        opened.map_err(|error| tail.describe(&error))?;
        Ok(tail)
    }

    fn describe(&self, error: &io::Error) -> TargetError {
        TargetError::new(
            format!("cannot read {}: {error}", self.path.display()),
            "check the observer's `from`",
        )
    }

    /// Begins again if the file has appeared, been replaced, or been cut short.
    fn reopen(&mut self) -> io::Result<()> {
        let named = match self.path.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            Ok(named) if !named.is_file() => {
                return Err(io::Error::other("it is not a regular file"));
            }
            named => named?,
        };
        if let Some(file) = &mut self.file {
            let (own, position) = (file.get_ref().metadata()?, file.stream_position()?);
            // One that has been moved away is first read to its end.
            if own.len() > position || (own.ino() == named.ino() && own.len() == position) {
                return Ok(());
            }
        }
        self.line.clear();
        self.file = Some(BufReader::with_capacity(256 << 10, File::open(&self.path)?));
        Ok(())
    }

    fn read(&mut self, visit: &mut dyn FnMut(Message)) -> io::Result<bool> {
        let Some(file) = &mut self.file else { return Ok(false) };
        for _ in 0..AT_ONCE {
            let room = (MESSAGE_BYTES - self.line.len()) as u64;
            let has_grown = file.take(room).read_until(b'\n', &mut self.line)? > 0;
            if !self.line.ends_with(b"\n") && self.line.len() < MESSAGE_BYTES {
                if has_grown {
                    self.grew_at = Instant::now();
                }
                return Ok(false);
            }
            visit(Message { value: &self.line, ..Message::default() });
            self.line.clear();
        }
        Ok(true)
    }
}

impl Source for Tail {
    fn poll(&mut self, visit: &mut dyn FnMut(Message)) -> Result<bool, TargetError> {
        let outcome = self.read(visit);
        if matches!(outcome, Ok(true)) {
            return Ok(true);
        }
        std::thread::sleep(LOOK);
        outcome.and_then(|_| self.reopen()).map(|()| false).map_err(|error| self.describe(&error))
    }

    fn unread(&self) -> Option<TargetError> {
        if self.file.is_none() {
            return Some(self.describe(&io::Error::other("it never existed")));
        }
        let is_stuck = self.grew_at.elapsed() > STUCK && !self.line.trim_ascii().is_empty();
        is_stuck.then(|| {
            let cause =
                format!("the last line of {} has no end, and was not read", self.path.display());
            TargetError::new(cause, "have its writer end each line, and flush it")
        })
    }
}
