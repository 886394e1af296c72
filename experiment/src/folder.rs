//! An experiment's folder. A trial is done once its own folder has a summary or a failure, so there
//! is no moment at which a crash could lose a finished trial.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use throng_coordinator::Summary;

use crate::Error;
use crate::schedule::{FinishedTrial, Trial};
use crate::steps::kubernetes;

const VERSION: u32 = 1;
const HEADER: &str = "experiment.json";
pub const FAILURE: &str = "failure.txt";
/// In a trial's folder, once a search has checked that the system kept up.
pub const BACKLOG: &str = "backlog.json";
/// This file exists from before the set-up until after the tear-down.
pub const DEPLOYED: &str = "deployed";
pub const FINISHED: &str = "finished";
/// What an experiment writes in its folder.
const OWN_NAMES: [&str; 8] =
    ["trials", "work", "trials.csv", "findings.json", "report.html", FAILURE, DEPLOYED, FINISHED];
/// How long the tear-down after a crash may hold the folder.
const LOCK_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
pub struct Header {
    version: u32,
    pub id: String,
    pub seed: u64,
    /// Wall time, in nanoseconds since the Unix epoch.
    pub started: i64,
    /// A hash of everything that decides which trials there are.
    digest: String,
}

pub struct Folder {
    /// The folder's path as the user would write it. `path` is absolute.
    pub shown: PathBuf,
    pub path: PathBuf,
    pub header: Header,
}

fn header_in(folder: &Path) -> Result<Option<Header>, Error> {
    let path = folder.join(HEADER);
    let refused =
        |cause| Error::Refused(format!("cannot use `{}`: {cause}", folder.join(HEADER).display()));
    let Ok(text) = std::fs::read(&path) else { return Ok(None) };
    let header: serde_json::Value =
        serde_json::from_slice(&text).map_err(|error| refused(error.to_string()))?;
    if header["version"] != VERSION {
        return Err(refused(format!(
            "it has version {}, and this release reads {VERSION}",
            header["version"]
        )));
    }
    serde_json::from_value(header).map_err(|error| refused(error.to_string()))
}

/// Fails if the folder has something under one of these names, which would be replaced or removed.
pub fn check_free(folder: &Path, names: &[&str]) -> Result<(), Error> {
    match names.iter().map(|name| folder.join(name)).find(|path| path.exists()) {
        Some(taken) => Err(Error::Refused(format!(
            "`{}` exists, and is no experiment's; choose another folder",
            taken.display()
        ))),
        None => Ok(()),
    }
}

/// Which earlier folders under `runs/` may be continued, if the user names none.
pub enum Reuse {
    Never,
    Unfinished,
    Any,
}

impl Folder {
    /// Finds the folder to continue in, or chooses a new one without creating it. Also returns
    /// whether it is new.
    pub fn find(
        out: Option<&Path>,
        reuse: Reuse,
        name: &str,
        digest: u64,
        seed: Option<u64>,
    ) -> Result<(Self, bool), Error> {
        let digest = format!("{digest:016x}");
        let lead = format!("{}-", kubernetes::plain(name, 40));
        let suits = |header: &Header| {
            header.digest == digest && seed.is_none_or(|seed| seed == header.seed)
        };
        let earlier = match out {
            Some(out) => header_in(out)?.map(|header| (out.to_owned(), header)),
            None => (Path::new("runs").read_dir().into_iter().flatten().flatten())
                .filter(|entry| {
                    entry.file_name().to_string_lossy().starts_with(lead.trim_start_matches('-'))
                })
                .filter_map(|entry| Some((entry.path(), header_in(&entry.path()).ok()??)))
                .filter(|(_, header)| suits(header))
                .max_by_key(|(_, header)| header.started)
                .filter(|(path, _)| {
                    matches!(reuse, Reuse::Any)
                        || (matches!(reuse, Reuse::Unfinished) && !path.join(FINISHED).exists())
                }),
        };
        let is_new = earlier.is_none();
        let (shown, header) = match earlier {
            Some((path, header)) if !suits(&header) || matches!(reuse, Reuse::Never) => {
                return Err(Error::Refused(format!(
                    "`{}` holds an earlier experiment{}; choose another folder",
                    path.display(),
                    if suits(&header) {
                        ""
                    } else {
                        " with other factors, timing, seed, platform or scenario"
                    }
                )));
            }
            Some(earlier) => earlier,
            None => {
                let id = format!("{lead}{}", throng_coordinator::new_run_id())
                    .trim_start_matches('-')
                    .to_owned();
                let seed = seed.unwrap_or_else(throng_scenario::spare_seed);
                let started = jiff::Timestamp::now().as_nanosecond() as i64;
                let shown = out.map_or_else(|| Path::new("runs").join(&id), Path::to_owned);
                check_free(&shown, &OWN_NAMES)?;
                (shown, Header { version: VERSION, id, seed, started, digest })
            }
        };
        let path =
            std::path::absolute(&shown).map_err(|error| Error::Refused(error.to_string()))?;
        Ok((Self { shown, path, header }, is_new))
    }

    /// Creates the folder if it is new, and locks it. The lock lasts until every copy of the
    /// returned file is closed.
    pub fn claim(&self, report: &dyn Fn(&str)) -> Result<File, Error> {
        let unusable = |error: std::io::Error| {
            Error::Refused(format!("cannot write in `{}`: {error}", self.shown.display()))
        };
        // Templates and scripts may have secrets filled into them.
        std::os::unix::fs::DirBuilderExt::mode(std::fs::DirBuilder::new().recursive(true), 0o700)
            .create(self.work())
            .map_err(unusable)?;
        let lock = crate::steps::runner::append_to(&self.path.join("lock")).map_err(unusable)?;
        let began = Instant::now();
        if lock.try_lock().is_err() {
            report("waiting for the folder, which is held by this experiment or by its tear-down");
        }
        while lock.try_lock().is_err() {
            if began.elapsed() > LOCK_TIMEOUT {
                return Err(Error::Refused(format!(
                    "`{}` is in use; try again once that has ended",
                    self.shown.display()
                )));
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        if !self.path.join(HEADER).exists() {
            let draft = self.work().join(HEADER);
            (std::fs::write(&draft, format!("{:#}\n", serde_json::json!(self.header))))
                .and_then(|()| File::open(&draft)?.sync_all())
                .and_then(|()| std::fs::rename(&draft, self.path.join(HEADER)))
                .map_err(unusable)?;
        }
        Ok(lock)
    }

    /// Returns the working folder, into which files and templates are copied.
    pub fn work(&self) -> PathBuf {
        self.path.join("work")
    }

    pub fn of_trial(&self, number: usize) -> PathBuf {
        self.path.join(format!("trials/{number:03}"))
    }

    /// Returns the name of what the experiment creates on a platform. It ends like the experiment's
    /// id, which makes it unique.
    pub fn deployment(&self) -> String {
        let id = &self.header.id;
        format!(
            "throng-{}",
            kubernetes::plain(id.get(id.len().saturating_sub(22)..).unwrap_or(id), 22)
        )
    }

    pub fn outcome(&self, trial: Trial) -> Option<FinishedTrial> {
        let folder = self.of_trial(trial.number);
        let summary = Summary::in_folder(&folder)
            .filter(|summary| !summary.reasons.iter().any(|reason| reason == Summary::INTERRUPTED));
        let failure =
            std::fs::read_to_string(folder.join(FAILURE)).ok().map(|text| text.trim().into());
        let backlog = std::fs::read(folder.join(BACKLOG)).ok();
        let backlog =
            backlog.and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or_default();
        (summary.is_some() || failure.is_some()).then_some(FinishedTrial {
            trial,
            summary,
            failure,
            backlog,
        })
    }

    /// Keeps what an earlier attempt at a trial has left, under another name.
    pub fn set_aside(&self, number: usize) -> Result<(), Error> {
        let folder = self.of_trial(number);
        let free = (1..)
            .map(|attempt| folder.with_extension(format!("attempt-{attempt}")))
            .find(|path| !path.exists());
        let moved =
            free.filter(|_| folder.exists()).map_or(Ok(()), |free| std::fs::rename(&folder, free));
        moved.map_err(|error| Error::Broken(format!("cannot move `{}`: {error}", folder.display())))
    }
}
