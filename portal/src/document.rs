//! The one HTML document, with all its styles and scripts inside it.

use quick_xml::escape::escape;
use throng_warehouse::{Reader, StoredExperiment, StoredRun, WarehouseError};

use crate::page;

const STYLES: [&str; 2] =
    [include_str!("../assets/uplot/uPlot.min.css"), include_str!("../assets/style.css")];
const SHARED_SCRIPTS: [&str; 9] = [
    "/*! uPlot 1.6.32\n",
    include_str!("../assets/uplot/LICENSE"),
    "*/",
    include_str!("../assets/uplot/uPlot.iife.min.js"),
    include_str!("../assets/elements.js"),
    include_str!("../assets/charts.js"),
    include_str!("../assets/run.js"),
    include_str!("../assets/plots.js"),
    include_str!("../assets/experiment.js"),
];
const PORTAL_SCRIPTS: [&str; 3] = [
    include_str!("../assets/live.js"),
    include_str!("../assets/compare.js"),
    include_str!("../assets/portal.js"),
];
/// The most imported metrics that a report has charts of.
const REPORTED_LOGS: usize = 24;

/// Builds the HTML. Its content security policy lets only its own script run, so that stored text
/// can never run as code, and lets it contact only its own server.
fn document(title: &str, body: &str, script: &str) -> String {
    let nonce = format!("{:032x}", rand::random::<u128>());
    let policy = format!(
        "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'unsafe-inline'; img-src data:; connect-src 'self'; form-action 'none'; base-uri 'none'"
    );
    format!(
        "<!doctype html>\n<html lang=\"en\"><head><meta charset=\"utf-8\"><meta http-equiv=\"Content-Security-Policy\" content=\"{policy}\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\"><link rel=\"icon\" href=\"data:,\"><title>{}</title>\n\
         <style>{}</style></head>\n<body><header id=\"top\"></header><main id=\"main\" tabindex=\"-1\">{body}</main>\n<script nonce=\"{nonce}\">{}\n{script}</script></body></html>\n",
        escape(title),
        STYLES.concat(),
        SHARED_SCRIPTS.join("\n"),
    )
}

pub fn portal() -> String {
    document(
        "Throng",
        "<noscript>The portal needs JavaScript.</noscript>",
        &PORTAL_SCRIPTS.join("\n"),
    )
}

/// Builds a report whose verdict is readable even without JavaScript. `show` names the script's
/// function that is called with `json`.
fn standalone(title: &str, reasons: &[String], show: &str, json: &str) -> String {
    let reasons = String::from_iter(reasons.iter().map(|one| format!("<p>{}</p>", escape(one))));
    document(
        title,
        &format!("<h1>{}</h1>{reasons}", escape(title)),
        &format!("{show}({});", json.replace('<', "\\u003c")),
    )
}

pub fn report(reader: &Reader, run: &StoredRun) -> Result<String, WarehouseError> {
    let reasons = page::reasons(&run.status, &page::summary_of(run));
    let data = page::of(reader, run, REPORTED_LOGS)?;
    Ok(standalone(
        &format!("{}: {}", run.name, run.status),
        &reasons,
        "showReport",
        &data.to_string(),
    ))
}

pub fn experiment_report(experiment: &StoredExperiment) -> String {
    let StoredExperiment { name, status, reason, .. } = experiment;
    standalone(
        &format!("{name}: {status}"),
        std::slice::from_ref(reason),
        "showFindings",
        &page::findings_of(experiment).to_string(),
    )
}
