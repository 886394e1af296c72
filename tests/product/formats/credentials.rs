//! Credentials are used or refused. Every case ends when the file loads, so nothing is sent.

use crate::support::{Ended, Folder};

const PASSWORD: &str = "hunter2-made-up";

#[track_caller]
fn check(scenario: &str, arguments: &str, status: i32) -> Ended {
    let folder = Folder::with_scenario(scenario);
    let ended = folder.throng(&format!("check scenario.yaml {arguments}")).expect(status);
    assert!(!format!("{}{}", ended.stdout, ended.stderr).contains(PASSWORD), "{}", ended.stderr);
    ended
}

fn sending_to(url: &str) -> String {
    format!(
        "version: 1\noutputs:\n  o:\n    to: '{url}'\n\
         load: {{ a: {{ count: 1, do: [{{ emit: {{ output: o, value: {{ record: {{ k: 1 }} }} }} }}] }} }}\n"
    )
}

#[test]
fn a_url_whose_credentials_nothing_would_use_is_refused_without_showing_them() {
    for scheme in ["sip", "tcp", "udp"] {
        for address in ["127.0.0.1:5060", "127.0.0.1"] {
            let url = format!("{scheme}://ann:{PASSWORD}@{address}");
            check(&sending_to(&url), "", 2).says("takes no user or password");
            check(&sending_to("null:"), &format!("--to o={url}"), 2).says("no user or password");
        }
    }
    for scheme in ["kafka", "file", "pcap", "pcapng", "dir", "memory", "null", "stdout", "iface"] {
        let url = format!("{scheme}://ann:{PASSWORD}@127.0.0.1:9/name");
        assert!(throng_connectors::Target::parse(&url).is_err(), "{scheme}");
    }
    let observing = |user: &str| {
        let from = format!("http://{user}127.0.0.1:9/results");
        sending_to("null:")
            + &format!("observe:\n  r: {{ from: '{from}', key: k, expect: {{ output: o }} }}\n")
    };
    check(&observing(&format!("ann:{PASSWORD}@")), "", 2).says("the option `token`");
    check(&observing(""), "", 0);
}

#[test]
fn a_chat_password_goes_to_another_machine_only_with_insecure() {
    let chat = |host: &str, options: &str| {
        format!(
            "version: 1\noutputs: {{ o: {{ to: 'tcp://{host}:6667', options: {{ {options} }} }} }}\n\
             load: {{ a: {{ count: 1, do: [{{ chat: {{ output: o, protocol: irc, op: login, \
             user: {{ name: ann, ip: 198.18.0.1 }} }} }}] }} }}\n"
        )
    };
    let password = format!("password: {PASSWORD}");
    check(&chat("198.18.0.9", &password), "", 2).says("insecure: true");
    check(&chat("localhost", &password), "--to o=tcp://198.18.0.9:6667", 2).says("without TLS");
    check(&chat("198.18.0.9", &format!("{password}, insecure: true")), "", 0);
    check(&chat("198.18.0.9", "timeout: 1s"), "", 0);
    check(&chat("localhost", &password), "", 0);
}
