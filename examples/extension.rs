//! Throng with a kind of node and a factory of your own.
//!
//! cargo run --example extension -- preview examples/extension/cards.yaml

use std::io::Write;
use std::process::ExitCode;

use throng::{Factory, Node, Throng};

/// `{card: 4}` gives a number of 16 digits that begins with 4 and passes Luhn's check.
struct Card;

impl Node for Card {
    const NAME: &str = "card";
    const ABOUT: &str = "a card number that begins with this digit";
    type Input = u8;
    type Output = String;

    fn draw(first: u8, seed: u64) -> Result<String, String> {
        if first > 9 {
            return Err(format!("a card begins with one digit, not {first}"));
        }
        let body = format!("{first}{:014}", seed % 10_u64.pow(14));
        let weighted =
            body.bytes().zip([2, 1].into_iter().cycle()).map(|(digit, by)| (digit - b'0') * by);
        let sum: u8 = weighted.map(|product| product / 10 + product % 10).sum();
        Ok(format!("{body}{}", (10 - sum % 10) % 10))
    }
}

#[derive(serde::Deserialize)]
struct Payment {
    card: String,
    cents: u32,
}

/// Writes a payment as a line with columns of fixed width.
#[derive(Default)]
struct Ledger;

impl Factory for Ledger {
    const ACTION: &str = "ledger";
    const ABOUT: &str = "sends a payment as a line of fixed width";
    type Input = Payment;

    fn process(&mut self, payment: Payment, _seed: u64, item: &mut Vec<u8>) -> Result<(), String> {
        writeln!(item, "{:<19}{:010}", payment.card, payment.cents)
            .map_err(|error| error.to_string())
    }
}

fn main() -> ExitCode {
    Throng::default().node::<Card>().factory::<Ledger>().main()
}
