//! `throng run`

use std::path::PathBuf;
use std::pin::pin;

use throng_contentmodels::Problem;
use throng_coordinator::{Coordinator, RunOptions, Status};
use tokio::signal::unix::{SignalKind, signal};

use crate::loading::ScenarioArgs;
use crate::local_agents::{LocalAgents, MAX_AGENTS, MAX_THREADS};
use crate::{Stopped, console};

/// Run a scenario
#[derive(clap::Args)]
#[command(after_help = "Example: throng run builtin:call-centre --agents 2 --fast")]
pub struct Run {
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// The folder for files and summary.json [default: a new one under runs/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Run in virtual time, as fast as the outputs take it
    #[arg(long)]
    fast: bool,
    /// Start this many agent processes [default: one agent, in this process]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MAX_AGENTS))]
    agents: Option<u32>,
    /// Workers in each agent [default: the cores, shared among the agents]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=MAX_THREADS))]
    threads: Option<u32>,
    /// The SQLite file that stores the run
    #[arg(
        long,
        value_name = "PATH",
        env = "THRONG_WAREHOUSE",
        default_value = "runs/warehouse.sqlite"
    )]
    warehouse: PathBuf,
}

impl Run {
    pub async fn execute(self) -> Result<(), Stopped> {
        let scenario = self.scenario.load()?;
        if let Some(entry) = scenario.endless.filter(|_| self.fast) {
            let problem =
                Problem::new(entry, "with `--fast`, these actors would arrive without end").hint(
                    "give the scenario a `duration` or the entry a `for`, or pass `--duration`",
                );
            return Err(Stopped::BadInput(scenario.sources.render(&problem, console::coloured())));
        }
        if self.warehouse.to_string_lossy().contains("://") {
            return Err(Stopped::bad_input(
                "this release stores runs in SQLite only; give `--warehouse` a path",
            ));
        }
        let id = format!(
            "{}-{:06x}",
            jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"),
            rand::random::<u32>() >> 8
        );
        let out = self.out.unwrap_or_else(|| PathBuf::from("runs").join(&id));
        let options = RunOptions { id, out, warehouse: self.warehouse, paced: !self.fast };

        let mut interrupt = pin!(interruption().map_err(Stopped::broken)?);
        let token = format!("{:032x}", rand::random::<u128>());
        let mut coordinator = Coordinator::listen_locally(&options.id, &token)
            .map_err(|error| Stopped::broken(format!("cannot listen for agents: {error}")))?;
        let mut agents = LocalAgents::start(
            &coordinator,
            &token,
            self.agents,
            self.threads,
            &scenario.plan.selectors,
        )?;
        tokio::select! {
            () = coordinator.wait_for_agents(agents.count) => {}
            cause = agents.first_failure() => return Err(Stopped::broken(cause)),
            () = &mut interrupt => return Err(Stopped::broken("interrupted")),
        }

        console::announce(&scenario, &agents);
        let mut display = console::LiveDisplay::new(scenario.plan.duration);
        let summary = coordinator
            .run(scenario, &options, interrupt, |progress| display.show(&progress))
            .await;
        drop(display);
        coordinator.dismiss_agents();
        agents.finish().await;
        let summary = summary.map_err(Stopped::bad_input)?;
        console::close(&summary, &options.out);
        match summary.status {
            Status::Passed => Ok(()),
            Status::Failed => Err(Stopped::Failed),
            Status::Degraded | Status::Aborted => Err(Stopped::Broken(None)),
        }
    }
}

/// Ends at the first Ctrl-C or SIGTERM. A further Ctrl-C, a second or more later, ends the process.
fn interruption() -> std::io::Result<impl Future<Output = ()>> {
    let (mut interrupts, mut terminations) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupts.recv() => {}
            _ = terminations.recv() => {}
        }
        console::tell("stopping; press Ctrl-C again to give up on closing the outputs");
        // Wrappers such as `timeout` pass one signal on twice.
        let first = std::time::Instant::now();
        tokio::spawn(async move {
            while interrupts.recv().await.is_some() && first.elapsed().as_secs() < 1 {}
            std::process::exit(3);
        });
    })
}
