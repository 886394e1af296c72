//! A coordinator as grpcurl and Prometheus see it.

use std::process::Command;

use serde_json::{Value, json};

use crate::support::cluster::{Cluster, counting};
use crate::support::http::ask;
use crate::support::pki::{TOKEN, issue};
use crate::support::running::{Running, wait_until};
use crate::support::{Ended, Folder, free_port};

fn secured() -> Cluster {
    let folder = Folder::with_scenario(&counting("null:", 1));
    issue(&folder, "our", "127.0.0.1");
    let variables = [("THRONG_TOKEN", TOKEN), ("THRONG_TLS_CA", "our-ca.pem")];
    let arguments = "--tls-cert our-server.pem --tls-key our-server.key";
    Cluster::start(folder, arguments, &variables).with_agents(1)
}

#[test]
fn grpcurl_finds_the_services_and_submits_a_run() {
    let cluster = secured();
    let call = |token: &str, method: &str, request: Value| -> Ended {
        let mut command = Command::new("grpcurl");
        command.arg("-cacert").arg(cluster.folder.path("our-ca.pem"));
        command.args(["-H", &format!("authorization: Bearer {token}"), "-d", &request.to_string()]);
        command.args([&cluster.url["https://".len()..], method]).output().unwrap().into()
    };
    let answer = |method, request| call(TOKEN, method, request).expect(0).stdout;
    assert!(answer("list", json!({})).contains("throng.v1.Control"));
    assert!(answer("grpc.health.v1.Health/Check", json!({})).contains("\"SERVING\""));
    call("wrong", "list", json!({})).expect(1).says("Unauthenticated");
    let recipe = json!({ "main": "a.yaml", "sources": { "a.yaml": counting("null:", 1) } });
    let run =
        answer("throng.v1.Control/Submit", json!({ "recipe": recipe.to_string(), "fast": true }));
    let id = &serde_json::from_str::<Value>(&run).unwrap()["id"];
    assert!(answer("throng.v1.Control/Follow", json!({ "id": id })).contains("\"passed\""));
}

#[test]
fn prometheus_scrapes_a_runs_counts() {
    let cluster = secured();
    cluster.run("");
    let job = json!({
        "job_name": "throng", "scrape_interval": "1s", "scheme": "https",
        "authorization": { "credentials": TOKEN }, "tls_config": { "ca_file": "our-ca.pem" },
        "static_configs": [{ "targets": [cluster.url["https://".len()..]] }],
    });
    cluster.folder.write("prometheus.yml", json!({ "scrape_configs": [job] }).to_string());
    let (mut command, address) = (Command::new("prometheus"), format!("127.0.0.1:{}", free_port()));
    command.args(["--web.listen-address", &address, "--storage.tsdb.path", "series"]);
    command.current_dir(cluster.folder.path(""));
    let server = Running::spawn(command, cluster.folder.path("prometheus.log"));
    server.wait_for("ready to receive web requests");
    for series in ["output_sent_total", "output_latency_seconds_count%7Btimer=%22response%22%7D"] {
        let query = format!("GET /api/v1/query?query=max(throng_{series})");
        wait_until(series, || ask(&format!("http://{address}"), &query, "").contains(",\"100\"]"));
    }
}
