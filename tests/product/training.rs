//! `throng train`, and the nodes that draw from its models.

use std::collections::{BTreeMap, BTreeSet};

use statrs::distribution::{ChiSquared, ContinuousCDF};

use crate::support::Folder;

/// Files of format version 1. Every release must read them, so they are never made again.
const SENTENCES_1: &str = include_str!("../fixtures/version-1.model");
const DICTIONARY_1: &str = include_str!("../fixtures/version-1-dictionary.model");

/// What follows `a b` depends on `a`, which a bigram model cannot know.
const CORPUS: [(usize, &str); 7] = [
    (9, "we like red wine"),
    (3, "we like green tea"),
    (2, "they like red apples"),
    (8, "they like green tea today"),
    (5, "they sell red apples today"),
    (1, "we sell red wine"),
    (4, "we like red wine and they like green apples"),
];

fn corpus() -> Vec<String> {
    CORPUS.iter().flat_map(|(times, line)| vec![line.to_string(); *times]).collect()
}

fn trained(text: impl AsRef<[u8]>, options: &str) -> Folder {
    let folder = Folder::new();
    folder.write("text.txt", text);
    folder.throng(&format!("train text.txt --out m {options}")).expect(0);
    folder
}

fn write_scenario(folder: &Folder, tree: &str, count: usize) {
    let load = format!("{{ count: {count}, do: [emit: {{ output: o, value: {tree} }}] }}");
    let outputs = "{ o: { to: 'file:o.jsonl' } }";
    let text = format!("version: 1\nseed: 5\noutputs: {outputs}\nload: {{ l: {load} }}");
    folder.write("scenario.yaml", text);
}

fn draws(folder: &Folder, tree: &str, count: usize) -> Vec<String> {
    write_scenario(folder, tree, count);
    folder.run("");
    let lines = folder.lines("out/o.jsonl");
    assert_eq!(lines.len(), count);
    std::fs::remove_dir_all(folder.path("out")).unwrap();
    lines.iter().map(|line| line.as_str().unwrap().to_owned()).collect()
}

fn distinct(texts: &[String]) -> Vec<&str> {
    BTreeSet::from_iter(texts.iter().map(String::as_str)).into_iter().collect()
}

type Followers<'a> = BTreeMap<Vec<&'a str>, BTreeMap<&'a str, f64>>;

fn followers(sentences: &[String], order: usize) -> Followers<'_> {
    let mut counts = Followers::new();
    for sentence in sentences {
        let end = Vec::from_iter((order > 1).then_some("$"));
        let words = [vec!["^"; order - 1], sentence.split(' ').collect(), end].concat();
        for ngram in words.windows(order) {
            let (last, context) = ngram.split_last().unwrap();
            *counts.entry(context.into()).or_default().entry(last).or_default() += 1.0;
        }
    }
    counts
}

/// The p-value of Pearson's test, summed over the corpus's contexts.
fn fit(sample: &[String], corpus: &[String], order: usize) -> f64 {
    let (seen, mut statistic, mut freedom) = (followers(sample, order), 0.0, 0.0);
    for (context, law) in followers(corpus, order) {
        let seen = &seen[&context];
        let scale = seen.values().sum::<f64>() / law.values().sum::<f64>();
        for (word, count) in &law {
            statistic += (seen.get(word).unwrap_or(&0.0) - count * scale).powi(2) / (count * scale);
        }
        freedom += law.len() as f64 - 1.0;
    }
    ChiSquared::new(freedom).unwrap().sf(statistic)
}

#[test]
fn a_trigram_model_has_the_conditional_frequencies_of_its_corpus() {
    let corpus = corpus();
    let [bigrams, trigrams] = ["--order 2", "--order 3"]
        .map(|order| draws(&trained(corpus.join("\n"), order), "{ ngram: m }", 10_000));
    assert!(fit(&trigrams, &corpus, 3) > 0.001);
    assert!(fit(&bigrams, &corpus, 2) > 0.001);
    assert!(fit(&bigrams, &corpus, 3) < 1e-9, "the test cannot tell the orders apart");
    let known = followers(&corpus, 3);
    for (context, words) in followers(&trigrams, 3) {
        assert!(words.keys().eq(known[&context].keys()), "{context:?}");
    }
    assert!(distinct(&trigrams).len() > CORPUS.len(), "no sentence is new");
}

#[test]
fn a_dictionary_has_the_frequencies_of_its_corpus() {
    let folder = trained(corpus().join(".\n").to_uppercase(), "--lowercase");
    for (tree, count) in [
        ("{ dictionary: m }", 5000),
        ("{ repeat: { times: 10, of: { dictionary: { file: m } }, join: ' ' } }", 1000),
        ("{ ngram: { model: m, words: 10 } }", 1000),
    ] {
        assert!(fit(&draws(&folder, tree, count), &corpus(), 1) > 0.001, "{tree}");
    }
}

#[test]
fn words_of_one_class_stand_for_each_other() {
    let folder = Folder::new();
    folder.write("text.txt", "a cat sleeps\nthe dog barks\n");
    folder.write("classes.tsv", "pet\tcat\n");
    let reversed = folder.throng("train text.txt --order 3 --classes classes.tsv");
    reversed.expect(2).says("no word of the text is in a class");
    folder.write("classes.tsv", "cat\tpet\n\"dog\";\"pet\"\r\n");
    folder.throng("train text.txt --order 3 --classes classes.tsv --out m").expect(0);
    let expected = ["a cat sleeps", "a dog sleeps", "the cat barks", "the dog barks"];
    assert_eq!(distinct(&draws(&folder, "{ ngram: m }", 200)), expected);
}

#[test]
fn training_finds_the_parts_of_speech() {
    let parts = [["a", "the", "one"], ["cat", "dog", "owl"], ["eats", "runs", "sings"]];
    let sentence = |n: usize| [parts[0][n % 3], parts[1][n / 3 % 3], parts[2][n / 9]].join(" ");
    let all: Vec<String> = (0..27).map(sentence).collect();
    let some: Vec<&str> = all.iter().step_by(2).map(String::as_str).collect();
    let folder = trained(some.join("\n"), "--order 2 --classes 3");
    assert_eq!(distinct(&draws(&folder, "{ ngram: m }", 1000)), distinct(&all));
}

#[test]
fn any_text_comes_back_as_it_was_written() {
    let lines = [
        "\"Quoted,\" she said: C:\\temp ${x} <s> </s> {pet} +1",
        "after end class 3",
        "مرحبا بالعالم",
        "नमस्ते, мир 👩‍👩‍👧",
        "我用Rust写。",
    ];
    let folder = trained(lines.join("\n"), "--order 8");
    let expected = lines.map(String::from);
    assert_eq!(distinct(&draws(&folder, "{ ngram: m }", 200)), distinct(&expected));
}

#[test]
fn lengths_are_counted_in_words() {
    let folder = trained("One, two three.", "--order 2");
    let text = |keys: &str| draws(&folder, &format!("{{ ngram: {{ model: m, {keys} }} }}"), 1);
    assert_eq!(text("words: 5"), ["One, two three. One, two"]);
    assert_eq!(text("words: 0"), [""]);
    assert_eq!(text("max_words: 2"), ["One, two"]);
    assert_eq!(text("max_words: '${int(4, 9)}'"), ["One, two three."]);
}

#[test]
fn the_way_a_text_was_saved_makes_no_difference() {
    let text = "Grüße aus Köln.\nWie geht es?\n";
    let model = trained(text, "--order 2").text("m");
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [windows.into_bytes(), utf16, text.replace('\n', "\r").into_bytes()] {
        assert_eq!(trained(saved, "--order 2").text("m"), model);
    }
    assert_eq!(trained("Grüße aus\nKöln. Wie\ngeht es?", "--order 2 --prose").text("m"), model);
}

#[test]
fn rare_words_are_left_out_with_their_sentences() {
    let folder = Folder::new();
    folder.write("text.txt", "good day\ngood day\ngood grief\n");
    for limit in ["--top 2", "--min-count 2"] {
        let ended = folder.throng(&format!("train text.txt --order 2 --out m {limit}"));
        ended.expect(0).says("1 of the sentences are left out");
        assert_eq!(distinct(&draws(&folder, "{ ngram: m }", 50)), ["good day"]);
    }
}

#[test]
fn files_of_version_1_open() {
    let folder = Folder::new();
    for ending in ["\n", "\r\n", "\r"] {
        folder.write("m", SENTENCES_1.replace('\n', ending));
        let long = "the Schildkrötenweibchen";
        let expected =
            ["<3", &format!("{long} sleeps"), &format!("{long}!"), "the cat sleeps", "the cat!"];
        assert_eq!(distinct(&draws(&folder, "{ ngram: m }", 300)), expected);
    }
    folder.write("m", DICTIONARY_1);
    assert_eq!(
        distinct(&draws(&folder, "{ dictionary: m }", 100)),
        ["Schildkrötenweibchen", "the"]
    );
}

#[test]
fn an_unfit_model_is_refused_with_its_line() {
    let (folder, changed) = (Folder::new(), |old, new| SENTENCES_1.replace(old, new));
    for (model, node, message) in [
        (changed("model 1", "model 2"), "ngram", "m:1: this model is of version 2"),
        (changed("end\n", ""), "ngram", "m:19: the model is cut short"),
        (changed("3 cat", "0 cat"), "ngram", "m:4: expected"),
        (changed("2 sleeps", "2 naps"), "ngram", "m:14: `after {pet} naps` is missing"),
        ("plain text".into(), "ngram", "m:1: this is not a model"),
        (SENTENCES_1.into(), "dictionary", "this is a model of sentences"),
        (DICTIONARY_1.into(), "ngram", "not where a sentence ends"),
        (DICTIONARY_1.replace("the", "+a"), "dictionary", "m:3: `+a` cannot stand here"),
    ] {
        folder.write("m", model);
        write_scenario(&folder, &format!("{{ {node}: m }}"), 1);
        folder.throng("check scenario.yaml").expect(2).says(message);
    }
}

#[test]
fn bad_input_leaves_an_earlier_model_alone() {
    let folder = trained("some text", "");
    let model = folder.text("m");
    folder.write("empty.txt", " \n");
    folder.write("latin1.txt", b"fine\nGr\xfc\xdfe\n");
    for (arguments, message) in [
        ("gone.txt", "cannot read gone.txt"),
        ("empty.txt", "the text has no words"),
        ("latin1.txt", "latin1.txt:2: this is not UTF-8"),
        ("text.txt --min-count 2", "nothing is left"),
        ("text.txt --classes 5", "a dictionary has no classes"),
        ("text.txt --order 9", "1..=8"),
        ("m", "m is an input"),
    ] {
        folder.throng(&format!("train --out m {arguments}")).expect(2).says(message);
        assert_eq!(folder.text("m"), model);
    }
}
