//! Random letters, for filler text that no compression can remove.

use rand::Rng;

use super::call::{Call, Function, function};
use crate::unboxed::{Unboxed, Unit};
use crate::{Context, Fault, Problem, Random, Reads, Span, Tree, Type, Value, Writer};

pub const FUNCTIONS: &[Function] = &[function("letters(n)", 1..=1, letters)];

/// How many letters one random number gives. They use 38 of its 64 bits, so the bias is below
/// 2^-26.
const LETTERS_PER_DRAW: usize = 8;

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

#[inline]
fn append(length: usize, random: &mut Random, out: &mut Vec<u8>) {
    let end = out.len() + length;
    while out.len() < end {
        // The number is read as a fraction, whose digits in base 26 are the letters.
        let mut fraction = random.next_u64();
        let mut digits = 0;
        for _ in 0..LETTERS_PER_DRAW {
            let product = u128::from(fraction) * 26;
            digits = digits << 8 | (product >> 64) as u64;
            fraction = product as u64;
        }
        let letters = digits + u64::from_le_bytes([b'a'; LETTERS_PER_DRAW]);
        out.extend_from_slice(&letters.to_le_bytes());
    }
    out.truncate(end);
}
