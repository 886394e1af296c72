//! No secret reaches a message, a summary, a report or the warehouse.

mod load_errors;
mod redirected_options;
mod runs;

use std::path::Path;

use crate::support::{Ended, Folder};

/// Every secret of these tests has this in it. No escape or encoding changes it.
const CANARY: &str = "kanari";

#[track_caller]
fn assert_no_canary(place: &str, bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes).to_lowercase();
    if let Some(at) = text.find(CANARY) {
        let around = text.floor_char_boundary(at.saturating_sub(200))..;
        panic!("a secret is in {place}: {}", String::from_iter(text[around].chars().take(300)));
    }
}

#[track_caller]
fn assert_not_printed(ended: &Ended) {
    assert_no_canary("standard output", ended.stdout.as_bytes());
    assert_no_canary("standard error", ended.stderr.as_bytes());
}

/// Searches every byte in and below `path` but the test's own inputs, and gives the files' names.
fn assert_not_written(path: &Path) -> Vec<String> {
    if path.is_dir() {
        let entries = path.read_dir().unwrap();
        return entries.flat_map(|entry| assert_not_written(&entry.unwrap().path())).collect();
    }
    if path.extension().is_none_or(|ending| ending != "yaml" && ending != "properties") {
        assert_no_canary(path.to_str().unwrap(), &std::fs::read(path).unwrap());
    }
    vec![path.file_name().unwrap().to_str().unwrap().into()]
}

/// A text column of the only row that `query` gives.
fn stored(folder: &Folder, query: &str) -> String {
    let warehouse = rusqlite::Connection::open(folder.path("runs/warehouse.sqlite")).unwrap();
    warehouse.query_row(query, [], |row| row.get(0)).unwrap()
}
