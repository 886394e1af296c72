//! S3, with SeaweedFS, whose bucket `curl` lists.

use std::process::Command;

use super::case::Case;
use super::server::{Server, store, write};
use super::suite::comply;
use crate::store_servers;
use crate::support::running::Running;
use crate::tshark::output_of;

struct SeaweedFs(store_servers::Server);

impl Server for SeaweedFs {
    fn process(&self) -> &Running {
        &self.0.process
    }

    fn port(&self) -> u16 {
        self.0.port
    }

    fn restart(&mut self) {
        self.0.restart();
    }

    fn output(&self, case: Case, port: u16) -> String {
        let user = if case == Case::Refusing { "reader" } else { "ann" };
        store(&format!("s3://{user}:sesame@127.0.0.1:{port}/bucket/items"), case, "")
    }

    fn actions(&self, case: Case) -> String {
        write(case)
    }

    fn held(&self) -> String {
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--show-error", "--fail", "--noproxy", "*", "--max-time", "60"]);
        curl.args(["--retry", "20", "--retry-delay", "1", "--retry-all-errors"]);
        curl.args(["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", "ann:sesame"]);
        curl.arg(format!("http://127.0.0.1:{}/bucket?max-keys=10000", self.port()));
        let listing = String::from_utf8(output_of(&mut curl)).unwrap();
        assert!(listing.contains("<IsTruncated>false<"), "{listing}");
        listing
    }
}

#[test]
fn seaweedfs_agrees_with_the_counts_in_every_case() {
    comply(SeaweedFs(store_servers::Server::s3()));
}
