//! `cassandra://HOST:PORT/KEYSPACE`. A record is a row of YCSB's table, whose key is `y_id`; a plain
//! value is a row of `key` and `value`. A scan goes in the order of the partitioner's tokens.

use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::TryStreamExt;
use rustc_hash::FxHashMap;
use scylla::client::PoolSize;
use scylla::client::execution_profile::ExecutionProfile;
use scylla::client::session::Session;
use scylla::client::session_builder::SessionBuilder;
use scylla::errors::{DbError, ExecutionError, RequestAttemptError};
use scylla::policies::host_filter::AllowListHostFilter;
use scylla::policies::retry::FallthroughRetryPolicy;
use scylla::statement::Consistency;
use scylla::statement::prepared::PreparedStatement;
use scylla::value::{CqlValue, Row};
use throng_contentmodels::Text;
use throng_contentmodels::units::SECOND;
use throng_datafactories::storage::{Layout, Op, Status};

use crate::options::Options;
use crate::store::{
    Abilities, Answer, Call, Inbound, Outbound, Store, StoreOptions, address, broken, database,
    found, hashed_position, quoted, refusal, unless_over, unreachable,
};
use crate::{BadTarget, Target, TargetError};

const CONSISTENCIES: [(&str, Consistency); 5] = [
    ("quorum", Consistency::Quorum),
    ("one", Consistency::One),
    ("all", Consistency::All),
    ("local_one", Consistency::LocalOne),
    ("local_quorum", Consistency::LocalQuorum),
];

pub(crate) fn parse(rest: &str) -> Result<Target, BadTarget> {
    Ok(Target::new(Cassandra::at(address::parse("cassandra://HOST:9042/ycsb", rest)?)))
}

database!(Cassandra);

struct CassandraOptions {
    table: String,
    consistency: Consistency,
    replication: usize,
    discovers: bool,
}

impl Cassandra {
    /// A server takes no message over 16 MiB by default. It counts a retention in whole seconds.
    const ABILITIES: Abilities = Abilities {
        keeps_retention: true,
        has_retention_per_field: true,
        early_expiry: SECOND,
        default_connections: 2,
        default_pipeline: 64,
        largest_value: 16 << 20,
        ..Abilities::DATABASE
    };

    fn settings(&self, options: &mut Options) -> Result<CassandraOptions, BadTarget> {
        let word = options.word("consistency", &CONSISTENCIES.map(|(name, _)| name))?;
        Ok(CassandraOptions {
            table: quoted(options.text("table").unwrap_or("throng")),
            consistency: CONSISTENCIES
                .into_iter()
                .find(|(name, _)| *name == word)
                .unwrap_or(CONSISTENCIES[0])
                .1,
            replication: options.count("replication", 1..=100)?.unwrap_or(1),
            discovers: options.flag("discover")?,
        })
    }

    async fn connect(
        self,
        settings: CassandraOptions,
        store_options: StoreOptions,
        layout: Layout,
        _: PathBuf,
    ) -> Result<Client, TargetError> {
        let profile =
            ExecutionProfile::builder().consistency(settings.consistency).request_timeout(None);
        let profile = profile.retry_policy(Arc::new(FallthroughRetryPolicy)).build().into_handle();
        let connections = PoolSize::PerHost(
            NonZeroUsize::new(store_options.connections).unwrap_or(NonZeroUsize::MIN),
        );
        let mut builder =
            SessionBuilder::new().known_nodes(&self.address.servers).pool_size(connections);
        builder =
            builder.default_execution_profile_handle(profile).fetch_full_schema_metadata(false);
        if let Some((user, password)) = &self.address.credentials {
            builder = builder.user(user, password);
        }
        if !settings.discovers {
            builder = builder.host_filter(Arc::new(
                AllowListHostFilter::new(&self.address.servers).map_err(unreachable)?,
            ));
        }
        let (key, kind, columns) = match layout.fields.is_empty() {
            true => ("key", "blob", vec![quoted("value")]),
            false => ("y_id", "varchar", layout.fields.iter().map(|name| quoted(name)).collect()),
        };
        let (session, keyspace) =
            (Box::pin(builder.build()).await.map_err(unreachable)?, quoted(&self.address.name));
        let table = format!("{keyspace}.{}", settings.table);
        if session.query_unpaged(format!("SELECT {key} FROM {table} LIMIT 1"), ()).await.is_err() {
            let replication = format!(
                "{{'class': 'SimpleStrategy', 'replication_factor': {}}}",
                settings.replication
            );
            let typed =
                Vec::from_iter(columns.iter().map(|name| format!("{name} {kind}"))).join(", ");
            for making in [
                format!(
                    "CREATE KEYSPACE IF NOT EXISTS {keyspace} WITH replication = {replication}"
                ),
                format!("CREATE TABLE IF NOT EXISTS {table} ({key} varchar PRIMARY KEY, {typed})"),
            ] {
                session.query_unpaged(making, ()).await.map_err(failure)?;
            }
        }
        let statements = RefCell::default();
        let mut client =
            Client { session, table, key, columns, layout, statements, token_source: None };
        let read = client.prepared(Op::Read, None).await?;
        if client.layout.is_scanned && client.has_default_partitioner().await? {
            client.token_source = Some(read);
        }
        Ok(client)
    }
}

struct Client {
    session: Session,
    table: String,
    key: &'static str,
    columns: Vec<String>,
    layout: Layout,
    statements: RefCell<FxHashMap<(u8, Option<u16>), PreparedStatement>>,
    /// A statement that takes a key alone, by which the driver computes the key's token.
    token_source: Option<PreparedStatement>,
}

fn failure(error: ExecutionError) -> TargetError {
    match &error {
        ExecutionError::LastAttemptError(RequestAttemptError::DbError(answer, message)) => {
            match answer {
                DbError::WriteTimeout { .. } | DbError::ReadTimeout { .. } => {
                    broken(message).of_kind("timeout")
                }
                _ => refusal(message),
            }
        }
        ExecutionError::LastAttemptError(cause) => broken(cause),
        _ => unreachable(error),
    }
}

impl Client {
    async fn prepared(&self, op: Op, field: Option<u16>) -> Result<PreparedStatement, TargetError> {
        if let Some(statement) = self.statements.borrow().get(&(op as u8, field)) {
            return Ok(statement.clone());
        }
        let (Self { table, key, .. }, columns) = (self, &self.columns[self.layout.selected(field)]);
        let (names, marks) = (columns.join(", "), ", ?".repeat(columns.len()));
        let text = match op {
            Op::Read => format!("SELECT {key}, {names} FROM {table} WHERE {key} = ?"),
            Op::Scan => {
                format!("SELECT {key}, {names} FROM {table} WHERE token({key}) >= token(?) LIMIT ?")
            }
            Op::Delete => format!("DELETE FROM {table} WHERE {key} = ?"),
            _ if self.layout.has_retention => {
                format!("INSERT INTO {table} ({key}, {names}) VALUES (?{marks}) USING TTL ?")
            }
            _ => format!("INSERT INTO {table} ({key}, {names}) VALUES (?{marks})"),
        };
        let statement = Box::pin(self.session.prepare(text)).await.map_err(unreachable)?;
        self.statements.borrow_mut().insert((op as u8, field), statement.clone());
        Ok(statement)
    }

    /// The driver computes the tokens of no other.
    async fn has_default_partitioner(&self) -> Result<bool, TargetError> {
        let asking = self.session.query_unpaged("SELECT partitioner FROM system.local", ());
        let rows = asking.await.map_err(failure)?.into_rows_result().map_err(refusal)?;
        let (name,) = rows.first_row::<(String,)>().map_err(refusal)?;
        Ok(name.ends_with("Murmur3Partitioner"))
    }

    fn give(&self, row: &Row, wanted: Option<u16>, into: &mut Inbound) {
        for (field, cell) in self.layout.selected(wanted).zip(row.columns.iter().skip(1)) {
            match cell {
                Some(CqlValue::Text(text)) => into.take(field, text.as_bytes()),
                Some(CqlValue::Blob(bytes)) => into.take(field, bytes),
                _ => {}
            }
        }
    }

    async fn execute(&self, op: Op, field: Option<u16>, values: Vec<CqlValue>) -> Answer {
        let statement = self.prepared(op, field).await?;
        self.session.execute_unpaged(&statement, values).await.map(|_| Status::Ok).map_err(failure)
    }
}

impl Store for Client {
    async fn read(&self, Call { request, .. }: Call<'_>, into: &mut Inbound<'_>) -> Answer {
        let statement = self.prepared(Op::Read, request.read).await?;
        let answer =
            self.session.execute_unpaged(&statement, (&*request.key,)).await.map_err(failure)?;
        let row = answer
            .into_rows_result()
            .map_err(refusal)?
            .maybe_first_row::<Row>()
            .map_err(refusal)?;
        row.iter().for_each(|row| self.give(row, request.read, into));
        Ok(found(row.is_some()))
    }

    async fn write(&self, Call { request, .. }: Call<'_>, from: &mut Outbound<'_>) -> Answer {
        if request.data.is_empty() {
            return Err(TargetError::new(
                "Cassandra changes a retention only with its value",
                "give the update a `size` or `value`",
            ));
        }
        let mut values = vec![CqlValue::Text(request.key.to_string())];
        values.extend(from.whole().into_iter().map(
            |(_, bytes)| match self.layout.fields.is_empty() {
                true => CqlValue::Blob(bytes),
                false => CqlValue::Text(String::from_utf8_lossy(&bytes).into_owned()),
            },
        ));
        let seconds = request
            .retention
            .map_or(0, |nanos| (nanos as u64).div_ceil(SECOND as u64).min(i32::MAX as u64));
        values.extend(self.layout.has_retention.then_some(CqlValue::Int(seconds as i32)));
        self.execute(Op::Write, request.written, values).await
    }

    async fn delete(&self, call: Call<'_>) -> Answer {
        self.execute(Op::Delete, None, vec![CqlValue::Text(call.request.key.to_string())]).await
    }

    async fn scan(&self, Call { request, .. }: Call<'_>, into: &mut Inbound<'_>) -> Answer {
        let statement = self.prepared(Op::Scan, request.read).await?;
        let pages =
            self.session.execute_iter(statement, (&*request.key, request.length as i32)).await;
        let mut rows = pages.map_err(broken)?.rows_stream::<Row>().map_err(refusal)?;
        while let Some(row) = rows.try_next().await.map_err(broken)? {
            into.begin(row.columns[0].as_ref().and_then(CqlValue::as_text).map_or("", |key| key));
            self.give(&row, request.read, into);
        }
        Ok(Status::Ok)
    }

    /// A read of the empty key.
    async fn provoke(&self, _: Call<'_>) -> Answer {
        self.execute(Op::Read, None, vec![CqlValue::Text(String::new())]).await
    }

    async fn is_empty(&self) -> Result<bool, TargetError> {
        let first = self
            .session
            .query_unpaged(format!("SELECT {} FROM {} LIMIT 1", self.key, self.table), ())
            .await;
        Ok(first.map_err(failure)?.into_rows_result().map_err(refusal)?.rows_num() == 0)
    }

    async fn keys(&self, limit: usize) -> Result<Option<Vec<Text>>, TargetError> {
        let listing = format!("SELECT {} FROM {} LIMIT {}", self.key, self.table, limit + 1);
        let pages = self.session.query_iter(listing, ()).await.map_err(broken)?;
        let rows = pages.rows_stream::<(String,)>().map_err(refusal)?;
        let keys = rows.map_ok(|(key,)| Text::from(key)).try_collect().await.map_err(broken)?;
        Ok(unless_over(limit, keys))
    }

    fn insert_replaces(&self) -> bool {
        true
    }

    fn scan_position(&self, key: &str) -> Option<Vec<u8>> {
        let token = self.token_source.as_ref()?.calculate_token(&(key,)).ok()??;
        Some(hashed_position(token.value(), key))
    }
}
