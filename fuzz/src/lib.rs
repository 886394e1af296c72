//! Each target gives any bytes to a parser, and uses what that accepts. None may panic or hang.
//! They read no file but their own, and open no socket.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;

use throng_contentmodels::Input;
use throng_contentmodels::table::{Options, Table};
use throng_engine::Simulation;
use throng_petrinet::Pnml;
use throng_scenario::{Extensions, FileId, Recipe, Scenario, ycsb};
use throng_warehouse::{ImportSettings, WarehouseLocation};

pub type Target = fn(&[u8]);

pub const TARGETS: [(&str, Target); 8] = [
    ("expression", expression),
    ("scenario", |input| run(String::from_utf8_lossy(input).into(), None)),
    ("pnml", pnml),
    ("log", log),
    ("ycsb", properties),
    ("sip", |input| throng_connectors::examine_sip(&String::from_utf8_lossy(input))),
    ("model", model),
    ("table", table),
];

/// Loads a scenario as an agent would, with `file` as its one input, and makes its first items.
fn run(text: String, file: Option<&[u8]>) {
    let (mut recipe, mut places) = (Recipe::of_text("fuzz.yaml", text, 1), BTreeMap::new());
    let _kept = file.map(|content| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, content).unwrap();
        recipe
            .files
            .insert("input".into(), FileId { size: content.len() as u64, hash: String::new() });
        places.insert("input".into(), file.path().into());
        file
    });
    match Scenario::follow(&recipe, &places, &Extensions::default()) {
        Ok(scenario) => {
            let Ok(mut simulation) = Simulation::new(Arc::new(scenario.plan), 1) else { return };
            let _ = (0..2).try_for_each(|_| simulation.step(|_, _| {}).map(drop));
        }
        Err(error) => assert!(!error.render(false).is_empty()),
    }
}

fn draw(tree: &str, file: Option<&[u8]>) {
    let lead = "version: 1\nparams: { n: 3, word: tea }\noutputs: { out: { to: 'null:' } }";
    run(
        format!(
            "{lead}\nload: {{ all: {{ count: 2, do: [{{ emit: {{ output: out, value: {tree} }} }}] }} }}"
        ),
        file,
    );
}

fn expression(input: &[u8]) {
    draw(&serde_json::json!(format!("${{{}}}", String::from_utf8_lossy(input))).to_string(), None);
}

fn model(input: &[u8]) {
    draw("{ ngram: { model: input, words: 30 } }", Some(input));
    draw("{ dictionary: input }", Some(input));
}

fn pnml(input: &[u8]) {
    if let Ok(net) = Pnml::parse(&String::from_utf8_lossy(input)) {
        let _ = (net.explore(50), net.diagram.svg(), net.diagram.dot());
    }
}

fn log(input: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    let (file, warehouse) = (folder.path().join("log.txt"), folder.path().join("warehouse.sqlite"));
    std::fs::write(&file, input).unwrap();
    let _ = WarehouseLocation::File(warehouse).import(
        "run",
        &[(file, ImportSettings::default())],
        false,
    );
}

fn properties(input: &[u8]) {
    let mut properties = ycsb::Properties::default();
    if properties.add_file("workload", input).is_ok() {
        let workloads =
            [true, false].map(|is_load| ycsb::compile(&properties, is_load, &["null:".into()], 1));
        workloads.into_iter().flatten().for_each(|workload| run(workload.scenario, None));
    }
}

struct Bytes<'a>(&'a [u8]);

impl Input for Bytes<'_> {
    fn name(&self) -> &str {
        "input.csv"
    }

    fn open(&self) -> std::io::Result<Box<dyn Read + '_>> {
        Ok(Box::new(self.0))
    }
}

fn table(input: &[u8]) {
    let _ = Table::survey(&Bytes(input), &Options::default(), None)
        .and_then(|table| table.each(|_, _| Ok(())));
}

#[test]
fn no_seed_or_earlier_finding_panics() {
    for (name, target) in TARGETS {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("inputs").join(name);
        let paths = Vec::from_iter(folder.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        assert!(!paths.is_empty(), "{name}");
        for path in paths {
            println!("{}", path.display());
            target(&std::fs::read(path).unwrap());
        }
    }
}
