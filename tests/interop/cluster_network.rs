//! A coordinator and three agents, each in its own network namespace, with mutual TLS.

use std::process::Command;
use std::time::Duration;

use serde_json::Value;

use crate::namespaces::Namespace;
use crate::support::cluster::{counting, whole_but_for_gaps};
use crate::support::pki::{TOKEN, issue};
use crate::support::running::{Running, wait_until};
use crate::support::{Counts, Ended, Folder, shared};

const URL: &str = "https://198.18.0.1:7070";

struct Site {
    processes: Vec<Running>,
    /// The coordinator's, with a bridge.
    hub: Namespace,
    hosts: [Namespace; 3],
    folder: Folder,
}

impl Site {
    fn new(folder: Folder, lease: &str) -> Self {
        let (hub, hosts) = (Namespace::new(), [(); 3].map(|()| Namespace::new()));
        hub.run("ip link set lo up");
        hub.run("ip link add lan up type bridge");
        hub.run("ip address add 198.18.0.1/24 dev lan");
        for (number, host) in hosts.iter().enumerate() {
            hub.link(&format!("port{number}"), host, "wire");
            hub.run(&format!("ip link set port{number} master lan up"));
            host.run(&format!("ip address add 198.18.0.1{number}/24 dev wire"));
            host.run("ip link set wire up");
        }
        issue(&folder, "our", "198.18.0.1");
        let mut site = Self { processes: Vec::new(), hub, hosts, folder };
        let serve = format!(
            "coordinator --listen 198.18.0.1:7070 --data data --lease {lease} \
             --tls-cert our-server.pem --tls-key our-server.key --client-ca our-ca.pem"
        );
        site.processes.push(site.spawn(&site.hub, "coordinator", &serve));
        for number in 0..3 {
            let join = format!("agent --name a{number} --threads 1");
            site.processes.push(site.spawn(&site.hosts[number], &format!("a{number}"), &join));
        }
        site.throng("agents --wait-for 3").expect(0);
        site
    }

    fn command(&self, place: &Namespace, arguments: &str) -> Command {
        let mut command = place.at(&self.folder, &format!("throng {arguments}"));
        command.envs([
            ("THRONG_COORDINATOR", URL),
            ("THRONG_TOKEN", TOKEN),
            ("THRONG_TLS_CA", "our-ca.pem"),
            ("THRONG_TLS_CERT", "our-client.pem"),
            ("THRONG_TLS_KEY", "our-client.key"),
        ]);
        command
    }

    fn spawn(&self, place: &Namespace, log: &str, arguments: &str) -> Running {
        Running::spawn(self.command(place, arguments), self.folder.path(&format!("{log}.log")))
    }

    fn throng(&self, arguments: &str) -> Ended {
        self.command(&self.hub, arguments).output().unwrap().into()
    }

    /// Runs the scenario, with `a1` cut off in both directions for a while. Gives the summary.
    fn run_through_partition(&self, length: Duration) -> Value {
        let submit = format!("run scenario.yaml --out out --coordinator {URL}");
        let mut client = self.spawn(&self.hub, "client", &submit);
        self.processes[2].wait_for("starting");
        std::thread::sleep(Duration::from_millis(1500));
        self.hosts[1].run("nft add table inet cut");
        for hook in ["input", "output"] {
            let chain = format!("{{ type filter hook {hook} priority 0 ; policy drop ; }}");
            self.hosts[1].run(&format!("nft add chain inet cut {hook} {chain}"));
        }
        std::thread::sleep(length);
        self.hosts[1].run("nft delete table inet cut");
        client.wait();
        self.folder.json("out/summary.json")
    }
}

#[test]
fn the_call_centre_gives_the_bytes_of_a_local_run() {
    let scenario = std::fs::read_to_string(shared("scenarios/call-centre.yaml")).unwrap();
    let site = Site::new(Folder::with_scenario(&scenario), "10s");
    site.folder.throng("run scenario.yaml --fast --out local --threads 1").expect(0);
    site.throng(&format!("run scenario.yaml --fast --out out --coordinator {URL}")).expect(0);
    for name in ["calls.pcap", "calls.jsonl"] {
        let [local, out] = ["local", "out"].map(|run| site.folder.bytes(&format!("{run}/{name}")));
        assert!(local.len() > 1000 && local == out, "{name}");
    }
    let summary = site.folder.json("out/summary.json");
    assert!((0..3).all(|agent| summary["agents"][agent]["sent"].as_u64() > Some(1000)));
}

#[test]
fn a_partition_within_the_lease_loses_nothing() {
    let site = Site::new(Folder::with_scenario(&counting("null:", 8)), "10s");
    let summary = site.run_through_partition(Duration::from_secs(3));
    assert!(summary["gaps"][0].is_null(), "{summary}");
    assert_eq!(Counts::of(&summary, "feed").sent, 800);
    assert_eq!(site.folder.lines("out/kept.jsonl"), Vec::from_iter(0..800));
}

#[test]
fn a_longer_partition_leaves_a_gap_and_the_agent_comes_back() {
    let site = Site::new(Folder::with_scenario(&counting("null:", 12)), "3s");
    let summary = site.run_through_partition(Duration::from_secs(5));
    assert_eq!([&summary["status"], &summary["gaps"][0]["agent"]], ["degraded", "a1"]);
    assert!(summary["gaps"][0]["to"].as_f64().unwrap() < 8.0, "{summary}");
    let (kept, counts) = (site.folder.lines("out/kept.jsonl"), Counts::of(&summary, "kept"));
    // What it made while it was cut off is known from the counts that it has brought back.
    assert!(counts.sent == kept.len() as u64 && counts.unsent > 0, "{counts:?}");
    assert_eq!((counts.planned, counts.unknown), (1200, 0));
    whole_but_for_gaps(kept, 12, &summary);
    wait_until("it has joined again", || site.throng("agents").stdout.contains("a1"));
    site.throng(&format!("run scenario.yaml --fast --agents 3 --coordinator {URL}")).expect(0);
}
