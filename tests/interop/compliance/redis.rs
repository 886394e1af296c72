//! Redis, which `redis-cli` asks for its keys.

use super::case::Case;
use super::server::{Server, store, write};
use super::suite::comply;
use crate::store_servers;
use crate::support::running::Running;
use crate::support::{Folder, free_port};

struct Redis(store_servers::Server);

impl Redis {
    /// Redis loses acknowledged writes when it is killed, unless it has an append-only file. Its
    /// access list lets the keys of every case be written, but for the one that is refused.
    fn start() -> Self {
        let allowed = Case::ALL.into_iter().filter(|case| *case != Case::Refusing);
        let patterns = String::from_iter(allowed.map(|case| format!(" ~{}*", case.prefix())));
        let settings =
            format!("appendonly yes\nuser default on nopass +@all %R~* ~_indices{patterns}");
        Self(store_servers::Server::redis(Folder::new(), free_port(), &settings))
    }
}

impl Server for Redis {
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
        store(&format!("redis://127.0.0.1:{port}"), case, "")
    }

    fn actions(&self, case: Case) -> String {
        write(case)
    }

    fn held(&self) -> String {
        self.0.redis_says("KEYS item-*")
    }
}

#[test]
fn redis_agrees_with_the_counts_in_every_case() {
    comply(Redis::start());
}
