//! Values that describe themselves, made and examined a block at a time.
//!
//! Version 1 is `~Th1`, random bytes, and 13 characters that spell a hash of the key, the field and
//! all before them. A shorter value than 24 bytes is random bytes alone. Any value has a *digest*,
//! by which the verifier knows one write from another.

use rand::Rng;
use throng_contentmodels::{Random, Seed, Value};
use xxhash_rust::xxh3::xxh3_64_with_seed as hash;

const MAGIC: &[u8] = b"~Th1";
const TRAILER: usize = 13;
pub(super) const SHORTEST: u64 = 24;
const BLOCK: usize = 256 << 10;
/// Text is made of the 32 characters from this on, none of which JSON or SQL escapes.
const FIRST_LETTER: u8 = b'^';

#[derive(Clone, Debug)]
pub enum Datum {
    Made {
        seed: Seed,
        size: u64,
        is_text: bool,
    },
    /// Text or bytes.
    Given(Value),
}

/// The seed of a value's hashes, which depends on its key and its field.
#[derive(Clone, Copy)]
pub struct ValueSeed(u64);

impl ValueSeed {
    #[inline]
    pub fn new(key: &str, field: usize) -> Self {
        Self(hash(key.as_bytes(), field as u64))
    }
}

fn trailer(hash: u64) -> [u8; TRAILER] {
    std::array::from_fn(|at| FIRST_LETTER + (hash >> (5 * at) & 31) as u8)
}

impl Datum {
    pub fn size(&self) -> u64 {
        match self {
            Self::Made { size, .. } => *size,
            Self::Given(_) => self.given().len() as u64,
        }
    }

    fn given(&self) -> &[u8] {
        match self {
            Self::Given(Value::Text(text)) => text.as_bytes(),
            Self::Given(Value::Bytes(bytes)) => bytes,
            _ => &[],
        }
    }

    pub fn pour(&self, place: ValueSeed) -> Pouring<'_> {
        let seed = if let Self::Made { seed, .. } = self { *seed } else { Seed::default() };
        Pouring { datum: self, random: seed.stream(), poured: 0, chain: place.0, digest: None }
    }

    /// Appends all of it, and gives its digest.
    #[inline]
    pub fn write(&self, place: ValueSeed, out: &mut Vec<u8>) -> u64 {
        let mut pouring = self.pour(place);
        while pouring.next(out) {}
        pouring.digest.unwrap_or_default()
    }
}

pub struct Pouring<'a> {
    datum: &'a Datum,
    random: Random,
    poured: u64,
    chain: u64,
    /// Known once the last block has been given.
    pub digest: Option<u64>,
}

impl Pouring<'_> {
    /// Appends a block, and says whether there are more.
    #[inline]
    pub fn next(&mut self, out: &mut Vec<u8>) -> bool {
        let start = out.len();
        match *self.datum {
            Datum::Made { size, is_text, .. } if size >= SHORTEST => {
                let left = size - TRAILER as u64 - self.poured;
                self.fill(left.min(BLOCK as u64) as usize, is_text, out);
                if self.poured == 0 {
                    out[start..start + MAGIC.len()].copy_from_slice(MAGIC);
                }
                self.chain = hash(&out[start..], self.chain);
                self.poured += BLOCK as u64;
                if left > BLOCK as u64 {
                    return true;
                }
                let trailer = trailer(self.chain);
                out.extend_from_slice(&trailer);
                self.digest = Some(hash(&trailer, self.chain));
                return false;
            }
            Datum::Made { size, is_text, .. } => self.fill(size as usize, is_text, out),
            Datum::Given(_) => out.extend_from_slice(self.datum.given()),
        }
        self.digest = Some(Examination::of(ValueSeed(self.chain), &out[start..]).digest);
        false
    }

    #[inline]
    fn fill(&mut self, length: usize, is_text: bool, out: &mut Vec<u8>) {
        let (mask, base) = if is_text { (31, FIRST_LETTER) } else { (255, 0) };
        let [mask, base] = [mask, base].map(|byte| u64::from_le_bytes([byte; 8]));
        let start = out.len();
        out.resize(start + length.next_multiple_of(8), 0);
        for word in out[start..].as_chunks_mut::<8>().0 {
            *word = ((self.random.next_u64() & mask) + base).to_le_bytes();
        }
        out.truncate(start + length);
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Condition {
    Sound,
    Damaged,
    /// It does not describe itself.
    Plain,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Examination {
    pub digest: u64,
    pub condition: Condition,
}

impl Examination {
    #[inline]
    pub fn of(place: ValueSeed, value: &[u8]) -> Self {
        Self::conclude(place.0, value.starts_with(MAGIC), value)
    }

    fn conclude(chain: u64, has_magic: bool, rest: &[u8]) -> Self {
        let (head, tail) = rest.split_at(rest.len().saturating_sub(TRAILER));
        let chain = head.chunks(BLOCK).fold(chain, |chain, block| hash(block, chain));
        let condition = match has_magic {
            true if tail == trailer(chain) => Condition::Sound,
            true => Condition::Damaged,
            false => Condition::Plain,
        };
        Self { digest: hash(tail, chain), condition }
    }
}

/// Examines a value that comes in pieces of any size.
pub struct Examiner {
    chain: u64,
    has_magic: Option<bool>,
    held: Vec<u8>,
}

impl Examiner {
    pub fn new(place: ValueSeed) -> Self {
        Self { chain: place.0, has_magic: None, held: Vec::new() }
    }

    pub fn feed(&mut self, piece: &[u8]) {
        self.held.extend_from_slice(piece);
        let whole = self.held.len().saturating_sub(TRAILER) / BLOCK * BLOCK;
        for block in self.held[..whole].chunks(BLOCK) {
            self.has_magic.get_or_insert(block.starts_with(MAGIC));
            self.chain = hash(block, self.chain);
        }
        self.held.drain(..whole);
    }

    pub fn finish(self) -> Examination {
        let has_magic = self.has_magic.unwrap_or(self.held.starts_with(MAGIC));
        Examination::conclude(self.chain, has_magic, &self.held)
    }
}

/// Java's `String.hashCode`, continued from `hash`.
pub fn java_hash(hash: i32, text: &str) -> i32 {
    text.encode_utf16().fold(hash, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
}

/// What YCSB writes with `dataintegrity=true`.
pub fn ycsb_value(key: &str, field: &str, length: usize) -> String {
    let (mut value, mut hash, mut hashed) = (format!("{key}:{field}"), 0, 0);
    while value.len() < length {
        value.push(':');
        (hash, hashed) = (java_hash(hash, &value[hashed..]), value.len());
        value += itoa::Buffer::new().format(hash);
    }
    value.truncate(value.floor_char_boundary(length));
    value
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn made(size: usize, is_text: bool) -> (Vec<u8>, u64) {
        let (datum, mut bytes) =
            (Datum::Made { seed: Seed::new(1), size: size as u64, is_text }, vec![]);
        let digest = datum.write(ValueSeed::new("key", 0), &mut bytes);
        (bytes, digest)
    }

    #[test]
    fn a_stored_value_of_version_1_is_sound_under_its_own_key_alone() {
        let stored = b"~Th1hftxybkz^uxw^kgveupyrx^ellopprv`g_ud";
        assert_eq!(String::from_utf8_lossy(&made(40, true).0), String::from_utf8_lossy(stored));
        let condition = |key, field| Examination::of(ValueSeed::new(key, field), stored).condition;
        assert_eq!(condition("key", 0), Condition::Sound);
        assert_eq!([condition("kez", 0), condition("key", 1)], [Condition::Damaged; 2]);
    }

    #[test]
    fn ycsbs_own_value_and_hash() {
        let key = "user6284781860667377211";
        assert_eq!(java_hash(0, key), -594_971_599);
        let hashes = "-56807877:2032869390:-165488160:1762371712:-169193395:-1039977118:-10";
        assert_eq!(ycsb_value(key, "field0", 100), format!("{key}:field0:{hashes}"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn any_size_reads_back_in_any_pieces_and_any_flip_shows(
            size in prop_oneof![0..80usize, BLOCK - 2..BLOCK + 30, 2 * BLOCK..2 * BLOCK + 30],
            piece in prop_oneof![5..50usize, BLOCK / 2..2 * BLOCK],
            flip: prop::sample::Index,
            is_text: bool,
        ) {
            let ((mut bytes, digest), place) = (made(size, is_text), ValueSeed::new("key", 0));
            let mut examiner = Examiner::new(place);
            bytes.chunks(piece).for_each(|piece| examiner.feed(piece));
            let condition = if size < 24 { Condition::Plain } else { Condition::Sound };
            prop_assert_eq!(bytes.len(), size);
            prop_assert_eq!(examiner.finish(), Examination { digest, condition });
            prop_assume!(size > 0);
            let bit = flip.index(8 * size);
            bytes[bit / 8] ^= 1 << (bit % 8);
            let found = Examination::of(place, &bytes);
            prop_assert!(found.digest != digest && found.condition != Condition::Sound);
        }
    }
}
