//! Runs the target that `THRONG_FUZZ` names. `fuzz/run` builds and starts it.
#![no_main]

use std::sync::LazyLock;

static TARGET: LazyLock<throng_fuzz::Target> = LazyLock::new(|| {
    let name = std::env::var("THRONG_FUZZ").unwrap_or_default();
    throng_fuzz::TARGETS
        .iter()
        .find(|(known, _)| *known == name)
        .expect("THRONG_FUZZ names a target")
        .1
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| TARGET(input));
