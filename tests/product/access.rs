//! Who a coordinator lets in, and whom agents and clients trust.

use std::net::TcpListener;

use crate::support::Folder;
use crate::support::cluster::Cluster;
use crate::support::http::{ask, bearer};
use crate::support::pki::{TOKEN, issue};

const SCENARIO: &str = "version: 1\noutputs: { out: { to: 'file:out.jsonl' } }\n\
    load: { few: { count: 3, do: [emit: { output: out, value: 1 }] } }\n";
const REFUSAL: &str = "the token is wrong or missing";

fn with_token() -> Cluster {
    Cluster::start(Folder::with_scenario(SCENARIO), "", &[("THRONG_TOKEN", TOKEN)])
}

fn with_tls(arguments: &str) -> Cluster {
    let folder = Folder::with_scenario(SCENARIO);
    issue(&folder, "our", "127.0.0.1");
    issue(&folder, "other", "127.0.0.1");
    let arguments = format!("--tls-cert our-server.pem --tls-key our-server.key {arguments}");
    Cluster::start(folder, &arguments, &[("THRONG_TOKEN", TOKEN)])
}

/// Checks that a client and an agent both end, with `cause`.
#[track_caller]
fn refused(cluster: &Cluster, arguments: &str, cause: &str) {
    cluster.run(arguments).expect(2).says(cause);
    cluster.agent("stranger", arguments).wait().expect(2).says(cause);
}

fn grpc_methods() -> Vec<String> {
    let mut methods = [
        "grpc.health.v1.Health/Check",
        "grpc.health.v1.Health/Watch",
        "grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
        "grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
    ]
    .map(String::from)
    .to_vec();
    for (service, text) in [
        ("Control", include_str!("../../proto/control.proto")),
        ("Coordinator", include_str!("../../proto/throng.proto")),
    ] {
        let names = text.split("  rpc ").skip(1).map(|rest| rest.split('(').next().unwrap());
        methods.extend(names.map(|name| format!("throng.v1.{service}/{name}")));
    }
    assert!(methods.len() >= 16);
    methods
}

#[test]
fn every_call_and_route_demands_the_token() {
    let cluster = with_token();
    let wrong = [String::new(), bearer(""), bearer(&TOKEN[1..]), bearer(&format!("{TOKEN}0"))];
    for method in grpc_methods() {
        let call = |shown: &str| {
            let headers = format!("Content-Type: application/grpc\r\n{shown}");
            ask(&cluster.url, &format!("POST /{method}"), &headers)
        };
        wrong.iter().for_each(|shown| assert!(call(shown).contains("grpc-status: 16"), "{method}"));
        // Neither unauthenticated nor unimplemented.
        let answer = call(&bearer(TOKEN));
        assert!(!answer.contains("status: 16") && !answer.contains("status: 12"), "{answer}");
    }
    for (request, status) in [
        ("GET /metrics", 200),
        ("POST /metrics", 405),
        ("GET /", 200),
        ("GET /api/runs", 200),
        ("GET /other", 404),
    ] {
        for shown in &wrong {
            let answer = ask(&cluster.url, request, shown);
            assert!(answer.starts_with("HTTP/1.0 401") && answer.contains(REFUSAL), "{answer}");
        }
        let answer = ask(&cluster.url, request, &bearer(TOKEN));
        assert!(answer.starts_with(&format!("HTTP/1.0 {status}")), "{answer}");
    }
}

#[test]
fn agents_and_clients_say_that_their_token_is_refused() {
    let mut cluster = with_token();
    cluster.folder.write("wrong", "not-the-token\n");
    cluster.folder.write("right", format!("{TOKEN}\n"));
    cluster.variables.clear();
    refused(&cluster, "", REFUSAL);
    refused(&cluster, "--token-file wrong", REFUSAL);
    assert_eq!(cluster.list("runs --token-file right").len(), 0);
}

#[test]
fn a_web_page_is_refused_even_where_there_is_no_token() {
    let cluster = Cluster::start(Folder::new(), "", &[]);
    let answer = ask(&cluster.url, "GET /metrics", "Origin: https://page.example\r\n");
    assert!(answer.starts_with("HTTP/1.0 403"), "{answer}");
}

#[test]
fn an_untrusted_coordinator_is_refused() {
    let mut cluster = with_tls("");
    cluster.throng("agents --tls-ca our-ca.pem").expect(0);
    refused(&cluster, "--tls-ca other-ca.pem", "invalid peer certificate: UnknownIssuer");
    // This stands for the system's authorities.
    cluster.variables.push(("SSL_CERT_FILE".into(), "other-ca.pem".into()));
    refused(&cluster, "", "invalid peer certificate: UnknownIssuer");
    cluster.url = cluster.url.replace("127.0.0.1", "localhost");
    refused(&cluster, "--tls-ca our-ca.pem", "not valid for name");
}

#[test]
fn mutual_tls_demands_a_trusted_certificate_and_the_token_too() {
    let cluster = with_tls("--client-ca our-ca.pem");
    let showing = |stem| {
        format!("--tls-ca our-ca.pem --tls-cert {stem}-client.pem --tls-key {stem}-client.key")
    };
    // In TLS 1.3 the refusal comes after the client's handshake, and races with its first call.
    for _ in 0..10 {
        refused(&cluster, "--tls-ca our-ca.pem", "CertificateRequired");
        refused(&cluster, &showing("other"), "UnknownCA");
    }
    cluster.folder.write("wrong", "not-the-token");
    refused(&cluster, &format!("{} --token-file wrong", showing("our")), REFUSAL);
    let _agent = cluster.agent("known", &showing("our"));
    cluster.run(&format!("--fast {}", showing("our"))).expect(0);
    assert_eq!(cluster.folder.lines("out/out.jsonl").len(), 3);
}

#[test]
fn a_coordinator_goes_beyond_loopback_only_with_a_token_and_tls() {
    let folder = Folder::new();
    issue(&folder, "our", "127.0.0.1");
    folder.write("token", TOKEN);
    // The port is taken, so one that tried to listen would give another cause.
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let start = format!("coordinator --listen 0.0.0.0:{}", taken.local_addr().unwrap().port());
    let (token, tls) = ("--token-file token", "--tls-cert our-server.pem --tls-key our-server.key");
    for half in ["", token, tls] {
        folder.throng(&format!("{start} {half}")).expect(2).says("is beyond this machine");
    }
    assert!(!folder.path("throng-data").exists());
    for enough in [&format!("{token} {tls}"), "--insecure"] {
        folder.throng(&format!("{start} {enough}")).expect(2).says("cannot listen");
    }
}

/// A dialer connects only when it is asked to, so this opens no socket whatever the outcome.
#[test]
fn plain_http_is_dialled_only_on_this_machine() {
    use throng_agent::{Credentials, Dialer};
    let refusal = |url, insecure| {
        Dialer::new(url, &Credentials { insecure, ..Default::default() })
            .err()
            .map(|error| error.to_string())
    };
    for url in [
        "http://198.18.0.1:7070",
        "198.18.0.1:7070",
        "HTTP://localhost.example",
        "http://[2001:db8::1]:1",
    ] {
        assert!(refusal(url, false).unwrap().contains("is beyond this machine"), "{url}");
        assert_eq!(refusal(url, true), None);
    }
    for url in ["http://127.0.0.2:7070", "localhost:7070", "http://[::1]:7070"] {
        assert_eq!(refusal(url, false), None);
    }
    assert!(refusal("http://localhost@198.18.0.1", false).unwrap().contains("malformed"));
}

#[test]
fn the_portal_gives_its_page_and_no_data_without_the_token() {
    let (cluster, browser) = (with_token(), "Accept: text/html\r\n");
    assert!(ask(&cluster.url, "GET /", browser).contains("Sign in"));
    assert!(ask(&cluster.url, "GET /api/runs", browser).contains(REFUSAL));
    assert!(ask(&cluster.url, "GET /api/runs", &bearer(TOKEN)).contains(r#""runs":[]"#));
}
