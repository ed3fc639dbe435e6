"""Runs the conformance cases on the GPU."""

import run
import support

import backtape as bt

if __name__ == "__main__":
    totals = support.Totals()
    with bt.device("GPU:0"):
        for case in run.load([run.CASES]):
            totals.attempt(case["id"], run.check, bt, case)
    totals.exit()
