//! `dir:PATH` keeps each value in a file, which appears whole or not at all.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use throng_datafactories::storage::{Layout, Op, Request, Status};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::options::Options;
use crate::store::objects::{Bucket, Objects};
use crate::store::{
    Abilities, Answer, ClaimedKeys, Inbound, Outbound, StoreOptions, connector, refusal,
};
use crate::{BadTarget, Target, TargetError};

const PIECE_BYTES: usize = 256 << 10;

pub(crate) fn parse(rest: &str) -> Result<Target, BadTarget> {
    let path = crate::sinks::file::parse_path("dir", rest.trim_end_matches('/'))?;
    Ok(Target::new(Dir { path, claimed: ClaimedKeys::default() }))
}

#[derive(Clone)]
struct Dir {
    path: PathBuf,
    claimed: ClaimedKeys,
}

impl fmt::Display for Dir {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "dir:{}", self.path.display())
    }
}

connector!(Dir {
    fn folder(&self) -> Option<&Path> {
        Some(&self.path)
    }

    fn addresses(&self) -> Vec<String> {
        Vec::from_iter(self.path.is_absolute().then(|| format!("file:{}", self.path.display())))
    }
});

impl Dir {
    const ABILITIES: Abilities = Abilities {
        default_connections: 16,
        default_pipeline: 1,
        largest_value: u64::MAX,
        ..Abilities::DATABASE
    };

    fn settings(&self, options: &mut Options) -> Result<bool, BadTarget> {
        options.flag("sync")
    }

    async fn connect(
        self,
        syncs: bool,
        _: StoreOptions,
        layout: Layout,
        under: PathBuf,
    ) -> Result<Objects<Folder>, TargetError> {
        let path = under.join(&self.path);
        fs::create_dir_all(&path).map_err(|error| TargetError::local("make", &self, &error))?;
        Ok(Objects { bucket: Folder { path, syncs }, layout })
    }
}

struct Folder {
    path: PathBuf,
    syncs: bool,
}

fn answer(outcome: io::Result<()>) -> Answer {
    match outcome {
        Ok(()) => Ok(Status::Ok),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Status::NotFound),
        Err(error) => Err(refusal(error)),
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

impl Bucket for Folder {
    async fn get(&self, name: &str, field: usize, into: &mut Inbound<'_>) -> Answer {
        let reading = async {
            let (mut file, mut value) =
                (tokio::fs::File::open(self.path.join(name)).await?, into.open(field));
            let mut piece = Vec::with_capacity(PIECE_BYTES);
            while file.read_buf(&mut piece).await? > 0 {
                into.feed(&mut value, &piece);
                piece.clear();
            }
            into.close(value);
            Ok(())
        };
        answer(reading.await)
    }

    async fn put(&self, name: &str, request: &Request, from: &mut Outbound<'_>) -> Answer {
        let (folder, path, replaces) =
            (self.path.clone(), self.path.join(name), request.op != Op::Insert);
        let writing = async {
            // It is hidden, and removed if it is never finished.
            let (file, draft) =
                blocking(|| tempfile::NamedTempFile::new_in(folder)).await?.into_parts();
            let mut file = tokio::fs::File::from_std(file);
            for piece in from.pieces(PIECE_BYTES) {
                file.write_all(&piece).await?;
            }
            file.flush().await?;
            if self.syncs {
                file.sync_all().await?;
            }
            blocking(move || {
                Ok(if replaces { draft.persist(path) } else { draft.persist_noclobber(path) }?)
            })
            .await?;
            if self.syncs {
                tokio::fs::File::open(&self.path).await?.sync_all().await?;
            }
            io::Result::Ok(())
        };
        match writing.await {
            Ok(()) => Ok(Status::Ok),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(Status::Exists),
            Err(error) => Err(refusal(error)),
        }
    }

    async fn has(&self, name: &str) -> Result<bool, TargetError> {
        tokio::fs::try_exists(self.path.join(name)).await.map_err(refusal)
    }

    async fn remove(&self, name: &str) -> Answer {
        answer(tokio::fs::remove_file(self.path.join(name)).await)
    }

    async fn list(&self, first: &str, count: usize) -> Result<Vec<String>, TargetError> {
        let (folder, first) = (self.path.clone(), first.to_owned());
        let listing = blocking(move || {
            let mut names = std::collections::BinaryHeap::new();
            for entry in folder.read_dir()? {
                let name = entry?.file_name().to_string_lossy().into_owned();
                names.extend(Some(name).filter(|name| !name.starts_with('.') && *name >= first));
                if names.len() > count {
                    names.pop();
                }
            }
            Ok(names.into_sorted_vec())
        });
        listing.await.map_err(refusal)
    }

    /// No file system takes a name this long.
    async fn provoke(&self) -> Answer {
        answer(tokio::fs::File::open(self.path.join("x".repeat(2000))).await.map(drop))
    }
}
