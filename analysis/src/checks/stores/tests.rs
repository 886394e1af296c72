//! The verifier against written histories, and against the definition of a regular register.

use proptest::prelude::*;
use smallvec::smallvec;

use super::*;

fn access(key: u8, kind: AccessKind, (began, ended): (Nanos, Nanos), digest: u64) -> Access {
    let version = if digest == 0 { Version::ABSENT } else { Version::sound(digest) };
    Access::new(key.to_string().into(), kind, (began, ended), 0, smallvec![version])
}

fn expiring(mut write: Access, at: Nanos) -> Access {
    write.set_expiry(at, true);
    write
}

/// A write that makes its key, whose position in a scan is its number.
fn listed(key: u8, times: (Nanos, Nanos)) -> Access {
    let mut write = access(key, AccessKind::Wrote, times, 100 + u64::from(key));
    write.set_position(vec![key]);
    write
}

fn scan(times: (Nanos, Nanos), (from, to): (u8, Option<u8>), length: u32, keys: &[&str]) -> Access {
    let mut scan = access(from, AccessKind::Scanned, times, 0);
    scan.set_scan((vec![from], to.map(|to| vec![to])), length, keys.iter().copied());
    scan
}

/// Each wrong read of a history of keys with `width` fields, as its key and what was wrong.
fn wrong_reads(width: usize, history: &[Access]) -> Vec<String> {
    let mut verifier = Verifier::new(width, 100);
    verifier.add(history.iter().cloned());
    verifier.advance(Nanos::MAX);
    verifier.wrong_reads.iter().map(|read| format!("{} {}", read.key, read.wrong.name())).collect()
}

fn verify(history: &[Access], registers: usize, step: Nanos) -> Verifier {
    let mut verifier = Verifier::new(1, registers);
    for from in (0..400).step_by(step as usize) {
        verifier.add(
            history.iter().rev().filter(|one| (from..from + step).contains(&one.began)).cloned(),
        );
        verifier.advance(from + step);
    }
    verifier
}

/// The definition, word for word.
fn is_allowed(read: &Access, history: &[Access]) -> bool {
    let writes =
        || history.iter().filter(|one| one.key == read.key && one.kind != AccessKind::Read);
    let stands = |ended| {
        !writes().any(|w| w.kind == AccessKind::Wrote && ended < w.began && w.ended < read.began)
    };
    let explains = |write: &Access| {
        write.versions == read.versions
            && write.began <= read.ended
            && (write.kind != AccessKind::Wrote || stands(write.ended))
    };
    stands(Nanos::MIN) || writes().any(explains)
}

#[test]
fn each_error_is_named_and_a_loss_counts_once() {
    let history = [
        access(1, AccessKind::Wrote, (0, 1), 11),
        access(1, AccessKind::Wrote, (2, 3), 12),
        access(1, AccessKind::Read, (4, 5), 11),
        access(1, AccessKind::Read, (6, 7), 0),
        access(1, AccessKind::Wrote, (8, 9), 0),
        access(1, AccessKind::Read, (10, 11), 12),
        Access {
            versions: smallvec![Version::damaged(5)],
            ..access(2, AccessKind::Read, (12, 13), 0)
        },
        expiring(access(3, AccessKind::Wrote, (0, 1), 31), 20),
        access(3, AccessKind::Read, (21, 22), 0),
    ];
    let verifier = verify(&history, 100, 400);
    let names = Vec::from_iter(verifier.wrong_reads.iter().map(|read| read.wrong.name()));
    assert_eq!(names, ["stale", "missing", "revived", "corrupt"]);
    assert_eq!((verifier.totals.lost_writes, verifier.totals.verified), (2, 5));
}

#[test]
fn a_later_retention_replaces_an_earlier_one_unless_they_overlap() {
    let history = [
        expiring(access(1, AccessKind::Wrote, (0, 1), 11), 10),
        expiring(access(1, AccessKind::Wrote, (2, 3), 12), 1000),
        expiring(access(2, AccessKind::Wrote, (0, 1), 21), 10),
        expiring(access(2, AccessKind::Wrote, (2, 3), 22), Nanos::MAX),
        expiring(access(3, AccessKind::Wrote, (0, 2), 31), 10),
        expiring(access(3, AccessKind::Wrote, (1, 3), 32), 1000),
        // An update that names no retention keeps the one that the key has.
        expiring(access(4, AccessKind::Wrote, (0, 1), 41), 10),
        access(4, AccessKind::Wrote, (2, 3), 42),
        expiring(access(5, AccessKind::MayHaveWritten, (0, 1), 51), 10),
        expiring(access(5, AccessKind::Wrote, (2, 3), 52), 1000),
    ];
    let reads = (1..=5).map(|key| access(key, AccessKind::Read, (20 + Nanos::from(key), 30), 0));
    let history = Vec::from_iter(history.into_iter().chain(reads));
    let mut found = wrong_reads(1, &history);
    found.sort();
    assert_eq!(found, ["1 missing", "2 missing"]);
}

#[test]
fn a_longer_retention_saves_the_other_fields_only_if_it_comes_in_time() {
    let story = |extended_at, covers_key| {
        let both = smallvec![Version::sound(1), Version::sound(2)];
        let mut extension = access(1, AccessKind::Wrote, (extended_at, extended_at + 1), 3);
        extension.set_expiry(1000, covers_key);
        let history = [
            expiring(Access { versions: both, ..access(1, AccessKind::Wrote, (0, 1), 0) }, 10),
            extension,
            Access { first_field: 1, ..access(1, AccessKind::Read, (30, 31), 0) },
        ];
        wrong_reads(2, &history).len()
    };
    assert_eq!([story(5, true), story(20, true), story(5, false)], [1, 0, 0]);
}

#[test]
fn read_backs_count_a_fault_once_however_often_they_find_it() {
    let missing = |kinds: &[AccessKind]| {
        let reads = (1..).zip(kinds).map(|(n, kind)| access(1, *kind, (10 * n, 10 * n + 1), 0));
        let history = Vec::from_iter(reads.chain([access(1, AccessKind::Wrote, (0, 1), 11)]));
        let totals = verify(&history, 100, 400).totals;
        (totals.missing, totals.lost_writes)
    };
    assert_eq!(
        missing(&[AccessKind::ReadBack, AccessKind::ReadBack, AccessKind::FinalRead]),
        (1, 1)
    );
    assert_eq!(
        missing(&[AccessKind::ReadBack, AccessKind::Read, AccessKind::Read, AccessKind::FinalRead]),
        (2, 1)
    );
    assert_eq!(
        missing(&[AccessKind::Read, AccessKind::Read, AccessKind::ReadBack, AccessKind::FinalRead]),
        (2, 1)
    );
}

#[test]
fn writes_that_no_read_checked_are_counted() {
    let history = [
        access(1, AccessKind::Wrote, (0, 1), 11),
        access(1, AccessKind::Wrote, (2, 3), 12),
        access(1, AccessKind::ReadBack, (4, 5), 12),
        access(1, AccessKind::Wrote, (6, 7), 13),
        access(1, AccessKind::FinalRead, (8, 9), 13),
        access(2, AccessKind::Wrote, (0, 1), 21),
        access(2, AccessKind::ReadBack, (2, 3), 21),
        // A final read that may have come before the write checks nothing.
        access(3, AccessKind::Wrote, (0, 5), 31),
        access(3, AccessKind::FinalRead, (4, 6), 0),
    ];
    let mut verifier = verify(&history, 100, 400);
    verifier.count_keys_not_read_back();
    let Verification { replaced_unchecked, unchecked, .. } = verifier.totals;
    assert_eq!((replaced_unchecked, unchecked, verifier.totals.wrong()), (1, 2, 0));
}

#[test]
fn many_unanswered_writes_hide_no_loss_and_what_they_may_explain_is_unchecked() {
    let unanswered = (2..200).map(|at| access(1, AccessKind::MayHaveWritten, (at, at), at as u64));
    let rest = [
        access(1, AccessKind::Wrote, (0, 1), 1),
        access(1, AccessKind::Read, (300, 301), 199),
        access(1, AccessKind::Read, (302, 303), 0),
    ];
    let totals = verify(&Vec::from_iter(unanswered.chain(rest)), 100, 400).totals;
    assert_eq!((totals.wrong(), totals.missing, totals.unchecked), (1, 1, 1));
}

#[test]
fn reads_after_a_lost_history_are_unchecked_unless_damaged() {
    let mut verifier = Verifier::new(1, 100);
    verifier.add([
        access(1, AccessKind::Wrote, (0, 1), 11),
        access(1, AccessKind::Read, (2, 3), 0),
        access(1, AccessKind::Read, (4, 12), 0),
        access(1, AccessKind::Read, (13, 14), 11),
        Access {
            versions: smallvec![Version::damaged(5)],
            ..access(2, AccessKind::Read, (15, 16), 0)
        },
        access(1, AccessKind::FinalRead, (20, 21), 11),
    ]);
    verifier.advance(10);
    verifier.lose_writes_from(10);
    verifier.advance(Nanos::MAX);
    verifier.count_keys_not_read_back();
    assert_eq!((verifier.totals.missing, verifier.totals.corrupt), (1, 1));
    let expected =
        Unchecked { commands_not_judged: 2, keys_not_read_back: 1, ..Default::default() };
    assert_eq!((verifier.unchecked, verifier.totals.unchecked), (expected, 3));
}

#[test]
fn forgotten_keys_and_commands_after_a_stop_are_unchecked() {
    let write = |key: u8| {
        access(key, AccessKind::Wrote, (2 * Nanos::from(key), 2 * Nanos::from(key) + 1), 7)
    };
    let mut verifier = verify(&Vec::from_iter((0..30).map(write)), 10, 400);
    verifier.stop();
    verifier.add([write(200), access(1, AccessKind::Read, (500, 501), 0)]);
    verifier.count_keys_not_read_back();
    let Unchecked { keys_forgotten, keys_not_read_back, commands_not_judged, .. } =
        verifier.unchecked;
    assert!(keys_forgotten >= 20);
    assert_eq!((keys_forgotten + keys_not_read_back, commands_not_judged), (30, 2));
    assert_eq!(verifier.totals.unchecked, 32);
}

#[test]
fn a_scan_must_give_each_key_in_its_range_that_nothing_may_have_removed() {
    let omitted = |scan: Access| {
        let mut history = Vec::from_iter((1..=8).map(|key| listed(key, (0, 1))));
        history[2] = expiring(listed(3, (0, 1)), 5);
        history.extend([
            access(4, AccessKind::Wrote, (2, 3), 0),
            access(5, AccessKind::Wrote, (11, 12), 55),
            scan,
        ]);
        let mut found = wrong_reads(1, &history);
        found.sort();
        found
    };
    assert!(omitted(scan((10, 20), (2, None), 9, &["2", "6", "7", "8"])).is_empty());
    assert_eq!(omitted(scan((10, 20), (2, Some(7)), 9, &["7"])), ["2 missing", "6 missing"]);
    assert_eq!(omitted(scan((10, 20), (6, None), 9, &["6"])), ["7 missing", "8 missing"]);
    assert_eq!(omitted(scan((10, 20), (1, None), 2, &[])), ["1 missing", "2 missing"]);
}

#[test]
fn one_agents_commands_keep_their_order_however_uncertain_its_clock() {
    let by = |agent, mut access: Access| {
        access.move_to_shared_clock(agent, access.began - 50, access.ended + 50);
        access
    };
    let story = |second_writer, reader, read_at| {
        let history = [
            by(0, access(1, AccessKind::Wrote, (0, 1), 11)),
            by(second_writer, access(1, AccessKind::Wrote, (2, 3), 12)),
            by(reader, access(1, AccessKind::Read, (read_at, read_at + 1), 11)),
        ];
        wrong_reads(1, &history).len()
    };
    assert_eq!([story(0, 0, 4), story(0, 1, 200)], [1, 1]);
    assert_eq!([story(0, 1, 4), story(1, 0, 200), story(1, 1, 4)], [0, 0, 0]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
    #[test]
    fn wrong_clocks_raise_no_alarm_and_hide_nothing_on_one_agent(
        drawn in prop::collection::vec((0..3usize, 0..9usize, 0..300i64, 0..30i64, 0..5u64), 0..80),
        errors in prop::array::uniform3(-20..=20i64),
    ) {
        let kind_of = |kind| match kind { 0 => AccessKind::MayHaveWritten, 1..5 => AccessKind::Wrote, _ => AccessKind::Read };
        // Registers know a write by its end, which clocks of nanoseconds make unique.
        let times = |n: i64, at: i64, lasts: i64| (1000 * at + n, 1000 * (at + lasts) + 100 + n);
        let history = Vec::from_iter((0..).zip(&drawn).map(|(n, &(_, kind, at, lasts, digest))| access(1, kind_of(kind), times(n, at, lasts), digest)));
        let wrong = history.iter().filter(|one| one.kind == AccessKind::Read && !is_allowed(one, &history)).count();
        let found = |agents: usize| {
            let moved = history.iter().zip(&drawn).map(|(access, (agent, ..))| {
                let (mut access, error) = (access.clone(), 1000 * errors[agent % agents]);
                access.move_to_shared_clock(agent % agents, access.began + error - 20_000, access.ended + error + 20_000);
                access
            });
            wrong_reads(1, &Vec::from_iter(moved)).len()
        };
        prop_assert!(found(3) <= wrong);
        prop_assert_eq!(found(1), wrong);
    }

    #[test]
    fn it_finds_what_the_definition_does_and_forgetting_raises_no_alarm(
        drawn in prop::collection::vec((0..4u8, 0..9usize, 0..300i64, 0..30i64, 0..5u64), 0..120),
        step in 1..100i64,
    ) {
        let kind_of = |kind| match kind { 0 => AccessKind::MayHaveWritten, 1..5 => AccessKind::Wrote, _ => AccessKind::Read };
        let history = Vec::from_iter(drawn.into_iter().map(|(key, kind, at, lasts, digest)| access(key, kind_of(kind), (at, at + lasts), digest)));
        let wrong = history.iter().filter(|one| one.kind == AccessKind::Read && !is_allowed(one, &history));
        let mut wrong = Vec::from_iter(wrong.map(|read| (read.began, read.key.clone())));
        let found = |registers| {
            let mut found = Vec::from_iter(verify(&history, registers, step).wrong_reads.into_iter().map(|read| (read.began, read.key)));
            found.sort();
            found
        };
        wrong.sort();
        prop_assert!(found(2).iter().all(|read| wrong.contains(read)));
        prop_assert_eq!(found(100), wrong);
    }
}
