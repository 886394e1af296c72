"""Adds up each shop's sales by the second, and posts each new total.

It has a common bug: it takes the sales to come in order, so a late one goes into the wrong second.
"""

import argparse
import json
import sys
import urllib.request
from collections import Counter


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--post", default="http://127.0.0.1:8642", help="where the totals go")
    parser.add_argument("--fixed", action="store_true", help="run without the bug")
    flags = parser.parse_args()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    counts: Counter[tuple[int, str]] = Counter()
    cents: Counter[tuple[int, str]] = Counter()
    latest_second = ""
    for line in sys.stdin:
        sale = json.loads(line)
        second = sale["sold"][:19]
        latest_second = max(latest_second, second)
        key = (sale["shop"], second if flags.fixed else latest_second)
        counts[key] += 1
        cents[key] += sale["cents"]
        total = {"shop": key[0], "since": key[1], "n": counts[key], "cents": cents[key]}
        direct.open(flags.post, json.dumps(total).encode()).close()


if __name__ == "__main__":
    main()
