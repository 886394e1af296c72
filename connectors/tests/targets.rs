use std::path::Path;

use throng_connectors::{Content, Route, Target};

#[test]
fn urls_are_shown_in_one_spelling_without_credentials() {
    for (url, shown, route) in [
        ("null", "null:", Route::Discarded),
        ("STDOUT", "stdout:", Route::Gathered),
        ("stdout:", "stdout:", Route::Gathered),
        ("File:./a//b/../Out 1%20#.csv", "file:a/Out 1%20#.csv", Route::Gathered),
        ("file:a/../../../b", "file:../../b", Route::Gathered),
        ("file:///data/a", "file:/data/a", Route::Gathered),
        ("pcap:/../data/a", "pcap:/data/a", Route::Gathered),
        ("TCP://localhost:80/", "tcp://localhost:80", Route::Network),
        ("KAFKA://a, [::1]:1/Orders/", "kafka://a:9092,[::1]:1/Orders", Route::Network),
        ("nats://ann:secret@localhost/a.b", "nats://localhost:4222/a.b", Route::Network),
        ("https://ann:secret@Host/a?key=secret", "https://host:443/a", Route::Network),
        ("udp://[::1]:514", "udp://[::1]:514", Route::Network),
    ] {
        let target = Target::parse(url).unwrap();
        assert_eq!((target.to_string().as_str(), target.route()), (shown, route));
        assert!(!format!("{target:?}").contains("secret"));
    }
}

#[test]
fn only_files_have_a_path() {
    for url in ["file:a", "pcap:./b/../a"] {
        assert_eq!(Target::parse(url).unwrap().path(), Some(Path::new("a")));
    }
    assert_eq!(Target::parse("stdout:").unwrap().path(), None);
}

#[test]
fn bad_urls_are_explained_without_quoting_a_password() {
    for (url, expected) in [
        ("", "empty"),
        ("out/orders.jsonl", "`file:out/orders.jsonl`"),
        ("localhost:9000", "`tcp://localhost:9000`"),
        ("Redis://ann:secret@localhost:6379/cache", "by number"),
        ("postgresql://ann:secret@a,b/shop", "one host"),
        ("gopher://ann:secret@localhost", "unknown scheme `gopher:`; use one of `file:"),
        ("ann:secret@localhost:1", "no known scheme"),
        ("file:", "name of a file"),
        ("file:out/", "name of a file"),
        ("pcap:a/..", "name of a file"),
        ("file:a\0", "NUL"),
        ("file://ann:secret@localhost/a", "host"),
        ("stdout:a", "takes no path"),
        ("tcp:localhost:1", "no host"),
        ("tcp://localhost", "needs a port"),
        ("tcp://ann:secret@localhost:1", "takes no user or password"),
        ("udp://ann@localhost:1", "takes no user or password"),
        ("sip://ann:secret@localhost", "takes no user or password"),
        ("udp://localhost:0", "needs a port"),
        ("udp://localhost:65536", "malformed"),
        ("udp://::1:5", "[::1]"),
        ("kafka://ann:secret@localhost/t", "`sasl.password`"),
        ("kafka://localhost:9092", "lacks a name"),
        ("kafka://localhost/t?acks=1", "settings go in `options`"),
        ("nats://ann:secret@localhost/a b", "is no subject"),
        ("http://ann:secret@[", "malformed"),
        ("tcp://localhost:1/a", "after its port"),
    ] {
        let error = Target::parse(url).unwrap_err().to_string();
        assert!(error.contains(expected) && !error.contains("secret"), "{url}: {error}");
    }
}

#[test]
fn a_capture_takes_only_frames() {
    let target = Target::parse("pcap:a").unwrap();
    assert_eq!(target.accepts(&Content::Frames), Ok(()));
    let refusal = target.accepts(&Content::Records { header: Vec::new() }).unwrap_err();
    assert!(refusal.hint.contains("file:"));
}

#[test]
fn options_are_checked_by_name_and_value() {
    let check = |url, name: &str, value: &str| {
        Target::parse(url).unwrap().check_options(&[(name.into(), value.into())])
    };
    assert_eq!(check("udp://localhost:1", "offload", "false"), Ok(()));
    assert!(check("udp://localhost:1", "offload", "2").unwrap_err().hint.contains("`true`"));
    assert!(check("udp://localhost:1", "ofload", "true").unwrap_err().hint.contains("`offload`"));
    assert!(check("file:a", "offload", "true").unwrap_err().hint.contains("no options"));
}
