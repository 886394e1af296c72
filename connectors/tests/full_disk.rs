//! Alone in its binary, because a limit on file size applies to the whole process.
#![cfg(target_os = "linux")]

mod common;

use common::{counts, items, lines, open, records};
use nix::sys::signal::{SigSet, Signal};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

#[test]
fn a_failed_write_leaves_only_whole_records_and_ends_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let lines = lines(5000, 100);
    let mut sink = open("file:a", folder.path(), &records("n\n")).unwrap();

    SigSet::from(Signal::SIGXFSZ).thread_block().unwrap();
    let usual = getrlimit(Resource::Fsize);
    setrlimit(Resource::Fsize, Rlimit { current: Some(300_050), ..usual }).unwrap();
    let delivery = sink.send(&items(&lines), &|| true);
    setrlimit(Resource::Fsize, usual).unwrap();

    assert_eq!((counts(&delivery), delivery.bytes), ((3000, 2000, 0), 300_000));
    assert!(delivery.error.unwrap().to_string().contains("free some space"));
    assert_eq!(counts(&sink.send(&items(&lines), &|| true)), (0, 5000, 0));
    let written = std::fs::read(folder.path().join("a")).unwrap();
    assert!(written == [b"n\n".to_vec(), lines[..3000].concat()].concat());
}
