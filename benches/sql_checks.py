"""SQL checks: what recording costs, and how long a large run takes to be judged."""

import json
import os
import shutil
import threading
import time
from pathlib import Path

from measure import CACHE, ROOT, Bench, Failed, Sample, set_up

ACCOUNTS = 1_000_000
WITHIN_SECONDS = 5


def install_duckdb() -> None:
    folder = CACHE / "duckdb"
    if not (folder / "duckdb").exists():
        set_up([ROOT / "deploy/get-duckdb", folder])
    if str(folder) not in os.environ["PATH"].split(os.pathsep):
        os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"


def recorded(bench: Bench, cores: int) -> Sample:
    """bench-events, with every field of every record kept for a query that only counts them."""
    install_duckdb()
    results = bench.scratch / "none.jsonl"
    results.touch()
    expect = "expect: { sql: 'SELECT count(*) AS n FROM payments' }, within: 0s"
    observe = f'observe: {{ back: {{ from: "file:{results}", {expect} }} }}'
    changes = {"load:": f"{observe}\nthresholds: [back.missing == 1]\nload:"}
    return bench.throng(bench.events_with("recorded", changes), "--threads 1", cores)


def totals(payments: int) -> str:
    """The right answer to benches/judged.yaml, worked out from its formulas."""
    rounds = payments // ACCOUNTS
    cents_of_rounds = rounds * (rounds - 1) // 2
    return "".join(
        f'{{"account":{account},"region":{account % 50},"n":{rounds},'
        f'"cents":{rounds * (account % 997) + cents_of_rounds}}}\n'
        for account in range(ACCOUNTS)
    )


def append_once_begun(out: Path, results: Path, text: str) -> None:
    deadline = time.monotonic() + 60
    while not (out / "recorded").exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    with results.open("a") as file:
        file.write(text)


def judged(bench: Bench, records: int) -> Sample:
    """Gives the records for each second from the end of `within` to the end of the process.

    The peak memory is that of the larger process, which is DuckDB.
    """
    install_duckdb()
    results, out = bench.scratch / "totals.jsonl", bench.scratch / "out"
    results.write_text("")
    payments = records - ACCOUNTS
    writer = threading.Thread(target=append_once_begun, args=(out, results, totals(payments)))
    writer.start()
    options = f"--fast --threads 1 --set payments={payments} --to totals=file:{results}"
    run = bench.timed(bench.throng_command(ROOT / "benches/judged.yaml", options), cores=2)
    writer.join()
    summary = json.loads((out / "summary.json").read_text())
    shutil.rmtree(out)
    if summary["observers"]["totals"]["correct"] != ACCOUNTS:
        raise Failed("not every account was judged")
    seconds = run.seconds - summary["wall_seconds"] - WITHIN_SECONDS
    return Sample(records / seconds, run.peak_megabytes)
