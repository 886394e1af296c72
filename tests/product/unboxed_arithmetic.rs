//! Arithmetic on constants, `index`, the clock and random numbers takes a faster way than any
//! other. Both ways must give the same bytes and the same failures.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::support::{Folder, text_of};

/// For each kind of value, its letter, its simplest expressions, and those that are made of others.
const GRAMMAR: [(char, &str, &str); 4] = [
    (
        'I',
        "index;(index - 20);0;7;9223372036854775807;int(-5, 5);int(0, 99999999999);poisson(3)",
        "(I + I);(I - I);(I * I);(I % I);(-I);floor(F);ceil(F);round(F);floor(I);min(I, I);\
         max(I, I);int(index - 30, I)",
    ),
    (
        'F',
        "0.5;0.0;1e300;uniform(-3, 3);normal(0, 9);pareto(1, 0.002)",
        "(I / I);(F + I);(I - F);(F * F);(F % F);(F / F);exp(F);ln(I);sqrt(F);max(F, I);(D / D)",
    ),
    (
        'D',
        "elapsed;1ms;0s;100000d;int(1s, 9s);exponential(1s)",
        "(D + D);(D - D);(D % D);(D * I);(I * D);(T - T);(T % D);(D * F);floor(D);min(D, D)",
    ),
    ('T', "now;time(\"1969-12-31T23:59:59.5Z\")", "(T + D);(T - D);(D + T)"),
];

/// Makes an expression, with brackets of `«` and `»` around each of its simplest parts.
fn expression(kind: char, depth: u32, random: &mut StdRng) -> String {
    let Some((_, leaves, forms)) = GRAMMAR.iter().find(|(letter, ..)| *letter == kind) else {
        return kind.into();
    };
    let options = Vec::from_iter(if depth == 0 { leaves } else { forms }.split(';'));
    let chosen = options[random.random_range(0..options.len())];
    if depth == 0 {
        return format!("«{chosen}»");
    }
    chosen.chars().map(|part| expression(part, random.random_range(0..depth), random)).collect()
}

/// The records, and the message and count for each place that failed.
fn draw(expressions: &[String], before: &str, after: &str) -> (String, Vec<(String, u64)>) {
    let mut scenario = String::from(
        "version: 1\nseed: 1\nstart: 2026-01-01T00:00:00Z\nthresholds: [errors >= 0]\n\
         outputs: { out: { to: 'file:out.txt' } }\nload:\n  all:\n    rate: 7/s\n    for: 6s\n    do:\n",
    );
    for (number, expression) in expressions.iter().enumerate() {
        let value = expression.replace('«', before).replace('»', after);
        scenario += &format!(
            "      - emit: {{ output: out, value: {{ list: [{number}, '${{{value}}}'] }} }}\n"
        );
    }
    let folder = Folder::with_scenario(&scenario);
    let summary = folder.run("--threads 1");
    let errors = summary["errors"].as_array().unwrap().iter();
    let mut errors = Vec::from_iter(
        errors.map(|error| (text_of(&error["message"]).into(), error["count"].as_u64().unwrap())),
    );
    errors.sort();
    (folder.text("out/out.txt"), errors)
}

#[test]
fn random_expressions_give_the_same_values_and_failures_as_in_their_general_form() {
    let random = &mut StdRng::seed_from_u64(1);
    let kinds = "IIFFDT".chars().cycle().take(600);
    let expressions = Vec::from_iter(kinds.map(|kind| expression(kind, 3, random)));
    let (fast, fast_errors) = draw(&expressions, "", "");
    // An item of a list is never unboxed, and neither is anything that is computed from it.
    let (general, general_errors) = draw(&expressions, "[", "][index * 0]");
    for (fast, general) in fast.lines().zip(general.lines()) {
        assert_eq!(fast, general);
    }
    assert_eq!(fast.len(), general.len());
    assert_eq!(fast_errors, general_errors);
    assert!(fast.lines().count() > 10_000 && fast_errors.len() > 20, "{fast_errors:?}");
}
