//! The choices of which records of unknown fate the target has. The query is evaluated in each.
//!
//! World 0 has none of those records, and world 1 has all. A few records are tried in every
//! combination. Of more, some worlds have those whose number has one bit set, so that any two records
//! are apart in some world. The others have the first so many, as when a target fails part-way.

/// Up to this many records are tried in every combination.
const FEW: u64 = 4;
/// The most worlds that have the first so many records.
const PREFIXES: u64 = 8;

pub(super) struct Worlds {
    /// How many records of unknown fate each table has. They are numbered across the tables.
    pub unknown: Vec<u64>,
    /// For each world, the SQL condition on a record's `_number` under which it has the record.
    pub conditions: Vec<String>,
}

impl Worlds {
    pub fn new(unknown: Vec<u64>) -> Self {
        let count: u64 = unknown.iter().sum();
        let mut conditions = vec!["false".to_owned()];
        conditions.extend((count > 0).then(|| "true".into()));
        if count <= FEW {
            let subsets = 1..(1u64 << count) - 1;
            conditions.extend(subsets.map(|subset| format!("(({subset} >> _number) & 1) = 1")));
        } else {
            let bits = 0..=(count - 1).ilog2();
            conditions.extend(bits.map(|bit| format!("((_number >> {bit}) & 1) = 1")));
            let lengths = (1..count).rev().step_by((count - 1).div_ceil(PREFIXES) as usize);
            conditions.extend(lengths.map(|length| format!("_number < {length}")));
        }
        Self { unknown, conditions }
    }

    pub fn are_exhaustive(&self) -> bool {
        self.unknown.iter().sum::<u64>() <= FEW
    }
}
