"""Nexmark's events as JSON, beside the command of the `nexmark` crate."""

from functools import cache
from pathlib import Path

from measure import CACHE, ROOT, Bench, Sample, set_up

EVENTS = 5_000_000
CRATE = "nexmark@0.2.0"


@cache
def crate_command() -> Path:
    root = CACHE / "nexmark"
    set_up(["cargo", "install", "--quiet", "--locked", "--features=bin", "--root", root, CRATE])
    return root / "bin/nexmark"


def from_crate(bench: Bench) -> Sample:
    """The command can only print, so its lines go to /dev/null."""
    script = f'exec "$0" --no-wait --number {EVENTS} >/dev/null'
    run = bench.timed(["sh", "-c", script, crate_command()])
    return Sample(EVENTS / run.seconds, run.peak_megabytes)


def from_throng(bench: Bench) -> Sample:
    discard = " ".join(f"--to {output}=null:" for output in ("person", "auction", "bid"))
    options = f"--threads 1 --set events={EVENTS} --set rate=1000000/s {discard}"
    return bench.throng(ROOT / "examples/nexmark.yaml", options)
