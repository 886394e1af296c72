mod common;

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::thread;

use common::{counts, items, lines, open, records};
use rustix::fs::OFlags;
use tempfile::tempdir;
use throng_connectors::{Content, Item};

#[test]
fn a_file_holds_the_header_and_every_record_as_soon_as_send_returns() {
    let folder = tempdir().unwrap();
    let lines = lines(10_000, 101);
    let mut sink = open("file:new/a.csv", folder.path(), &records("n\n")).unwrap();
    let delivery = sink.send(&items(&lines), &|| false);
    assert_eq!((counts(&delivery), delivery.bytes), ((10_000, 0, 0), 1_010_000));
    let written = fs::read(folder.path().join("new/a.csv")).unwrap();
    assert!(written == [b"n\n".to_vec(), lines.concat()].concat());
    sink.close().unwrap();
    assert_eq!(counts(&sink.send(&items(&lines), &|| true)), (0, 10_000, 0));
}

#[test]
fn a_capture_replaces_the_file_and_leaves_out_what_pcap_cannot_hold() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("a.pcap");
    fs::write(&path, [9; 100]).unwrap();
    let mut sink = open("pcap:a.pcap", folder.path(), &Content::Frames).unwrap();
    let header = b"\x4d\x3c\xb2\xa1\x02\0\x04\0\0\0\0\0\0\0\0\0\0\0\x04\0\x01\0\0\0";
    assert_eq!(fs::read(&path).unwrap(), header);

    let frames = [
        Item { time: -1, bytes: b"early" },
        Item { time: 2_000_000_007, bytes: b"abc" },
        Item { time: (1 << 32) * 1_000_000_000, bytes: b"late" },
        Item { time: 0, bytes: &vec![0; 262_145] },
    ];
    let delivery = sink.send(&frames, &|| true);
    assert_eq!((counts(&delivery), delivery.bytes), ((1, 3, 0), 3));
    assert!(delivery.error.unwrap().to_string().contains("1970"));
    assert_eq!(fs::read(&path).unwrap()[24..], *b"\x02\0\0\0\x07\0\0\0\x03\0\0\0\x03\0\0\0abc");
}

#[test]
fn a_path_that_cannot_be_created_is_named() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("taken"), "").unwrap();
    let error = open("file:taken/a", folder.path(), &records("")).err().unwrap();
    assert!(error.to_string().contains("taken/a"), "{error}");
}

#[test]
fn null_counts_everything() {
    let mut sink = open("null:", Path::new(""), &records("n\n")).unwrap();
    let delivery = sink.send(&items(&lines(3, 10)), &|| true);
    assert_eq!((counts(&delivery), delivery.bytes), ((3, 0, 0), 30));
}

fn pipe_reader(folder: &Path) -> File {
    let path = folder.join("pipe");
    nix::unistd::mkfifo(&path, nix::sys::stat::Mode::S_IRWXU).unwrap();
    let nonblocking = OFlags::NONBLOCK.bits().cast_signed();
    let reader = File::options().read(true).custom_flags(nonblocking).open(path).unwrap();
    rustix::fs::fcntl_setfl(&reader, OFlags::empty()).unwrap();
    reader
}

#[test]
fn a_full_pipe_sheds_items_and_close_finishes_the_half_written_one() {
    let folder = tempdir().unwrap();
    let mut reader = pipe_reader(folder.path());
    let mut sink = open("file:pipe", folder.path(), &records("")).unwrap();
    let lines = lines(3000, 1001);
    let (sent, failed, unsent) = counts(&sink.send(&items(&lines), &|| false));
    assert!(sent > 0 && unsent > 0);
    assert_eq!((sent + unsent, failed), (3000, 0));
    assert_eq!(counts(&sink.send(&items(&lines), &|| false)), (0, 0, 3000));

    let closing = thread::spawn(move || sink.close());
    let mut received = Vec::new();
    reader.read_to_end(&mut received).unwrap();
    closing.join().unwrap().unwrap();
    assert!(received == lines[..sent as usize].concat());
}

#[test]
fn close_reports_an_item_that_it_cannot_finish() {
    let folder = tempdir().unwrap();
    let _reader = pipe_reader(folder.path());
    let mut sink = open("file:pipe", folder.path(), &records("")).unwrap();
    sink.send(&items(&lines(3000, 1001)), &|| false);
    assert!(sink.close().unwrap_err().to_string().contains("cut short"));
}

#[test]
fn a_reader_that_leaves_is_a_closed_pipe() {
    let folder = tempdir().unwrap();
    let reader = pipe_reader(folder.path());
    let mut sink = open("file:pipe", folder.path(), &records("")).unwrap();
    drop(reader);
    let delivery = sink.send(&items(&lines(2, 10)), &|| true);
    assert_eq!(counts(&delivery), (0, 2, 0));
    assert!(delivery.error.unwrap().to_string().contains("keep the reader running"));
}
