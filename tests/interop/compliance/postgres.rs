//! PostgreSQL, which `psql` asks for its keys.

use super::case::Case;
use super::server::{Server, store, write};
use super::suite::comply;
use crate::store_servers;
use crate::support::Folder;
use crate::support::running::Running;

struct Postgres(store_servers::Server);

impl Postgres {
    fn start() -> Self {
        let server = store_servers::Server::postgres(Folder::new());
        server.postgres_says(&format!(
            "CREATE TABLE throng (key TEXT COLLATE \"C\" PRIMARY KEY CHECK (key NOT LIKE '{}%'), value BYTEA)",
            Case::Refusing.prefix()
        ));
        Self(server)
    }
}

impl Server for Postgres {
    fn process(&self) -> &Running {
        &self.0.process
    }

    fn port(&self) -> u16 {
        self.0.port
    }

    fn restart(&mut self) {
        self.0.restart();
        self.0.process.wait_for("ready to accept connections");
    }

    fn output(&self, case: Case, port: u16) -> String {
        store(
            &format!("postgres://postgres:sesame@127.0.0.1:{port}/postgres"),
            case,
            "connections: 2",
        )
    }

    fn actions(&self, case: Case) -> String {
        write(case)
    }

    fn held(&self) -> String {
        self.0.postgres_says("SELECT key FROM throng")
    }
}

#[test]
fn postgres_agrees_with_the_counts_in_every_case() {
    comply(Postgres::start());
}
