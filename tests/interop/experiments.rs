//! Experiments with real servers and monitors, and statistics against certified values.

use std::process::Command;

use serde_json::Value;

use crate::store_servers::Server;
use crate::support::warehouse::Stored;
use crate::support::{Folder, free_port, shared};
use crate::tshark::output_of;

#[test]
fn anova_matches_the_values_that_nist_certifies() {
    for name in ["SiRstv", "SmLs01"] {
        let text = std::fs::read_to_string(shared(&format!("data/anova/{name}.dat"))).unwrap();
        let rows = text
            .lines()
            .skip(60)
            .map(|row| Vec::from_iter(row.split_whitespace()).join(",") + "\n");
        let folder = Folder::new();
        folder.write("t.csv", format!("group,value\n{}", String::from_iter(rows)));
        let found = folder.throng("analyze anova t.csv --json").expect(0).stdout;
        let found: Value = serde_json::from_str(&found).unwrap();
        let certified = |source: &str, column: usize| {
            let row = text.lines().find(|line| line.starts_with(source)).unwrap();
            row.split_whitespace().nth(column).unwrap().parse::<f64>().unwrap()
        };
        for (key, value) in [
            ("f", certified("Between", 5)),
            ("df_between", certified("Between", 2)),
            ("df_within", certified("Within", 2)),
        ] {
            assert!(
                (found[key].as_f64().unwrap() / value - 1.0).abs() < 1e-10,
                "{name} {key}: {found}"
            );
        }
    }
}

/// The example of that name as `matrices/e.yaml`, on a port of its own and with `more` keys.
pub fn matrices(folder: &Folder, name: &str, more: &str) {
    folder.throng("init matrices").expect(0);
    let text = folder.text(&format!("matrices/{name}.yaml"));
    folder.write("matrices/e.yaml", text.replace("7391", &free_port().to_string()) + more);
}

#[test]
fn when_alone_work_that_grows_with_the_workers_is_equivalent_and_data_is_not() {
    std::thread::scope(|scope| {
        for (name, status, verdict) in [("work", 0, "equivalent"), ("data", 1, "not_equivalent")] {
            scope.spawn(move || {
                let folder = Folder::new();
                matrices(&folder, name, "repetitions: 5\n");
                let ended = folder.throng("experiment matrices/e.yaml --out out");
                assert_eq!(ended.status, Some(status), "{}{}", ended.stderr, ended.stdout);
                assert_eq!(
                    folder.json("out/findings.json")["analyses"][0]["equivalence"]["verdict"],
                    verdict
                );
            });
        }
    });
}

fn sshd() -> Server {
    let (folder, port) = (Folder::new(), free_port());
    for key in ["host", "user"] {
        output_of(
            Command::new("ssh-keygen")
                .args(["-q", "-t", "ed25519", "-N", "", "-f"])
                .arg(folder.path(key)),
        );
    }
    folder.write("known_hosts", format!("[127.0.0.1]:{port} {}", folder.text("host.pub")));
    let here = folder.path("").display().to_string();
    folder.write(
        "sshd.conf",
        format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {here}/host\nAuthorizedKeysFile {here}/user.pub\n\
             PidFile none\nStrictModes no\nPasswordAuthentication no\nUsePAM yes\n"
        ),
    );
    // As root, sshd needs this folder, which its service would have made.
    let _ = std::fs::create_dir("/run/sshd");
    Server::launch(folder, "ssh", port, &format!("/usr/sbin/sshd -D -e -f {here}/sshd.conf"))
}

#[test]
fn one_flag_moves_the_service_and_its_monitor_to_a_real_sshd() {
    let (server, stored) = (sshd(), Stored::sqlite());
    let (folder, keys) = (&stored.folder, server.folder.path("").display().to_string());
    matrices(folder, "speedup", "repetitions: 1\nduration: 3s\nmonitors: { cpu: sar -u 1 }\n");
    let deploy = format!(
        "deploy:\n  ssh: [-F, none, -i, {keys}/user, -oUserKnownHostsFile={keys}/known_hosts]\n  \
         setup: 'echo \"$SSH_CONNECTION\" \"$FACTOR_WORD\"; pwd'\n"
    );
    let text = folder.text("matrices/e.yaml").replace("deploy:\n", &deploy);
    folder.write(
        "matrices/e.yaml",
        text.replace("{ from: 1, to: 5 }", "[1, 4]\n  word: $(echo 'a  b')"),
    );
    stored.throng("experiment matrices/e.yaml --out out --platform", &[&server.url]).expect(0);

    let log = folder.text("out/setup.log");
    let (connection, far_folder) = log.split_once('\n').unwrap();
    assert!(connection.ends_with(&format!(" {} $(echo 'a  b')", server.port)), "{log}");
    assert!(far_folder.contains("throng-") && !std::path::Path::new(far_folder.trim()).exists());
    let speedup = &folder.json("out/findings.json")["analyses"][0]["levels"][1]["speedup"];
    assert!(speedup["value"].as_f64().unwrap() > 2.0, "{speedup}");
    let monitored =
        "SELECT count(DISTINCT run) FROM samples JOIN trials USING (run) WHERE metric = '%idle'";
    assert_eq!(stored.number(monitored), 2.0);
}
