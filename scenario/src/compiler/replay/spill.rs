//! An external merge sort for traces. Sorted runs are written to a temporary file, and each worker
//! merges them as it reads.
//!
//! An entry is a time, a length and an encoded row. The file has no name and ends with the process.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::ops::Range;
use std::sync::Arc;

use throng_contentmodels::{Fault, Nanos, Value};
use throng_engine::{Rows, Trace};

/// How much is sorted in memory at once.
pub const RUN_BYTES: usize = 2 << 20;
/// The most runs that are merged at once, each through a buffer of its own.
const FAN_IN: usize = 64;

struct Writer {
    file: BufWriter<File>,
    runs: Vec<Range<u64>>,
    latest: Nanos,
}

impl Writer {
    fn new() -> io::Result<Self> {
        Ok(Self { file: BufWriter::new(tempfile::tempfile()?), runs: Vec::new(), latest: 0 })
    }

    /// Appends a row. A new run begins only when the time goes backwards, so a trace that is
    /// already sorted makes a single run.
    fn write(&mut self, time: Nanos, row: &[u8]) -> io::Result<()> {
        let start = self.runs.last().map_or(0, |run| run.end);
        let size = 16 + row.len() as u64;
        match self.runs.last_mut() {
            Some(run) if time >= self.latest => run.end += size,
            _ => self.runs.push(start..start + size),
        }
        self.latest = time;
        self.file.write_all(&time.to_le_bytes())?;
        self.file.write_all(&(row.len() as u64).to_le_bytes())?;
        self.file.write_all(row)
    }

    fn finish(self) -> io::Result<(Arc<File>, Vec<Range<u64>>)> {
        Ok((Arc::new(self.file.into_inner()?), self.runs))
    }
}

pub struct Sorter {
    writer: Writer,
    run_bytes: usize,
    encoded: Vec<u8>,
    pending: Vec<(Nanos, Range<usize>)>,
    earliest: Nanos,
    latest: Nanos,
}

impl Sorter {
    pub fn new(run_bytes: usize) -> io::Result<Self> {
        let writer = Writer::new()?;
        let encoded = Vec::new();
        let pending = Vec::new();
        Ok(Self { writer, run_bytes, encoded, pending, earliest: Nanos::MAX, latest: Nanos::MIN })
    }

    pub fn add(&mut self, time: Nanos, row: &Value) -> io::Result<()> {
        let start = self.encoded.len();
        postcard::to_io(row, &mut self.encoded).map_err(io::Error::other)?;
        self.pending.push((time, start..self.encoded.len()));
        (self.earliest, self.latest) = (self.earliest.min(time), self.latest.max(time));
        if self.encoded.len() >= self.run_bytes { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.pending.sort_unstable_by_key(|(time, row)| (*time, row.start));
        for (time, row) in self.pending.drain(..) {
            self.writer.write(time, &self.encoded[row])?;
        }
        self.encoded.clear();
        Ok(())
    }

    pub fn finish(mut self, speed: f64) -> io::Result<Spilled> {
        self.flush()?;
        let (mut file, mut runs) = self.writer.finish()?;
        while runs.len() > FAN_IN {
            let mut longer = Writer::new()?;
            for group in runs.chunks(FAN_IN) {
                let mut merge = Merge::new(&file, group)?;
                while let Some(time) = merge.advance()? {
                    longer.write(time, &merge.row)?;
                }
            }
            (file, runs) = longer.finish()?;
        }
        Ok(Spilled { file, runs, earliest: self.earliest, latest: self.latest, speed })
    }
}

/// Reads one sorted run at explicit offsets, so that workers can share the file without sharing a
/// cursor.
struct Run {
    file: Arc<File>,
    left: Range<u64>,
}

impl Read for Run {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let wanted = (self.left.end - self.left.start).min(into.len() as u64) as usize;
        let file = &*self.file;
        let into = &mut into[..wanted];
        #[cfg(unix)]
        let read = std::os::unix::fs::FileExt::read_at(file, into, self.left.start)?;
        #[cfg(windows)]
        let read = std::os::windows::fs::FileExt::seek_read(file, into, self.left.start)?;
        self.left.start += read as u64;
        Ok(read)
    }
}

struct Merge {
    runs: Vec<BufReader<Run>>,
    /// Each run's next time. Earlier runs hold earlier lines, so ties keep the file's order.
    heads: BinaryHeap<Reverse<(Nanos, usize)>>,
    row: Vec<u8>,
}

impl Merge {
    fn new(file: &Arc<File>, runs: &[Range<u64>]) -> io::Result<Self> {
        let open = |run: &Range<u64>| BufReader::new(Run { file: file.clone(), left: run.clone() });
        let mut merge = Self {
            runs: runs.iter().map(open).collect(),
            heads: BinaryHeap::new(),
            row: Vec::new(),
        };
        (0..runs.len()).try_for_each(|run| merge.queue(run))?;
        Ok(merge)
    }

    fn word(&mut self, run: usize) -> io::Result<[u8; 8]> {
        let mut word = [0; 8];
        self.runs[run].read_exact(&mut word).map(|()| word)
    }

    fn queue(&mut self, run: usize) -> io::Result<()> {
        if !self.runs[run].fill_buf()?.is_empty() {
            let time = Nanos::from_le_bytes(self.word(run)?);
            self.heads.push(Reverse((time, run)));
        }
        Ok(())
    }

    /// Moves to the next row, which is left encoded, and gives its time.
    fn advance(&mut self) -> io::Result<Option<Nanos>> {
        let Some(Reverse((time, run))) = self.heads.pop() else { return Ok(None) };
        let length = u64::from_le_bytes(self.word(run)?);
        self.row.resize(length as usize, 0);
        self.runs[run].read_exact(&mut self.row)?;
        self.queue(run).map(|()| Some(time))
    }
}

pub struct Spilled {
    file: Arc<File>,
    runs: Vec<Range<u64>>,
    earliest: Nanos,
    latest: Nanos,
    speed: f64,
}

impl Spilled {
    /// How long the replay takes.
    pub fn length(&self) -> Nanos {
        self.offset(self.latest)
    }

    fn offset(&self, time: Nanos) -> Nanos {
        let gap = time.saturating_sub(self.earliest);
        // A float would lose nanoseconds after a hundred days.
        if self.speed == 1.0 { gap } else { (gap as f64 / self.speed).round() as Nanos }
    }
}

impl Trace for Spilled {
    fn rows(self: Arc<Self>) -> Box<dyn Rows> {
        Box::new(Reader { merge: Merge::new(&self.file, &self.runs), trace: self })
    }
}

struct Reader {
    trace: Arc<Spilled>,
    merge: io::Result<Merge>,
}

impl Rows for Reader {
    fn next_offset(&mut self) -> Result<Option<Nanos>, Fault> {
        let time = self.merge.as_mut().map_err(lost)?.advance().map_err(lost)?;
        Ok(time.map(|time| self.trace.offset(time)))
    }

    fn row(&mut self) -> Result<Value, Fault> {
        postcard::from_bytes(&self.merge.as_ref().map_err(lost)?.row).map_err(lost)
    }
}

fn lost(error: impl std::fmt::Display) -> Fault {
    Fault::limit(format!("cannot read the sorted copy of a trace: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_of_runs_merges_like_a_stable_sort() {
        let mut rows: Vec<(Nanos, i64)> =
            (0..20_000).map(|at| (at * 7919 % 1009 - 500, at)).collect();
        let traces = [1, 300, RUN_BYTES].map(|run_bytes| {
            let mut sorter = Sorter::new(run_bytes).unwrap();
            rows.iter().for_each(|(time, at)| sorter.add(*time, &Value::Int(*at)).unwrap());
            sorter.finish(1.0).unwrap()
        });
        rows.sort_by_key(|(time, _)| *time);
        for trace in traces {
            assert!(trace.runs.len() <= FAN_IN);
            let mut read = Arc::new(trace).rows();
            for (time, at) in &rows {
                assert_eq!(read.next_offset().unwrap(), Some(time + 500));
                assert_eq!(read.row().unwrap(), Value::Int(*at));
            }
            assert_eq!(read.next_offset().unwrap(), None);
        }
    }
}
