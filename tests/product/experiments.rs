//! `throng experiment`: its trials, its commands, and what it survives.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::running::{Running, is_alive, wait_until};
use crate::support::web::Web;
use crate::support::{Ended, Folder, text_of};

/// Sends `count` records, each with a random number.
const SCENARIO: &str = "version: 1\nparams: { count: 3, word: a }\noutputs: { out: { to: 'file:out.jsonl' } }\n\
    load: { all: { count: '${count}', do: [{ emit: { output: out, value: '${word} ${uuid()}' } }] } }\n\
    thresholds: [out.sent < 1000]\n";

fn with(experiment: &str) -> Folder {
    let folder = Folder::with_scenario(SCENARIO);
    folder
        .write("e.yaml", format!("version: 1\nscenario: scenario.yaml\nfast: true\n{experiment}"));
    folder
}

#[track_caller]
fn conduct(folder: &Folder, status: i32) -> Value {
    folder.throng("experiment e.yaml --out out").expect(status);
    folder.json("out/findings.json")
}

fn trials(findings: &Value) -> &[Value] {
    findings["trials"].as_array().unwrap()
}

fn levels(findings: &Value, factor: &str) -> Vec<i64> {
    let all = trials(findings).iter().map(|trial| trial["factors"][factor].as_i64().unwrap());
    BTreeSet::from_iter(all).into_iter().collect()
}

fn has_reason(findings: &Value, text: &str) -> bool {
    findings["reasons"].to_string().contains(text)
}

/// RocksDB 9737: repetitions that all had one seed.
#[test]
fn three_repetitions_store_three_seeds_that_replay() {
    let folder = with("repetitions: 3\n");
    conduct(&folder, 0);
    let query = "SELECT number, runs.seed FROM trials JOIN runs ON runs.id = trials.run";
    let rows = folder.command("sql --json").arg(query).output().unwrap();
    let mut outputs = BTreeSet::new();
    for row in serde_json::from_slice::<Vec<Value>>(&rows.stdout).unwrap() {
        let original = folder.text(&format!("out/trials/00{}/out.jsonl", row["number"]));
        let again = format!("again-{}", row["number"]);
        let replay =
            format!("run scenario.yaml --fast --seed {} --out {again}", text_of(&row["seed"]));
        folder.throng(&replay).expect(0);
        assert_eq!(folder.text(&format!("{again}/out.jsonl")), original);
        outputs.insert(original);
    }
    assert_eq!(outputs.len(), 3);
}

#[test]
fn expressions_give_the_matrix_sizes_of_the_scalability_explorer() {
    let folder = with(
        "repetitions: 1\nfactors:\n  count: { from: 1, to: 5 }\n  data: ${round(200 * sqrt(count))}\n  \
         work: ${round(pow(8000000 * count, 1 / 3))}\n",
    );
    let findings = conduct(&folder, 0);
    for (factor, published) in
        [("data", [200, 283, 346, 400, 447]), ("work", [200, 252, 288, 317, 341])]
    {
        let ours = levels(&findings, factor);
        assert!(
            ours.len() == 5 && ours.iter().zip(published).all(|(a, b)| (a - b).abs() <= 1),
            "{ours:?}"
        );
    }
}

#[test]
fn each_round_has_every_combination_in_an_order_that_the_seed_decides() {
    let design = "seed: 1\nrepetitions: 2\nfactors: { count: { from: 1, to: 4, times: 2 }, word: [a, b] }\n\
                  analysis: { metrics: out.sent }\n";
    let [first, second] = [(); 2].map(|()| conduct(&with(design), 0));
    let order =
        |findings| Vec::from_iter(trials(findings).iter().map(|one| one["factors"].to_string()));
    let ours = order(&first);
    assert_eq!(ours, order(&second));
    assert!(ours.len() == 12 && ours[..6] != ours[6..]);
    assert!(ours.chunks(6).all(|round| BTreeSet::from_iter(round).len() == 6));
    let analysis = &first["analyses"][1];
    assert_eq!(
        (&analysis["series"], &analysis["levels"][2]["values"]),
        (&json!("word b"), &json!([4.0, 4.0]))
    );
}

const LIFE: &str = "repetitions: 1\nfactors: { count: [2], word: ['$(touch hacked); `touch hacked` \"'' *'] }\n\
    hooks:\n  before: echo before >>\"$EXPERIMENT_OUT/log\"\n  before_trial: echo before $TRIAL_NUMBER >>\"$EXPERIMENT_OUT/log\"\n  \
    after_trial: echo after $TRIAL_NUMBER >>\"$EXPERIMENT_OUT/log\"\n  after: echo after >>\"$EXPERIMENT_OUT/log\"\n\
    deploy:\n  templates: pool.conf\n  setup: echo setup >>\"$EXPERIMENT_OUT/log\"\n  teardown: echo teardown >>\"$EXPERIMENT_OUT/log\"\n  \
    scale:\n    - run: cat pool.conf >>\"$EXPERIMENT_OUT/log\"; echo \"$FACTOR_WORD\" >>\"$EXPERIMENT_OUT/log\"\n    \
    - run: [sh, -c, 'echo \"$0\" >>\"$EXPERIMENT_OUT/log\"', '${word}']\n";

#[test]
fn commands_run_in_order_with_values_as_text_whether_conducted_or_emitted() {
    let word = "$(touch hacked); `touch hacked` \"' *";
    let expected =
        format!("before\nsetup\nsize = 20\n{word}\n{word}\nbefore 1\nafter 1\nteardown\nafter\n");
    for is_emitted in [false, true] {
        let folder = with(LIFE);
        folder.write("pool.conf", "size = ${10 * count}\n");
        if is_emitted {
            folder.throng("experiment e.yaml --emit out").expect(0);
            assert!(!folder.path("out/log").exists());
            Ended::from(Command::new(folder.path("out/run.sh")).output().unwrap()).expect(0);
        } else {
            conduct(&folder, 0);
        }
        assert_eq!(folder.text("out/log"), expected);
        assert!(text_of(&folder.lines("out/trials/001/out.jsonl")[1]).starts_with(word));
        assert_eq!(folder.json("out/findings.json")["status"], "passed");
        assert!(
            ["hacked", "out/hacked", "out/work/hacked"]
                .iter()
                .all(|path| !folder.path(path).exists())
        );
    }
}

#[test]
fn a_failed_hook_is_explained_and_its_trial_left_out_until_it_is_retried() {
    let folder = with(
        "repetitions: 2\nfactors: { count: [1, 2, 1000] }\nanalysis: { metrics: out.sent }\n\
         hooks: { before_trial: 'test $FACTOR_COUNT != 2 -o -e mended || { echo no room; exit 7; }' }\n\
         deploy: { teardown: touch torn }\n",
    );
    let findings = conduct(&folder, 3);
    assert!(folder.path("torn").exists() && has_reason(&findings, "4 of 6 trials failed"));
    for trial in trials(&findings) {
        let (analysed, cause) = match trial["factors"]["count"].as_i64().unwrap() {
            1 => (true, ""),
            2 => (false, "the hook `before_trial` exited with status 7. It said: no room"),
            _ => (true, "out.sent < 1000"),
        };
        assert!(
            trial["analysed"] == analysed && text_of(&trial["reason"]).contains(cause),
            "{trial}"
        );
    }
    assert_eq!(findings["analyses"][0]["levels"].as_array().unwrap().len(), 2);
    folder.write("mended", "");
    folder.throng("experiment e.yaml --out out --retry").expect(1).says("resumed after 4");
    let remarks = folder.json("out/findings.json")["analyses"][0]["remarks"].to_string();
    assert!(remarks.contains("constant"), "{remarks}");
}

#[test]
fn a_trial_that_breaks_a_threshold_is_analysed_and_its_verdict_stands() {
    for keep in ["", ", keep: [failed]"] {
        let folder = with(&format!(
            "repetitions: 1\nfactors: {{ count: [1, 1000] }}\nanalysis: {{ metrics: out.sent{keep} }}\n"
        ));
        let findings = conduct(&folder, 1);
        assert_eq!(findings["analyses"][0]["levels"][1]["values"], json!([1000.0]));
        assert!(findings["status"] == "failed" && has_reason(&findings, "out.sent < 1000"));
    }
}

#[test]
fn a_forecast_that_is_unbounded_or_does_not_fit_is_no_pass() {
    for (counts, model, status, reason) in [
        ("round(120 / (6 - level))", "queue", 1, "the time is unbounded"),
        ("10 + 9 * level - level * level", "lagrange", 3, "the model does not fit"),
    ] {
        let folder = with(&format!(
            "repetitions: 1\nfactors: {{ level: [1, 2, 3, 4], count: '${{{counts}}}' }}\n\
             analysis: {{ metrics: out.sent, forecast: {{ at: 30, model: {model} }} }}\n"
        ));
        let findings = conduct(&folder, status);
        assert!(has_reason(&findings, reason), "{}", findings["reasons"]);
    }
}

#[test]
fn levels_whose_mean_is_zero_are_equivalent_within_an_absolute_margin() {
    let design = "repetitions: 2\nfactors: { count: [1, 2] }\nanalysis: { metrics: out.failed, ";
    assert!(has_reason(
        &conduct(&with(&format!("{design}margin: 1 }}\n")), 0),
        "Equivalent within 1:"
    ));
    conduct(&with(&format!("{design}equivalent_within: 5% }}\n")), 1);
}

#[test]
fn a_failed_set_up_runs_no_trial_and_still_tears_down() {
    let folder = with("deploy: { setup: no-such-program, teardown: touch torn }\n");
    let findings = conduct(&folder, 3);
    assert!(has_reason(&findings, "the command `setup` was not found"), "{findings}");
    assert!(folder.path("torn").exists() && trials(&findings).is_empty());
}

#[test]
fn an_experiment_that_is_killed_is_interrupted_tears_down_and_resumes_where_it_was() {
    let folder = with(
        "factors: { count: [1, 2] }\n\
         hooks: { before_trial: 'test $TRIAL_NUMBER != 4 -o -e torn || { touch halfway; sleep 60; }', after_trial: echo $TRIAL_NUMBER >>done }\n\
         deploy: { services: { idle: 'echo $$ >service; exec sleep 60' }, teardown: touch torn }\n",
    );
    let mut first = Running::start(&folder, "experiment e.yaml");
    wait_until("it is halfway", || folder.path("halfway").exists());
    let mut folders = folder.path("runs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let out = folders.find(|path| path.join("experiment.json").exists()).unwrap();
    let [findings, report] =
        ["findings.json", "report.html"].map(|name| out.join(name).display().to_string());
    assert_eq!(folder.json(&findings)["status"], "running");
    first.child.kill().unwrap();
    wait_until("it has torn down", || folder.path("torn").exists());
    let findings = folder.json(&findings);
    assert_eq!((&findings["status"], trials(&findings).len()), (&json!("interrupted"), 3));
    assert!(folder.text(&report).contains("<title>e: interrupted</title>"));
    assert!(!is_alive(folder.text("service").trim().parse().unwrap()));
    let second =
        folder.throng("experiment e.yaml --json").expect(0).says("resumed after 3").says(" left");
    assert_eq!(folder.text("done"), "1\n2\n3\n4\n5\n6\n");
    let findings: Value = serde_json::from_str(&second.stdout).unwrap();
    assert_eq!(
        BTreeSet::from_iter(trials(&findings).iter().map(|one| text_of(&one["run"]))).len(),
        6
    );
    assert_eq!(folder.throng("runs").stdout.matches("passed").count(), 6);
}

#[test]
fn ctrl_c_tears_down_and_reports_what_is_done() {
    let folder = with(
        "hooks: { before_trial: 'test $TRIAL_NUMBER = 1 || { touch second; sleep 60; }', after: touch after }\n",
    );
    let mut running = Running::start(&folder, "experiment e.yaml --out out");
    wait_until("the second trial begins", || folder.path("second").exists());
    running.interrupt();
    running.wait().expect(3).says("interrupted");
    assert!(folder.path("after").exists());
    assert_eq!(trials(&folder.json("out/findings.json")).len(), 1);
}

#[test]
fn mistakes_are_refused_before_anything_starts() {
    for (mistake, cause) in [
        ("factor: { count: [1] }", "did you mean `factors`"),
        ("factors: { count: { from: 5, to: 1 } }", "`to` is below `from`"),
        ("factors: { count: { from: 0, to: 9, times: 2 } }", "never reach its end"),
        ("factors: { count: { from: 1, to: 1000000000 } }", "over 10000 levels"),
        ("factors: { count: [1, 2], size: '${cuont * 2}' }", "did you mean `count`"),
        (
            "factors: { count: [1, 2] }\ndeploy: { scale: 'echo ${count}' }",
            "not filled into shell text",
        ),
        ("deploy: { scale: { run: [sh, -c, 'echo ${host}'] } }", "not filled into shell text"),
        ("deploy: { files: ../secret }", "in or below the experiment's folder"),
        ("analysis: { metrics: out.snet }", "snet"),
        ("platform: docker", "a platform is"),
    ] {
        let folder = with(&format!("hooks: {{ before: touch began }}\n{mistake}\n"));
        folder.throng("experiment e.yaml").expect(2).says(cause);
        assert!(!folder.path("began").exists(), "{mistake}");
    }
    with("factors: { cuont: [1, 2] }")
        .throng("experiment e.yaml")
        .expect(2)
        .says("did you mean `count`");
    with("").throng("experiment scenario.yaml").expect(2).says("this is a scenario");
}

#[test]
fn a_secret_reaches_a_command_but_not_the_findings() {
    let folder = with(
        "repetitions: 1\nhooks: { after_trial: { run: 'echo $KEY | tee key; false', env: { KEY: \"${env('PASSWORD')}\" } } }\n",
    );
    let ended = Ended::from(
        folder
            .command("experiment e.yaml --out out")
            .env("PASSWORD", "opensesame")
            .output()
            .unwrap(),
    );
    assert_eq!(folder.text("key"), "opensesame\n");
    let shown = [
        folder.text("out/findings.json"),
        folder.text("out/report.html"),
        ended.stdout,
        ended.stderr,
    ];
    assert!(shown.iter().all(|text| !text.contains("opensesame")));
}

/// Every file in and below a folder that holds `text`.
fn files_with(folder: &std::path::Path, text: &str) -> Vec<std::path::PathBuf> {
    let holds = |path: &std::path::PathBuf| {
        std::fs::read(path).unwrap().windows(text.len()).any(|part| part == text.as_bytes())
    };
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let (folders, files): (Vec<_>, Vec<_>) = paths.partition(|path| path.is_dir());
    files
        .into_iter()
        .filter(holds)
        .chain(folders.iter().flat_map(|one| files_with(one, text)))
        .collect()
}

/// The arguments of the processes whose working folder is this one or below it, as `ps` shows them.
fn arguments_of_processes_in(folder: &Folder) -> String {
    let root = folder.path("").canonicalize().unwrap();
    let processes = std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    let ours =
        processes.filter(|one| one.join("cwd").read_link().is_ok_and(|cwd| cwd.starts_with(&root)));
    ours.filter_map(|one| std::fs::read_to_string(one.join("cmdline")).ok()).collect()
}

#[test]
fn what_set_and_to_take_from_the_environment_is_neither_in_ps_nor_stored() {
    for is_emitted in [false, true] {
        let folder = std::sync::Arc::new(Folder::with_scenario(
            "version: 1\nparams: { plain: a, derived: a, spelled: a }\n\
             outputs: { out: { to: 'http://127.0.0.1:1', options: { header.Authorization: '${spelled}' } } }\n\
             load: { all: { count: 1, do: [{ emit: { output: out, value: '${plain} ${derived}' } }] } }\n",
        ));
        let (seen, own) =
            (std::sync::Arc::new(std::sync::Mutex::new(String::new())), folder.clone());
        let noted = seen.clone();
        let target = Web::start(move |_| {
            *noted.lock().unwrap() += &arguments_of_processes_in(&own);
            (204, String::new())
        });
        folder.write(
            "e.yaml",
            format!(
                "version: 1\nscenario: scenario.yaml\nfast: true\nrepetitions: 1\n\
                 factors: {{ key: \"${{env('KEY')}}\", derived: '${{upper(key)}}' }}\n\
                 set: {{ plain: \"${{env('KEY')}}\", spelled: letmeinnow }}\nto: {{ out: '{}/${{key}}' }}\n",
                target.url
            ),
        );
        let arguments =
            format!("experiment e.yaml --{} out", if is_emitted { "emit" } else { "out" });
        let mut ended =
            Ended::from(folder.command(&arguments).env("KEY", "opensesame").output().unwrap())
                .expect(0);
        if is_emitted {
            let script = Command::new(folder.path("out/run.sh")).env("KEY", "opensesame").output();
            ended = Ended::from(script.unwrap()).expect(0);
        }
        let request = &target.requests()[0];
        assert_eq!(
            (&*request.path, request.json()),
            ("/opensesame", json!("opensesame OPENSESAME"))
        );
        assert_eq!(request.headers["authorization"], "letmeinnow");

        let processes = seen.lock().unwrap().clone();
        assert!(processes.contains("--set-env=plain=KEY"), "{processes}");
        for secret in ["opensesame", "OPENSESAME", "letmeinnow"] {
            assert!(!processes.contains(secret), "{processes}");
            assert!(!ended.stdout.contains(secret) && !ended.stderr.contains(secret));
            // The scripts, which only their owner may read, are how the values reach the trials.
            let mut files =
                [files_with(&folder.path("runs"), secret), files_with(&folder.path("out"), secret)]
                    .concat();
            files.retain(|path| path.extension().is_none_or(|ending| ending != "sh"));
            assert!(files.is_empty(), "{secret} is in {files:?}");
        }
    }
}

#[test]
fn the_environment_of_a_remote_command_is_not_among_the_arguments_of_ssh() {
    let secret = "open 'sesame'\n$HOME \\";
    for is_emitted in [false, true] {
        let command = |file| {
            format!(
                "{{ run: 'printf %s \"$KEY\" >\"$EXPERIMENT_OUT/{file}\"{}', env: {{ KEY: \"${{env('KEY')}}\" }} }}",
                if file == "service" { "; exec sleep 60" } else { "" }
            )
        };
        let folder = with(&format!(
            "repetitions: 1\nplatform: ssh://127.0.0.1\n\
             hooks: {{ before_trial: 'until test -s \"$EXPERIMENT_OUT/service\"; do sleep 0.05; done' }}\n\
             deploy: {{ setup: {}, services: {{ idle: {} }} }}\n",
            command("setup"),
            command("service")
        ));
        // It stands in for the client, and runs the remote command line here.
        let log = folder.path("ssh.log");
        folder.write("bin/ssh", format!("#!/bin/sh\necho \"$@\" >>{}\nfor last; do :; done\nexec env -u KEY sh -c \"$last\"\n", log.display()));
        std::fs::set_permissions(folder.path("bin/ssh"), PermissionsExt::from_mode(0o700)).unwrap();
        let path = format!("{}:{}", folder.path("bin").display(), std::env::var("PATH").unwrap());
        let succeed = |mut command: Command| {
            Ended::from(command.env("PATH", &path).env("KEY", secret).output().unwrap()).expect(0)
        };
        succeed(folder.command(&format!(
            "experiment e.yaml --{} out",
            if is_emitted { "emit" } else { "out" }
        )));
        if is_emitted {
            succeed(Command::new(folder.path("out/run.sh")));
        }
        assert_eq!([folder.text("out/setup"), folder.text("out/service")], [secret; 2]);
        assert!(!folder.text("ssh.log").contains("sesame"));
    }
}

#[test]
fn an_experiment_replaces_no_file_that_is_not_its_own() {
    for (name, flag) in [("trials.csv", "--out"), ("report.html", "--out"), ("setup.sh", "--emit")]
    {
        let folder = with("repetitions: 1");
        folder.write(name, "mine");
        folder.throng(&format!("experiment e.yaml {flag} .")).expect(2).says("is no experiment's");
        assert_eq!(folder.text(name), "mine");
    }
}
