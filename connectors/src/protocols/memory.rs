//! `memory:` keeps values in the agent's own process, for trying a scenario out.
//!
//! It keeps the recipe of a made value and not its bytes, so any size fits.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use throng_contentmodels::Text;
use throng_datafactories::storage::{Datum, Layout, Op, Status, ValueSeed};

use crate::error::expect_no_address;
use crate::options::Options;
use crate::store::{
    Abilities, Answer, Call, ClaimedKeys, Inbound, Outbound, Store, StoreOptions, connector, found,
    refusal, unless_over,
};
use crate::{BadTarget, Target, TargetError};

const KEYS: usize = 20_000_000;

pub(crate) fn parse(rest: &str) -> Result<Target, BadTarget> {
    expect_no_address("memory", rest)?;
    Ok(Target::new(Memory::default()))
}

/// An agent parses its target once, so all its workers share these shelves.
#[derive(Clone, Default)]
struct Memory {
    shelves: Arc<Mutex<Shelves>>,
    claimed: ClaimedKeys,
}

#[derive(Default)]
struct Shelves {
    records: BTreeMap<Text, Record>,
    /// Of a store with a capacity: what it gives up first comes first.
    ranking: BTreeSet<(Rank, Text)>,
    writes: u64,
    /// The write at which expired records are next cleared away.
    next_sweep: u64,
}

/// The importance, as an integer of the same order, and the number of the last write.
type Rank = (i64, u64);

#[derive(Clone, Default)]
struct Record {
    fields: Vec<Option<Datum>>,
    expires: Option<Instant>,
    rank: Rank,
}

impl fmt::Display for Memory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("memory:")
    }
}

connector!(Memory {
    fn addresses(&self) -> Vec<String> {
        Vec::new()
    }
});

impl Memory {
    const ABILITIES: Abilities = Abilities {
        keeps_retention: true,
        keeps_importance: true,
        is_per_agent: true,
        default_connections: 1,
        default_pipeline: 256,
        largest_value: u64::MAX,
        ..Abilities::DATABASE
    };

    fn settings(&self, options: &mut Options) -> Result<Option<usize>, BadTarget> {
        options.count("capacity", 1..=KEYS)
    }

    async fn connect(
        self,
        capacity: Option<usize>,
        _: StoreOptions,
        layout: Layout,
        _: PathBuf,
    ) -> Result<Client, TargetError> {
        Ok(Client { shelves: self.shelves, capacity, layout })
    }
}

struct Client {
    shelves: Arc<Mutex<Shelves>>,
    capacity: Option<usize>,
    layout: Layout,
}

impl Record {
    fn is_kept(&self) -> bool {
        self.expires.is_none_or(|at| Instant::now() < at)
    }
}

impl Shelves {
    fn remove(&mut self, key: &Text) -> Option<Record> {
        let record = self.records.remove(key)?;
        self.ranking.remove(&(record.rank, key.clone()));
        Some(record).filter(Record::is_kept)
    }

    /// Waits for as many writes as there are records, so its cost for each write is constant.
    fn sweep(&mut self) {
        if self.writes >= self.next_sweep {
            for (key, record) in self.records.extract_if(.., |_, record| !record.is_kept()) {
                self.ranking.remove(&(record.rank, key));
            }
            self.next_sweep = self.writes + self.records.len() as u64;
        }
    }
}

impl Client {
    fn lock(&self) -> MutexGuard<'_, Shelves> {
        self.shelves.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn give(&self, key: &str, record: &Record, wanted: Option<u16>, into: &mut Inbound) {
        for field in self.layout.selected(wanted) {
            let Some(datum) = &record.fields[field] else { continue };
            let (mut pouring, mut arriving) =
                (datum.pour(ValueSeed::new(key, field)), into.open(field));
            let (mut block, mut has_more) = (Vec::new(), true);
            while has_more {
                block.clear();
                has_more = pouring.next(&mut block);
                into.feed(&mut arriving, &block);
            }
            into.close(arriving);
        }
    }
}

impl Store for Client {
    async fn read(&self, Call { request, .. }: Call<'_>, into: &mut Inbound<'_>) -> Answer {
        let record =
            self.lock().records.get(&request.key).filter(|record| record.is_kept()).cloned();
        record.iter().for_each(|record| self.give(&request.key, record, request.read, into));
        Ok(found(record.is_some()))
    }

    async fn write(&self, Call { request, .. }: Call<'_>, from: &mut Outbound<'_>) -> Answer {
        request.writes().for_each(|_| from.pieces(0).for_each(drop));
        let mut shelves = self.lock();
        if request.retention.is_some() {
            shelves.sweep();
        }
        match (request.op, shelves.records.get(&request.key).is_some_and(Record::is_kept)) {
            (Op::Insert, true) => return Ok(Status::Exists),
            (Op::Update | Op::ReadModifyWrite, false) => return Ok(Status::NotFound),
            (_, false) if shelves.records.len() > KEYS => {
                return Err(refusal(format!("`memory:` holds {KEYS} keys; give it a `capacity`")));
            }
            _ => {}
        }
        let mut record = shelves.remove(&request.key).unwrap_or_default();
        record.fields.resize(self.layout.width(), None);
        request.writes().for_each(|(field, datum)| record.fields[field] = Some(datum.clone()));
        let expires =
            request.retention.map(|nanos| Instant::now() + Duration::from_nanos(nanos as u64));
        record.expires = expires.or(record.expires.filter(|_| !request.op.creates()));
        let bits = request.importance.map(|importance| importance.to_bits() as i64);
        shelves.writes += 1;
        record.rank =
            (bits.map_or(record.rank.0, |bits| bits ^ (bits >> 63 & i64::MAX)), shelves.writes);
        shelves.ranking.extend(self.capacity.map(|_| (record.rank, request.key.clone())));
        shelves.records.insert(request.key.clone(), record);
        if self.capacity.is_some_and(|capacity| shelves.records.len() > capacity)
            && let Some((_, least)) = shelves.ranking.pop_first()
        {
            shelves.records.remove(&least);
        }
        Ok(Status::Ok)
    }

    async fn delete(&self, call: Call<'_>) -> Answer {
        Ok(found(self.lock().remove(&call.request.key).is_some()))
    }

    async fn scan(&self, Call { request, .. }: Call<'_>, into: &mut Inbound<'_>) -> Answer {
        let shelves = self.lock();
        let kept =
            shelves.records.range(request.key.clone()..).filter(|(_, record)| record.is_kept());
        for (key, record) in kept.take(request.length as usize) {
            into.begin(key);
            self.give(key, record, request.read, into);
        }
        Ok(Status::Ok)
    }

    async fn provoke(&self, _: Call<'_>) -> Answer {
        Err(refusal("the command has no key"))
    }

    async fn is_empty(&self) -> Result<bool, TargetError> {
        Ok(self.lock().records.is_empty())
    }

    async fn keys(&self, limit: usize) -> Result<Option<Vec<Text>>, TargetError> {
        Ok(unless_over(limit, self.lock().records.keys().take(limit + 1).cloned().collect()))
    }

    fn evicts(&self) -> bool {
        self.capacity.is_some()
    }
}
