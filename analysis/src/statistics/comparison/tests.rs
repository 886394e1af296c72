//! Simulated pairs of runs. Each test prints the shares that `docs/statistics.md` states.

use rand::RngExt;

use super::*;
use crate::statistics::{ALPHA, Latencies, MOST_WINDOWS, Statistic, noise};

const PER_SECOND: usize = 10;

/// A system whose latency is 5 ms, with noise as shares of that.
#[derive(Clone, Copy)]
struct System {
    seconds: usize,
    /// The noise that all requests of one second share, and its correlation with the next second's.
    each_second: f64,
    autocorrelation: f64,
    each_request: f64,
    each_run: f64,
    /// The chance that a second has a stall, which makes its requests 20 times as slow.
    stalls: f64,
    /// The factor on the latency, by the share of the run that has passed.
    fault: fn(f64) -> f64,
}

const STEADY: System = System {
    seconds: 30,
    each_second: 0.02,
    autocorrelation: 0.0,
    each_request: 0.002,
    each_run: 0.0,
    stalls: 0.0,
    fault: |_| 1.0,
};

impl System {
    /// The p50, the p99 and the mean of one run.
    fn run(&self, noise: &mut impl FnMut() -> f64) -> [Measured; 3] {
        let width = self.seconds.div_ceil(MOST_WINDOWS);
        let mut windows = vec![Vec::new(); self.seconds.div_ceil(width)];
        let (offset, mut level, rho) = (self.each_run * noise(), noise(), self.autocorrelation);
        // A long run has as many samples as a short one, which keeps the test quick.
        let each = PER_SECOND.div_ceil(width);
        for second in 0..self.seconds {
            level = rho * level + (1.0 - rho * rho).sqrt() * noise();
            let uniform = statrs::function::erf::erfc(noise() / std::f64::consts::SQRT_2) / 2.0;
            let stall = if uniform < self.stalls { 20.0 } else { 1.0 };
            for request in 0..each {
                let passed = (second * each + request) as f64 / (self.seconds * each) as f64;
                let scatter = offset + self.each_second * level + self.each_request * noise();
                let latency = 0.005 * stall * (self.fault)(passed) * scatter.exp();
                windows[second / width].push((latency, 1));
            }
        }
        let latencies = Latencies::new(windows);
        [Statistic::Quantile(0.5), Statistic::Quantile(0.99), Statistic::Mean]
            .map(|statistic| Measured::latency(latencies.clone(), statistic, width as f64))
    }
}

fn criteria(figures: usize, is_more_better: bool) -> Criteria {
    Criteria { tolerance: 0.0, alpha: ALPHA, figures, is_more_better }
}

#[derive(Debug, Default)]
struct Shares {
    passed: f64,
    cannot_tell: f64,
    worse: f64,
}

impl Shares {
    fn of(pairs: u32, mut verdicts: impl FnMut() -> Vec<Verdict>) -> Self {
        let mut counts = Self::default();
        for _ in 0..pairs {
            match verdicts() {
                all if all.contains(&Verdict::Worse) => counts.worse += 1.0,
                all if all.contains(&Verdict::CannotTell) => counts.cannot_tell += 1.0,
                _ => counts.passed += 1.0,
            }
        }
        let [passed, cannot_tell, worse] =
            [counts.passed, counts.cannot_tell, counts.worse].map(|n| n / f64::from(pairs));
        Self { passed, cannot_tell, worse }
    }
}

/// Compares the p50, the p99 and the mean of `runs` runs of each of two systems, `pairs` times over.
fn simulate(name: &str, systems: [System; 2], runs: [usize; 2], pairs: u32) -> Shares {
    let mut noise = noise(7);
    let shares = Shares::of(pairs, || {
        let [a, b] = [0, 1]
            .map(|side| Vec::from_iter((0..runs[side]).map(|_| systems[side].run(&mut noise))));
        let change = |figure: usize| {
            let [a, b] =
                [&a, &b].map(|runs| Vec::from_iter(runs.iter().map(|run| run[figure].clone())));
            Change::of_measured(&a, &b, criteria(3, false))
        };
        let mut verdicts = vec![change(0).verdict, change(1).verdict];
        // As in `throng compare`, the percentiles settle any doubt about a mean that hardly changed.
        let mean = change(2);
        if mean.verdict != Verdict::CannotTell || !mean.is_small(criteria(3, false)) {
            verdicts.push(mean.verdict);
        }
        verdicts
    });
    println!("{name}: {shares:?}");
    shares
}

#[test]
fn equal_runs_of_30_seconds_with_2_percent_noise_pass_nine_times_in_ten() {
    for (name, system) in [
        ("2% each second", STEADY),
        ("2% each request", System { each_second: 0.0, each_request: 0.02, ..STEADY }),
        ("2% each second and each request", System { each_request: 0.02, ..STEADY }),
        ("2%, autocorrelation 0.5", System { autocorrelation: 0.5, ..STEADY }),
        ("2%, autocorrelation 0.8", System { autocorrelation: 0.8, ..STEADY }),
    ] {
        let shares = simulate(name, [system; 2], [1, 1], 400);
        assert!(shares.passed >= 0.9 && shares.worse <= ALPHA, "{name}: {shares:?}");
    }
}

#[test]
fn equal_runs_raise_false_alarms_at_no_more_than_the_stated_rate() {
    let noisy = System { each_second: 0.2, each_request: 0.1, ..STEADY };
    for (name, system) in [
        ("8 s, 20%", System { seconds: 8, ..noisy }),
        ("30 s, 20%", noisy),
        ("30 s, 20%, autocorrelation 0.8", System { autocorrelation: 0.8, ..noisy }),
        (
            "300 s, 20%, autocorrelation 0.95",
            System { seconds: 300, autocorrelation: 0.95, ..noisy },
        ),
        ("30 s, 100% each request", System { each_request: 1.0, ..STEADY }),
        ("30 s, a stall in one second of 30", System { stalls: 1.0 / 30.0, ..STEADY }),
    ] {
        let shares = simulate(name, [system; 2], [1, 1], 400);
        assert!(shares.worse <= ALPHA, "{name}: {shares:?}");
    }
}

#[test]
fn several_runs_a_side_allow_for_what_differs_from_run_to_run() {
    let system = System { seconds: 8, each_run: 0.05, ..STEADY };
    for runs in [[3, 3], [5, 1], [1, 5]] {
        let shares = simulate(&format!("5% each run, {runs:?}"), [system; 2], runs, 400);
        assert!(shares.worse <= ALPHA, "{runs:?}: {shares:?}");
        let doubled = System { fault: |_| 2.0, ..system };
        assert!(simulate("doubled", [system, doubled], runs, 50).worse > 0.9, "{runs:?}");
    }
}

#[test]
fn no_step_drift_or_stall_that_doubles_a_percentile_passes() {
    type Fault = fn(f64) -> f64;
    let faults: [(&str, Fault, f64); 4] = [
        ("twice as slow throughout", |_| 2.0, 1.0),
        ("a step halfway", |passed| if passed < 0.5 { 1.0 } else { 2.0 }, 0.9),
        ("a drift", |passed| 1.0 + passed, 0.9),
        ("a stall", |passed| if (0.5..0.53).contains(&passed) { 2.0 } else { 1.0 }, 0.0),
    ];
    for (name, fault, least_worse) in faults {
        let shares = simulate(name, [STEADY, System { fault, ..STEADY }], [1, 1], 200);
        assert!(shares.passed == 0.0 && shares.worse >= least_worse, "{name}: {shares:?}");
    }
}

#[test]
fn a_tolerance_lets_a_smaller_change_pass_but_not_a_larger_one() {
    let mut noise = noise(8);
    let [a, ..] = STEADY.run(&mut noise);
    let [b, ..] = System { fault: |_| 1.3, ..STEADY }.run(&mut noise);
    let (a, b) = ([a], [b]);
    let verdict = |tolerance| {
        Change::of_measured(&a, &b, Criteria { tolerance, ..criteria(1, false) }).verdict
    };
    assert_eq!(
        [0.2, 0.3, 0.4].map(verdict),
        [Verdict::Worse, Verdict::CannotTell, Verdict::NoWorse]
    );
    assert_eq!(Change::of_measured(&b, &a, criteria(1, false)).verdict, Verdict::Better);
}

#[test]
fn a_rate_that_falls_to_nothing_halfway_or_throughout_is_worse() {
    let run = |before: f64, after: f64| {
        let window =
            |at: u32| if at < 15 { before } else { after } * f64::from(99 + at % 3) / 100.0;
        [Measured::rate(before.midpoint(after), (0..30).map(window).collect(), 1.0)]
    };
    let verdict =
        |b: [Measured; 1]| Change::of_measured(&run(50.0, 50.0), &b, criteria(1, true)).verdict;
    assert_eq!(verdict(run(50.0, 50.0)), Verdict::NoWorse);
    assert_eq!([run(50.0, 0.0), run(0.0, 0.0)].map(verdict), [Verdict::Worse; 2]);
}

/// All events come in one window.
fn burst(events: f64, out_of: f64) -> [Counted; 1] {
    let windows = (0..30).map(|at| if at == 15 { events } else { 0.0 }).collect();
    [Counted { events, out_of, windows }]
}

#[test]
fn mistakes_where_the_baseline_has_none_never_pass() {
    let verdict = |events| {
        Change::of_counts(&burst(0.0, 1e4), &burst(events, 1e4), criteria(3, false)).verdict
    };
    assert_eq!(
        [0.0, 1.0, 10.0, 780.0].map(verdict),
        [Verdict::NoWorse, Verdict::CannotTell, Verdict::Worse, Verdict::Worse]
    );
}

#[test]
fn a_run_twice_as_long_may_have_twice_the_mistakes() {
    let steady =
        |events: f64, out_of| [Counted { events, out_of, windows: vec![events / 30.0; 30] }];
    let change = Change::of_counts(&steady(300.0, 1e4), &steady(600.0, 2e4), criteria(1, false));
    assert_eq!((change.b, change.difference.value, change.verdict), (600.0, 0.0, Verdict::NoWorse));
}

/// Newcombe's hybrid score interval for 56 of 70 against 48 of 80 is 0.0524 to 0.3339.
#[test]
fn the_difference_of_two_shares_has_the_published_interval() {
    let share = |events, out_of| [Counted { events, out_of, windows: Vec::new() }];
    let found = Change::of_shares(&share(48.0, 80.0), &share(56.0, 70.0), criteria(1, true));
    let Interval { low, high, .. } = found.difference;
    assert!((low - 0.0524).abs() < 1e-4 && (high - 0.3339).abs() < 1e-4, "{found:?}");
}

#[test]
fn equal_runs_with_mistakes_raise_false_alarms_at_no_more_than_the_stated_rate() {
    let mut random = throng_contentmodels::Seed::new(9).stream();
    for (chance, size) in [(0.02, 1.0), (0.5, 1.0), (0.2, 50.0)] {
        let mut run = || {
            let windows =
                Vec::from_iter((0..30).map(|_| size * f64::from(random.random_bool(chance))));
            [Counted { events: windows.iter().sum(), out_of: 1e4, windows }]
        };
        let shares = Shares::of(1000, || {
            vec![Change::of_counts(&run(), &run(), criteria(1, false)).verdict]
        });
        println!("bursts of {size} with a chance of {chance} a second: {shares:?}");
        assert!(shares.worse <= ALPHA, "{chance} {size}: {shares:?}");
    }
}
