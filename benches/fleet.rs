//! Many agents in one process, for measuring a coordinator: `fleet URL COUNT`.
//!
//! Each is a real session with its own connection and one worker, which is a task and not a thread.

use std::error::Error;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use throng_agent::{AgentOptions, Credentials, Dialer};
use tokio::task::JoinSet;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let [_, url, count] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: fleet URL COUNT".into());
    };
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum })?;
    let (dialer, mut agents) = (Dialer::new(url, &Credentials::default())?, JoinSet::new());
    for number in 1..=count.parse::<u32>()? {
        let defaults = AgentOptions::new(dialer.clone(), format!("agent-{number}"));
        let settings = AgentOptions { inline: true, rejoins: false, ..defaults };
        agents.spawn(throng_agent::serve(settings, std::future::pending()));
    }
    while let Some(ended) = agents.join_next().await {
        ended??;
    }
    Ok(())
}
