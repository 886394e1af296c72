//! What becomes of an output's options when `--to` names another target.

use std::io::Read;
use std::net::TcpListener;

use super::{assert_no_canary, assert_not_printed};
use crate::support::Folder;
use crate::support::running::{PATIENCE, Running};

fn store(options: &str) -> Folder {
    Folder::with_scenario(&format!(
        "version: 1\noutputs: {{ db: {{ to: 'postgres://localhost/db', options: {options} }} }}\n\
         load: {{ one: {{ count: 1, do: [storage: {{ output: db, op: read, key: k }}] }} }}\n"
    ))
}

fn stream(url: &str, options: &str) -> Folder {
    Folder::with_scenario(&format!(
        "version: 1\noutputs: {{ out: {{ to: '{url}', options: {options} }} }}\n\
         load: {{ one: {{ count: 1, do: [emit: {{ output: out, value: 1 }}] }} }}\n"
    ))
}

/// The first bytes that a run sends to the Redis that `--to` names.
fn first_bytes(folder: &Folder) -> Vec<u8> {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("redis://:kanari@{}", listener.local_addr().unwrap());
    let (sender, received) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut bytes = vec![0; 4096];
            let length = stream.read(&mut bytes).unwrap_or_default();
            if length > 0 && sender.send(bytes[..length].to_vec()).is_err() {
                break;
            }
        }
    });
    let command = folder.command(&format!("run scenario.yaml --out out --to db={url}"));
    let mut run = Running::spawn(command, folder.path("log"));
    let bytes = received.recv_timeout(PATIENCE).unwrap();
    assert_not_printed(&run.wait().expect(3));
    bytes
}

#[test]
fn tls_is_kept_when_another_option_does_not_suit_the_new_target() {
    const TLS_HANDSHAKE: [u8; 2] = [22, 3];
    let folder = store("{ tls: true, table: t }");
    let sent = first_bytes(&folder);
    assert_eq!(sent[..2], TLS_HANDSHAKE);
    assert_no_canary("what was sent", &sent);
    let warnings = folder.json("out/summary.json")["warnings"].to_string();
    assert!(warnings.contains("does not take are left out: `table`\""), "{warnings}");
    // Without TLS this listener does see a command.
    assert_eq!(first_bytes(&store("{ table: t }"))[0], b'*');
}

#[test]
fn a_misspelt_option_is_an_error_wherever_the_output_is_sent() {
    for url in ["redis://ann:kanari@localhost", "memory:", "null:"] {
        let folder = store("{ tls: true, timout: 2s }");
        let ended = folder.throng(&format!("check scenario.yaml --to db={url}")).expect(2);
        assert_not_printed(&ended.says("unknown option `timout`").says("did you mean `timeout`"));
    }
    let ended = store("{ timeout: soon }").throng("check scenario.yaml --to db=redis://localhost");
    ended.expect(2).says("option `timeout` is `soon`");
}

#[test]
fn a_target_that_would_go_without_the_tls_that_was_asked_for_is_refused() {
    for (own, options, url) in [
        ("nats://localhost/a", "{ tls: true }", "http://localhost"),
        ("nats://localhost/a", "{ tls: true }", "udp://localhost:1"),
        ("nats://localhost/a", "{ tls: true }", "kafka://localhost/a"),
        ("nats://localhost/a", "{ ssl.ca.pem: x }", "kafka://localhost/a"),
        ("kafka://localhost/a", "{ security.protocol: SASL_SSL }", "nats://localhost/a"),
    ] {
        let ended = stream(own, options).throng(&format!("check scenario.yaml --to out={url}"));
        ended.expect(2).says("without TLS");
    }
}

#[test]
fn every_option_that_is_left_out_is_named() {
    let (nats, kafka) = ("nats://localhost/a", "kafka://localhost/a");
    for (own, options, url, left_out) in [
        (nats, "{ tls: true, jetstream: true }", "file:a.jsonl", "`tls`, `jetstream`"),
        (nats, "{ tls: true, timeout: 1s }", "https://localhost", "`tls`"),
        (nats, "{ tls: false, jetstream: true }", kafka, "`tls`, `jetstream`"),
        (nats, "{ timeout: 1s }", "udp://localhost:1", "`timeout`"),
        (kafka, "{ linger.ms: 5 }", "udp://localhost:1", "`linger.ms`"),
        ("udp://localhost:1", "{ offload: false }", "tcp://localhost:1", "`offload`"),
    ] {
        let ended = stream(own, options).throng(&format!("check scenario.yaml --to out={url}"));
        ended.expect(0).says(&format!("are left out: {left_out}\n"));
    }
    let folder = stream(nats, "{ tls: true, timeout: 1s }");
    assert_eq!(folder.throng(&format!("check scenario.yaml --to out={nats}")).expect(0).stderr, "");
}
