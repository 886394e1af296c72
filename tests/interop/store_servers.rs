//! Real databases, each on loopback with its data in a folder of the test's.

use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::kafka_broker::FLINK_EXAMPLE;
use crate::support::running::{Running, wait_until};
use crate::support::{Folder, free_port};
use crate::tshark::output_of;

pub struct Server {
    pub process: Running,
    pub port: u16,
    pub url: String,
    pub folder: Folder,
    /// The command that starts it.
    pub line: String,
}

/// A program and its arguments, which are split at white space.
fn command(folder: &Folder, line: &str) -> Command {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    command.args(words).current_dir(folder.path(""));
    command
}

pub fn class_path(profile: &str) -> String {
    let pom = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/interop/pom.xml");
    String::from_utf8(output_of(
        Command::new(format!("{FLINK_EXAMPLE}/classpath")).args([profile, pom]),
    ))
    .unwrap()
}

/// The program's log goes to a file, since nobody reads its standard output.
fn spawn(folder: &Folder, port: u16, line: &str) -> Running {
    let mut shell = Command::new("sh");
    shell
        .args(["-c", "exec \"$@\" >&2", "sh"])
        .args(line.split_whitespace())
        .current_dir(folder.path(""));
    let mut process = Running::spawn(shell, folder.path("server.log"));
    wait_until("the server listens", || {
        assert!(process.child.try_wait().unwrap().is_none(), "{}", process.log());
        TcpStream::connect(("127.0.0.1", port)).is_ok()
    });
    process
}

impl Server {
    pub fn launch(folder: Folder, scheme: &str, port: u16, line: &str) -> Self {
        let process = spawn(&folder, port, line);
        let url = format!("{scheme}://127.0.0.1:{port}");
        Self { process, port, url, folder, line: line.into() }
    }

    /// Waits until it has ended, and starts it again with the same port and data.
    pub fn restart(&mut self) {
        self.process.wait();
        self.process = spawn(&self.folder, self.port, &self.line);
    }

    /// It has no persistence.
    pub fn redis(folder: Folder, port: u16, settings: &str) -> Self {
        folder.write("redis.conf", format!("bind 127.0.0.1\nport {port}\nsave \"\"\n{settings}"));
        Self::launch(folder, "redis", port, "redis-server ./redis.conf")
    }

    /// `folder` may hold `our-server.pem` and its key, which turn TLS on.
    pub fn postgres(folder: Folder) -> Self {
        Self::postgres_with(folder, "", "")
    }

    /// A server whose messages, and the names of their severities, are in German.
    pub fn german_postgres(folder: Folder) -> Self {
        output_of(&mut command(&folder, "localedef -i de_DE -f UTF-8 ./de_DE.UTF-8"));
        let environment = format!("LOCPATH={}", folder.path("").display());
        Self::postgres_with(folder, &environment, "-c lc_messages=de_DE.UTF-8")
    }

    fn postgres_with(folder: Folder, environment: &str, more_settings: &str) -> Self {
        let (port, programs) =
            (free_port(), std::fs::read_dir("/usr/lib/postgresql").unwrap().next());
        let mut run = format!("{}/bin", programs.unwrap().unwrap().path().display());
        folder.write("password", "sesame");
        let mut settings = format!("-p {port} -h 127.0.0.1 -k . -F {more_settings}");
        if folder.path("our-server.key").exists() {
            std::fs::set_permissions(
                folder.path("our-server.key"),
                PermissionsExt::from_mode(0o600),
            )
            .unwrap();
            settings += " -l -c ssl_cert_file=../our-server.pem -c ssl_key_file=../our-server.key";
        }
        if rustix::process::geteuid().is_root() {
            output_of(&mut command(&folder, "chown -R postgres ."));
            run = format!("setpriv --reuid=postgres --regid=postgres --clear-groups {run}");
        }
        output_of(&mut command(
            &folder,
            &format!("{run}/initdb -N -E UTF8 -U postgres -A scram-sha-256 --pwfile=password data"),
        ));
        let mut server = Self::launch(
            folder,
            "postgres",
            port,
            &format!("env {environment} {run}/postgres -D data {settings}"),
        );
        wait_until("the server accepts connections", || {
            let probe = format!("pg_isready -q -h 127.0.0.1 -p {port}");
            command(&server.folder, &probe).status().unwrap().success()
        });
        server.url = format!("postgres://postgres:sesame@127.0.0.1:{port}/postgres");
        server
    }

    pub fn mongodb(folder: Folder, settings: &str) -> Self {
        let port = free_port();
        Self::launch(
            folder,
            "mongodb",
            port,
            &format!(
                "mongod --dbpath . --bind_ip 127.0.0.1 --port {port} --nounixsocket --wiredTigerCacheSizeGB 0.5 {settings}"
            ),
        )
    }

    /// `commit_log` has the settings that say when the commit log is written.
    pub fn cassandra(commit_log: &str) -> Self {
        let (folder, [port, storage]) = (Folder::new(), [(); 2].map(|()| free_port()));
        folder.write("cassandra.yaml", format!(
            "partitioner: org.apache.cassandra.dht.Murmur3Partitioner\nendpoint_snitch: SimpleSnitch\nnum_tokens: 1\n\
             {commit_log}\nlisten_address: 127.0.0.1\nrpc_address: 127.0.0.1\n\
             storage_port: {storage}\nnative_transport_port: {port}\nwrite_request_timeout: 10s\nread_request_timeout: 10s\n\
             seed_provider: [{{ class_name: org.apache.cassandra.locator.SimpleSeedProvider, parameters: [{{ seeds: '127.0.0.1:{storage}' }}] }}]\n"
        ));
        folder.write("logback.xml", "<configuration><appender name='all' class='ch.qos.logback.core.ConsoleAppender'><encoder><pattern>%m%n</pattern></encoder></appender><root level='WARN'><appender-ref ref='all'/></root></configuration>");
        let jars = class_path("cassandra");
        let agent = jars.split(':').find(|jar| jar.contains("/jamm-")).unwrap();
        let packages = "sun.nio.ch jdk.internal.misc jdk.internal.ref java.io java.nio java.lang java.lang.reflect java.util java.util.concurrent java.util.concurrent.atomic";
        let opens = String::from_iter(
            packages.split(' ').map(|name| format!(" --add-opens java.base/{name}=ALL-UNNAMED")),
        );
        let line = format!(
            "java -Xms1g -Xmx1g -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -javaagent:{agent}{opens} -cp {jars} -Dlogback.configurationFile=logback.xml \
             -Dcassandra-foreground=yes -Dcassandra.storagedir=. -Dcassandra.config=file://{} -Dcassandra.skip_wait_for_gossip_to_settle=0 \
             -Dcassandra.ring_delay_ms=0 org.apache.cassandra.service.CassandraDaemon",
            folder.path("cassandra.yaml").display()
        );
        Self::launch(folder, "cassandra", port, &line)
    }

    /// SeaweedFS, with the bucket `bucket` and the keys `ann` and `reader`, whose secret is `sesame`.
    pub fn s3() -> Self {
        let (folder, port) = (Folder::new(), free_port());
        folder.write("s3.json", r#"{"identities": [{"name": "ann", "credentials": [{"accessKey": "ann", "secretKey": "sesame"}], "actions": ["Admin", "Read", "Write", "List"]}, {"name": "reader", "credentials": [{"accessKey": "reader", "secretKey": "sesame"}], "actions": ["Read", "List"]}]}"#);
        let [master, master_grpc] = [(); 2].map(|()| free_port());
        let others =
            ["volume.port", "volume.port.grpc", "filer.port", "filer.port.grpc", "s3.port.grpc"];
        let line = format!(
            "weed server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.port={master} -master.port.grpc={master_grpc} -volume.max=100 \
             -master.volumeSizeLimitMB=1000 -master.telemetry=false -s3 -s3.port={port} -s3.port.iceberg=0 -s3.config=s3.json{}",
            String::from_iter(others.map(|name| format!(" -{name}={}", free_port())))
        );
        let mut server = Self::launch(folder, "s3", port, &line);
        let making = format!(
            "curl --silent --fail --noproxy * --aws-sigv4 aws:amz:us-east-1:s3 --user ann:sesame -X PUT http://127.0.0.1:{port}/bucket"
        );
        wait_until("the bucket is made", || {
            command(&server.folder, &making).status().unwrap().success()
        });
        // For its first seconds it makes no room for data, and writes hang.
        for _ in 0..8 {
            output_of(&mut command(
                &server.folder,
                &format!(
                    "{making}/first -H x-amz-content-sha256:UNSIGNED-PAYLOAD --data-binary @s3.json"
                ),
            ));
        }
        server.url = format!("s3://ann:sesame@127.0.0.1:{port}/bucket/some/prefix");
        server
    }

    pub fn redis_says(&self, words: &str) -> String {
        let line = format!("redis-cli -p {} {words}", self.port);
        String::from_utf8(output_of(&mut command(&self.folder, &line))).unwrap().trim().into()
    }

    pub fn postgres_says(&self, query: &str) -> String {
        String::from_utf8(output_of(Command::new("psql").args(["-XAtc", query, &self.url])))
            .unwrap()
            .trim()
            .into()
    }
}
