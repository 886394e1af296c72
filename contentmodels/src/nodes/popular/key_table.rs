//! The properties of a `popular` node's keys. They are drawn, given in the scenario, or read from
//! an earlier export.

use std::collections::BTreeSet;
use std::io::{self, Write};

use rand::RngExt;

use super::shares;
use crate::table::{Options, Table, TableError};
use crate::{Compiler, Fault, Fields, Problem, Random, Seed, Syntax, Value, limits};

const COLUMNS: [&str; 5] = ["key", "baseline", "surge", "store", "structured"];
const STORES: u64 = 1000;
const HOT_KEYS: u64 = 100_000;

#[derive(Clone, Default)]
pub struct KeyTable {
    pub baseline: Vec<f64>,
    /// The hot keys in order, each with its share of the surge.
    pub hot: Vec<(usize, f64)>,
    /// Each key's store and whether it is structured, if these were read from a file. Otherwise
    /// they are derived from the seed.
    listed: Vec<(u16, bool)>,
    seed: Seed,
    stores: u16,
    placement: f64,
    structured: f64,
}

impl KeyTable {
    pub fn compile(
        compiler: &mut Compiler,
        body: &Syntax,
        fields: Fields,
        has_spike: bool,
    ) -> Result<Self, Problem> {
        if let Some(file) = fields.get("from") {
            let input = compiler.input(file)?;
            return Self::read(&*input).map_err(|error| error.of(&*input, file.span));
        }
        let mut share = |key, default| fields.get(key).map_or(Ok(default), |s| compiler.share(s));
        let placement = share("placement", 0.0)?;
        let structured = share("structured", 1.0)?;
        let most = share("max_pop", 1.0)?;
        let locality = share("locality", 0.0)?;
        let mut count = |key, limit| fields.get(key).map(|n| compiler.count(n, limit)).transpose();
        let keys = count("keys", limits::POPULAR_KEYS)?;
        let hot = count("hot", HOT_KEYS)?;
        let stores = count("stores", STORES)?.unwrap_or(1).max(1) as u16;
        let seed = count("seed", u64::MAX)?.map_or(compiler.seed, Seed::new).with(u64::MAX - 1);
        let baseline = forced(compiler, fields, "baseline")?;
        let surge = forced(compiler, fields, "surge")?;
        let keys = keys.map(|keys| keys as usize).or(baseline.as_ref().map(Vec::len)).unwrap_or(0);
        let hot = hot.map_or(has_spike.into(), |hot| hot as usize);
        let longest = [&baseline, &surge].into_iter().flatten().map(Vec::len).fold(hot, usize::max);
        if keys < longest.max(1) {
            return Err(body
                .problem(format!("this needs at least {} `keys`", longest.max(1)))
                .hint("there is one for each hot key and each forced weight"));
        }
        let mut table = Self { seed, stores, placement, structured, ..Self::default() };
        table.baseline = match baseline {
            Some(weights) => weights,
            None => drawn_baseline(compiler, fields, keys, most, &mut seed.with(0).stream())?,
        };
        table.baseline.resize(keys, 0.0);
        table.hot = match surge {
            Some(weights) => weights.into_iter().enumerate().filter(|(_, w)| *w > 0.0).collect(),
            None if hot == 0 => Vec::new(),
            None => {
                let random = &mut seed.with(1).stream();
                let shares = shares::dirichlet(hot, variance(compiler, fields, hot)?, random);
                table.choose_hot(hot, locality, random).into_iter().zip(shares).collect()
            }
        };
        Ok(table)
    }

    /// Chooses the hot keys. With probability `locality`, each is the next key on the same store as
    /// the previous one.
    fn choose_hot(&self, count: usize, locality: f64, random: &mut Random) -> BTreeSet<usize> {
        let keys = self.baseline.len();
        let mut chosen = BTreeSet::new();
        let mut last = None;
        while chosen.len() < count {
            let beside = last.filter(|_| random.random_bool(locality));
            let from = beside.unwrap_or_else(|| random.random_range(0..keys));
            let free = || (from..keys).chain(0..from).filter(|key| !chosen.contains(key));
            let is_near = |key: &usize| {
                beside.is_none() || self.properties(*key).0 == self.properties(from).0
            };
            last = free().find(is_near).or_else(|| free().next());
            chosen.extend(last);
        }
        chosen
    }

    #[inline]
    pub fn is_hot(&self, key: usize) -> bool {
        self.hot.binary_search_by_key(&key, |(hot, _)| *hot).is_ok()
    }

    /// The key's store, and whether its record is structured.
    pub fn properties(&self, key: usize) -> (u16, bool) {
        if !self.listed.is_empty() {
            return self.listed[key % self.listed.len()];
        }
        let random = &mut self.seed.with(2).with(key as u64).stream();
        let spread = random.random_range(0..self.stores);
        let is_grouped = random.random::<f64>();
        let store = if is_grouped < self.placement { 0 } else { spread };
        (store, random.random::<f64>() < self.structured)
    }

    pub fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{}", COLUMNS.join(","))?;
        let mut hot = self.hot.iter().peekable();
        for (key, baseline) in self.baseline.iter().enumerate() {
            // A hot key whose share is zero must still be hot when the file is read back.
            let surge =
                hot.next_if(|(hot, _)| *hot == key).map_or(0.0, |(_, share)| share.max(1e-100));
            let (store, structured) = self.properties(key);
            writeln!(out, "{key},{baseline:e},{surge:e},{store},{structured}")?;
        }
        Ok(())
    }

    fn read(input: &dyn crate::Input) -> Result<Self, TableError> {
        let mut rows = Vec::new();
        let cells = limits::POPULAR_KEYS * COLUMNS.len() as u64;
        let hint = format!("write a row for each key from 0, under `{}`", COLUMNS.join(","));
        Table::survey(input, &Options::default(), Some(cells))?.each(|line, row| {
            let row =
                read_row(&row).map_err(|fault| TableError::at(line, fault.message(), &hint))?;
            rows.push((row, line));
            Ok(())
        })?;
        rows.sort_by_key(|((key, ..), _)| *key);
        let mut table = Self::default();
        for (wanted, ((key, baseline, surge, properties), line)) in rows.into_iter().enumerate() {
            if key != wanted as i64 {
                return Err(TableError::at(
                    line,
                    format!("this is key {key}, where {wanted} is due"),
                    hint,
                ));
            }
            table.baseline.push(baseline);
            table.hot.extend((surge > 0.0).then_some((wanted, surge)));
            table.listed.push(properties);
        }
        Ok(table)
    }
}

fn read_row(row: &Value) -> Result<(i64, f64, f64, (u16, bool)), Fault> {
    let Value::Record(cells) = row else { return Err(row.mismatch("a record")) };
    let [key, baseline, surge, store, structured] = COLUMNS.map(|name| {
        let cell = cells.iter().find(|(column, _)| column.eq_ignore_ascii_case(name));
        cell.map(|(_, cell)| cell).ok_or_else(|| Fault::new(format!("there is no column `{name}`")))
    });
    let store =
        u16::try_from(store?.as_int()?).map_err(|_| Fault::new("no store has that number"))?;
    Ok((key?.as_int()?, baseline?.as_share()?, surge?.as_share()?, (store, structured?.as_bool()?)))
}

/// Reads the list of weights under `key`, and scales it to add up to 1.
fn forced(compiler: &mut Compiler, fields: Fields, key: &str) -> Result<Option<Vec<f64>>, Problem> {
    let Some(list) = fields.get(key) else { return Ok(None) };
    let weights: Vec<f64> =
        list.items()?.iter().map(|weight| compiler.number(weight)).collect::<Result<_, _>>()?;
    let total: f64 = weights.iter().sum();
    if !total.is_normal() || weights.iter().any(|weight| *weight < 0.0) {
        return Err(list.mismatch("weights that are not negative, and not all 0", "[0.7, 0, 0.3]"));
    }
    Ok(Some(weights.into_iter().map(|weight| weight / total).collect()))
}

fn drawn_baseline(
    compiler: &mut Compiler,
    fields: Fields,
    keys: usize,
    most: f64,
    random: &mut Random,
) -> Result<Vec<f64>, Problem> {
    let powerlaw = fields.get("powerlaw").map_or(Ok(1.2), |number| compiler.number(number))?;
    if let Some(written) = fields.get("powerlaw").filter(|_| powerlaw <= 1.0 || powerlaw > 100.0) {
        return Err(written.mismatch("an exponent above 1, and at most 100", "1.2"));
    }
    if let Some(written) = fields.get("max_pop").filter(|_| most * (keys as f64) < 1.0 - 1e-12) {
        return Err(written
            .problem(format!("{keys} keys with at most this share each do not add up to 100%"))
            .hint("raise `max_pop` or `keys`"));
    }
    Ok(shares::pitman_yor(keys, powerlaw, most, random))
}

fn variance(compiler: &mut Compiler, fields: Fields, hot: usize) -> Result<f64, Problem> {
    let Some(written) = fields.get("variance") else { return Ok(0.0) };
    let variance = compiler.number(written)?;
    let greatest = shares::greatest_variance(hot);
    if !(0.0..=greatest).contains(&variance) {
        return Err(written
            .problem(format!("with {hot} hot key(s), the variance is from 0 to {greatest}"))
            .hint("the greatest is (hot - 1) / hot², at which one key has all"));
    }
    Ok(variance)
}
