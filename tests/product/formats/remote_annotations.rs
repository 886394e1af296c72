//! A tree's annotations reach the truth wherever the tree is drawn.

use serde_json::{Value, json};

use crate::support::Folder;

/// Runs the scenario, whose output `o` has a truth channel, and gives its records and truth lines.
fn run(content: &str, load: &str) -> (Vec<Value>, Vec<Value>) {
    let folder = Folder::with_scenario(&format!(
        "version: 1\nseed: 1\ncontent: {content}\n\
         outputs: {{ o: {{ to: 'file:o.jsonl', truth: {{ to: 'file:truth.jsonl', fields: [spam] }} }} }}\n\
         load:\n  a:\n{load}"
    ));
    folder.run("--agents 2 --threads 1");
    (folder.lines("out/o.jsonl"), folder.lines("out/truth.jsonl"))
}

#[test]
fn the_deepest_annotation_wins_whether_its_tree_is_local_or_remote() {
    let (_, truth) = run(
        "{ t: { annotate: { spam: true }, choice: [buy now] } }",
        "    count: 1
    do:
      - emit: { output: o, value: { annotate: { spam: false }, ref: t } }
      - emit: { output: o, value: { annotate: { spam: false }, ref: { tree: t, agent: lib } } }
      - emit: { output: o, value: { annotate: { spam: false }, concat: ['${ref(t)}'] } }
      - emit: { output: o, value: { list: [{ list: [{ annotate: { spam: false }, ref: { tree: t, agent: lib } }] }] } }
      - emit: { output: o, value: { list: [{ list: [{ list: [{ annotate: { spam: deep }, list: [] }] }] }, { ref: { tree: t, agent: lib } }] } }
      - emit: { output: o, value: { let: { vars: { v: { ref: { tree: t, agent: lib } } }, in: '${v}' } } }
",
    );
    let spam = Value::from_iter(truth.iter().map(|line| line["spam"].clone()));
    assert_eq!(spam, json!([true, true, true, true, "deep", null]));
}

#[test]
fn each_remote_value_keeps_its_own_annotation() {
    // `mail` is fetched ahead in batches, `numbered` on demand, and `nested` from two agents.
    let content = "
  mail: { choice: [{ annotate: { spam: true }, concat: [buy] }, { annotate: { spam: false }, concat: [hello] }] }
  numbered: { select: { value: '${index % 2}', cases: { 0: { ref: mail }, 1: { ref: mail } } } }
  nested: { ref: { tree: mail, agent: lib } }";
    for tree in ["mail", "numbered", "nested"] {
        let emit = format!("{{ output: o, value: {{ ref: {{ tree: {tree}, agent: lib }} }} }}");
        let (records, truth) =
            run(content, &format!("    count: 100\n    do: [{{ emit: {emit} }}]"));
        assert_eq!((records.len(), truth.len()), (100, 100));
        assert!(records.contains(&json!("buy")) && records.contains(&json!("hello")));
        for (record, line) in records.iter().zip(&truth) {
            assert_eq!(line["spam"], record == "buy", "{tree}");
        }
    }
}
