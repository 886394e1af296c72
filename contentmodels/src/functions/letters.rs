//! Random letters, for filler text that does not repeat.

use rand::Rng;

use super::call::{Call, Function, function};
use crate::unboxed::{Unboxed, Unit};
use crate::{Context, Fault, Problem, Random, Reads, Span, Tree, Type, Value, Writer};

pub const FUNCTIONS: &[Function] = &[function("letters(n)", 1..=1, letters)];

fn letters(call: &mut Call) -> Result<Tree, Problem> {
    let count = call.argument(0, &Type::Int)?;
    if let Some(constant) = count.as_constant() {
        constant.as_int().and_then(length).map_err(|fault| call.refused(&fault))?;
    }
    let effects = count.effects | Reads::RANDOM;
    let span = count.span;
    let count = count
        .unboxed()
        .filter(|count| count.unit == Unit::Int)
        .unwrap_or_else(|| Unboxed::new(Unit::Int, span, move |cx| count.get(cx, Value::as_int)));
    Ok(Tree::written(Letters { count, span }, true, effects, call.span))
}

#[inline]
fn length(count: i64) -> Result<usize, Fault> {
    let length = usize::try_from(count).map_err(|_| Fault::new("a length cannot be negative"))?;
    Fault::check_size(length).map(|()| length)
}

struct Letters {
    count: Unboxed,
    span: Span,
}

impl Writer for Letters {
    #[inline]
    fn write(&self, cx: &mut Context, out: &mut Vec<u8>) -> Result<(), Fault> {
        let length = length(self.count.word(cx)?).map_err(|fault| fault.at(self.span))?;
        append(length, cx.random, out);
        Ok(())
    }
}

/// Each half of a random word holds a fraction of 27 bits, whose first four digits in base 26 are
/// four letters. The likeliest four are 0.3% likelier than the rarest.
#[inline]
fn append(length: usize, random: &mut Random, out: &mut Vec<u8>) {
    const FRACTIONS: u64 = 0x07ff_ffff_07ff_ffff;
    let end = out.len() + length;
    while out.len() < end {
        let mut halves = random.next_u64();
        let mut letters = u64::from_le_bytes([b'a'; 8]);
        for place in 0..4 {
            halves = (halves & FRACTIONS) * 26;
            letters += (halves & !FRACTIONS) >> (27 - 8 * place);
        }
        out.extend_from_slice(&letters.to_le_bytes());
    }
    out.truncate(end);
}
