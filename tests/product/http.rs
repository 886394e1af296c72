//! Records sent by HTTP.

use std::collections::BTreeSet;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::support::cluster::Cluster;
use crate::support::pki::issue;
use crate::support::web::Web;
use crate::support::{Counts, Folder, free_port};

fn posting(url: &str, options: &str, more: &str) -> Folder {
    Folder::with_scenario(&format!(
        "version: 1\nduration: 1s\noutputs: {{ api: {{ to: '{url}/in', options: {{ {options} }} }} }}\n\
         load: {{ all: {{ rate: 1000/s, do: [emit: {{ output: api, headers: {{ x-n: '${{index}}' }},\n  \
           value: {{ record: {{ n: '${{index}}' }} }} }}] }} }}\n{more}"
    ))
}

#[test]
fn each_record_is_a_request_on_a_connection_that_is_kept() {
    let web = Web::start(|_| (201, "made".into()));
    let url = web.url.replace("//", "//ann:op%40n@");
    let summary = posting(&url, "connections: 4, header.x-team: blue", "").run("--threads 1");
    assert_eq!(summary["outputs"]["api"]["statuses"], json!({ "201": 1000 }));
    let requests = web.requests();
    let numbers =
        BTreeSet::from_iter(requests.iter().map(|request| request.json()["n"].as_u64().unwrap()));
    assert!(requests.len() == 1000 && numbers.into_iter().eq(0..1000));
    assert!(BTreeSet::from_iter(requests.iter().map(|request| request.peer)).len() <= 8);
    let request = &requests[7];
    let headers = ["x-n", "x-team", "content-type", "authorization"]
        .map(|name| request.headers[name].to_str().unwrap());
    assert_eq!(
        headers,
        [&request.json()["n"].to_string(), "blue", "application/json", "Basic YW5uOm9wQG4="]
    );
    assert_eq!(
        summary["outputs"]["api"]["bytes"],
        requests.iter().map(|r| r.body.len()).sum::<usize>()
    );
}

#[test]
fn a_batch_is_lines_or_an_array() {
    for body in ["lines", "array"] {
        let web = Web::start(|_| (200, String::new()));
        posting(&web.url, &format!("batch: 300, linger: 5s, connections: 1, body: {body}"), "")
            .run("--threads 1");
        let records = |request: &crate::support::web::Request| match body {
            "array" => request.json().as_array().unwrap().clone(),
            _ => str::from_utf8(&request.body)
                .unwrap()
                .lines()
                .map(|line| line.parse::<Value>().unwrap())
                .collect(),
        };
        let batches = Vec::from_iter(web.requests().iter().map(records));
        assert_eq!(Vec::from_iter(batches.iter().map(Vec::len)), [300, 300, 300, 100]);
        assert_eq!(batches.concat(), Vec::from_iter((0..1000).map(|n| json!({ "n": n }))));
    }
}

#[test]
fn a_refusal_is_counted_once_and_fails_the_run_unless_a_threshold_judges_it() {
    let web = Web::start(|request| {
        ([200, 503, 307, 200][request.json()["n"].as_u64().unwrap() as usize % 4], String::new())
    });
    for (threshold, status) in
        [("", 1), ("thresholds: [api.failed <= 500]", 0), ("thresholds: [api.failed == 0]", 1)]
    {
        let folder = posting(&web.url, "", threshold);
        folder
            .throng("run scenario.yaml --fast --out out")
            .expect(status)
            .says("answered 503 Service Unavailable");
        let summary = folder.json("out/summary.json");
        assert_eq!(
            summary["outputs"]["api"]["statuses"],
            json!({ "200": 500, "307": 250, "503": 250 })
        );
        assert_eq!(Counts::of(&summary, "api").failed, 500);
    }
    assert_eq!(web.requests().len(), 3000);
}

#[test]
fn a_target_that_is_down_or_never_answers_is_named() {
    let down = posting(&format!("http://127.0.0.1:{}", free_port()), "", "");
    down.throng("run scenario.yaml").expect(3).says("Connection refused");
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let folder = posting(
        &format!("http://{}", silent.local_addr().unwrap()),
        "timeout: 200ms, connections: 2",
        "",
    );
    folder
        .throng("run scenario.yaml --fast --out out --threads 1")
        .expect(3)
        .says("did not answer in time");
    let counts = Counts::of(&folder.json("out/summary.json"), "api");
    assert!(
        counts.sent + counts.failed == 0 && counts.unknown >= 2 && counts.unsent > 900,
        "{counts:?}"
    );
}

#[test]
fn a_stall_shows_in_response_time_and_not_in_service_time() {
    let (first, stalled) = (OnceLock::new(), OnceLock::new());
    let web = Web::start(move |_| {
        if first.get_or_init(Instant::now).elapsed() > Duration::from_secs(2)
            && stalled.set(()).is_ok()
        {
            // A record that waited for a whole second would be shed.
            std::thread::sleep(Duration::from_millis(500));
        }
        (200, String::new())
    });
    let summary = posting(&web.url, "connections: 1", "").run_paced("--duration 10s --threads 1");
    let p99 = |timer: &str| summary["outputs"]["api"][timer]["p99"].as_f64().unwrap();
    assert_eq!(Counts::of(&summary, "api").sent, 10_000);
    // 400 ms if the backlog were cleared at once. A busy machine only adds to it.
    assert!((0.39..1.0).contains(&p99("response")) && p99("service") < 0.1, "{summary}");
}

/// A coordinator stands in as the server, since it has TLS.
#[test]
fn https_trusts_only_the_authority_that_is_named() {
    let folder = posting("https://localhost:1", "ssl.ca.location: ca.pem", "");
    ["our", "other"].iter().for_each(|stem| issue(&folder, stem, "127.0.0.1"));
    let server = Cluster::start(folder, "--tls-cert our-server.pem --tls-key our-server.key", &[]);
    for (stem, status, cause) in [("our", 1, "status 404"), ("other", 3, "UnknownIssuer")] {
        server.folder.write("ca.pem", server.folder.text(&format!("{stem}-ca.pem")));
        let run = format!("run scenario.yaml --fast --duration 10ms --to api={}/none", server.url);
        server.folder.throng(&run).expect(status).says(cause);
    }
}
