//! `init`, `check` and `preview`, as a new user meets them.

use crate::support::Folder;

#[test]
fn every_example_that_init_lists_checks_and_previews_without_writing() {
    let list = Folder::new().throng("init --list").expect(0).stdout;
    let names: Vec<_> = list.lines().filter_map(|line| line.split(' ').next()).collect();
    assert!(names.contains(&"orders") && names.contains(&"call-centre"), "{list}");
    for name in names {
        let folder = Folder::new();
        folder.throng(&format!("init {name}")).expect(0).says(&format!("throng run {name}.yaml"));
        let files = || std::fs::read_dir(folder.path("")).unwrap().count();
        let before = files();
        let report = folder.throng(&format!("check {name}.yaml")).expect(0).stdout;
        assert!(report.contains(": ok"), "{report}");
        assert_ne!(folder.throng(&format!("preview {name}.yaml -n 1")).expect(0).stdout, "");
        assert_eq!(files(), before, "{name}");
    }
}

#[test]
fn init_overwrites_nothing() {
    let folder = Folder::new();
    folder.write("orders.yaml", "mine");
    folder.throng("init").expect(2).says("`orders.yaml` exists already");
    assert_eq!(folder.text("orders.yaml"), "mine");
    folder.throng("init call-center").expect(2).says("did you mean `call-centre`");
}

#[test]
fn preview_shows_what_a_run_begins_with() {
    let folder = Folder::with_example("orders");
    let preview = folder.throng("preview scenario.yaml --count 3").expect(0).stdout;
    folder.run("--agents 2");
    assert_eq!(preview.lines().count(), 3);
    assert!(folder.text("out/orders.jsonl").starts_with(&preview));
}

#[test]
fn a_run_with_no_options_gets_a_new_folder() {
    let folder = Folder::new();
    for _ in 0..2 {
        folder.throng("run builtin:orders --fast --duration 1s").expect(0).says("runs/");
    }
    let runs = std::fs::read_dir(folder.path("runs")).unwrap().map(|entry| entry.unwrap().path());
    assert_eq!(runs.filter(|run| run.join("orders.jsonl").exists()).count(), 2);
}
