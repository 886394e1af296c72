//! A coordinator as a service: submitting, queueing, listing, and who may take part.

use rustix::process::Signal;
use serde_json::json;
use throng_agent::Dialer;
use throng_proto::coordinator_client::CoordinatorClient;
use throng_proto::{FromAgent, Hello, Prepared, RELEASE, from_agent, to_agent};
use tokio_stream::wrappers::UnboundedReceiverStream;

use crate::support::cluster::{Cluster, counting};
use crate::support::running::wait_until;
use crate::support::target::Target;
use crate::support::{Counts, Folder};

const WORDS: &str = "version: 1\nseed: 3\nduration: 5s\n\
    outputs: { out: { to: 'file:deep/out.jsonl' }, shown: { to: 'stdout:' } }\n\
    load: { users: { rate: 1000/s, do: [emit: { output: out, value: { dictionary: words.tsv } }] },\n  \
      one: { count: 1, do: [emit: { output: shown, value: hello }] } }\n";

#[test]
fn a_submitted_run_gives_a_local_runs_bytes_and_uploads_a_file_once() {
    let cluster = Cluster::of(3, WORDS);
    // Several chunks long.
    let words: String = (0..100_000).map(|number| format!("word{number}\n")).collect();
    let folder = &cluster.folder;
    folder.write("words.tsv", &words);
    folder.throng("run scenario.yaml --fast --out local").expect(0);
    let first = cluster.run("--fast --log info").expect(0).says("uploading");
    assert_eq!(first.stdout, "\"hello\"\n");
    assert!(folder.bytes("out/deep/out.jsonl") == folder.bytes("local/deep/out.jsonl"));
    assert!(!cluster.run("--fast --log info").expect(0).stderr.contains("uploading"));
    folder.write("words.tsv", "other\n");
    cluster.run("--fast --log info").expect(0).says("uploading");
    assert_eq!(folder.lines("out/deep/out.jsonl"), vec![json!("other"); 5000]);
}

#[test]
fn an_agents_share_follows_its_capacity_and_its_tags() {
    let scenario = "version: 1\noutputs: { out: { to: 'null:' } }\nload:\n  \
        all: { count: 400, do: [emit: { output: out, value: 1 }] }\n  \
        some: { count: 7, agent: east, do: [emit: { output: out, value: 1 }] }\n";
    let cluster = Cluster::of(0, scenario);
    let _large = cluster.agent("large", "--capacity 3");
    cluster.throng("agents --wait-for 1").expect(0);
    cluster.run("--wait 100ms").expect(3).says("an agent with the name or tag `east`");
    let _small = cluster.agent("small", "--threads 1 --tag east");
    cluster.run("--fast").expect(0);
    let agents = &cluster.folder.json("out/summary.json")["agents"];
    assert_eq!([&agents[0]["sent"], &agents[1]["sent"]], [300, 107]);
    assert_eq!(cluster.list("agents")[1]["tags"], json!(["east"]));
}

#[test]
fn runs_take_turns_and_can_be_stopped_wherever_they_are() {
    let target = Target::new();
    let cluster = Cluster::of(1, &counting(&target.url, 600));
    let [first, second, third] = ["", "", "--duration 100ms"].map(|more| cluster.detach(more));
    target.wait_for(10);
    assert_eq!([&first, &second].map(|run| cluster.status(run)), ["running", "queued"]);
    cluster.throng(&format!("stop {second}")).expect(0);
    cluster.follow(&second).0.expect(3).says("before it began");
    cluster.throng("stop").expect(0);
    let (ended, summary) = cluster.follow(&first);
    ended.expect(3).says("stopped on request");
    assert_eq!(
        Counts::of(&summary, "kept").sent,
        cluster.folder.lines("out/kept.jsonl").len() as u64
    );
    assert_eq!(Counts::of(&cluster.follow(&third).1, "kept").sent, 10);
    target.wait_for(Counts::of(&summary, "feed").sent + 10);
    cluster.throng(&format!("stop {first}")).expect(2).says("has ended");
}

#[test]
fn a_run_goes_on_when_its_client_is_killed() {
    let target = Target::new();
    let cluster = Cluster::of(2, &counting(&target.url, 2));
    let client = cluster.spawn("client", &cluster.submission(""));
    target.wait_for(10);
    drop(client);
    let (_, summary) = cluster.follow(cluster.list("runs")[0]["id"].as_str().unwrap());
    assert_eq!(Counts::of(&summary, "feed").sent, 200);
    assert_eq!(cluster.folder.lines("out/kept.jsonl"), Vec::from_iter(0..200));
}

#[test]
fn agents_may_start_first_and_a_second_of_one_name_waits() {
    let mut cluster = Cluster::of(0, &counting("null:", 1));
    cluster.coordinator.signal(Signal::TERM);
    cluster.coordinator.wait().expect(0);
    let early = cluster.agent("a0", "--threads 1");
    early.wait_for("trying again");
    cluster.restart("");
    cluster.run("--fast").expect(0);
    let twin = cluster.spawn("twin", "agent --name a0 --threads 2");
    twin.wait_for("an agent is called `a0` already");
    drop(early);
    wait_until("it takes the name", || cluster.list("agents").iter().any(|a| a["workers"] == 2));
}

/// Joins as `odd`, and answers every order to prepare with a plan of its own.
async fn join_oddly(url: &str, release: &str) -> Result<(), tonic::Status> {
    let line = Dialer::new(url, &Default::default()).unwrap().dial().await.unwrap();
    let (uplink, outgoing) = tokio::sync::mpsc::unbounded_channel();
    let tell = |run, message| uplink.send(FromAgent { run, message: Some(message) }).unwrap();
    let hello =
        Hello { name: "odd".into(), workers: 1, release: release.into(), ..Hello::default() };
    tell(String::new(), from_agent::Message::Hello(hello));
    let joined = CoordinatorClient::new(line).join(UnboundedReceiverStream::new(outgoing)).await;
    let mut orders = joined?.into_inner();
    while let Some(order) = orders.message().await? {
        match order.message {
            Some(to_agent::Message::Prepare(order)) => {
                let prepared = Prepared { plan_hash: "another".into(), ..Prepared::default() };
                tell(order.run, from_agent::Message::Prepared(prepared));
            }
            Some(to_agent::Message::Stop(_)) => break,
            _ => {}
        }
    }
    Ok(())
}

#[tokio::test]
async fn an_agent_of_another_release_or_plan_is_refused_by_name() {
    let cluster = Cluster::of(0, &counting("null:", 1));
    let refusal = join_oddly(&cluster.url, "0.0.1").await.unwrap_err();
    assert!(refusal.message().contains("agent `odd` is release \"0.0.1\""), "{refusal}");
    let run = cluster.detach("");
    join_oddly(&cluster.url, RELEASE).await.unwrap();
    cluster.follow(&run).0.expect(3).says("agent `odd` made another plan");
}

#[test]
fn a_hundred_agents_finish_a_run_with_exact_totals() {
    let folder = Folder::with_scenario(&counting("null:", 1000));
    let cluster = Cluster::start(folder, "--lease 60s", &[]).with_agents(100);
    cluster.run("--fast --agents 100").expect(0);
    let summary = cluster.folder.json("out/summary.json");
    let agents = summary["agents"].as_array().unwrap();
    assert!(agents.len() == 100 && agents.iter().all(|agent| agent["sent"] == 2000));
    assert_eq!(Counts::of(&summary, "feed").sent, 100_000);
    assert!(cluster.folder.lines("out/kept.jsonl") == Vec::from_iter(0..100_000));
}
