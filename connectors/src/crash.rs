//! Reports a panic on any thread that works for an output, a store or an observer.
//!
//! Joining threads would not be enough: a thread may be joined only at the end of the run, and
//! tokio catches the panic of a task and carries on. So each such thread has an [`Owner`], which
//! the threads that it starts inherit, and the process's panic hook reports to that owner.

use std::cell::RefCell;
use std::panic::{self, PanicHookInfo};
use std::sync::{Arc, Mutex, Once, PoisonError};
use std::thread::{self, JoinHandle};

thread_local! {
    static OWNER: RefCell<Owner> = RefCell::default();
}

/// The panics of one run on one agent that have not been reported yet.
#[derive(Clone, Default)]
pub struct Crashes(Arc<Mutex<Vec<String>>>);

impl Crashes {
    /// Calls `start`. The threads that it starts through this module report their panics here.
    pub fn watch<T>(&self, start: impl FnOnce() -> T) -> T {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let print = panic::take_hook();
            panic::set_hook(Box::new(move |panic| {
                Owner::current().report(panic);
                print(panic);
            }));
        });
        Owner { name: "the agent".into(), crashes: Some(self.clone()) }.run(start)
    }

    /// Gives a message for each owner that has had a panic since the last call.
    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// What a thread works for.
#[derive(Clone, Default)]
pub(crate) struct Owner {
    /// As a message would name it: "output `api`".
    name: String,
    /// `None` outside a run.
    crashes: Option<Crashes>,
}

impl Owner {
    pub fn current() -> Self {
        // The thread's variables are gone if it panics while it exits.
        OWNER.try_with(|owner| owner.borrow().clone()).unwrap_or_default()
    }

    /// Claims the calling thread unless it has an owner. This is for threads that a library starts.
    pub fn adopt(&self) {
        OWNER.with_borrow_mut(|owner| {
            if owner.crashes.is_none() && self.crashes.is_some() {
                owner.clone_from(self);
            }
        });
    }

    fn run<T>(self, work: impl FnOnce() -> T) -> T {
        struct Restore(Owner);
        impl Drop for Restore {
            fn drop(&mut self) {
                OWNER.set(std::mem::take(&mut self.0));
            }
        }
        let _restore = Restore(OWNER.replace(self));
        work()
    }

    fn report(&self, panic: &PanicHookInfo) {
        let Some(Crashes(messages)) = &self.crashes else { return };
        let mut messages = messages.lock().unwrap_or_else(PoisonError::into_inner);
        let lead = format!("a thread of {} crashed, which is a bug", self.name);
        // The first panic is the cause of the later ones, of which there may be one for each item.
        if !messages.iter().any(|message| message.starts_with(&lead)) {
            let place = panic.location().map(|place| format!(" (at {place})")).unwrap_or_default();
            messages.push(format!("{lead}: {}{place}", panic.payload_as_str().unwrap_or("panic")));
        }
    }
}

/// Calls `start`. A panic of a thread that it starts is reported under `name`.
pub fn named<T>(name: String, start: impl FnOnce() -> T) -> T {
    Owner { name, ..Owner::current() }.run(start)
}

/// Wraps the work of a new thread, so that it has the owner of the calling thread.
pub fn inherit<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let owner = Owner::current();
    move || owner.run(work)
}

/// Like [`thread::spawn`], but the thread has the owner of the calling thread, and is named for it.
pub fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    let thread = thread::Builder::new().name(Owner::current().name.replace('\0', ""));
    thread.spawn(inherit(work)).expect("the system should allow another thread")
}

/// Starts a thread whose panic is reported under `name`.
pub fn spawn_as<T: Send + 'static>(
    name: String,
    work: impl FnOnce() -> T + Send + 'static,
) -> JoinHandle<T> {
    named(name, || spawn(work))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::runtime;

    fn reported(work: fn()) -> Vec<String> {
        let crashes = Crashes::default();
        let _ = crashes.watch(|| spawn_as("store `db`".into(), work)).join();
        crashes.take()
    }

    #[test]
    fn a_panic_is_reported_once_by_name_from_a_thread_a_child_a_task_or_a_blocking_task() {
        let planted: [fn(); 4] = [
            || panic!("planted"),
            || spawn(|| panic!("planted")).join().unwrap(),
            || {
                let runtime = runtime().unwrap();
                assert!(runtime.block_on(runtime.spawn(async { panic!("planted") })).is_err());
            },
            || {
                let runtime = runtime().unwrap();
                assert!(runtime.block_on(runtime.spawn_blocking(|| panic!("planted"))).is_err());
            },
        ];
        for work in planted {
            let messages = reported(work);
            let lead = "a thread of store `db` crashed, which is a bug: planted (at ";
            assert!(messages.len() == 1 && messages[0].starts_with(lead), "{messages:?}");
        }
        assert!(reported(|| ()).is_empty());
    }

    #[test]
    fn a_thread_that_is_started_afterwards_is_no_part_of_the_run() {
        let crashes = Crashes::default();
        crashes.watch(|| ());
        assert!(spawn(|| panic!("planted")).join().is_err());
        assert!(crashes.take().is_empty());
    }
}
