//! `mongodb://HOST:PORT/DATABASE`. As in YCSB, `_id` is the key and each field is binary.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use futures_util::TryStreamExt;
use mongodb::bson::spec::BinarySubtype;
use mongodb::bson::{Binary, DateTime, Document, RawDocumentBuf, doc};
use mongodb::error::{Error, ErrorKind, WriteFailure};
use mongodb::event::EventHandler;
use mongodb::event::cmap::CmapEvent;
use mongodb::options::{
    Acknowledgment, ClientOptions, Credential, IndexOptions, ServerAddress, TlsOptions,
    WriteConcern,
};
use mongodb::{Collection, IndexModel};
use throng_contentmodels::Text;
use throng_contentmodels::units::SECOND;
use throng_datafactories::storage::{Layout, Op, Status};

use crate::net::tls::Tls;
use crate::options::Options;
use crate::store::{
    Abilities, Answer, Call, Inbound, Outbound, Store, StoreOptions, address, broken, database,
    found, refusal, unreachable,
};
use crate::{BadTarget, Target, TargetError};

const DUPLICATE_KEY: i32 = 11000;
const EXPIRES: &str = "throng_expires";
const IMPORTANCE: &str = "throng_importance";
/// The fields of a document that hold no value.
const OWN_FIELDS: [&str; 3] = ["_id", EXPIRES, IMPORTANCE];
const FIND_SERVER: Duration = Duration::from_secs(3);

pub(crate) fn parse(rest: &str) -> Result<Target, BadTarget> {
    Ok(Target::new(Mongo::at(address::parse("mongodb://HOST:27017/ycsb", rest)?)))
}

database!(Mongo);

impl Mongo {
    /// A connection carries one command at a time, and a document has at most 16 MiB. A value
    /// expires at a time from the agent's wall clock, which the server's may be ahead of.
    const ABILITIES: Abilities = Abilities {
        keeps_retention: true,
        early_expiry: SECOND,
        keeps_importance: true,
        default_connections: 32,
        default_pipeline: 1,
        largest_value: 16 << 20,
        ..Abilities::DATABASE
    };

    fn settings(
        &self,
        options: &mut Options,
    ) -> Result<(ClientOptions, Option<Tls>, String), BadTarget> {
        let (mut client, discovers) = (ClientOptions::default(), options.flag("discover")?);
        if self.address.servers.len() > 1 && !discovers {
            return Err(BadTarget::new(
                "several hosts are a cluster, which names its own members",
                "set the option `discover: true`",
            ));
        }
        let hosts = self.address.servers.iter().map(ServerAddress::parse).collect::<Result<_, _>>();
        client.hosts =
            hosts.map_err(|error| BadTarget::new(error.kind.to_string(), "check the host"))?;
        (client.direct_connection, client.server_selection_timeout) =
            (Some(!discovers), Some(FIND_SERVER));
        (client.retry_reads, client.retry_writes, client.max_adaptive_retries) =
            (Some(false), Some(false), Some(0));
        let source = options.text("auth_source").unwrap_or(&self.address.name).to_owned();
        client.credential = self.address.credentials.clone().map(|(user, password)| {
            Credential::builder().username(user).password(password).source(source).build()
        });
        let mut concern = WriteConcern::default();
        concern.w = Some(match options.word("w", &["1", "2", "3", "majority"])?.parse() {
            Ok(nodes) => Acknowledgment::Nodes(nodes),
            Err(_) => Acknowledgment::Majority,
        });
        concern.journal = options.flag("journal")?.then_some(true);
        client.write_concern = Some(concern);
        Ok((client, Tls::if_wanted(options)?, options.text("table").unwrap_or("throng").into()))
    }

    async fn connect(
        self,
        (mut options, tls, table): (ClientOptions, Option<Tls>, String),
        store_options: StoreOptions,
        layout: Layout,
        _: PathBuf,
    ) -> Result<Client, TargetError> {
        options.max_pool_size =
            Some((store_options.total_connections() * store_options.pipeline) as u32);
        // The client clears its pool whenever it finds that a server has gone away.
        let disconnections = Arc::<AtomicU64>::default();
        let count = disconnections.clone();
        options.cmap_event_handler = Some(EventHandler::callback(move |event| {
            if matches!(event, CmapEvent::PoolCleared(_)) {
                count.fetch_add(1, Relaxed);
            }
        }));
        // The client reads them as it starts, and only from files.
        let files = tls.map(|tls| tls.as_files()).transpose().map_err(unreachable)?;
        options.tls = files.as_ref().map(|files| {
            let [authority, identity] =
                files.each_ref().map(|file| file.as_ref().map(|one| one.path().into()));
            TlsOptions::builder()
                .ca_file_path(authority)
                .cert_key_file_path(identity)
                .build()
                .into()
        });
        let database =
            mongodb::Client::with_options(options).map_err(failure)?.database(&self.address.name);
        let client = Client { documents: database.collection(&table), layout, disconnections };
        client.is_empty().await?;
        if client.layout.has_retention {
            let at_once = IndexOptions::builder().expire_after(Duration::ZERO).sparse(true).build();
            let index = IndexModel::builder().keys(doc! { EXPIRES: 1 }).options(at_once).build();
            client.documents.create_index(index).await.map_err(failure)?;
        }
        Ok(client)
    }
}

struct Client {
    documents: Collection<RawDocumentBuf>,
    layout: Layout,
    disconnections: Arc<AtomicU64>,
}

fn failure(error: Error) -> TargetError {
    match &*error.kind {
        ErrorKind::Command(answer) => refusal(&answer.message),
        ErrorKind::Write(WriteFailure::WriteError(answer)) => refusal(&answer.message),
        kind @ (ErrorKind::ServerSelection { .. }
        | ErrorKind::Authentication { .. }
        | ErrorKind::InvalidArgument { .. }) => unreachable(kind),
        kind => broken(kind),
    }
}

impl Client {
    fn name(&self, field: usize) -> &str {
        self.layout.fields.get(field).map_or("value", |name| name)
    }

    fn projection(&self, field: Option<u16>) -> Document {
        field.map_or_else(Document::new, |field| doc! { self.name(field.into()): 1 })
    }

    fn give(&self, document: &RawDocumentBuf, into: &mut Inbound) {
        for (name, value) in document.iter().flatten() {
            match value.as_binary() {
                Some(value) if !self.layout.fields.is_empty() => {
                    into.take_named(name.as_str().as_bytes(), value.bytes)
                }
                Some(value) if name.as_str() == self.name(0) => into.take(0, value.bytes),
                _ => into.has_foreign_value |= !OWN_FIELDS.contains(&name.as_str()),
            }
        }
    }
}

impl Store for Client {
    async fn read(&self, Call { request, .. }: Call<'_>, into: &mut Inbound<'_>) -> Answer {
        let finding = self
            .documents
            .find_one(doc! { "_id": &*request.key })
            .projection(self.projection(request.read));
        let document = finding.await.map_err(failure)?;
        document.iter().for_each(|document| self.give(document, into));
        Ok(found(document.is_some()))
    }

    async fn write(&self, Call { request, .. }: Call<'_>, from: &mut Outbound<'_>) -> Answer {
        let (mut id, mut fields) = (doc! { "_id": &*request.key }, Document::new());
        for (field, bytes) in from.whole() {
            fields.insert(self.name(field), Binary { subtype: BinarySubtype::Generic, bytes });
        }
        let expires =
            request.retention.map(|nanos| SystemTime::now() + Duration::from_nanos(nanos as u64));
        fields.extend(expires.map(|at| (EXPIRES.to_owned(), DateTime::from(at).into())));
        fields.extend(request.importance.map(|level| (IMPORTANCE.to_owned(), level.into())));
        if request.op != Op::Insert {
            let mut change = doc! { "$set": fields };
            if request.op == Op::Write && expires.is_none() {
                change.insert("$unset", doc! { EXPIRES: "" });
            }
            let update = self.documents.update_one(id, change).upsert(request.op == Op::Write);
            return Ok(found(
                update.await.map_err(failure)?.matched_count > 0 || request.op == Op::Write,
            ));
        }
        id.extend(fields);
        match self.documents.clone_with_type::<Document>().insert_one(id).await {
            Err(error) if matches!(&*error.kind, ErrorKind::Write(WriteFailure::WriteError(answer)) if answer.code == DUPLICATE_KEY) => {
                Ok(Status::Exists)
            }
            outcome => outcome.map(|_| Status::Ok).map_err(failure),
        }
    }

    async fn delete(&self, call: Call<'_>) -> Answer {
        let deleted = self.documents.delete_one(doc! { "_id": &*call.request.key }).await;
        Ok(found(deleted.map_err(failure)?.deleted_count > 0))
    }

    async fn scan(&self, Call { request, .. }: Call<'_>, into: &mut Inbound<'_>) -> Answer {
        let finding =
            self.documents.find(doc! { "_id": { "$gte": &*request.key } }).sort(doc! { "_id": 1 });
        let mut documents = finding
            .limit(request.length.into())
            .projection(self.projection(request.read))
            .await
            .map_err(failure)?;
        while let Some(document) = documents.try_next().await.map_err(failure)? {
            into.begin(document.get_str("_id").unwrap_or_default());
            self.give(&document, into);
        }
        Ok(Status::Ok)
    }

    /// An update with an operator that does not exist.
    async fn provoke(&self, _: Call<'_>) -> Answer {
        let update =
            self.documents.update_one(doc! { "_id": "" }, doc! { "$invalid": { "value": 1 } });
        update.await.map(|_| Status::Ok).map_err(failure)
    }

    async fn is_empty(&self) -> Result<bool, TargetError> {
        Ok(self.documents.find_one(doc! {}).await.map_err(failure)?.is_none())
    }

    async fn keys(&self, limit: usize) -> Result<Option<Vec<Text>>, TargetError> {
        let finding =
            self.documents.find(doc! {}).projection(doc! { "_id": 1 }).limit(limit as i64 + 1);
        let documents: Vec<_> =
            finding.await.map_err(failure)?.try_collect().await.map_err(failure)?;
        let keys = documents.iter().filter_map(|document| document.get_str("_id").ok());
        Ok((documents.len() <= limit).then(|| keys.map(Text::from).collect()))
    }

    fn disconnections(&self) -> u64 {
        self.disconnections.load(Relaxed)
    }
}
