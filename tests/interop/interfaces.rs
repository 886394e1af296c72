//! `iface:` on a veth between two network namespaces, with tcpdump at the far end.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use rustix::process::Signal;

use crate::namespaces::Namespace;
use crate::support::running::{signal, wait_until};
use crate::support::{Counts, Ended, Folder};
use crate::tshark::Capture;

const CALLS: &str = r#"
version: 1
seed: 1
start: 2026-01-01T00:00:00Z
params: { length: 1s, socket: auto }
outputs:
  tap: { to: "iface:near", options: { socket: "${socket}" } }
load:
  calls:
    count: 20
    do:
      - call:
          output: tap
          caller: { user: a, ip: '${ip("198.18.0.0/16", index + 1)}', mac: 02-00-00-00-00-aa, ttl: 9, vlan: 7 }
          callee: { user: b, ip: '${ip("198.19.0.0/16", index + 1)}' }
          length: ${length}
"#;

/// The namespaces, whose ends of the link are `near` and `far`. Their loopbacks stay down.
struct Veth([Namespace; 2]);

impl Veth {
    fn new() -> Self {
        let link = Self([Namespace::new(), Namespace::new()]);
        link.space("near").link("near", link.space("far"), "far");
        for end in ["near", "far"] {
            // With no IPv6 address the kernel sends nothing of its own.
            link.set(end, "addrgenmode none");
            link.set(end, "up");
        }
        link
    }

    fn space(&self, end: &str) -> &Namespace {
        &self.0[usize::from(end == "far")]
    }

    fn set(&self, end: &str, setting: &str) {
        self.space(end).run(&format!("ip link set {end} {setting}"));
    }

    fn at(&self, end: &str, folder: &Folder, words: &str) -> Command {
        self.space(end).at(folder, words)
    }

    fn run(&self, folder: &Folder, more: &str) -> Ended {
        let words = format!("throng run scenario.yaml --out out {more}");
        self.at("near", folder, &words).output().unwrap().into()
    }

    fn received(&self) -> u64 {
        self.space("far")
            .run("cat /sys/class/net/far/statistics/rx_packets")
            .trim()
            .parse()
            .unwrap()
    }

    /// Ends by itself once it has so many frames.
    fn tap(&self, folder: &Folder, frames: u64) -> Child {
        let words = format!("timeout 60 tcpdump -i far -B 32768 -Z root -c {frames} -w far.pcap");
        let mut tap = self.at("far", folder, &words).stderr(Stdio::piped()).spawn().unwrap();
        BufReader::new(tap.stderr.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
        tap
    }
}

/// The frames of a pcap file in this machine's byte order, without their times.
fn frames(folder: &Folder, name: &str) -> Vec<Vec<u8>> {
    let (capture, mut frames) = (folder.bytes(name), Vec::new());
    let mut rest = &capture[24..];
    while let Some((header, after)) = rest.split_first_chunk::<16>() {
        let length = u32::from_le_bytes(header[8..12].try_into().unwrap()) as usize;
        frames.push(after[..length].to_vec());
        rest = &after[length..];
    }
    frames
}

#[test]
fn the_far_end_gets_the_frames_of_the_capture_by_either_socket() {
    let (link, folder) = (Veth::new(), Folder::with_scenario(CALLS));
    folder.run("--to tap=pcap:intended.pcap");
    let intended = frames(&folder, "out/intended.pcap");
    for (socket, via) in [("auto", "used AF_XDP"), ("packet", "used a packet socket")] {
        let (before, mut tap) = (link.received(), link.tap(&folder, intended.len() as u64));
        link.run(&folder, &format!("--fast --threads 1 --set socket={socket}")).expect(0).says(via);
        assert!(tap.wait().unwrap().success());
        assert_eq!(
            link.received() - before,
            Counts::of(&folder.json("out/summary.json"), "tap").sent
        );
        assert!(frames(&folder, "far.pcap") == intended, "{socket}");
    }
    let capture = Capture::new(&folder, "far.pcap");
    assert_eq!(capture.flawed_voip_frames(), Vec::<[String; 2]>::new());
    let sides = ["198.18.0.1", "198.19.0.1"].map(|ip| {
        capture.fields(&format!("ip.src == {ip}"), ["eth.src", "ip.ttl", "vlan.id"]).swap_remove(0)
    });
    assert_eq!(sides, [["02:00:00:00:00:aa", "9", "7"], ["02:00:c6:13:00:01", "64", "7"]]);
}

#[test]
fn workers_that_find_no_queue_left_use_packet_sockets() {
    let (link, folder) = (Veth::new(), Folder::with_scenario(CALLS));
    let ended = link.run(&folder, "--fast --agents 2 --threads 1").expect(0);
    ended.says("used AF_XDP").says("every queue of the device has a socket already");
    assert_eq!(link.received(), Counts::of(&folder.json("out/summary.json"), "tap").planned);
}

#[test]
fn an_interface_that_cannot_be_used_is_named_before_anything_is_sent() {
    let (link, folder) = (Veth::new(), Folder::with_scenario(CALLS));
    link.run(&folder, "--to tap=iface:nothing").expect(3).says("`nothing` does not exist");
    let unprivileged = "setpriv --bounding-set=-net_raw throng run scenario.yaml";
    Ended::from(link.at("near", &folder, unprivileged).output().unwrap())
        .expect(3)
        .says("CAP_NET_RAW");
    link.set("far", "down");
    link.run(&folder, "").expect(3).says("`near` has no carrier");
    link.set("near", "down");
    link.run(&folder, "").expect(3).says("`near` is down");
    assert_eq!(link.received(), 0);
}

#[test]
fn a_frame_over_the_mtu_fails_and_the_others_go() {
    let (link, folder) = (Veth::new(), Folder::with_scenario(CALLS));
    // RTP's packets have exactly 200 bytes; every SIP message is longer.
    link.set("near", "mtu 200");
    link.run(&folder, "--fast --threads 1")
        .expect(3)
        .says("does not fit the MTU of `near`, which is 200");
    let counts = Counts::of(&folder.json("out/summary.json"), "tap");
    assert_eq!((counts.sent, counts.failed, link.received()), (20 * 100, 20 * 7, 20 * 100));
}

#[test]
fn a_link_that_goes_down_mid_run_is_named_and_the_counts_stay_true() {
    for (socket, end) in [("xdp", "near"), ("xdp", "far"), ("packet", "near"), ("packet", "far")] {
        let (link, folder) = (Veth::new(), Folder::with_scenario(CALLS));
        let words = format!(
            "throng run scenario.yaml --out out --threads 1 --set length=1m --set socket={socket}"
        );
        let run = link.at("near", &folder, &words).stderr(Stdio::piped()).spawn().unwrap();
        wait_until("frames arrive", || link.received() > 0);
        link.set(end, "down");
        std::thread::sleep(std::time::Duration::from_millis(300));
        link.set(end, "up");
        let before = link.received();
        wait_until("frames arrive again", || link.received() > before + 100);
        signal(run.id(), Signal::INT);
        Ended::from(run.wait_with_output().unwrap()).expect(3).says("interface `near`");
        let counts = Counts::of(&folder.json("out/summary.json"), "tap");
        assert!(counts.failed > 0 && counts.sent == link.received(), "{socket} {end}: {counts:?}");
    }
}
