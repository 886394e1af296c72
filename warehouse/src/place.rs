//! Where a warehouse is: in a SQLite file, or on a ClickHouse server with such a file as its spool.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use crate::clickhouse::Server;
use crate::error::{ErrorCause, UrlError};
use crate::sqlite::locks::{Lock, is_held};
use crate::sqlite::{open, outbox};
use crate::{Reader, Warehouse, WarehouseError};

const DELIVERY_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub enum Place {
    File(PathBuf),
    ClickHouse { server: Box<Server>, spool: PathBuf },
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::ClickHouse { server, .. } => server.fmt(f),
        }
    }
}

impl Place {
    /// A path or a URL. A server's spool is in the folder `spools`.
    pub fn parse(written: &Path, spools: &Path) -> Result<Self, UrlError> {
        let Some(url) = written.to_str().filter(|text| text.contains("://")) else {
            return Ok(Self::File(written.into()));
        };
        let server = Box::new(Server::parse(url)?);
        let name =
            format!("spool-{}.sqlite", &blake3::hash(server.to_string().as_bytes()).to_hex()[..12]);
        Ok(Self::ClickHouse { server, spool: spools.join(name) })
    }

    /// The file that is written first.
    pub fn file(&self) -> &Path {
        let (Self::File(path) | Self::ClickHouse { spool: path, .. }) = self;
        path
    }

    /// That file, and those that SQLite keeps beside it.
    pub fn files(&self) -> Vec<PathBuf> {
        let journals = open::JOURNALS.map(|suffix| open::beside(self.file(), suffix));
        std::iter::once(self.file().to_owned()).chain(journals).collect()
    }

    /// For writing, which never waits for a server.
    pub fn open(&self) -> Result<Warehouse, WarehouseError> {
        let mut warehouse = Warehouse {
            is_spool: matches!(self, Self::ClickHouse { .. }),
            ..Warehouse::open(self.file())?
        };
        // If this fails, readers still show those runs as interrupted, and the next writer tries.
        let _ = warehouse.store_interruptions();
        Ok(warehouse)
    }

    /// Readies a server for a command that writes. Fails if the server answers, and is no
    /// warehouse that this release can use.
    pub fn check(&self) -> Result<(), WarehouseError> {
        let Self::ClickHouse { server, .. } = self else { return Ok(()) };
        match server.version() {
            Ok(_) => {
                // Each delivery tries this again, and reports its failure.
                let _ = server.prepare();
                Ok(())
            }
            Err(ErrorCause::Unreachable(_)) => Ok(()),
            Err(problem) => Err(problem.at(self)),
        }
    }

    /// Creates and migrates nothing, unless a spool has rows that are yet to be delivered.
    pub fn reader(&self) -> Result<Reader, WarehouseError> {
        match self {
            Self::File(path) => Reader::of_file(path),
            Self::ClickHouse { server, .. } => {
                self.deliver()?;
                match server.version().map_err(|problem| problem.at(self))? {
                    0 => Err(ErrorCause::Absent.at(self)),
                    _ => Ok(Reader::of_server((**server).clone())),
                }
            }
        }
    }

    /// Sends a server all that its spool holds.
    pub fn deliver(&self) -> Result<(), WarehouseError> {
        match self {
            Self::ClickHouse { server, spool } if spool.exists() => {
                outbox::deliver(&mut self.open()?.connection, server)
                    .map_err(|problem| problem.at(self))
            }
            _ => Ok(()),
        }
    }

    /// Delivers every second, until what it gives is dropped.
    pub fn keep_delivering(&self) -> impl Sized + use<> {
        let place = self.clone();
        let (guard, dropped) = mpsc::channel::<()>();
        if let Self::ClickHouse { .. } = self {
            std::thread::spawn(move || {
                let mut is_failing = false;
                while dropped.recv_timeout(DELIVERY_EVERY) == Err(mpsc::RecvTimeoutError::Timeout) {
                    let failure = place.deliver().err();
                    failure
                        .iter()
                        .filter(|_| !is_failing)
                        .for_each(|error| tracing::warn!("{error}"));
                    is_failing = failure.is_some();
                }
            });
        }
        guard
    }

    /// As [`Warehouse::lock_run`].
    pub fn lock_run(&self, id: &str) -> Result<Lock, WarehouseError> {
        self.open()?.lock_run(id)
    }

    /// Fails if a process that writes to this file or spool is running that run or experiment.
    pub fn check_not_under_way(&self, id: &str) -> Result<(), WarehouseError> {
        if is_held(self.file(), id) {
            Err(ErrorCause::UnderWay(id.into()).at(self))
        } else {
            Ok(())
        }
    }
}
