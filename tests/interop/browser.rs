//! The portal in headless Chromium, by WebDriver. `THRONG_SCREENSHOTS` names a folder for pictures.

use std::process::Command;

use base64::Engine;
use serde_json::{Value, json};

use crate::store_servers::Server;
use crate::support::running::{Running, wait_until};
use crate::support::warehouse::{AWKWARD, Stored, ticking};
use crate::support::web::Web;
use crate::support::{Folder, free_port};
use crate::tshark::output_of;

struct Browser {
    session: String,
    _driver: Server,
}

fn call(method: &str, url: &str, body: &Value) -> Value {
    let answer = output_of(Command::new("curl").args([
        "--silent",
        "--noproxy",
        "*",
        "-X",
        method,
        url,
        "--json",
        &body.to_string(),
    ]));
    let value = serde_json::from_slice::<Value>(&answer).unwrap()["value"].take();
    assert!(value.get("error").is_none(), "{url}: {value}");
    value
}

impl Browser {
    fn open() -> Self {
        let port = free_port();
        let driver =
            Server::launch(Folder::new(), "http", port, &format!("chromedriver --port={port}"));
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync --window-size=1280,1250";
        let flags = Vec::from_iter(
            flags.split(' ').chain(rustix::process::geteuid().is_root().then_some("--no-sandbox")),
        );
        let wishes = json!({ "capabilities": { "alwaysMatch": { "goog:chromeOptions": { "args": flags }, "timeouts": { "implicit": 20_000 } } } });
        let session = call("POST", &format!("{}/session", driver.url), &wishes);
        Self {
            session: format!("{}/session/{}", driver.url, session["sessionId"].as_str().unwrap()),
            _driver: driver,
        }
    }

    fn post(&self, path: &str, body: Value) -> Value {
        call("POST", &format!("{}/{path}", self.session), &body)
    }

    fn visit(&self, url: &str) {
        self.post("url", json!({ "url": url }));
    }

    fn act(&self, selector: &str, action: &str, body: Value) {
        let found = self.post("element", json!({ "using": "css selector", "value": selector }));
        self.post(
            &format!(
                "element/{}/{action}",
                found.as_object().unwrap().values().next().unwrap().as_str().unwrap()
            ),
            body,
        );
    }

    fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    fn fill(&self, selector: &str, text: &str) {
        self.act(selector, "clear", json!({}));
        self.act(selector, "value", json!({ "text": text }));
    }

    fn evaluate(&self, expression: &str) -> Value {
        self.post("execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    #[track_caller]
    fn wait_for(&self, text: &str) {
        wait_until(&format!("the page says `{text}`"), || {
            self.evaluate("document.body.innerText")
                .as_str()
                .unwrap()
                .to_lowercase()
                .contains(&text.to_lowercase())
        });
        assert_eq!(self.evaluate("document.images.length + (window.broken ?? 0)"), 0);
    }

    fn photograph(&self, name: &str) {
        if let Ok(folder) = std::env::var("THRONG_SCREENSHOTS") {
            let picture = call("GET", &format!("{}/screenshot", self.session), &json!({}));
            let picture =
                base64::prelude::BASE64_STANDARD.decode(picture.as_str().unwrap()).unwrap();
            std::fs::write(format!("{folder}/{name}.png"), picture).unwrap();
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        Command::new("curl")
            .args(["--silent", "--noproxy", "*", "-X", "DELETE", &self.session])
            .output()
            .ok();
    }
}

#[test]
fn a_run_is_started_watched_steered_and_reported() {
    let (stored, browser) = (Stored::sqlite(), Browser::open());
    let portal = Running::start(&stored.folder, "portal --listen 127.0.0.1:0");
    let url = portal.wait_for("the portal is at ");

    let other_site = Web::start(|_| (200, "Another site".into()));
    browser.visit(&other_site.url);
    let body = json!(json!({ "text": ticking(1, 1) }).to_string());
    for mode in ["no-cors", "cors"] {
        let request = format!(
            "{{ method: 'POST', mode: '{mode}', headers: {{ 'Content-Type': 'application/json' }}, body: {body} }}"
        );
        browser.evaluate(&format!("fetch('{url}/api/runs', {request}).then(() => 0, () => 0)"));
    }
    browser.visit(&url);
    browser.wait_for("No runs yet");

    browser.click("a[href='#/new']");
    browser.fill("#text", &ticking(100, 60).replace("rate:", "rat:"));
    browser.click("#send");
    browser.wait_for("`rat`");
    browser.photograph("mistake");
    // Control and Enter.
    browser.fill("#text", &(ticking(100, 60) + "\u{e009}\u{e007}"));
    browser.wait_for(AWKWARD);
    wait_until("it sends", || stored.sent() >= 200.0);
    browser.fill("#factor", "5");
    browser.click("#scale");
    browser.wait_for("Done:");
    let faster = "SELECT count(*) FROM samples WHERE metric = 'sent' AND value > 400";
    wait_until("it sends faster", || stored.number(faster) >= 3.0);
    browser.photograph("live");
    browser.click("#stop");
    wait_until("the controls go", || browser.evaluate("!document.getElementById('stop')") == true);
    browser.click("#report");
    browser.wait_for(AWKWARD);
    wait_until("charts are drawn", || {
        browser.evaluate("document.querySelectorAll('canvas').length > 2") == true
    });
    assert_eq!(browser.evaluate("location.pathname.endsWith('/report') && performance.getEntriesByType('resource').length"), 0);
    browser.click("#theme");
    browser.photograph("report");

    // Paced, since tokens are counted by the wall clock. A busy machine may fall behind.
    assert!(matches!(
        stored.throng("run builtin:call-centre --duration 3s", &[]).status,
        Some(0 | 3)
    ));
    browser.visit(&format!("{url}/#/run/latest"));
    browser.wait_for("Net exchange");
    assert_eq!(browser.evaluate("document.querySelectorAll('svg .tokens').length"), 2);
    browser.evaluate("document.querySelector('.net').scrollIntoView()");
    browser.photograph("nets");
    browser.visit(&format!("{url}/#/compare"));
    browser.wait_for("B against A");
    browser.photograph("compare");
    browser.click("a[href='#/sql']");
    browser.fill("#text", "SELECT upper(name) || '!' FROM runs");
    browser.click("#send");
    browser.wait_for(&format!("{AWKWARD}!"));
}

#[test]
fn an_experiment_has_a_page_and_a_report_with_plots() {
    let (stored, browser) = (Stored::sqlite(), Browser::open());
    stored.experiment();
    let portal = Running::start(&stored.folder, "portal --listen 127.0.0.1:0");
    browser.visit(&portal.wait_for("the portal is at "));
    browser.click("a[href='#/experiments']");
    browser.wait_for(AWKWARD);
    browser.click("main a[href^='#/experiment/']");
    for name in ["experiment", "experiment-report"] {
        browser.wait_for("Universal Scalability Law");
        assert_eq!(browser.evaluate("document.querySelectorAll('main svg').length > 1"), true);
        browser.photograph(name);
        browser.visit(&format!("file://{}", stored.folder.path("found/report.html").display()));
    }
}

#[test]
fn a_report_has_a_table_for_each_check_and_names_each_status() {
    let target =
        Web::start(|request| (if request.json()["id"] == 0 { 500 } else { 200 }, "".into()));
    let folder = Folder::with_scenario(&format!(
        r#"
version: 1
outputs: {{ api: {{ to: "{}" }}, db: {{ to: "memory:" }} }}
load:
  users:
    count: 20
    do:
      - emit: {{ output: api, value: {{ record: {{ id: "${{index}}" }} }} }}
      - storage: {{ output: db, op: write, key: "k${{index}}", value: v }}
observe:
  results: {{ from: "file:results.jsonl", expect: {{ output: api }}, key: id, within: 0s }}
"#,
        target.url
    ));
    folder.write("results.jsonl", "");
    folder.throng("run scenario.yaml --out out").expect(1);
    let browser = Browser::open();
    browser.visit(&format!("file://{}", folder.path("out/report.html").display()));
    browser.wait_for("What was checked");
    browser.photograph("checks");
    let below = |title: &str| {
        let heading =
            format!("[...document.querySelectorAll('h2')].find(h => h.textContent == '{title}')");
        browser
            .evaluate(&format!("{heading}.nextSibling.querySelector('tbody').innerText"))
            .to_string()
    };
    assert!(
        below("Scores of results").starts_with("\"19\\t0\\t0\\t19"),
        "{}",
        below("Scores of results")
    );
    assert!(below("Verification of db").starts_with("\"20\\t0"), "{}", below("Verification of db"));
    assert!(below("Failures and statuses").contains("api\\tstatus 500\\t1"));
    assert!(below("What was checked").contains("their values"));
    assert_eq!(browser.evaluate("document.body.innerText.includes('[object')"), false);
}

#[test]
fn a_report_has_the_figures_of_each_disruption_and_phase() {
    let folder = Folder::new();
    let down = folder.path("down");
    let target = Web::start(move |_| (if down.exists() { 503 } else { 200 }, "".into()));
    folder.write(
        "scenario.yaml",
        "version: 1\nduration: 4s\noutputs: { api: { to: 'null:' } }\n\
         load: { all: { rate: 50/s, do: [emit: { output: api, value: 1 }] } }\n\
         disruptions: [{ name: crash, at: 1s, run: 'touch down; sleep 1; rm down', outage: 3s }]\n\
         phases: [{ name: before, to: 500ms }, { name: after, from: 1s }]",
    );
    let arguments = format!("run scenario.yaml --allow-commands --out out --to api={}", target.url);
    folder.throng(&arguments).expect(0);
    let downtime = folder.json("out/summary.json")["disruptions"]["crash"]["downtime"].clone();
    let downtime = match downtime.as_f64().unwrap() {
        seconds if seconds < 1.0 => format!("{} ms", (seconds * 1e3).round()),
        seconds => format!("{seconds} s"),
    };
    let browser = Browser::open();
    browser.visit(&format!("file://{}", folder.path("out/report.html").display()));
    browser.wait_for(&format!("crash\t1 s\tall\t{downtime}\t"));
    browser.wait_for("before\t0 s to 0.5 s\tapi\t25\t0\t");
    browser.photograph("disruptions");
}
