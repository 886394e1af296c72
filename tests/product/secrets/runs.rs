//! What a run leaves behind, whichever way a secret takes to its target.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::{assert_no_canary, assert_not_printed, assert_not_written, stored};
use crate::support::cluster::Cluster;
use crate::support::http::ask;
use crate::support::running::wait_until;
use crate::support::web::Web;
use crate::support::{Ended, Folder, free_port};

/// Each secret takes another way. The calls of `ip` fail, with a message that quotes one.
const MANY_WAYS: &str = r#"
version: 1
include: [shared.yaml]
params:
  given: kanari-overridden-default
  first: kanari-
  joined: "${first}joined"
  anchored: &anchor kanari-anchor
  account: { user: visible-user, pw: kanari-field }
  login: "ann:kanari%2Fencoded"
  query: "page=7&api_key=kanari-query"
  stage: test
  quoted: 'kanari "it''s" \ <é>'
pools: { sessions: { scope: actor } }
content:
  drawn: { select: { value: "${stage}", cases: { test: kanari-case, live: kanari-unused-case } } }
  weighed: { weighted: { kanari-weighted: 1 } }
outputs:
  options:
    to: "http://HOST/?password=kanari-literal-query&${query}"
    options:
      header.Authorization: "Bearer ${given}"
      header.X-Api-Key: "${joined}"
      header.Cookie: *anchor
      header.X-Auth-Token: '${env("FROM_ENV")}'
      header.X-Secret: '${env("NOT_SET_ANYWHERE", "kanari-env-default")}'
      header.X-Access-Key: >-
        kanari-folded
        kanari-lines
      header.X-Password: "kanari-\x65scaped"
      header.X-Included-Token: "${included}"
      header.X-Passed-Token: "${passed}"
      header.X-Plain: visible-header
  field: { to: "http://${account.user}:${account.pw}@HOST/" }
  login: { to: "http://${login}@HOST/" }
  moved: { to: "http://ann:kanari-replaced-url@HOST/" }
  api: { to: "http://HOST/" }
nets:
  desk:
    places:
      clerks: [{ record: { name: visible-clerk, badge: kanari-net-token } }]
    transitions:
      work:
        take: { clerk: clerks }
        do:
          - emit: { output: api, value: 1, headers: { Authorization: "${clerk.badge}" } }
load:
  desk: { count: 1, net: desk }
  one:
    count: 1
    with: { own: kanari-with }
    do:
      - emit: { output: options, value: 1 }
      - emit: { output: field, value: 1 }
      - emit: { output: login, value: 1 }
      - emit: { output: moved, value: 1 }
      - set: { copy: "${own}", tree: { ref: drawn } }
      - push: { pool: sessions, value: kanari-pooled }
      - each: [kanari-each]
        as: item
        do:
          - emit:
              output: api
              value: visible-value
              headers:
                Authorization: Bearer kanari-emit
                Cookie: "sid=${copy}"
                X-Api-Key: "${tree}"
                X-Item-Token: "${upper(item)}"
                X-Pool-Token: { pop: { pool: sessions } }
                X-Ref-Token: '${ref(weighed)}'
                X-Let-Token: { let: { vars: { v: kanari-let }, in: "${v}" } }
                X-If-Token: '${if(stage == "test", "kanari-then", "kanari-else")}'
                X-Quoted-Token: "${quoted}"
      - emit: { output: api, value: '${ip(if(index < 0, "198.18.0.0/15", copy))}' }
      - emit: { output: api, value: '${ip(if(index < 0, "198.18.0.0/15", upper(quoted)))}' }
thresholds: [errors == 2]
# The old one was kanari-with.
"#;

fn many_ways(web: &Web) -> (Folder, String) {
    let host = web.url.trim_start_matches("http://");
    let folder = Folder::with_scenario(&MANY_WAYS.replace("HOST", host));
    folder.write("shared.yaml", "params: { included: kanari-included, passed: none }\n");
    let arguments = format!(
        "--set given=kanari-set --set-env passed=PASSED \
         --to moved=http://ann:kanari-to@{host}/?token=kanari-to-query"
    );
    (folder, arguments)
}

const ENVIRONMENT: [(&str, &str); 2] = [("FROM_ENV", "kanari-env"), ("PASSED", "kanari-passed")];

/// The secrets that the target was sent, with those of basic authentication decoded.
fn delivered(web: &Web) -> BTreeSet<String> {
    let requests = web.requests();
    let values = requests.iter().flat_map(|request| request.headers.values()).map(|value| {
        let basic = value.as_bytes().strip_prefix(b"Basic ");
        let bytes = basic.map_or(value.as_bytes().into(), |b| BASE64_STANDARD.decode(b).unwrap());
        String::from_utf8(bytes).unwrap()
    });
    values.filter(|value| value.to_lowercase().contains(super::CANARY)).collect()
}

fn assert_all_delivered(web: &Web) {
    let expected = [
        "Bearer kanari-set",
        "kanari-joined",
        "kanari-anchor",
        "kanari-env",
        "kanari-env-default",
        "kanari-folded kanari-lines",
        "kanari-escaped",
        "kanari-included",
        "kanari-passed",
        "visible-user:kanari-field",
        "ann:kanari/encoded",
        "ann:kanari-to",
        "kanari-net-token",
        "Bearer kanari-emit",
        "sid=kanari-with",
        "kanari-case",
        "KANARI-EACH",
        "kanari-pooled",
        "kanari-weighted",
        "kanari-let",
        "kanari-then",
        "kanari \"it's\" \\ <é>",
    ];
    assert_eq!(delivered(web), expected.map(String::from).into());
}

#[test]
fn a_secret_reaches_its_target_and_no_byte_that_a_run_leaves() {
    let web = Web::start(|_| (200, String::new()));
    let (folder, arguments) = many_ways(&web);
    let throng = |command: &str| {
        let ended = Ended::from(folder.command(command).envs(ENVIRONMENT).output().unwrap());
        assert_not_printed(&ended);
        ended.expect(0)
    };
    throng(&format!("check scenario.yaml {arguments}"));
    throng(&format!("run scenario.yaml --fast --out out --log trace {arguments}"));
    assert!(throng("net draw scenario.yaml --format dot").stdout.contains("visible-clerk"));
    assert_all_delivered(&web);
    let searched = assert_not_written(&folder.path(""));
    for name in ["summary.json", "report.html", "warehouse.sqlite"] {
        assert!(searched.contains(&name.into()), "{name} is not among {searched:?}");
    }

    let errors = &folder.json("out/summary.json")["errors"];
    assert!([0, 1].iter().all(|at| errors[at]["message"].as_str().unwrap().contains("***")));
    let source = stored(&folder, "SELECT text FROM sources WHERE position = 0");
    assert_eq!(source.lines().count(), MANY_WAYS.lines().count());
    for kept in [
        r#"account: { user: visible-user, pw: "***" }"#,
        r#"login: "***""#,
        r#"query: "page=7&api_key=***""#,
        "stage: test",
        r#"header.Authorization: "Bearer ${given}""#,
        "header.X-Plain: visible-header",
        "name: visible-clerk",
        "value: visible-value",
        "Authorization: Bearer ***",
        r#"${if(stage == "test", "***", "***")}"#,
    ] {
        assert!(source.contains(kept), "no `{kept}` in:\n{source}");
    }
    // What is stored is still a scenario, which needs only its secrets to run again.
    folder.write("scenario.yaml", source);
    throng("check scenario.yaml");
}

#[test]
fn a_submitted_secret_reaches_no_log_file_or_page_of_the_cluster() {
    let web = Web::start(|_| (200, String::new()));
    let (folder, arguments) = many_ways(&web);
    let cluster = Cluster::start(folder, "", &[("THRONG_LOG", "debug")]).with_agents(1);
    let mut command =
        cluster.command(&cluster.submission(&format!("--fast --out out {arguments}")));
    assert_not_printed(&Ended::from(command.envs(ENVIRONMENT).output().unwrap()).expect(0));
    assert_all_delivered(&web);
    let summary = cluster.folder.json("out/summary.json");
    let run = format!("/api/runs/{}", summary["run"].as_str().unwrap());
    for path in ["/api/runs", "/metrics", &run, &format!("{run}/report")] {
        let page = ask(&cluster.url, &format!("GET {path}"), "");
        assert!(page.starts_with("HTTP/1.0 200"), "{path}: {page}");
        assert_no_canary(path, page.as_bytes());
    }
    assert!(assert_not_written(&cluster.folder.path("")).contains(&"coordinator.log".into()));
}

#[test]
fn a_secret_that_is_set_during_a_run_is_masked_from_then_on() {
    let web = Web::start(|_| (200, String::new()));
    let scenario = r#"
version: 1
duration: 2m
params: { word: kanari-first, pin: "1", pw: kanari-url, note: one, broken: false }
outputs: { api: { to: "http://ann:${pw}@HOST/" } }
load:
  users:
    rate: 20/s
    do:
      - emit: { output: api, value: '${ip(if(broken && index >= 0, word, "198.18.0.0/15"))}' }
      - emit: { output: api, value: "${note}", headers: { X-Api-Key: "${word}", Cookie: "${pin}" } }
"#;
    let cluster = Cluster::of(1, &scenario.replace("HOST", web.url.trim_start_matches("http://")));
    let run = cluster.detach("");
    wait_until("the run sends", || delivered(&web).contains("kanari-first"));
    let changed = cluster.throng("control set word=kanari-second pin=77 note=77 broken=true");
    assert_not_printed(&changed.expect(0).says("set broken=true note=77 pin=*** word=***"));
    // The connection would go on with its old password, so this change is not accepted.
    let refused = cluster.throng("control set pw=kanari-other");
    assert_not_printed(&refused.expect(2).says("fixed when a run starts"));
    wait_until("the change takes effect", || delivered(&web).contains("kanari-second"));
    cluster.throng("stop").expect(0);
    let (ended, summary) = cluster.follow(&run);
    assert_not_printed(&ended);
    assert!(summary["errors"][0]["message"].as_str().unwrap().contains("***"), "{summary}");
    assert!(assert_not_written(&cluster.folder.path("")).contains(&"warehouse.sqlite".into()));
}

#[test]
fn a_short_or_common_secret_is_masked_in_its_place_and_garbles_nothing_else() {
    let web = Web::start(|_| (200, String::new()));
    let host = web.url.trim_start_matches("http://");
    for secret in ["1", "e", "out", "test", "http", "load", "orders", "throng"] {
        let scenario = |secret: &str| {
            format!(
                "version: 1\nname: latest test of throng\nparams: {{ pw: '{secret}', count: 1 }}\n\
                 outputs:\n  out:\n    to: 'http://ann:{secret}@{host}/orders'\n    \
                 options: {{ header.Cookie: '${{pw}}' }}\n\
                 load: {{ test: {{ count: 1, do: [emit: {{ output: out, value: 1 }}] }} }}\n"
            )
        };
        let folder = Folder::with_scenario(&scenario(secret));
        let arguments =
            format!("--set pw={secret} --set count=1 --to out=http://ann:{secret}@{host}/orders");
        let checked = folder.throng(&format!("check scenario.yaml {arguments}")).expect(0);
        let expected = format!(
            "latest test of throng: ok, runs until every actor has ended\n  \
             load: test\n  output out: http://{host}/orders\n"
        );
        assert_eq!(checked.stdout, expected);
        assert_eq!(folder.run(&arguments)["name"], "latest test of throng");
        assert_eq!(stored(&folder, "SELECT text FROM sources"), scenario("***"));
        let settings: Value =
            serde_json::from_str(&stored(&folder, "SELECT settings FROM runs")).unwrap();
        assert_eq!(settings["set"], json!({ "pw": "***", "count": "1" }));
        assert_eq!(settings["to"]["out"], format!("http://ann:***@{host}/orders"));
    }
}

#[test]
fn a_secret_of_an_observer_a_registry_or_a_chat_is_not_stored() {
    let web = Web::start(|_| (401, r#"{"message": "kanari-registry is wrong"}"#.into()));
    let (host, port) = (web.url.trim_start_matches("http://"), free_port());
    let head = "version: 1\nduration: 1s\nparams: { word: kanari-default }\n";
    let emit = "load: { one: { count: 1, do: [emit: { output: out, value: 1 }] } }\n";
    for (rest, cause) in [
        (
            format!(
                "outputs: {{ out: {{ to: 'http://{host}', format: avro, schema: a.avsc,\n  \
                 registry: 'http://ann:${{word}}@{host}' }} }}\n{emit}"
            ),
            "401",
        ),
        (
            format!(
                "outputs: {{ out: {{ to: 'null:' }} }}\n{emit}observe: {{ back: {{ format: text, \
                 from: 'nats://127.0.0.1:{port}/a',\n  expect: {{ output: out }}, \
                 options: {{ token: '${{word}}' }} }} }}\n"
            ),
            "refused",
        ),
        (
            format!(
                "include: ['builtin:conversations']\noutputs: {{ chat: {{ \
                 to: 'tcp://127.0.0.1:{port}', options: {{ password.ann: '${{word}}' }} }} }}\n\
                 load: {{ pairs: {{ count: 1, net: conversations.coupled }} }}\n"
            ),
            "refused",
        ),
    ] {
        let folder = Folder::with_scenario(&format!("{head}{rest}"));
        folder.write("a.avsc", r#""long""#);
        let ended = folder.throng("run scenario.yaml --out out --set word=kanari-registry");
        assert_not_printed(&ended.expect(3).says(cause));
        assert!(assert_not_written(&folder.path("")).contains(&"warehouse.sqlite".into()));
    }
}

#[test]
fn a_password_in_ycsb_properties_is_not_stored_and_a_printed_scenario_keeps_it() {
    let folder = Folder::new();
    folder.write("w.properties", "recordcount=1\ndb.passwd=kanari \"${x}\" it's \\\\ é\n");
    let url = format!("postgres://ann:kanari%2Furl@127.0.0.1:{}/db", free_port());
    let arguments = format!("ycsb load {url} -P w.properties -p redis.password=kanari-unused");
    assert_not_printed(&folder.throng(&format!("{arguments} --out out")).expect(3));
    let misspelt = folder.throng(&format!("{arguments} -p store.timout=1s"));
    assert_not_printed(&misspelt.expect(2).says("did you mean `timeout`"));
    assert!(assert_not_written(&folder.path("")).contains(&"warehouse.sqlite".into()));
    assert!(folder.throng(&format!("{arguments} --print")).expect(0).stdout.contains(&url));
}
