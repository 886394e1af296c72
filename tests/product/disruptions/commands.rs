//! Where and when a disruption's command runs, and what a command that goes wrong does to the run.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};
use throng_agent::Dialer;
use throng_proto::Submission;
use throng_proto::control_client::ControlClient;

use super::{figure, run};
use crate::support::Folder;
use crate::support::cluster::Cluster;
use crate::support::running::{Running, is_alive, signal, wait_until};
use crate::support::target::Target;

/// Sends to nowhere for two seconds, and runs `command` after half a second.
fn scenario(command: &str) -> String {
    format!(
        "version: 1\nduration: 2s\noutputs: {{ out: {{ to: 'null:' }} }}\n\
         load: {{ all: {{ rate: 20/s, do: [emit: {{ output: out, value: 1 }}] }} }}\n\
         disruptions: [{{ name: crash, at: 500ms, run: {} }}]\n",
        json!(command)
    )
}

/// Returns the process id that a command has written to the file `pid`.
fn written_id(folder: &Folder) -> u32 {
    folder.text("pid").trim().parse().unwrap()
}

#[test]
fn nothing_runs_and_nothing_is_sent_without_the_flag_or_in_virtual_time() {
    let (folder, target) = (Folder::with_scenario(&scenario("touch ran")), Target::new());
    let arguments = format!("run scenario.yaml --to out={}", target.url);
    folder.throng(&arguments).expect(2).says("--allow-commands").says("scenario.yaml:5");
    folder.throng(&format!("{arguments} --allow-commands --fast")).expect(2).says("real time");
    folder.throng("check scenario.yaml").expect(0);
    folder.throng("preview scenario.yaml").expect(0);
    assert!(target.count() == 0 && !folder.path("ran").exists());
}

#[test]
fn a_timetable_that_cannot_work_is_refused_with_its_cause() {
    let second = "run: \"true\" }, { name: crash, at: 1s, run: x";
    for (written, changed, cause) in [
        ("at: 500ms", "at: 2s", "the run ends at 2 s"),
        ("at: 500ms", "at: -1s", "a duration, 0s or more"),
        ("name: crash", "name: out", "the name `out` is taken"),
        ("name: crash", "name: a.b", "a name of letters"),
        ("run: \"true\"", second, "the name `crash` is taken"),
        ("run: \"true\"", "run: [kill, 1]", "a shell command, as one string"),
        ("run: \"true\"", "run: ''", "a shell command, as one string"),
        ("duration: 2s", "backfill: true", "a backfill is not paced"),
        ("duration: 2s", "phases: [{ name: a, from: 2s, to: 1s }]", "must end after it begins"),
        ("duration: 2s", "thresholds: [crash.downtme < 1s]", "crash.downtime"),
        ("duration: 2s", "thresholds: [crash.downtime < 5]", "duration"),
    ] {
        let folder = Folder::with_scenario(&scenario("true").replace(written, changed));
        folder.throng("check scenario.yaml").expect(2).says(cause);
    }
}

#[test]
fn a_command_that_fails_degrades_the_run_and_shows_no_secret() {
    let command = "PGPASSWORD=tr0ub4dor-x; echo $PGPASSWORD ${env('WORD')} --token ${word} refused >&2; exit 4";
    let folder = Folder::with_scenario(&(scenario(command) + "params: { word: b4ttery-st4ple }"));
    let mut command = folder.command("run scenario.yaml --allow-commands --out out");
    let mut running = Running::spawn(
        {
            command.env("WORD", "c0rrect-h0rse");
            command
        },
        folder.path("log"),
    );
    let ended = running.wait().expect(3).says("its command exited with status 4").says("refused");
    let stored = folder.command("sql").arg("SELECT text FROM sources").output().unwrap().stdout;
    let stored = String::from_utf8(stored).unwrap();
    assert!(stored.contains("PGPASSWORD=***"), "{stored}");
    for text in
        [ended.stderr, stored, folder.text("out/summary.json"), folder.text("out/report.html")]
    {
        for secret in ["tr0ub4dor", "c0rrect", "b4ttery"] {
            assert!(!text.contains(secret), "{secret} is in:\n{text}");
        }
    }
}

#[test]
fn a_command_that_hangs_degrades_the_run_and_is_ended_with_its_children() {
    let folder = Folder::with_scenario(&scenario("trap '' TERM; sleep 50 & echo $! > pid; wait"));
    let (ended, summary) = run(&folder, "", 3);
    ended.says("its command had not ended when the run did");
    assert_eq!(summary["disruptions"]["crash"]["ended"], Value::Null);
    assert!(!is_alive(written_id(&folder)));
}

#[test]
fn a_run_that_ends_before_its_disruption_is_degraded_and_has_no_figures_of_it() {
    let text =
        scenario("touch ran").replace("rate: 20/s", "count: 1").replace("duration: 2s\n", "");
    let folder =
        Folder::with_scenario(&(text.replace("500ms", "1h") + "thresholds: [crash.failed == 0]"));
    let (ended, _) = run(&folder, "", 3);
    ended.says("its command never ran").says("unsure crash.failed == 0 (0 samples)");
    assert!(!folder.path("ran").exists());
}

#[test]
fn a_server_that_a_command_starts_in_the_background_holds_nothing_up_and_outlives_the_run() {
    let folder = Folder::with_scenario(&scenario("echo noise; sleep 50 & echo $! > pid"));
    let ended = folder.throng("run scenario.yaml --allow-commands --out out");
    assert!(is_alive(written_id(&folder)));
    signal(written_id(&folder), Signal::KILL);
    assert_eq!(ended.expect(0).stdout, "");
    assert!(figure(&folder.json("out/summary.json"), "began") >= 0.5);
}

#[test]
fn after_ctrl_c_a_command_may_finish_and_no_other_begins() {
    let later = "}, { name: later, at: 30s, run: touch later }]\n";
    let text = scenario("touch down; sleep 2; rm down").replace("duration: 2s", "duration: 50s");
    let folder = Folder::with_scenario(&text.replace("}]\n", later));
    let mut running = Running::start(&folder, "run scenario.yaml --allow-commands --out out");
    wait_until("the command has begun", || folder.path("down").exists());
    running.interrupt();
    running.wait().expect(3);
    assert_eq!(folder.json("out/summary.json")["status"], "aborted");
    assert!(!folder.path("down").exists() && !folder.path("later").exists());
}

#[test]
fn a_submitted_runs_command_is_run_once_by_its_client() {
    let cluster = Cluster::of(2, &scenario("echo $PPID >> pid"));
    cluster.run("").expect(2).says("--allow-commands");
    cluster.throng(&cluster.submission("--allow-commands --detach")).expect(2).says("--detach");
    assert!(cluster.list("runs").is_empty());
    let mut client = cluster.spawn("client", &cluster.submission("--allow-commands --out out"));
    client.wait().expect(0).says("disruption crash at 500 ms");
    assert_eq!(written_id(&cluster.folder), client.child.id());

    cluster.folder.write("scenario.yaml", scenario("exit 9"));
    cluster.run("--allow-commands").expect(3).says("its command exited with status 9");
}

#[test]
fn a_disruption_waits_while_its_run_is_paused_and_cannot_be_moved() {
    let text = scenario("touch ran").replace("at: 500ms", "at: '${when}'") + "params: { when: 4s }";
    let cluster = Cluster::of(1, &text.replace("duration: 2s", "duration: 5s"));
    let mut client = cluster.spawn("client", &cluster.submission("--allow-commands --out out"));
    wait_until("the run is paused", || cluster.throng("control pause").status == Some(0));
    cluster.throng("control set when=3s").expect(2).says("disruptions");
    std::thread::sleep(Duration::from_millis(4500));
    assert!(!cluster.folder.path("ran").exists());
    cluster.throng("control resume").expect(0);
    client.wait().expect(0);
    assert!(cluster.folder.path("ran").exists());
}

#[test]
fn a_run_from_another_client_is_refused_or_degraded_and_its_command_is_not_run() {
    let text = scenario("touch ran");
    let cluster = Cluster::of(1, &text);
    let submit = |runs_commands| {
        let recipe = json!({ "main": "a.yaml", "sources": { "a.yaml": text } }).to_string();
        let submission = Submission { recipe, runs_commands, ..Default::default() };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            let dialer = Dialer::new(&cluster.url, &Default::default()).unwrap();
            let reply = ControlClient::new(dialer.dial().await.unwrap()).submit(submission).await;
            reply.map(|run| run.into_inner().id).map_err(|status| status.message().to_owned())
        })
    };
    assert!(submit(false).unwrap_err().contains("a coordinator runs no command"));
    let (ended, _) = cluster.follow(&submit(true).unwrap());
    ended.expect(3).says("its command was not run by the client").says("it did not happen");
    assert!(!cluster.folder.path("ran").exists());
}
