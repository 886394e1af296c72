//! What a submitted scenario cannot read, write or send to.

use std::net::TcpListener;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};
use throng_agent::{CoordinatorChannel, Dialer};
use throng_proto::control_client::ControlClient;
use throng_proto::{FileRequest, REQUEST_BYTES, Submission};
use tonic::{Code, Status};

use crate::support::Folder;
use crate::support::cluster::Cluster;

fn emitting(to: &str, value: &str) -> String {
    format!(
        "version: 1\noutputs: {{ out: {{ to: '{to}' }} }}\n\
         load: {{ one: {{ count: 1, do: [emit: {{ output: out, value: {value} }}] }} }}\n"
    )
}

fn reading(path: &str) -> String {
    emitting("file:out.jsonl", &format!("{{ rows: {{ file: '{path}' }} }}"))
}

fn including(path: &str) -> String {
    format!("{}include: ['{path}']\n", emitting("null:", "1"))
}

/// Makes a call as a client of another make would, with none of the command's own checks.
fn call<T>(cluster: &Cluster, make: impl AsyncFnOnce(ControlClient<CoordinatorChannel>) -> T) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let dialer = Dialer::new(&cluster.url, &Default::default()).unwrap();
        make(ControlClient::new(dialer.dial().await.unwrap())).await
    })
}

fn submit(cluster: &Cluster, recipe: &Value) -> Result<String, Status> {
    let submission = Submission { recipe: recipe.to_string(), fast: true, ..Default::default() };
    call(cluster, async |mut client| Ok(client.submit(submission).await?.into_inner().id))
}

fn recipe(scenario: &str) -> Value {
    json!({ "main": "a.yaml", "sources": { "a.yaml": scenario } })
}

#[track_caller]
fn refused(cluster: &Cluster, recipe: &Value, cause: &str) {
    let status = submit(cluster, recipe).unwrap_err();
    assert!(status.code() == Code::InvalidArgument && status.message().contains(cause), "{status}");
}

#[test]
fn the_client_submits_nothing_from_outside_the_folder() {
    let cluster = Cluster::of(1, "");
    let folder = &cluster.folder;
    folder.write("private.csv", "word\nhidden\n");
    folder.write("private.yaml", "version: 1\n");
    folder.write("job/a.yaml", "");
    symlink(folder.path(""), folder.path("job/up")).unwrap();
    let run = format!("run job/a.yaml --fast --coordinator {}", cluster.url);
    for (name, scenario) in
        [("private.csv", reading as fn(&str) -> String), ("private.yaml", including)]
    {
        symlink(folder.path(name), folder.path(&format!("job/{name}"))).unwrap();
        for (path, cause) in [
            (folder.path(name).display().to_string(), "it is outside the folder"),
            (format!("../{name}"), "it is outside the folder"),
            (name.into(), "it is a link to something outside"),
            (format!("up/{name}"), "it is a link to something outside"),
        ] {
            folder.write("job/a.yaml", scenario(&path));
            cluster.throng(&run).expect(2).says(cause);
        }
    }
    assert_eq!(folder.path("data/files").read_dir().unwrap().count(), 0);
    assert_eq!(cluster.list("runs").len(), 0);
    folder.write("job/a.yaml", reading("../private.csv"));
    cluster.throng(&format!("{run} --root . --out out")).expect(0);
    assert!(folder.text("out/out.jsonl").contains("hidden"));
}

#[test]
fn the_coordinator_reads_only_what_came_with_a_submission() {
    let cluster = Cluster::of(0, "");
    // In its working folder, and so within reach of every one of these names.
    cluster.folder.write("private.csv", "word\nhidden\n");
    cluster.folder.write("private.yaml", "version: 1\n");
    symlink("private.csv", cluster.folder.path("link.csv")).unwrap();
    let absolute = cluster.folder.path("").display().to_string();
    for lead in ["", "data/../", &absolute] {
        let absent = "did not come with the scenario";
        refused(&cluster, &recipe(&reading(&format!("{lead}private.csv"))), absent);
        refused(&cluster, &recipe(&reading(&format!("{lead}link.csv"))), absent);
        refused(&cluster, &recipe(&including(&format!("{lead}private.yaml"))), absent);
    }
    let file = |hash: &str| json!({ "size": 12, "hash": hash });
    for name in ["../a.yaml", "b/../../a.yaml", &format!("{absolute}a.yaml"), "builtin:../a.yaml"] {
        let outside = "which is outside its folder";
        refused(&cluster, &json!({ "main": name }), outside);
        refused(&cluster, &json!({ "main": "a.yaml", "sources": { name: "" } }), outside);
        refused(&cluster, &json!({ "main": "a.yaml", "files": { name: file("") } }), outside);
    }
    for hash in ["../../private.csv", &format!("{absolute}private.csv")] {
        let mut recipe = recipe(&reading("a.csv"));
        recipe["files"] = json!({ "a.csv": file(hash) });
        refused(&cluster, &recipe, "has not been uploaded");
    }
}

#[test]
fn an_output_stays_in_the_folder_of_its_run() {
    let cluster = Cluster::of(0, "");
    let absolute = format!("file:{}", cluster.folder.path("escaped").display());
    let cause = "is outside the run's folder";
    for to in ["file:../escaped", "file:a/../../escaped", &absolute] {
        cluster.folder.write("scenario.yaml", emitting(to, "1"));
        cluster.run("").expect(2).says(cause);
        refused(&cluster, &recipe(&emitting(to, "1")), cause);
        let mut redirected = recipe(&emitting("file:out.jsonl", "1"));
        redirected["overrides"] = json!({ "to": [["out", to]] });
        refused(&cluster, &redirected, cause);
        let truth =
            emitting("null:", "1").replace("'null:'", &format!("'null:', truth: {{ to: '{to}' }}"));
        refused(&cluster, &recipe(&truth), cause);
    }
    assert_eq!(cluster.list("runs").len(), 0);
}

#[test]
fn only_the_files_of_a_run_can_be_downloaded() {
    let cluster = Cluster::of(1, &emitting("file:out.jsonl", "1"));
    let run = cluster.detach("--fast");
    cluster.follow(&run).0.expect(0);
    let private = cluster.folder.path("scenario.yaml");
    symlink(&private, cluster.folder.path(&format!("data/runs/{run}/link"))).unwrap();
    let download = |run: &str, name: &str| {
        let request = FileRequest { run: run.into(), name: name.into() };
        call(&cluster, async |mut client| client.download(request).await.err().map(|e| e.code()))
    };
    assert_eq!(download(&run, "out.jsonl"), None);
    for (run, name) in [
        (&*run, "../../warehouse.sqlite"),
        (&run, private.to_str().unwrap()),
        (&run, "link"),
        ("..", "warehouse.sqlite"),
        (private.parent().unwrap().to_str().unwrap(), "scenario.yaml"),
        ("", &format!("{run}/out.jsonl")),
    ] {
        assert_eq!(download(run, name), Some(Code::NotFound), "{run} {name}");
    }
}

#[test]
fn env_is_the_clients_and_never_the_clusters() {
    let scenario = emitting("file:out.jsonl", r#"'${env("THRONG_TEST_OWN", "unset")}'"#);
    let folder = Folder::with_scenario(&scenario);
    let mut cluster = Cluster::start(folder, "", &[("THRONG_TEST_OWN", "theirs")]).with_agents(1);
    cluster.variables.clear();
    cluster.run("--fast").expect(0);
    assert_eq!(cluster.folder.lines("out/out.jsonl"), ["unset"]);
    cluster.follow(&submit(&cluster, &recipe(&scenario)).unwrap()).0.expect(0);
    assert_eq!(cluster.folder.lines("out/out.jsonl"), ["unset"]);
    refused(&cluster, &recipe(&scenario.replace(r#", "unset""#, "")), "THRONG_TEST_OWN");
    cluster.variables.push(("THRONG_TEST_OWN".into(), "mine".into()));
    cluster.run("--fast").expect(0);
    assert_eq!(cluster.folder.lines("out/out.jsonl"), ["mine"]);
}

#[test]
fn an_oversized_submission_is_refused_with_the_limit() {
    let cluster = Cluster::of(0, &including("long.yaml").replace("']", "', 'longer.yaml']"));
    let submission = Submission { recipe: " ".repeat(REQUEST_BYTES), ..Default::default() };
    let status = call(&cluster, async |mut client| client.submit(submission).await.unwrap_err());
    assert!(status.message().contains(&format!("the limit is: {REQUEST_BYTES}")), "{status}");
    // A quote takes two bytes of JSON.
    let long = format!("version: 1\n# {}\n", "\"".repeat(REQUEST_BYTES / 4));
    ["long.yaml", "longer.yaml"].iter().for_each(|name| cluster.folder.write(name, &long));
    cluster.run("").expect(2).says("over the limit of 32 MiB");
    assert_eq!(cluster.list("runs").len(), 0);
}

#[test]
fn an_agent_connects_to_no_target_that_is_off_its_list() {
    let targets = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [allowed, other] = targets.each_ref().map(|target| target.local_addr().unwrap());
    let cluster = Cluster::of(0, &emitting(&format!("tcp://{allowed}"), "1"));
    let _agent = cluster.agent("careful", &format!("--threads 1 --allow tcp://{allowed}"));
    let port = allowed.port();
    for to in
        [format!("tcp://{other}"), format!("udp://{allowed}"), format!("tcp://localhost:{port}")]
    {
        let cause = format!("{to} is not on the agent's `--allow` list (on agent `careful`)");
        cluster.run(&format!("--fast --to out={to}")).expect(3).says(&cause);
    }
    targets.iter().for_each(|target| target.set_nonblocking(true).unwrap());
    assert!(targets.iter().all(|target| target.accept().is_err()));
    let _run = cluster.detach("--fast");
    crate::support::running::wait_until("it connects", || targets[0].accept().is_ok());
}
