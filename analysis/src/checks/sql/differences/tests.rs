use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use throng_contentmodels::Span;

use super::*;
use crate::checks::sql::row::ValueKind;

const CERTAIN: Uncertainty = Uncertainty { is_exhaustive: true, replaces_rows: false };
const SAMPLED: Uncertainty = Uncertainty { is_exhaustive: false, replaces_rows: true };

/// `worlds` has how often the query gives the row in each world.
fn row(key: &str, value: &str, worlds: &[u64], found: u64) -> Difference {
    let values = vec![Some(key.into()), Some(value.into())];
    Difference {
        values,
        required: worlds.into(),
        allowed: worlds.into(),
        found,
        ..Default::default()
    }
}

/// Returns the counts of correct, wrong, missing, unexpected, duplicated and undecided rows.
fn judge(
    has_key: bool,
    kind: ValueKind,
    uncertainty: Uncertainty,
    rows: Vec<Difference>,
) -> [u64; 6] {
    let mut query = Query::new(String::new(), Span::default());
    query.key.extend(has_key.then(|| "key".into()));
    let columns = vec![
        Column { name: "key".into(), kind: ValueKind::Text, key_position: has_key.then_some(0) },
        Column { name: "value".into(), kind, key_position: None },
    ];
    let mut differences = Differences::new(&query, columns, 0);
    differences.uncertainty = uncertainty;
    rows.into_iter().for_each(|row| differences.add(row).unwrap());
    let score = differences.finish().score;
    [score.matched, score.wrong, score.missed, score.false_alarms, score.repeats, score.unchecked]
}

#[test]
fn a_row_with_another_value_is_wrong_under_a_key_and_two_mistakes_without_one() {
    let rows = vec![row("a", "1", &[1], 0), row("a", "2", &[0], 1), row("b", "1", &[1], 3)];
    assert_eq!(judge(true, ValueKind::Exact, CERTAIN, rows.clone()), [1, 1, 0, 0, 2, 0]);
    assert_eq!(judge(false, ValueKind::Exact, CERTAIN, rows), [1, 0, 1, 1, 2, 0]);
}

#[test]
fn a_float_may_differ_by_the_tolerance_and_by_no_more() {
    for (expected, found, is_right) in [
        ("0.30000000000000004", "0.3", true),
        ("1000000.0", "1000000.01", false),
        ("1798000000.0", "1798000001.0", false),
        ("123456789012.0", "123456789012.001", true),
        ("0.0", "nan", false),
        ("0.0", "5.5e-17", true),
        ("0.0", "1e-6", false),
        ("inf", "1e308", false),
        ("1.0", "nan", false),
    ] {
        let rows = vec![row("a", expected, &[1], 0), row("a", found, &[0], 1)];
        let [correct, wrong, ..] = judge(true, ValueKind::Float, CERTAIN, rows);
        assert_eq!([correct, wrong], [is_right, !is_right].map(u64::from), "{expected} {found}");
    }
}

#[test]
fn a_record_may_have_its_fields_in_any_order() {
    let rows = |found| vec![row("a", r#"{"x":1,"y":2}"#, &[1], 0), row("a", found, &[0], 1)];
    assert_eq!(judge(false, ValueKind::Json, CERTAIN, rows(r#"{"y":2.0,"x":1}"#))[0], 1);
    assert_eq!(judge(false, ValueKind::Json, CERTAIN, rows(r#"{"y":1,"x":2}"#))[0], 0);
}

#[test]
fn an_optional_row_may_be_absent_but_not_wrong() {
    let optional = Difference { required: vec![0], ..row("a", "1", &[1], 0) };
    assert_eq!(judge(true, ValueKind::Exact, CERTAIN, vec![optional.clone()]), [0; 6]);
    let rows = vec![optional, row("a", "2", &[0], 1)];
    assert_eq!(judge(true, ValueKind::Exact, CERTAIN, rows), [0, 1, 0, 0, 0, 0]);
}

#[test]
fn a_count_that_unknown_records_change_is_blamed_only_if_every_choice_was_tried() {
    let rows = |[five, nine, other]: [u64; 3]| {
        let rows = [
            row("a", "5", &[1, 0], five),
            row("a", "9", &[0, 1], nine),
            row("a", "7", &[0, 0], other),
        ];
        Vec::from_iter(rows.into_iter().filter(|row| row.found > 0 || row.varies()))
    };
    let exhaustive = Uncertainty { is_exhaustive: true, ..SAMPLED };
    for (found, uncertainty, counts) in [
        ([1, 0, 0], SAMPLED, [1, 0, 0, 0, 0, 0]),
        ([0, 1, 0], SAMPLED, [1, 0, 0, 0, 0, 0]),
        ([0, 0, 1], SAMPLED, [0, 0, 0, 0, 0, 1]),
        ([0, 0, 1], exhaustive, [0, 1, 0, 0, 0, 0]),
        ([1, 1, 0], exhaustive, [1, 0, 0, 1, 0, 0]),
        ([0, 0, 0], SAMPLED, [0, 0, 1, 0, 0, 0]),
    ] {
        assert_eq!(judge(true, ValueKind::Exact, uncertainty, rows(found)), counts, "{found:?}");
    }
    assert_eq!(judge(false, ValueKind::Exact, SAMPLED, rows([0, 0, 0])), [0, 0, 0, 0, 0, 1]);
}

#[test]
fn each_copied_record_of_unknown_fate_may_come_or_not() {
    let rows =
        vec![row("a", "1", &[0, 1], 1), row("b", "1", &[0, 1], 0), row("c", "1", &[0, 1], 2)];
    let uncertainty = Uncertainty { replaces_rows: false, ..SAMPLED };
    assert_eq!(judge(false, ValueKind::Exact, uncertainty, rows), [2, 0, 0, 0, 1, 0]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn floats_with_noise_are_paired_whichever_of_their_neighbours_are_missing(
        fates in prop::collection::vec((any::<bool>(), -4i32..=4), 1..40),
    ) {
        let mut rows = Vec::new();
        for (number, (is_found, noise)) in fates.iter().enumerate() {
            let value = number as f64 - 20.5;
            let noisy = value * (1.0 + (f64::from(*noise) + 0.5) * 1e-10);
            rows.push(row("a", &value.to_string(), &[1], 0));
            rows.extend(is_found.then(|| row("a", &noisy.to_string(), &[0], 1)));
        }
        let found = fates.iter().filter(|(is_found, _)| *is_found).count() as u64;
        let counts = judge(false, ValueKind::Float, CERTAIN, rows);
        prop_assert_eq!(counts, [found, 0, fates.len() as u64 - found, 0, 0, 0]);
    }
}
