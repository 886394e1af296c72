//! `throng net`, on nets whose states can be counted by a formula.

use serde_json::{Value, json};

use crate::support::Folder;

const WORKSHOP: &str = include_str!("pnml/workshop.pnml");
const RING: &str = include_str!("pnml/ring.pnml");

fn scenario(net: &str) -> Folder {
    let net = net.replace('\n', "\n    ");
    Folder::with_scenario(&format!(
        "version: 1\nparams: {{ n: 4 }}\nnets:\n  subject:\n    {net}\n\
         load:\n  main: {{ count: 1, net: subject }}\n"
    ))
}

fn pnml(content: impl AsRef<[u8]>) -> Folder {
    let folder = Folder::new();
    folder.write("net.pnml", content);
    folder
}

#[track_caller]
fn explore(folder: &Folder, arguments: &str, status: i32) -> Value {
    let ended = folder.throng(&format!("net explore --json {arguments}")).expect(status);
    serde_json::from_str(&ended.stdout).unwrap()
}

fn trace(found: &Value) -> Vec<&str> {
    let steps = found["trace"].as_array().unwrap();
    steps.iter().map(|step| step["transition"].as_str().unwrap()).collect()
}

#[test]
fn tokens_in_a_cycle_spread_in_every_way() {
    let folder = scenario(
        "places: { a: '${n}', b: 0, c: 0, never: 0 }
transitions:
  ab: { take: a, put: b, delay: exponential(1s) }
  bc: { take: b, put: c, delay: 1h }
  ca: { take: c, put: a, rate: 5/s }
  idle: { take: never }",
    );
    for n in [1, 4, 20] {
        let found = explore(&folder, &format!("scenario.yaml --set n={n}"), 0);
        assert_eq!(found["states"], (n + 1) * (n + 2) / 2);
        assert_eq!(found["deadlock"], false);
        assert_eq!(found["bounds"], json!({"a": n, "b": n, "c": n, "never": 0}));
        assert_eq!(found["dead_transitions"], json!(["idle"]));
    }
}

#[test]
fn a_queue_has_orders_where_a_bag_has_subsets() {
    // The sum of 4!/k! for a queue, with 4! ends, and 2^4 for a bag.
    for (place, states, deadlocks) in [("{ order: fifo }", 65, 24), ("[]", 16, 1)] {
        let folder = scenario(&format!(
            "places: {{ out: [1, 2, 3, 4], inside: {place} }}
transitions:
  enter: {{ take: {{ x: out }}, put: {{ inside: ['${{x}}'] }} }}"
        ));
        let found = explore(&folder, "scenario.yaml", 0);
        assert_eq!([&found["states"], &found["deadlocks"]], [states, deadlocks]);
    }
}

#[test]
fn branches_and_the_variables_that_guards_read_make_states() {
    let folder = scenario(
        "places: { coins: 3, heads: 0, tails: 0 }
transitions:
  toss:
    take: coins
    do:
      - set: { noise: '${uuid()}' }
      - branch:
          - { weight: 1, do: [{ put: heads }] }
          - { weight: 9, do: [{ put: tails }] }
          - { weight: 0, do: [{ put: [coins, coins] }] }",
    );
    let found = explore(&folder, "scenario.yaml", 0);
    assert_eq!([&found["states"], &found["deadlocks"]], [10, 4]);

    let folder = scenario(
        "places: { p: 1 }
transitions:
  step: { read: p, when: i < n, do: [{ set: { i: '${i + 1}' } }] }",
    );
    assert_eq!(explore(&folder, "scenario.yaml --with i=1", 0)["states"], 4);
}

#[test]
fn a_transition_that_only_a_firing_under_way_enables_is_not_dead() {
    for pause in ["hold: 2s", "do: [{ wait: 2s }]", "do: [{ each: 2, do: [{ wait: 1s }] }]"] {
        let folder = scenario(&format!(
            "places: {{ free: 1, job: 1, guest: 1, missed: 0, never: 0 }}
transitions:
  work: {{ take: [free, job], {pause}, put: free }}
  knock: {{ take: guest, unless: free, delay: 1s, put: missed }}
  idle: {{ take: never }}"
        ));
        let found = explore(&folder, "scenario.yaml", 0);
        assert_eq!(found["dead_transitions"], json!(["idle"]), "{pause}");
        assert_eq!([&found["bounds"]["missed"], &found["deadlocks"]], [1, 2]);
        assert_eq!(found["atomic_firings"], false);
        assert_eq!(found["trace"][1], json!({"transition": "work", "tokens": [], "resumes": true}));
        assert_eq!(folder.run("")["firings"], 2);
        // A search that has not seen every overlap does not know.
        assert_eq!(
            explore(&folder, "scenario.yaml --max-states 2", 3)["dead_transitions"],
            Value::Null
        );
    }
}

#[test]
fn a_deadlock_that_only_a_hold_leads_to_is_found() {
    // Were the token never away, `quick` would always go before `slow`.
    let folder = scenario(
        "places: { a: [7], b: [], fuel: 1 }
transitions:
  carry: { take: { x: a }, delay: 1s, hold: 5s, put: { b: ['${x}'] } }
  quick: { take: { x: b }, read: fuel, put: { a: ['${x}'] } }
  slow: { take: fuel, unless: a, delay: 1s }",
    );
    let found = explore(&folder, "scenario.yaml", 0);
    assert_eq!(trace(&found), ["carry", "slow", "carry"]);
    assert_eq!(found["marking"], json!({"b": [{"value": 7, "count": 1}]}));
}

#[test]
fn holds_that_change_no_finding_add_no_states() {
    for timing in ["delay: 1s", "priority: 1"] {
        let folder = scenario(&format!(
            "places: {{ a: 3, b: 0 }}\ntransitions:\n  ab: {{ take: a, put: b, hold: 1s, {timing} }}"
        ));
        let found = explore(&folder, "scenario.yaml", 0);
        assert_eq!([&found["states"], &found["atomic_firings"]], [&json!(4), &json!(true)]);
    }
}

#[test]
fn a_token_that_chance_decides_is_refused() {
    let net = "places: { a: 1, b: [] }
transitions:
  t: { take: a, put: { b: ['${uniform(0, 1)}'] } }";
    let ended = scenario(net).throng("net explore scenario.yaml").expect(2);
    ended.says("depends on a random draw").says("scenario.yaml:7");
}

#[test]
fn a_search_that_is_cut_short_gives_no_verdict() {
    let folder = scenario("places: { p: 0 }\ntransitions:\n  source: { put: p, delay: 1s }");
    let found = explore(&folder, "scenario.yaml --max-states 50", 3);
    assert_eq!(found["states"], 50);
    assert_eq!([&found["deadlock"], &found["dead_transitions"]], [&Value::Null; 2]);
    assert_eq!(explore(&pnml(WORKSHOP), "net.pnml --max-states 5", 0)["complete"], true);
}

#[test]
fn pnml_has_weights_pages_read_arcs_and_inhibitors() {
    let windows = format!("\u{feff}{}", WORKSHOP.replace('\n', "\r\n"));
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for content in [WORKSHOP.as_bytes(), windows.as_bytes(), &utf16] {
        let found = explore(&pnml(content), "net.pnml", 0);
        assert_eq!(trace(&found), ["build", "build", "build", "close"]);
        assert_eq!(found["bounds"], json!({"parts": 6, "open": 1, "Zahnräder & \"cogs\"": 3}));
        assert_eq!(found["dead_transitions"], json!(["ship"]));
    }
}

#[test]
fn a_symmetric_net_is_reported_in_its_own_colours() {
    let found = explore(&pnml(RING), "net.pnml", 0);
    assert_eq!(found["states"], 8);
    assert_eq!(found["trace"][0]["tokens"], json!([{"name": "x", "value": "north"}]));
    assert_eq!(found["marking"]["ready"], json!([{"value": "west", "count": 1}]));
    assert_eq!(found["marking"]["ran"][0]["value"], json!(["north", "west"]));
}

#[test]
fn multisets_are_added_scaled_and_subtracted() {
    let term = |tag: &str, parts: &[&str]| {
        format!("<{tag}><subterm>{}</subterm></{tag}>", parts.join("</subterm><subterm>"))
    };
    let all = r#"<all><usersort declaration="post"/></all>"#;
    let [east, west] = ["e", "w"].map(|id| format!("<useroperator declaration='{id}'/>"));
    let thrice = term("numberof", &["<numberconstant value='3'/>", &east, &west]);
    let marking = term("subtract", &[&term("add", &[all, &thrice]), &west]);
    let found = explore(&pnml(RING.replace(all, &marking)), "net.pnml", 0);
    // One runner in the north, four in the east and one in the south can move.
    assert_eq!(found["states"], 2 * 5 * 2);
    assert_eq!(found["marking"]["ready"], json!([{"value": "west", "count": 3}]));
}

#[test]
fn pnml_that_is_not_understood_is_refused_with_its_name_and_line() {
    let deep = "<page>".repeat(300);
    let huge = r#"<finiteintrange start="1" end="999999999"/></variabledecl>
        <variabledecl id="y"><dot/></variabledecl>"#;
    for (sample, from, to, cause, line) in [
        (WORKSHOP, "grammar/ptnet", "grammar/timednet", "grammar/timednet`", 4),
        (WORKSHOP, "\"read\"", "\"reset\"", "the arc type `reset`", 17),
        (WORKSHOP, "id=\"ship\"/>", "id=\"ship\"><delay/></transition>", "`<delay>`", 15),
        (WORKSHOP, "id=\"open\"", "id=\"open\" capacity=\"1\"", "`capacity`", 7),
        (WORKSHOP, "id=\"ship\"", "id=\"open\"", "repeats the id `open`", 15),
        (WORKSHOP, "target=\"p3\"", "target=\"p4\"", "did you mean `p3`", 18),
        (WORKSHOP, "ref=\"parts\"", "ref=\"stock\"", "circle of references", 16),
        (WORKSHOP, ">6<", ">1,200<", "`1,200` for a count", 6),
        (WORKSHOP, ">6<", ">9223372036854775807<", "tokens at once", 6),
        (WORKSHOP, "</net>", "</nets>", "malformed XML", 22),
        (WORKSHOP, "<page id=\"floor\">", &deep, "200 levels", 12),
        (RING, "lessthan", "contains", "`<contains>`", 22),
        (RING, "productsort", "list", "the sort `<list>`", 11),
        (RING, "<productsort>", "<productsort><usersort declaration=\"leg\"/>", "of itself", 11),
        (RING, "<usersort declaration=\"post\"/></variabledecl>", huge, "mixes the sorts", 23),
        (RING, "\"leg\"/>", "\"post\"/>", "not of its place's sort", 31),
    ] {
        assert!(sample.contains(from), "{from}");
        let ended = pnml(sample.replace(from, to)).throng("net explore net.pnml").expect(2);
        ended.says(cause).says(&format!("net.pnml:{line}:"));
    }
}

#[test]
fn a_net_too_large_to_unfold_is_refused_but_can_be_drawn() {
    let sort = r#"<finiteintrange start="1" end="999999999"/>"#;
    let folder = pnml(format!(
        "<pnml><net><place id='p'><type><structure>{sort}</structure></type><hlinitialMarking>\
         <structure><all>{sort}</all></structure></hlinitialMarking></place></net></pnml>"
    ));
    folder.throng("net explore net.pnml").expect(2).says("unfolding the net passes the limit");
    assert!(folder.throng("net draw net.pnml").expect(0).stdout.contains(">all</text>"));
}

#[test]
fn drawings_have_every_figure_and_arc() {
    let folder = pnml(WORKSHOP);
    let svg = folder.throng("net draw net.pnml").expect(0).stdout;
    assert_eq!(svg.matches("<ellipse").count(), 3);
    assert_eq!(["url(#arrow)", "url(#ring)"].map(|head| svg.matches(head).count()), [4, 1]);
    assert!(svg.contains("Zahnräder &amp; &quot;cogs&quot;"));

    let folder = Folder::with_example("call-centre");
    folder.throng("net draw scenario.yaml --out net.dot").expect(0);
    assert!(folder.text("net.dot").contains("n0 -> n1 [label=\"caller, callee\"]"));
    folder.throng("net draw scenario.yaml --out net.png").expect(2).says("must end in .svg");
    folder.throng("net draw scenario.yaml --net exchang").expect(2).says("did you mean");
}

#[test]
fn the_manual_shows_what_its_example_prints() {
    let manual = include_str!("../../docs/net-tools.md");
    let block = |fence| manual.split(fence).nth(1).unwrap().split("```").next().unwrap();
    let folder = Folder::with_scenario(block("```yaml\n"));
    assert_eq!(folder.throng("net explore scenario.yaml").expect(0).stdout, block("```text\n"));
}
