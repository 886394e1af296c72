//! `throng ycsb`, with no server.

use crate::support::stores::reported;
use crate::support::{Folder, text_of};

fn folder_with(properties: &str) -> Folder {
    let folder = Folder::new();
    folder.write(
        "workload",
        format!("recordcount=200\noperationcount=1000\nfieldcount=2\n{properties}"),
    );
    folder
}

#[test]
fn three_agents_insert_no_key_twice_and_miss_none() {
    let folder = folder_with(
        "readproportion=0.8\nupdateproportion=0\ninsertproportion=0.2\nrequestdistribution=latest\nthreadcount=7",
    );
    let loaded = folder.throng("ycsb load dir:store -P workload --agents 3").expect(0).stdout;
    let report = folder.throng("ycsb run dir:store -P workload --agents 3").expect(0).stdout;
    let [inserted, read] =
        ["[INSERT], Return=OK", "[READ], Return=OK"].map(|line| reported(&report, line));
    assert_eq!((reported(&loaded, "[INSERT], Operations"), inserted + read), (200, 1000));
    assert_eq!(folder.path("store").read_dir().unwrap().count() as u64, 2 * (200 + inserted));
}

#[test]
fn keys_are_those_that_ycsb_has() {
    let (folder, load) =
        (folder_with(""), "ycsb load file:keys.jsonl -P workload --out out -p recordcount=1000");
    let keys = |more: &str| {
        folder.throng(&format!("{load} {more}")).expect(0);
        [0, 1, 999].map(|number| text_of(&folder.lines("out/keys.jsonl")[number]["key"]).to_owned())
    };
    assert_eq!(
        keys(""),
        ["user6284781860667377211", "user8517097267634966620", "user2071219101098386137"]
    );
    assert_eq!(
        keys("-p insertorder=ordered -p zeropadding=4"),
        ["user0000", "user0001", "user0999"]
    );
}

#[test]
fn a_load_inserts_recordcount_records_from_insertstart_as_ycsb_does() {
    let folder = folder_with("workload=core\ninsertorder=ordered\nrecordcount=10");
    let load = "ycsb load file:keys.jsonl -P workload --out out";
    for (more, numbers) in [
        ("-p insertstart=4", 4..14),
        ("-p insertstart=10", 10..20),
        ("-p insertstart=4 -p insertcount=3", 4..7),
    ] {
        folder.throng(&format!("{load} {more}")).expect(0);
        let keys = folder.lines("out/keys.jsonl");
        let keys = Vec::from_iter(keys.iter().map(|line| text_of(&line["key"])));
        assert_eq!(keys, Vec::from_iter(numbers.map(|number| format!("user{number}"))));
    }
    folder.throng(&format!("{load} -p insertstart=4 -p insertcount=7")).expect(2);
}

#[test]
fn ycsbs_own_flags_set_its_properties() {
    let folder = folder_with("threadcount=2");
    let printed = |flags: &str| {
        folder.throng(&format!("ycsb run memory: -P workload --print {flags}")).expect(0).stdout
    };
    assert_eq!(printed("-s -threads 5 -target 100"), printed("-p threadcount=5 -p target=100"));
    assert!(printed("-threads 5").contains("count: 5\n"));
    folder.throng("ycsb run memory: -P workload -threads many").expect(2).says("`threadcount`");
}

#[test]
fn an_update_replaces_a_value_that_is_not_throngs_as_ycsb_does() {
    let folder = folder_with(
        "recordcount=1\nfieldcount=1\noperationcount=1\nreadproportion=0\nupdateproportion=1",
    );
    folder.throng("ycsb load dir:store -P workload").expect(0);
    let file = folder.path("store").read_dir().unwrap().next().unwrap().unwrap().path();
    std::fs::write(&file, "foreign").unwrap();
    folder.throng("ycsb run dir:store -P workload").expect(0);
    assert_eq!(std::fs::read(file).unwrap().len(), 100);
}

#[test]
fn the_printed_scenario_makes_the_same_commands() {
    let folder = folder_with(
        "scanproportion=1\nreadmodifywriteproportion=1\ninsertproportion=1\nrequestdistribution=zipfian\nreadallfields=false\nfieldlengthdistribution=histogram",
    );
    folder.write("hist.txt", "BlockSize\t10\n0\t3\n4\t1\n");
    let command = "ycsb run file:ops.jsonl -P workload --seed 5 --out out";
    let ops = || {
        Vec::from_iter(
            folder
                .lines("out/ops.jsonl")
                .into_iter()
                .map(|line| ["op", "key", "value"].map(|name| line[name].clone())),
        )
    };
    folder.throng(command).expect(0);
    let direct = ops();
    folder.write("scenario.yaml", folder.throng(&format!("{command} --print")).expect(0).stdout);
    folder.run("--seed 5");
    assert_eq!((ops(), direct.len()), (direct, 1000));
}

#[test]
fn errors_give_a_non_zero_exit_and_ignored_properties_are_named() {
    let folder = folder_with("readproportion=1\nupdateproportion=0\nmaxscanrate=3");
    let ended = folder.throng("ycsb run memory: -P workload -p histogram.buckets=9").expect(1);
    assert_eq!(reported(&ended.stdout, "[READ], Return=NOT_FOUND"), 1000);
    assert_eq!(reported(&ended.stdout, "[READ-FAILED], Operations"), 1000);
    ended.says("ignored: maxscanrate, histogram.buckets");
    folder
        .throng("ycsb run null: -P workload -p readproportion=0,5")
        .expect(2)
        .says("decimal point");
    folder.throng("ycsb run null: -P absent").expect(2).says("cannot read `absent`");
    folder.write("workload", "\u{feff}RecordCount = 5 \r\n\r\nrequestdistribution: Pareto\r\n");
    folder
        .throng("ycsb run null: -P workload")
        .expect(2)
        .says("workload:3: `requestdistribution` is `Pareto`");
}

#[test]
fn data_integrity_finds_a_changed_value() {
    let folder = folder_with(
        "dataintegrity=true\nreadproportion=1\nupdateproportion=0\nrequestdistribution=sequential",
    );
    folder.throng("ycsb load dir:store -P workload").expect(0);
    let name = "store/user6284781860667377211,field0";
    assert!(folder.text(name).starts_with("user6284781860667377211:field0:-56807877:"));
    folder.write(name, folder.text(name).replace("-568", "-569"));
    let report = folder.throng("ycsb run dir:store -P workload").expect(1).stdout;
    assert_eq!(reported(&report, "[VERIFY], Return=UNEXPECTED_STATE"), 5);
}

#[test]
fn a_target_sets_the_pace_and_adds_latency_from_the_intended_start() {
    let folder = folder_with("target=400\nthreadcount=3\nhdrhistogram.percentiles=1,22,99.9");
    let report = folder.throng("ycsb load memory: -P workload").stdout;
    assert!(reported(&report, "[OVERALL], RunTime(ms)") >= 497);
    assert_eq!(reported(&report, "[Intended-INSERT], Operations"), 200);
    assert!(
        ["1stP", "22ndP", "99.9P"]
            .iter()
            .all(|lead| report.contains(&format!("[INSERT], {lead}ercentileLatency(us), ")))
    );
}

#[test]
fn the_papers_times_are_in_operations_and_keys_stay_on_their_stores() {
    let folder = Folder::new();
    let table = concat!("-P ", env!("CARGO_MANIFEST_DIR"), "/examples/hotspot/workload.properties");
    folder.write(
        "scenario.yaml",
        folder.throng(&format!("ycsb run file:ops.jsonl {table} --print")).expect(0).stdout,
    );
    folder.run("--seed 1");
    let ops = folder.lines("out/ops.jsonl");
    let hot = |from: usize| {
        ops[from..from + 6666].iter().filter(|op| op["key"] == "user6284781860667377211").count()
    };
    let seconds = |from: usize| {
        crate::support::seconds_of(&ops[from + 6666]["time"])
            - crate::support::seconds_of(&ops[from]["time"])
    };
    assert_eq!(ops.len(), 100_000);
    for peak in [26_666, 76_666] {
        assert!((seconds(0) / seconds(peak) - 3.0).abs() < 0.001);
        assert!(hot(peak).abs_diff(4444 + hot(0) / 3) < 160, "{} and {}", hot(peak), hot(0));
    }
    let small = "-p recordcount=100 -p operationcount=300 -p target=1000 -p fieldcount=2 -p objLocality=0 -p objStructProportion=0.5";
    for phase in ["load", "run"] {
        folder.throng(&format!("ycsb {phase} dir:east dir:west {table} {small}")).expect(0);
    }
    let [east, west] = ["east", "west"].map(|store| folder.path(store).read_dir().unwrap().count());
    assert!(east > 40 && west > 40 && (130..170).contains(&(east + west)), "{east} {west}");
}
