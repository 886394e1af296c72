//! A run loses no file and no stored result, of its own or of another run.

mod coordinator_variable;
mod full_disks;
mod imports;
mod killed_runs;
mod old_warehouses;
mod overwriting;
mod shared_folders;

use crate::support::Folder;
use crate::support::running::{Running, wait_until};
use crate::support::warehouse::Stored;

/// Sends `index` a hundred times a second to `url`.
fn counting(url: &str, seconds: u32) -> String {
    format!(
        "version: 1\nname: counting\nduration: {seconds}s\noutputs: {{ feed: {{ to: '{url}' }} }}\n\
         load: {{ ticks: {{ rate: 100/s, arrivals: even, do: [emit: {{ output: feed, value: '${{index}}' }}] }} }}\n"
    )
}

/// The default warehouse of a folder that has `scenario` as `scenario.yaml`.
fn stored_with(scenario: &str) -> Stored {
    Stored { folder: Folder::with_scenario(scenario), ..Stored::sqlite() }
}

/// Waits until the warehouse has so many items as sent, over all its runs.
fn wait_for_sent(stored: &Stored, count: u32) {
    wait_until("the warehouse exists", || stored.folder.path(&stored.place).exists());
    wait_until("reports are stored", || {
        std::thread::sleep(std::time::Duration::from_millis(100));
        stored.sent() >= f64::from(count)
    });
}

fn kill(mut process: Running) {
    process.child.kill().unwrap();
    process.wait();
}

/// The names in a folder, in order.
fn names_in(folder: &Folder, path: &str) -> Vec<String> {
    let entries = folder.path(path).read_dir().unwrap();
    let mut names =
        Vec::from_iter(entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}
