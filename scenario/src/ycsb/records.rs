//! What a YCSB workload says of its keys' names and its records' fields.

use super::error::WorkloadError;
use super::properties::Properties;
use super::yaml_text::quoted;
use crate::SourceError;

pub struct Records {
    /// The value of the output's `fields` key.
    pub fields: String,
    /// A tree that gives the length of a field.
    pub size: String,
    /// The length of a field, if `dataintegrity` is on.
    pub integrity: Option<u64>,
    count: u64,
    is_hashed: bool,
    padding: u64,
    reads_all: bool,
    writes_all: bool,
}

impl Records {
    pub fn read(properties: &Properties) -> Result<Self, WorkloadError> {
        let count = properties.count("fieldcount", 10)?;
        if !(1..=1000).contains(&count) {
            return Err(properties.refuse("fieldcount", "a number from 1 to 1000"));
        }
        let fields = match properties.text("fieldnameprefix").filter(|prefix| *prefix != "field") {
            Some(prefix) => format!(
                "[{}]",
                Vec::from_iter((0..count).map(|n| quoted(&format!("{prefix}{n}")))).join(", ")
            ),
            None => count.to_string(),
        };
        let least = properties.count("minfieldlength", 1)?;
        let most = properties.count("fieldlength", 100)?;
        let distribution = properties
            .word("fieldlengthdistribution", &["constant", "uniform", "zipfian", "histogram"])?;
        let size = match distribution {
            "constant" => most.to_string(),
            "histogram" => {
                histogram(properties.text("fieldlengthhistogram").unwrap_or("hist.txt"))?
            }
            _ => between(distribution, least, most)
                .ok_or_else(|| properties.refuse("fieldlength", "at least `minfieldlength`"))?,
        };
        let integrity = properties.flag("dataintegrity", false)?.then_some(most);
        if integrity.is_some() && distribution != "constant" {
            return Err(properties
                .refuse("fieldlengthdistribution", "`constant`, which `dataintegrity` needs"));
        }
        Ok(Self {
            fields,
            size,
            integrity,
            count,
            is_hashed: properties
                .text("insertorder")
                .is_none_or(|order| order.eq_ignore_ascii_case("hashed")),
            padding: properties.count("zeropadding", 1)?,
            reads_all: properties.flag("readallfields", true)?,
            writes_all: properties.flag("writeallfields", false)?,
        })
    }

    /// The name of the key whose number an expression gives.
    pub fn key(&self, number: &str) -> String {
        let number = if self.is_hashed { format!("fnv({number})") } else { number.into() };
        match self.padding {
            0 | 1 => format!("\"user${{{number}}}\""),
            digits => format!("\"user${{pad({number}, {digits})}}\""),
        }
    }

    /// The keys of an action that say what it reads and writes.
    pub fn keys_of(&self, op: &str) -> Vec<(&'static str, String)> {
        let any = |key| (key, format!("${{int(0, {})}}", self.count - 1));
        let read = |key| (!self.reads_all).then(|| any(key));
        let written = (!self.writes_all).then(|| any("field"));
        let size = Some(("size", self.size.clone()));
        let keys = match op {
            "read" | "scan" => [read("field"), None, None],
            "insert" => [size, None, None],
            "update" => [written, size, None],
            _ => [read("read_field"), written, size],
        };
        keys.into_iter().flatten().collect()
    }
}

fn between(distribution: &str, least: u64, most: u64) -> Option<String> {
    let count = most.checked_sub(least)? + 1;
    Some(match distribution {
        "zipfian" if count > 2 => {
            format!("{{ ycsb: {{ distribution: ranked, first: {least}, count: {count} }} }}")
        }
        _ => format!("${{int({least}, {most})}}"),
    })
}

pub fn scan_length(properties: &Properties) -> Result<String, WorkloadError> {
    let least = properties.count("minscanlength", 1)?.max(1);
    let most = properties.count("maxscanlength", 1000)?;
    let distribution = properties.word("scanlengthdistribution", &["uniform", "zipfian"])?;
    between(distribution, least, most)
        .ok_or_else(|| properties.refuse("maxscanlength", "at least `minscanlength`"))
}

/// Reads YCSB's histogram of field lengths into a `weighted` node. The file has `BlockSize` and a
/// number, and then a line for each bucket with its number and its count.
fn histogram(path: &str) -> Result<String, WorkloadError> {
    let file = std::fs::File::open(path).map_err(SourceError::Io);
    let text = file
        .and_then(|file| crate::read_text(file, 1 << 20))
        .map_err(|cause| WorkloadError::Unreadable { file: path.into(), cause })?;
    let mut block = None;
    let mut buckets = Vec::new();
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        let mut cells = line.split([' ', '\t', ',', ';']).filter(|cell| !cell.is_empty());
        match (
            cells.next().unwrap_or_default(),
            cells.next().and_then(|cell| cell.parse::<u32>().ok()),
            block,
        ) {
            (name, size @ Some(_), None) if name.eq_ignore_ascii_case("BlockSize") => block = size,
            (bucket, Some(count), Some(block)) if let Ok(bucket) = bucket.parse::<u32>() => {
                buckets.push(format!(
                    "{{ weight: {count}, value: {} }}",
                    (u64::from(bucket) + 1) * u64::from(block)
                ));
            }
            _ => {
                return Err(WorkloadError::InvalidHistogram { file: path.into(), line: number });
            }
        }
    }
    Ok(format!("{{ weighted: [{}] }}", buckets.join(", ")))
}
