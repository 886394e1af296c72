//! Bad scenarios: each is refused with its place and a hint, or stopped and named.

use crate::support::Folder;

const HEAD: &str = "version: 1\nduration: 10s\noutputs:\n  o: { to: 'file:o.jsonl' }\n";

fn action(action: &str) -> String {
    format!("load:\n  user:\n    count: 1\n    do:\n      - {action}\n")
}

fn value(tree: &str) -> String {
    action(&format!("emit: {{ output: o, value: {tree} }}"))
}

fn transition(body: &str) -> String {
    format!(
        "nets:\n  wheel:\n    places: {{ p: 1 }}\n    transitions:\n      spin: {body}\n\
         load:\n  user: {{ count: 1, net: wheel }}\n"
    )
}

/// The place of the first line of the scenario that holds `culprit`.
fn place(folder: &Folder, culprit: &str) -> String {
    let line = folder.text("scenario.yaml").lines().position(|line| line.contains(culprit));
    format!("scenario.yaml:{}:", line.unwrap() + 1)
}

#[track_caller]
fn refused(body: &str, culprit: &str, cause: &str, hint: &str) {
    let folder = Folder::with_scenario(&format!("{HEAD}{body}"));
    for command in ["check scenario.yaml", "run scenario.yaml --out out"] {
        let ended = folder.throng(command).expect(2).says(&place(&folder, culprit));
        let (text, lines) = (&ended.stderr, || ended.stderr.lines());
        assert!(lines().any(|line| line.starts_with("error:") && line.contains(cause)), "{text}");
        assert!(lines().any(|line| line.contains("help:") && line.contains(hint)), "{text}");
        assert!(text.len() < 2000 && ended.stdout.is_empty(), "{text}");
    }
    assert_eq!(std::fs::read_dir(folder.path("")).unwrap().count(), 1, "it wrote something");
}

#[test]
fn an_unknown_key_is_refused_with_a_hint() {
    refused(&action("emit: { output: o, valeu: 1 }"), "valeu", "unknown key `valeu`", "`value`");
    refused(&(value("1") + "sead: 1"), "sead", "unknown key `sead`", "`seed`");
    refused(&transition("{ take: p, dealy: 1s }"), "dealy", "unknown key `dealy`", "`delay`");
}

#[test]
fn a_wrong_type_is_refused_with_a_hint() {
    refused(&action("wait: true"), "wait", "expected a duration, found a boolean", "`2s`");
    refused("load: [user]", "load", "expected a mapping, found a list", "write it like");
}

#[test]
fn an_unknown_name_is_refused_with_a_hint() {
    refused(&value("'${indx}'"), "indx", "unknown name `indx`", "`index`");
    refused(&value("'${unifrom(1, 2)}'"), "unifrom", "unknown function", "`uniform`");
    refused(&action("emit: { output: oo, value: 1 }"), "oo", "unknown output `oo`", "`o`");
    refused(&transition("{ take: pp }"), "pp", "unknown place `pp`", "`p`");
}

#[test]
fn a_reference_cycle_is_refused_with_a_hint() {
    let body = value("{ ref: a }") + "content:\n  a: { list: [ref: b] }\n  b: { ref: a }\n";
    refused(&body, "b: { ref", "a → b → a", "cannot contain itself");
}

#[test]
fn a_missing_file_is_refused_with_a_hint() {
    refused(&value("{ dictionary: gone.tsv }"), "gone", "cannot read `gone.tsv`", "relative to");
    refused(&(value("1") + "include: [gone.yaml]"), "gone", "`gone.yaml`", "relative to");
    Folder::new().throng("run gone.yaml").expect(2).says("`gone.yaml`").says("throng init");
}

#[test]
fn an_expression_that_yaml_has_cut_apart_is_shown_quoted() {
    let (delay, id) = (r#"delay: "uniform(1s, 5s)""#, r#"id: "${uuid()}""#);
    refused(&transition("{delay: uniform(1s, 5s)}"), "delay", "cut this expression apart", delay);
    refused(&value("{record: {id: ${uuid()}}}"), "uuid", "cut this expression apart", id);
    refused(&action("when: ! busy\n        wait: 1s"), "busy", "a tag", r#"when: "! busy""#);
}

#[test]
fn a_guard_that_reads_the_clock_or_chance() {
    refused(&transition("{ take: p, when: elapsed > 1s }"), "when", "the clock", "`delay`");
    refused(&transition("{ take: p, when: chance(0.5) }"), "when", "a guard cannot", "`delay`");
}

#[test]
fn an_alias_bomb_is_refused_with_a_hint() {
    let level = |n: u32| format!("a{n}: &a{n} [{}]", vec![format!("*a{}", n - 1); 10].join(", "));
    let levels: Vec<_> = (1..12).map(level).collect();
    let body = format!("params: {{ a0: &a0 x, {} }}\n", levels.join(", "));
    refused(&(body + &value("1")), "params", "once its aliases are written out", "the limit is");
}

#[test]
fn deep_nesting_is_refused_with_a_hint() {
    let nested = |open: &str, close: &str, depth| open.repeat(depth) + "1" + &close.repeat(depth);
    for tree in [nested("[", "]", 5000), nested("{list: [", "]}", 100)] {
        refused(&value(&tree), "emit", "nested too deeply", "128 levels");
    }
    for expression in [nested("(", ")", 5000), nested("index + ", "", 5000)] {
        refused(&value(&format!("'${{{expression}}}'")), "emit", "128 levels", "`let`");
    }
}

#[test]
fn huge_sizes_are_refused_with_a_hint() {
    refused(&value("{repeat: {times: 1000000000000, of: x}}"), "emit", "draws", "the limit is");
    let nested = "{repeat: {times: 100000, of: {repeat: {times: 100000, of: x}}}}";
    refused(&value(nested), "emit", "10000000000 draws", "multiplied");
    refused(&value("'${bytes(1000000000000)}'"), "emit", "limit of 64 MiB", "bytes(n)");
    let actors = "load:\n  user: { count: 1000000000000000000, do: [wait: 1s] }";
    refused(actors, "count", "too many", "the limit");
    let tokens = transition("{ take: p }").replace("p: 1", "p: { count: 100000000000, token: x }");
    refused(&tokens, "token", "too many", "the limit");
}

#[test]
fn a_count_that_cannot_fit_ends_the_run_after_its_first_actors() {
    let load = "load:\n  user: { count: 100000000, do: [wait: 1s] }";
    let folder = Folder::with_scenario(&format!("{HEAD}{load}"));
    let ended = folder.throng("run scenario.yaml --fast --threads 1 --out out").expect(3);
    ended.says(&place(&folder, "count")).says("a `count` of 100000000 would pass the limit");
    assert!(folder.json("out/summary.json")["actors"].as_u64().unwrap() < 300_000);
}

#[track_caller]
fn stopped(body: &str, culprit: &str, name: &str) {
    let folder = Folder::with_scenario(&format!("{HEAD}{body}"));
    let ended = folder.throng("run scenario.yaml --out out").expect(3);
    ended.says(&place(&folder, culprit)).says(name).says("no time passing");
    assert_eq!(folder.json("out/summary.json")["status"], "aborted");
}

#[test]
fn a_net_that_loops_with_no_time_passing_is_stopped_and_named() {
    stopped(&transition("{ take: p, put: p }"), "spin", "transition `spin` of net `wheel`");
}

#[test]
fn a_central_net_whose_delay_is_zero_is_stopped_and_named() {
    let body = transition("{ take: p, delay: 0s, put: p }").replace("count: 1", "central: true");
    stopped(&body, "spin", "transition `spin` of net `wheel`");
}

#[test]
fn a_loop_with_no_wait_is_stopped_and_named() {
    stopped(&action("{ while: true, do: [set: { x: 1 }] }"), "while", "load entry `user`");
}

#[test]
fn a_net_that_spawns_itself_at_once_is_stopped_and_named() {
    stopped(&transition("{ take: p, do: [spawn: { net: wheel }] }"), "spin", "net `wheel`");
}
