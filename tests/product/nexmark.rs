//! `builtin:nexmark` has the fields, proportions, sizes and hot keys of Flink's Nexmark suite.

use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};

use crate::support::{Counts, Folder, seconds_of, text_of};

const OUTPUTS: [&str; 3] = ["person", "auction", "bid"];

fn run(folder: &Folder, options: &str) -> Value {
    folder.throng(&format!("run builtin:nexmark --fast --seed 1 --out out {options}")).expect(0);
    folder.json("out/summary.json")
}

/// The people, auctions and bids of 50,000 events at the default rate of 10,000 a second.
fn events() -> [Vec<Value>; 3] {
    let folder = Folder::new();
    run(&folder, "--set events=50000 --agents 2");
    OUTPUTS.map(|name| folder.lines(&format!("out/{name}.jsonl")))
}

fn number(record: &Value, field: &str) -> i64 {
    record[field].as_i64().unwrap()
}

fn mean(records: &[Value], of: impl Fn(&Value) -> f64) -> f64 {
    records.iter().map(of).sum::<f64>() / records.len() as f64
}

fn share(records: &[Value], holds: impl Fn(&Value) -> bool) -> f64 {
    mean(records, |record| holds(record).into())
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} against {expected}");
}

#[test]
fn any_number_of_events_at_any_rate_is_split_1_to_3_to_46() {
    for (events, rate, expected) in [
        (1, "10000/s", [1, 0, 0]),
        (50, "7/m", [1, 3, 46]),
        (1234, "333/s", [25, 74, 1135]),
        (5000, "9999999/s", [100, 300, 4600]),
    ] {
        let summary = run(&Folder::new(), &format!("--set events={events} --set rate={rate}"));
        assert_eq!(OUTPUTS.map(|name| Counts::of(&summary, name).sent), expected, "{rate}");
    }
}

#[test]
fn records_have_the_suites_fields_and_sizes() {
    // The suite counts 8 bytes for each of so many numbers and times, and the length of these texts.
    let kinds = [
        ("id dateTime", "name emailAddress creditCard city state extra", 1, 200.0),
        (
            "id initialBid reserve dateTime expires seller category",
            "itemName description extra",
            6,
            500.0,
        ),
        ("auction bidder price dateTime channel url", "extra", 4, 100.0),
    ];
    for (records, (others, texts, numbers, size)) in events().iter().zip(kinds) {
        let fields = BTreeSet::from_iter(others.split(' ').chain(texts.split(' ')));
        for record in records {
            let found = record.as_object().unwrap().keys().map(String::as_str);
            assert_eq!(BTreeSet::from_iter(found), fields);
            assert!(text_of(&record["dateTime"]).ends_with("000Z"), "{record}");
        }
        let bytes = |record: &Value| {
            let lengths = texts.split(' ').map(|field| text_of(&record[field]).len());
            (8 * numbers + lengths.sum::<usize>()) as f64
        };
        assert_near(mean(records, bytes), size, size * 0.02);
    }
}

#[test]
fn keys_are_as_hot_and_as_recent_as_the_suites() {
    let [people, auctions, bids] = events();
    for records in [&people, &auctions] {
        assert!(records.iter().zip(1000..).all(|(record, id)| record["id"] == id));
    }
    // One in a hundred of the other keys has a hot key's remainder by chance.
    assert_near(share(&bids, |bid| number(bid, "auction") % 100 == 0), 0.505, 0.01);
    assert_near(share(&bids, |bid| number(bid, "bidder") % 100 == 1), 0.7525, 0.01);
    assert_near(share(&auctions, |auction| number(auction, "seller") % 100 == 0), 0.7525, 0.03);

    let start = seconds_of(&people[0]["dateTime"]);
    let mut leads = BTreeSet::new();
    for bid in &bids {
        let elapsed = seconds_of(&bid["dateTime"]) - start;
        leads.insert(number(bid, "auction") - 1000 - (elapsed * 600.0) as i64);
        assert!((1000..=1011 + (elapsed * 200.0) as i64).contains(&number(bid, "bidder")), "{bid}");
    }
    // Times are cut to milliseconds, which may move either end by one auction.
    assert_near(*leads.first().unwrap() as f64, -100.0, 1.0);
    assert_near(*leads.last().unwrap() as f64, 10.0, 1.0);
    let open = |auction: &Value| seconds_of(&auction["expires"]) - seconds_of(&auction["dateTime"]);
    assert_near(mean(&auctions, open) * 600.0, 100.0, 4.0);

    assert_near(mean(&bids, |bid| (number(bid, "price") as f64).log10()), 5.0, 0.04);
    assert_near(share(&bids, |bid| text_of(&bid["channel"]).starts_with("channel-")), 0.5, 0.01);
    assert_near(share(&bids, |bid| text_of(&bid["url"]).contains("&channel_id=")), 0.45, 0.015);
    let mut urls = HashMap::new();
    for bid in &bids {
        assert_eq!(*urls.entry(text_of(&bid["channel"])).or_insert(&bid["url"]), &bid["url"]);
    }
}

fn letters(argument: &str) -> Folder {
    Folder::with_scenario(&format!(
        "version: 1\nseed: 1\noutputs: {{ out: {{ to: 'file:out.jsonl' }} }}\nload:\n  all:\n    \
         count: 1000\n    do: [{{ emit: {{ output: out, value: '${{letters({argument})}}' }} }}]\n"
    ))
}

#[test]
fn letters_have_the_length_asked_for_and_are_evenly_spread_over_all_pairs() {
    let folder = letters("index");
    assert_eq!(folder.run("")["errors"], json!([]));
    let mut pairs = [0.0f64; 26 * 26];
    for (length, text) in folder.lines("out/out.jsonl").iter().map(text_of).enumerate() {
        assert!(text.len() == length && text.bytes().all(|letter| letter.is_ascii_lowercase()));
        for [first, second] in text.as_bytes().as_chunks::<2>().0 {
            pairs[usize::from(first - b'a') * 26 + usize::from(second - b'a')] += 1.0;
        }
    }
    let expected = pairs.iter().sum::<f64>() / 676.0;
    let chi_squared: f64 = pairs.iter().map(|count| (count - expected).powi(2) / expected).sum();
    // With 675 degrees of freedom, the standard deviation is 37.
    assert_near(chi_squared, 675.0, 150.0);
}

#[test]
fn a_negative_or_huge_number_of_letters_is_refused() {
    letters("-1").throng("check scenario.yaml").expect(2).says("a length cannot be negative");
    letters("1000000000000").throng("check scenario.yaml").expect(2).says("the limit");
    let drawn = letters("index - 1").throng("run scenario.yaml --fast --out out");
    drawn.expect(1).says("a length cannot be negative");
}
