//! Takes one server through every case. The cases run side by side where they can, and the server
//! is started only twice.

use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};

use super::case::{Case, SHORT_TIMEOUT};
use super::run::Run;
use super::server::Server;
use crate::support::running::{PATIENCE, is_alive, wait_until};

pub fn comply(mut server: impl Server) {
    let mut runs = Vec::from([healthy(&server)]);
    runs.extend(refusing_slow_and_cut(&server));
    runs.push(stopped(&server));
    // The server has time to work through what waited for it while the next runs get under way.
    runs.extend(killed_down_and_restarted(&mut server));
    assert_eq!(runs.len(), Case::ALL.len());
    let held = server.held();
    let faults = Vec::from_iter(runs.iter_mut().filter_map(|run| run.faults(&server, &held)));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// This goes first and alone, so that it makes any table and warms the server up.
fn healthy(server: &dyn Server) -> Run {
    let mut run = Run::start(server, Case::Healthy, server.port());
    run.wait();
    run
}

fn refusing_slow_and_cut(server: &dyn Server) -> [Run; 3] {
    let slow_relay = server.relay(Case::Slow);
    let cut_relay = server.relay(Case::Cut);
    let mut slow = Run::start(server, Case::Slow, slow_relay.port);
    let mut cut = Run::start(server, Case::Cut, cut_relay.port);
    thread::scope(|scope| {
        scope.spawn(|| {
            slow.wait_until_under_way();
            slow_relay.slow_down();
        });
        cut.wait_until_under_way();
        cut_relay.cut();
    });
    let refusing = Run::start(server, Case::Refusing, server.port());
    let mut runs = [slow, cut, refusing];
    runs.iter_mut().for_each(Run::wait);
    runs
}

fn stopped(server: &dyn Server) -> Run {
    let mut run = Run::start(server, Case::Stopped, server.port());
    run.wait_until_under_way();
    let stopped = StoppedServer::stop(server);
    run.wait();
    drop(stopped);
    // The next run must find a server that answers, and not one that is still catching up.
    thread::sleep(Duration::from_secs(1));
    run
}

fn killed_down_and_restarted(server: &mut dyn Server) -> [Run; 3] {
    let mut restarted = Run::start(server, Case::Restarted, server.port());
    restarted.wait_until_under_way();
    let mut killed = Run::start(server, Case::Killed, server.port());
    killed.wait_until_under_way();
    StoppedServer::stop(server).kill();
    let killed_at = Instant::now();
    let mut down = Run::start(server, Case::DownAtStart, server.port());
    down.wait();
    killed.wait();
    thread::sleep((2 * SHORT_TIMEOUT).saturating_sub(killed_at.elapsed()));
    server.restart();
    let first_after = restarted.progress();
    let restarted_at = Instant::now();
    loop {
        thread::sleep(Duration::from_secs(2));
        if Case::Restarted.items_in(&server.held()).iter().any(|item| *item > first_after) {
            break;
        }
        assert!(restarted_at.elapsed() < PATIENCE, "nothing arrived after the restart");
    }
    restarted.end_load();
    restarted.wait();
    [killed, down, restarted]
}

/// The processes of a server that has had SIGSTOP. They go on when this is dropped.
struct StoppedServer(Vec<u32>);

impl StoppedServer {
    /// PostgreSQL has a process for each connection. The parent stops first, so that it starts no more.
    fn stop(server: &dyn Server) -> Self {
        let parent = server.process();
        parent.signal(Signal::STOP);
        let mut processes = Self(parent.agents());
        processes.signal(Signal::STOP);
        processes.0.push(parent.child.id());
        processes
    }

    fn kill(mut self) {
        self.signal(Signal::KILL);
        for process in self.0.drain(..) {
            wait_until("the server has died", || !is_alive(process));
        }
    }

    /// A child may have ended by itself, which is no error.
    fn signal(&self, signal: Signal) {
        for process in self.0.iter().filter_map(|process| Pid::from_raw(*process as i32)) {
            let _ = kill_process(process, signal);
        }
    }
}

impl Drop for StoppedServer {
    fn drop(&mut self) {
        self.signal(Signal::CONT);
    }
}
