//! SIP, with SIPp. An item is a whole call, which SIPp logs when its BYE comes.

use std::fs;
use std::process::Command;

use super::case::Case;
use super::relay::Relay;
use super::server::Server;
use super::suite::comply;
use crate::sipp::{receive, respond};
use crate::support::Folder;
use crate::support::running::{Running, wait_until};
use crate::support::sip::socket;

struct Sipp {
    process: Running,
    port: u16,
    folder: Folder,
}

/// SIPp is busy for the callees of the refusing case, and answers all others.
fn scenario() -> String {
    let media = "v=0\no=- 1 1 IN IP4 [local_ip]\ns=-\nc=IN IP4 [media_ip]\nt=0 0\n\
                 m=audio [media_port] RTP/AVP 0";
    let steps = [
        r#"<recv request="INVITE"><action>
           <ereg regexp="item-[a-z]*-[0-9]*" search_in="hdr" header="To:" assign_to="item"/>
           <ereg regexp="refusing" search_in="hdr" header="To:" assign_to="busy"/>
           </action></recv><nop test="busy" next="busy"/>"#,
        &respond("200 OK", "", media),
        r#"<recv request="ACK" optional="true"/>"#,
        r#"<recv request="BYE"><action><log message="[$item]"/></action></recv>"#,
        &respond("200 OK", "", ""),
        r#"<nop next="end"/><label id="busy"/>"#,
        &respond("486 Busy Here", "", ""),
        &receive("ACK"),
        // The call is remembered for a while, so that a repeated BYE is answered again.
        r#"<label id="end"/><timewait milliseconds="4000"/>"#,
    ];
    format!(
        "<?xml version=\"1.0\"?>\n<scenario name=\"items\">\n{}\n</scenario>\n",
        steps.join("\n")
    )
}

fn launch(folder: &Folder, port: u16) -> Running {
    let media_port = socket("127.0.0.1").1;
    let line = format!(
        "exec sipp -sf uas.xml -i 127.0.0.1 -ci 127.0.0.1 -mi 127.0.0.1 -p {port} -mp {media_port} \
         -nostdin -trace_logs -default_behaviors none >/dev/null"
    );
    let mut command = Command::new("sh");
    command.args(["-c", &line]).current_dir(folder.path(""));
    let mut process = Running::spawn(command, folder.path("sipp.txt"));
    wait_until("SIPp listens", || {
        assert!(process.child.try_wait().unwrap().is_none(), "{}", process.log());
        fs::read_to_string("/proc/net/udp").unwrap().contains(&format!(" 0100007F:{port:04X} "))
    });
    process
}

impl Sipp {
    fn start() -> Self {
        let folder = Folder::new();
        let port = socket("127.0.0.1").1;
        folder.write("uas.xml", scenario());
        Self { process: launch(&folder, port), port, folder }
    }
}

impl Server for Sipp {
    fn process(&self) -> &Running {
        &self.process
    }

    fn port(&self) -> u16 {
        self.port
    }

    fn restart(&mut self) {
        self.process.wait();
        self.process = launch(&self.folder, self.port);
    }

    /// A request times out after 64 times `t1`.
    fn output(&self, case: Case, port: u16) -> String {
        let t1 = case.timeout().as_millis() / 64;
        format!("to: 'sip://127.0.0.1:{port}', options: {{ t1: {t1}ms }}")
    }

    fn actions(&self, case: Case) -> String {
        format!(
            "call: {{ output: target, caller: {{ user: ann, ip: 198.18.0.1 }}, \
             callee: {{ user: {}, ip: 198.18.0.2 }}, length: 200ms }}",
            case.item()
        )
    }

    /// Each process of SIPp has a log of its own.
    fn held(&self) -> String {
        let files = fs::read_dir(self.folder.path("")).unwrap().map(|file| file.unwrap().path());
        let logs = files.filter(|path| path.to_string_lossy().ends_with("_logs.log"));
        logs.map(|path| fs::read_to_string(path).unwrap()).collect()
    }

    fn relay(&self, _: Case) -> Relay {
        Relay::udp(self.port)
    }
}

#[test]
fn sipp_agrees_with_the_counts_in_every_case() {
    comply(Sipp::start());
}
