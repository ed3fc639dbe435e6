"""What the bundle's Python checks share. They use unittest, since pytest may not be installed."""

import importlib
import os
import sys
import traceback
import unittest
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

import backtape

BUNDLE = Path(__file__).resolve().parent.parent
SIMULATED = "BACKTAPE_SIMULATE_CUDA" in os.environ

if not Path(backtape.__file__).is_relative_to(BUNDLE):
    sys.exit(f"{backtape.__file__} is not the bundle's own backtape")


def peer() -> ModuleType:
    """Another library that uses the GPU: PyTorch, or its stand-in on the simulated one."""
    return importlib.import_module("simulated_peer" if SIMULATED else "torch_peer")


class Totals:
    """Counts checks, and prints the totals after each, so that a run cut short still has them."""

    def __init__(self) -> None:
        """Starts from nothing."""
        self._counts: Counter[str] = Counter()

    def add(self, outcome: str) -> None:
        """Counts one that has "passed", "failed" or been "skipped"."""
        self._counts[outcome] += 1
        print(f"{self._counts['skipped']} skipped")
        print(f"{self._counts['passed']} passed, {self._counts['failed']} failed", flush=True)

    def attempt(self, name: str, check: Callable[..., object], *arguments: object) -> None:
        """Counts a check that passes unless it raises."""
        try:
            check(*arguments)
        except Exception:
            print(f"FAIL {name}: {traceback.format_exc(limit=-1)}")
            self.add("failed")
        else:
            self.add("passed")

    def exit(self) -> None:
        """Ends the process, with a status that says whether any failed."""
        sys.exit(int(self._counts["failed"] > 0))


class _Result(unittest.TestResult):
    """Reports each test as it ends."""

    def __init__(self) -> None:
        super().__init__()
        self.totals = Totals()

    def report_problems(self) -> bool:
        """Prints and counts what has failed or been skipped since the last call, if anything."""
        problems, skipped = self.failures + self.errors, self.skipped
        self.failures, self.errors, self.skipped = [], [], []
        for test, trace in problems:
            print(f"FAIL {test}\n{trace}")
        for test, reason in skipped:
            print(f"{test} was skipped: {reason}")
        if problems or skipped:
            self.totals.add("failed" if problems else "skipped")
        return bool(problems or skipped)

    def stopTest(self, test: unittest.TestCase) -> None:  # noqa: N802
        super().stopTest(test)
        if not self.report_problems():
            self.totals.add("passed")


def main() -> None:
    """Runs the tests of the main module, and exits."""
    result = _Result()
    unittest.defaultTestLoader.loadTestsFromModule(sys.modules["__main__"]).run(result)
    # A class's set-up fails outside any test.
    result.report_problems()
    result.totals.exit()
