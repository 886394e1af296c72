//! `throng net` against other people's nets and counts, and against Graphviz and librsvg.

use std::process::Command;

use serde_json::Value;

use crate::support::{Ended, Folder, shared};

#[test]
fn published_nets_have_their_published_states_and_verdicts() {
    let table = std::fs::read_to_string(shared("data/pnml/expected.tsv")).unwrap();
    let rows: Vec<Vec<_>> = table.lines().skip(1).map(|row| row.split('\t').collect()).collect();
    assert!(!rows.is_empty());
    for row in rows {
        let folder = Folder::new();
        folder.write("net.pnml", std::fs::read(shared("data/pnml").join(row[0])).unwrap());
        let ended = folder.throng("net explore net.pnml --json").expect(0);
        let found: Value = serde_json::from_str(&ended.stdout).unwrap();
        assert_eq!(
            ["states", "deadlock"].map(|key| found[key].to_string()),
            row[1..3],
            "{}",
            row[0]
        );
    }
}

#[test]
fn names_stay_text_in_both_kinds_of_drawing() {
    let folder = Folder::new();
    let name = r#"&lt;b&gt; "];x \N &amp;lt; \"#;
    let sample = include_str!("../product/pnml/workshop.pnml");
    folder.write("net.pnml", sample.replace("Zahnräder &amp; \"cogs\"", name));
    let output = |program, arguments: &[&str]| {
        let run = Command::new(program).args(arguments).current_dir(folder.path("")).output();
        Ended::from(run.unwrap_or_else(|error| panic!("{program}: {error}"))).expect(0).stdout
    };
    folder.throng("net draw net.pnml --out net.dot").expect(0);
    let drawn: Value = serde_json::from_str(&output("dot", &["-Tjson", "net.dot"])).unwrap();
    assert_eq!(["objects", "edges"].map(|key| drawn[key].as_array().unwrap().len()), [6, 6]);
    let steps = drawn["objects"][2]["_ldraw_"].as_array().unwrap();
    assert_eq!(steps.last().unwrap()["text"], r#"<b> "];x \N &lt; \"#);

    folder.throng("net draw net.pnml --out net.svg").expect(0);
    output("rsvg-convert", &["net.svg", "--output", "net.png"]);
    assert!(folder.text("net.svg").contains(&name.replace('"', "&quot;")));
}
