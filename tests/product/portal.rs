//! Who may use the portal.

use serde_json::json;

use crate::support::Folder;
use crate::support::http::{ask, post_to};
use crate::support::running::Running;
use crate::support::warehouse::ticking;

#[test]
fn only_its_own_page_starts_a_run() {
    let folder = Folder::new();
    let portal = Running::start(&folder, "portal --listen 127.0.0.1:0");
    let url = portal.wait_for("the portal is at ");
    let own = url.trim_start_matches("http://");
    let start = |host: &str, origin: &str, kind: &str, text: &str| {
        let headers = format!("Host: {host}\r\nOrigin: {origin}\r\nContent-Type: {kind}\r\n");
        post_to(&url, "/api/runs", &headers, &json!({ "text": text, "fast": true }).to_string())
    };
    let (scenario, json) = (ticking(1, 1), "application/json");
    for (host, origin, kind, status) in [
        (own, "http://other.example", json, "403"),
        (own, "http://other.example", "text/plain", "403"),
        (own, "null", json, "403"),
        // A site whose name has been made to stand for the loopback.
        ("other.example", "http://other.example", json, "403"),
        (own, &url, "text/plain", "415"),
    ] {
        let answer = start(host, origin, kind, &scenario);
        assert_eq!(answer.split(' ').nth(1), Some(status), "{origin}: {answer}");
    }
    assert!(start(own, &url, json, &scenario.replace("null:", "file:/etc/x")).contains(" 422 "));
    assert!(ask(&url, "GET /api/runs", "").contains(r#""runs":[]"#));
    assert!(start(own, &url, json, &scenario).contains(" 200 "));
    folder.throng("portal --listen 0.0.0.0:0").expect(2).says("loopback only");
}
