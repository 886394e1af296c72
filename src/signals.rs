//! Ctrl-C and SIGTERM.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::signal::unix::{SignalKind, signal};

use crate::error::CommandError;

/// Returns a future that completes at the first Ctrl-C or SIGTERM. Another Ctrl-C, a second or more
/// later, exits the process.
pub fn interruption() -> Result<impl Future<Output = ()>, CommandError> {
    let mut interrupts = signal(SignalKind::interrupt()).map_err(CommandError::broken)?;
    let mut terminations = signal(SignalKind::terminate()).map_err(CommandError::broken)?;
    Ok(async move {
        tokio::select! {
            _ = interrupts.recv() => {}
            _ = terminations.recv() => {}
        }
        // Wrappers such as `timeout` pass one signal on twice.
        let first = std::time::Instant::now();
        tokio::spawn(async move {
            while interrupts.recv().await.is_some() && first.elapsed().as_secs() < 1 {}
            std::process::exit(3);
        });
    })
}

/// Like [`interruption`], but it also tells the user, and returns the reason for which the run
/// ends.
pub fn interruption_of_run() -> Result<impl Future<Output = String>, CommandError> {
    let interrupt = interruption()?;
    Ok(async {
        interrupt.await;
        crate::console::eprint("stopping; press Ctrl-C again to give up on closing the outputs");
        throng_coordinator::Summary::INTERRUPTED.into()
    })
}

/// Like [`interruption`], for a command that has no runtime. It returns a flag that the signal sets.
pub fn flag_of_interruption() -> Result<Arc<AtomicBool>, CommandError> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(CommandError::broken)?;
    let interrupt = runtime.block_on(async { interruption() })?;
    let flag = Arc::<AtomicBool>::default();
    let shared = flag.clone();
    std::thread::spawn(move || {
        runtime.block_on(async {
            interrupt.await;
            shared.store(true, Ordering::Relaxed);
            std::future::pending::<()>().await
        })
    });
    Ok(flag)
}
