//! `throng follow`, which is also the second half of `throng run --coordinator`.

use std::io;
use std::path::{Path, PathBuf};
use std::pin::pin;

use throng_agent::LineError;
use throng_coordinator::{STDOUT_FILE, Summary};
use throng_proto::{FileRequest, Run, RunName};
use tokio::io::AsyncWriteExt;

use crate::access::{Client, Remote};
use crate::{Stopped, console};

/// Watch a run on a coordinator, and fetch its files when it has ended
#[derive(clap::Args)]
#[command(after_help = "Example: throng follow 20260101-090000-1a2b3c --out results")]
pub struct Follow {
    /// The run [default: the one that is under way]
    #[arg(default_value = "", hide_default_value = true)]
    run: String,
    /// The folder for its files and summary.json [default: runs/RUN]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    remote: Remote,
}

impl Follow {
    pub async fn execute(self) -> Result<(), Stopped> {
        follow(self.remote.client().await?, self.run, self.out, std::future::pending()).await
    }
}

/// Stops the run at `interrupt`.
pub async fn follow(
    mut client: Client,
    id: String,
    out: Option<PathBuf>,
    interrupt: impl Future<Output = String>,
) -> Result<(), Stopped> {
    let mut states = client.follow(RunName { id: id.clone() }).await?.into_inner();
    let (mut interrupt, mut stopped) = (pin!(interrupt), false);
    let (mut last, mut display) = (Run { id, ..Run::default() }, None);
    while last.summary.is_empty() {
        let state = tokio::select! {
            state = states.message() => state.map_err(|status| LineError::from(status).cause),
            _ = &mut interrupt, if !stopped => {
                stopped = true;
                // It may have ended meanwhile.
                let _ = client.stop_run(RunName { id: last.id.clone() }).await;
                continue;
            }
        };
        let run = state.and_then(|run| run.ok_or("the coordinator has shut down".into())).map_err(
            |cause| {
                Stopped::broken(format!(
                    "{cause}; `throng follow {}` tells what became of the run",
                    last.id
                ))
            },
        )?;
        match run.status.as_str() {
            "queued" if last.status != run.status => console::tell("queued"),
            "waiting" if last.awaits != run.awaits => {
                console::tell(&format!("waiting for {}", run.awaits))
            }
            "running" | "paused" => {
                display
                    .get_or_insert_with(|| console::LiveDisplay::new(run.duration))
                    .show(&(&run).into());
            }
            _ => {}
        }
        last = run;
    }
    drop(display);
    let summary: Summary = serde_json::from_str(&last.summary).map_err(Stopped::broken)?;
    let out = out.unwrap_or_else(|| Path::new("runs").join(&last.id));
    let fetched = fetch(&mut client, &last, &out).await;
    let verdict = console::close(&summary, &out);
    fetched.and(verdict)
}

async fn fetch(client: &mut Client, run: &Run, out: &Path) -> Result<(), Stopped> {
    let unwritable = |error: io::Error| {
        Stopped::broken(format!(
            "cannot write in `{}`: {error}; try `throng follow {} --out DIR`",
            out.display(),
            run.id
        ))
    };
    for name in run.files.iter().filter(|name| *name != "summary.json") {
        if !throng_scenario::stays_inside(Path::new(name)) {
            return Err(Stopped::broken(format!(
                "the coordinator offers `{name}`, which is outside the folder"
            )));
        }
        let mut chunks = client
            .download(FileRequest { run: run.id.clone(), name: name.clone() })
            .await?
            .into_inner();
        if name.starts_with(STDOUT_FILE) {
            while let Some(chunk) = chunks.message().await? {
                console::print(&chunk.content)?;
            }
            continue;
        }
        let path = out.join(name);
        tokio::fs::create_dir_all(path.parent().unwrap_or(out)).await.map_err(unwritable)?;
        let mut file = tokio::fs::File::create(path).await.map_err(unwritable)?;
        while let Some(chunk) = chunks.message().await? {
            file.write_all(&chunk.content).await.map_err(unwritable)?;
        }
        file.flush().await.map_err(unwritable)?;
    }
    // From the message, since a coordinator whose disk is full has no such file.
    std::fs::create_dir_all(out)
        .and_then(|()| std::fs::write(out.join("summary.json"), &run.summary))
        .map_err(unwritable)
}
