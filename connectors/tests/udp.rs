mod common;

use std::net::UdpSocket;
use std::path::Path;
use std::time::Duration;

use common::{counts, items, lines, records};
use throng_connectors::{Content, Setup, Sink, Target};

fn connect(content: &Content, offload: bool) -> (UdpSocket, Box<dyn Sink>) {
    let receiver = UdpSocket::bind("127.0.0.1:0").unwrap();
    receiver.set_read_timeout(Some(Duration::from_secs(10))).unwrap();
    let target = Target::parse(&format!("udp://{}", receiver.local_addr().unwrap())).unwrap();
    let options = [("offload".to_owned(), offload.to_string())];
    let sink = target.open(&Setup { folder: Path::new(""), content, options: &options }).unwrap();
    (receiver, sink)
}

fn receive(receiver: &UdpSocket, count: usize) -> Vec<Vec<u8>> {
    let mut buffer = vec![0; 65_536];
    let mut next = || receiver.recv(&mut buffer).map(|length| buffer[..length].to_vec()).unwrap();
    (0..count).map(|_| next()).collect()
}

#[test]
fn each_record_is_one_datagram_in_order_with_no_header() {
    let sent =
        [lines(2, 5), lines(70, 20), vec![Vec::new(); 5], lines(1, 9), lines(6, 30)].concat();
    for offload in [true, false] {
        let (receiver, mut sink) = connect(&records("n\n"), offload);
        let delivery = sink.send(&items(&sent), &|| true);
        assert_eq!((counts(&delivery), delivery.bytes), ((84, 0, 0), 1599));
        assert_eq!(receive(&receiver, 84), sent);
        sink.close().unwrap();
    }
}

#[test]
fn an_oversized_record_fails_alone() {
    let (receiver, mut sink) = connect(&records(""), true);
    let delivery = sink.send(&items(&[vec![1], vec![2; 65_508], vec![3]]), &|| true);
    assert_eq!(counts(&delivery), (2, 1, 0));
    assert!(delivery.error.unwrap().to_string().contains("65508 bytes"));
    assert_eq!(receive(&receiver, 2), [[1], [3]]);
}

#[test]
fn frames_give_their_payload_and_others_fail() {
    let frame = |protocol: u8| {
        let ip = [8, 0, 0x45, 0, 0, 30, 0, 0, 0, 0, 64, protocol, 0, 0];
        [&[2; 12][..], &ip, &[1; 8], &[0, 1, 0, 2, 0, 10, 0, 0], b"hi"].concat()
    };
    let (receiver, mut sink) = connect(&Content::Frames, true);
    let delivery = sink.send(&items(&[frame(6), frame(17)]), &|| true);
    assert_eq!((counts(&delivery), delivery.bytes), ((1, 1, 0), 2));
    assert_eq!(receive(&receiver, 1), [b"hi"]);
}

#[test]
fn an_unreachable_port_fails_the_call_that_learns_of_it() {
    for (count, offload) in [(1, true), (2, false), (10, true), (200, true), (200, false)] {
        let (receiver, mut sink) = connect(&records(""), offload);
        // Connected to itself, the receiver keeps its port but refuses everyone else.
        receiver.connect(receiver.local_addr().unwrap()).unwrap();
        let lines = lines(count, 10);
        let mut deliveries = (0..100).map(|_| sink.send(&items(&lines), &|| true));
        let refused = deliveries.find(|delivery| delivery.failed > 0).unwrap();
        assert_eq!((counts(&refused), refused.bytes), ((0, count as u64, 0), 0));
        assert!(refused.error.unwrap().to_string().contains("listening"));
    }
}
