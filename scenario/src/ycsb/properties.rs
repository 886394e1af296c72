//! YCSB's properties. Each read is noted, so that the properties which nothing uses can be
//! reported.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::io::Read;

use indexmap::IndexMap;
use java_properties::{LineContent, PropertiesIter};

use super::error::WorkloadError;

struct Property {
    name: String,
    value: String,
    /// Where it was set: a file and a line, or the flag `-p`.
    place: String,
}

/// A set of properties. Names ignore letter case, and a later value replaces an earlier one.
#[derive(Default)]
pub struct Properties {
    all: IndexMap<String, Property>,
    read: RefCell<BTreeSet<String>>,
}

impl Properties {
    pub fn add_file(&mut self, name: &str, file: impl Read) -> Result<(), WorkloadError> {
        let text = crate::read_text(file, crate::source::files::SOURCE_BYTES)
            .map_err(|cause| WorkloadError::Unreadable { file: name.into(), cause })?;
        let mut any = false;
        for line in PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8) {
            let line =
                line.map_err(|cause| WorkloadError::Malformed { file: name.into(), cause })?;
            if let LineContent::KVPair(key, value) = line.content() {
                self.set(key, value, format!("{name}:{}", line.line_number()));
                any = true;
            }
        }
        if any { Ok(()) } else { Err(WorkloadError::Empty { file: name.into() }) }
    }

    pub fn set(&mut self, name: &str, value: &str, place: String) {
        let name = name.trim().to_owned();
        let value = value.trim().to_owned();
        self.all.insert(name.to_lowercase(), Property { name, value, place });
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.read.borrow_mut().insert(name.to_lowercase());
        self.all.get(&name.to_lowercase()).map(|property| &*property.value)
    }

    /// Returns the properties whose names begin with `prefix`, with that prefix removed.
    pub(super) fn prefixed(&self, prefix: &str) -> Vec<(&str, &str)> {
        let own =
            self.all.keys().filter_map(|name| Some((name.strip_prefix(prefix)?, self.text(name)?)));
        own.collect()
    }

    pub(super) fn refuse(&self, name: &str, wanted: &str) -> WorkloadError {
        match self.all.get(&name.to_lowercase()) {
            Some(Property { name, value, place }) => WorkloadError::InvalidProperty {
                place: place.clone(),
                name: name.clone(),
                value: value.clone(),
                wanted: wanted.into(),
            },
            None => WorkloadError::MissingProperty { name: name.into(), wanted: wanted.into() },
        }
    }

    pub fn parsed<T>(
        &self,
        name: &str,
        wanted: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, WorkloadError> {
        self.text(name)
            .map(|value| parse(&value.to_lowercase()).ok_or_else(|| self.refuse(name, wanted)))
            .transpose()
    }

    pub(super) fn count(&self, name: &str, default: u64) -> Result<u64, WorkloadError> {
        let read = |text: &str| text.parse().ok().filter(|count| *count <= 1 << 48);
        Ok(self
            .parsed(name, "a whole number, 0 or more, with no separators", read)?
            .unwrap_or(default))
    }

    pub(super) fn number(&self, name: &str, default: f64) -> Result<f64, WorkloadError> {
        Ok(self
            .parsed(name, "a number, 0 or more, with a decimal point", number)?
            .unwrap_or(default))
    }

    /// Reads a list of numbers, written as `1, 0.5` or `[1, 0.5]`.
    pub fn numbers(&self, name: &str) -> Result<Option<Vec<f64>>, WorkloadError> {
        self.parsed(name, "numbers with commas between them", |text| {
            items(text).map(number).collect()
        })
    }

    pub(super) fn flag(&self, name: &str, default: bool) -> Result<bool, WorkloadError> {
        Ok(self.parsed(name, "`true` or `false`", |text| text.parse().ok())?.unwrap_or(default))
    }

    /// Reads a property that must be one of `words`. The first of them is the default.
    pub fn word(&self, name: &str, words: &[&'static str]) -> Result<&'static str, WorkloadError> {
        let wanted = format!("one of {}", words.join(", "));
        let find = |text: &str| words.iter().find(|word| **word == text);
        Ok(self.parsed(name, &wanted, find)?.unwrap_or(&words[0]))
    }

    /// Returns the names of the properties that nothing has read.
    pub fn ignored(&self) -> Vec<&str> {
        let unread = self.all.iter().filter(|(name, _)| !self.read.borrow().contains(*name));
        unread.map(|(_, property)| &*property.name).collect()
    }
}

pub(super) fn items(list: &str) -> impl Iterator<Item = &str> {
    list.trim_matches(['[', ']', '(', ')'])
        .split(',')
        .map(str::trim)
        .filter(|item| !item.is_empty())
}

fn number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| (0.0..1e15).contains(number))
}

/// The number of operations that stands for an `operationcount` of 0, which means no limit.
pub const ENDLESS: u64 = 1 << 52;
