mod common;

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::thread;
use std::time::Duration;

use common::{counts, items, lines, open, records};
use throng_connectors::{Delivery, Sink};

fn connect(header: &str) -> (TcpListener, TcpStream, Box<dyn Sink>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("tcp://localhost:{}", listener.local_addr().unwrap().port());
    let sink = open(&url, Path::new(""), &records(header)).unwrap();
    let (peer, _) = listener.accept().unwrap();
    (listener, peer, sink)
}

fn read_all(mut peer: TcpStream) -> thread::JoinHandle<Vec<u8>> {
    thread::spawn(move || {
        let mut received = Vec::new();
        peer.read_to_end(&mut received).unwrap();
        received
    })
}

fn send_until(sink: &mut dyn Sink, wanted: impl Fn(&Delivery) -> bool) -> Delivery {
    for _ in 0..1000 {
        let delivery = sink.send(&items(&lines(1, 4)), &|| true);
        if wanted(&delivery) {
            return delivery;
        }
        thread::sleep(Duration::from_millis(10));
    }
    panic!("the sink never changed state");
}

#[test]
fn a_refused_connection_is_explained() {
    // The client end of a connection holds a port on which nothing can be listening.
    let (_listener, peer, _sink) = connect("");
    let url = format!("tcp://{}", peer.peer_addr().unwrap());
    let error = open(&url, Path::new(""), &records("")).err().unwrap().to_string();
    assert!(error.contains(&url) && error.contains("listening"), "{error}");
}

#[test]
fn a_stalled_target_sheds_items_and_the_stream_stays_whole() {
    let (_listener, peer, mut sink) = connect("n\n");
    let lines = lines(40_000, 1001);
    let (sent, failed, unsent) = counts(&sink.send(&items(&lines), &|| false));
    assert!(unsent > 0);
    assert_eq!((sent + unsent, failed), (40_000, 0));

    let received = read_all(peer);
    assert_eq!(counts(&sink.send(&items(&lines[sent as usize..]), &|| true)), (unsent, 0, 0));
    sink.close().unwrap();
    assert!(received.join().unwrap() == [b"n\n".to_vec(), lines.concat()].concat());
}

#[test]
fn a_target_that_echoes_gets_everything() {
    let (_listener, mut peer, mut sink) = connect("");
    let echo = thread::spawn(move || {
        let (mut buffer, mut total) = ([0; 16_384], 0);
        while let count @ 1.. = peer.read(&mut buffer).unwrap() {
            peer.write_all(&buffer[..count]).unwrap();
            total += count;
        }
        total
    });
    assert_eq!(counts(&sink.send(&items(&lines(40_000, 1000)), &|| true)), (40_000, 0, 0));
    sink.close().unwrap();
    assert_eq!(echo.join().unwrap(), 40_000_000);
}

#[test]
fn a_target_that_has_shut_its_own_side_still_receives() {
    let (_listener, peer, mut sink) = connect("");
    peer.shutdown(Shutdown::Write).unwrap();
    assert_eq!(counts(&sink.send(&items(&lines(2, 2)), &|| true)), (2, 0, 0));
    let received = read_all(peer);
    sink.close().unwrap();
    assert_eq!(received.join().unwrap(), b"0\n1\n");
}

#[test]
fn close_waits_for_a_target_that_reads_later() {
    let (_listener, peer, mut sink) = connect("");
    sink.send(&items(&lines(2, 2)), &|| true);
    let closing = thread::spawn(move || sink.close());
    thread::sleep(Duration::from_millis(1500));
    assert!(!closing.is_finished());
    assert_eq!(read_all(peer).join().unwrap(), b"0\n1\n");
    closing.join().unwrap().unwrap();
}

#[test]
fn a_broken_connection_fails_items_until_a_new_one_starts_with_the_header() {
    let (listener, peer, mut sink) = connect("n\n");
    drop(peer);
    let broken = send_until(&mut *sink, |delivery| delivery.failed == 1);
    assert!(broken.error.unwrap().to_string().contains("cannot send to tcp://"));

    send_until(&mut *sink, |delivery| delivery.sent == 1);
    let received = read_all(listener.accept().unwrap().0);
    sink.close().unwrap();
    assert_eq!(received.join().unwrap(), b"n\n000\n");
}
