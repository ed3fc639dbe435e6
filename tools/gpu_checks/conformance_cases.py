"""Runs the conformance cases on the GPU."""

import sys
from collections import Counter

import run
import support  # noqa: F401 (it refuses any other backtape)

import backtape as bt


def main() -> int:
    """Prints each failure and the totals, and returns the exit status."""
    counts: Counter[str] = Counter()
    for case in run.load([run.CASES]):
        try:
            with bt.device("GPU:0"):
                run.check(bt, case)
            counts["passed"] += 1
        except Exception as error:
            print(f"FAIL {case['id']}: {error!r}")
            counts["failed"] += 1
    print(f"{counts['passed']} passed, {counts['failed']} failed")
    return int(counts["failed"] > 0 or counts["passed"] == 0)


if __name__ == "__main__":
    sys.exit(main())
