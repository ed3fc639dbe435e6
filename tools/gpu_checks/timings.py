"""Times backtape beside eager PyTorch. Every step waits for its device, and TF32 is off.

Usage: timings.py gpu|cpu

A workload passes if it ran on both sides; no time decides anything.
"""

import os
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import support
import torch
import torch_eager_steps

import backtape as bt
from backtape import raw_ops

Function = Callable[..., Any]
SIDE = 8192
SECONDS = 0.3
SMALL_WORKLOADS = [
    "chain",
    "mlp_small",
    "mlp_large",
    "cnn",
    "transformer",
    "pinn",
    "warp",
    "matmul",
]
LARGE_WORKLOADS = ["resnet50", "gpt2_small"]
THREADS = [1, 4, 16]


def _print_row(name: str, ours: float, theirs: float) -> None:
    print(f"{name:<28}{ours:12.1f}{theirs:12.1f}{theirs / ours:9.2f}x", flush=True)


def _time_workload(label: str, name: str, device: str, threads: int) -> None:
    """One of the benchmark's workloads, from C++, beside PyTorch from Python."""
    torch.cuda.empty_cache()
    line = subprocess.check_output(
        [support.BUNDLE / "bin/steps", str(threads), name],
        env=os.environ | {"BACKTAPE_DEVICE": device},
        text=True,
    )
    # Of two ways in PyTorch, such as resnet50 and resnet50_channels_last, the faster counts.
    ways = [make for way, make in torch_eager_steps.WORKLOADS.items() if way.startswith(name)]
    theirs = min(torch_eager_steps.median_microseconds(make(), SECONDS) for make in ways)
    _print_row(label, float(line.split()[1]), theirs)


def _time_op(name: str, steps: tuple[Function, Function]) -> None:
    # Waiting for the whole device covers backtape's stream too.
    _print_row(name, *(torch_eager_steps.median_microseconds(step, SECONDS) for step in steps))


def _large_ops() -> dict[str, tuple[Function, Function]]:
    """Single ops on 256 MiB, which is far more than the cache holds, both from Python."""
    random = np.random.default_rng(0)
    arrays: list[Any] = [
        random.random((SIDE, SIDE), np.float32),
        random.random((SIDE, SIDE), np.float32),
        random.random(SIDE, np.float32),
        random.integers(0, SIDE, SIDE),
    ]
    x, y, row, ids = map(bt.constant, arrays)
    tx, ty, trow, tids = (torch.from_numpy(array).cuda() for array in arrays)
    short, tshort = bt.reshape(x, [-1, 128]), tx.view(-1, 128)
    return {
        "x + y": (lambda: x + y, lambda: tx + ty),
        "x + row": (lambda: x + row, lambda: tx + trow),
        "tanh": (lambda: bt.tanh(x), tx.tanh),
        "sum": (lambda: bt.reduce_sum(x), tx.sum),
        "sum of each row": (lambda: bt.reduce_sum(x, 1), lambda: tx.sum(1)),
        "sum of each short row": (lambda: bt.reduce_sum(short, 1), lambda: tshort.sum(1)),
        "sum of each column": (lambda: bt.reduce_sum(x, 0), lambda: tx.sum(0)),
        "argmax": (lambda: raw_ops.ArgMax(input=x, dimension=1), lambda: tx.argmax(1)),
        "softmax": (lambda: raw_ops.Softmax(logits=x), lambda: tx.softmax(1)),
        "softmax of short rows": (lambda: raw_ops.Softmax(logits=short), lambda: tshort.softmax(1)),
        "transpose": (lambda: raw_ops.Transpose(x=x, perm=[1, 0]), tx.T.contiguous),
        "gather": (lambda: raw_ops.GatherV2(params=x, indices=ids), lambda: tx[tids]),
        "scatter-add": (
            lambda: raw_ops.AxisScatterAdd(tensor=x, indices=ids, updates=y),
            lambda: tx.index_add(0, tids, ty),
        ),
        "top 50": (lambda: raw_ops.TopKV2(input=x, k=50), lambda: tx.topk(50)),
        "normal draws": (lambda: bt.random.normal([SIDE, SIDE]), lambda: torch.randn_like(tx)),
        "x @ y": (lambda: x @ y, lambda: tx @ ty),
    }


def _time_gpu(totals: support.Totals) -> None:
    for name in LARGE_WORKLOADS + SMALL_WORKLOADS:
        totals.attempt(name, _time_workload, name, name, "GPU:0", 1)
    torch.cuda.empty_cache()
    for name, steps in _large_ops().items():
        totals.attempt(name, _time_op, name, steps)


def _time_cpu(totals: support.Totals) -> None:
    for threads in THREADS:
        if threads > len(os.sched_getaffinity(0)):
            print(f"{threads} threads were skipped: there are fewer cores")
            totals.add("skipped")
            continue
        torch.set_num_threads(threads)
        for name in SMALL_WORKLOADS:
            label = f"{name} on {threads}"
            totals.attempt(label, _time_workload, label, name, "CPU:0", threads)


def main() -> None:
    """Prints a row for each workload."""
    on_gpu = sys.argv[1] == "gpu"
    torch_eager_steps.configure("cuda" if on_gpu else "cpu")
    print(f"{torch.cuda.get_device_name() if on_gpu else 'The CPU'}, PyTorch {torch.__version__}")
    print(f"{'median microseconds':<28}{'backtape':>12}{'PyTorch':>12}{'speed-up':>10}")
    totals = support.Totals()
    (_time_gpu if on_gpu else _time_cpu)(totals)
    totals.exit()


if __name__ == "__main__":
    main()
