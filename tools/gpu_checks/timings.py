"""Times backtape beside eager PyTorch on the GPU. Every step waits for it, and TF32 is off.

A workload passes if it ran on both sides; no time decides anything.
"""

import subprocess
from collections.abc import Callable
from typing import Any

import numpy as np
import support
import torch
import torch_gpu_steps

import backtape as bt
from backtape import raw_ops

Function = Callable[..., Any]
SIDE = 8192
SECONDS = 0.3


def _print_row(name: str, ours: float, theirs: float) -> None:
    print(f"{name:<28}{ours:12.1f}{theirs:12.1f}{theirs / ours:9.2f}x", flush=True)


def _workloads() -> int:
    """The benchmark's workloads, from C++, beside PyTorch from Python."""
    names = list(torch_gpu_steps.WORKLOADS)
    listing = subprocess.check_output([support.BUNDLE / "bin/steps", "1", *names], text=True)
    for name, ours in map(str.split, listing.splitlines()):
        # Of two ways in PyTorch, such as resnet50 and resnet50_channels_last, the faster counts.
        steps = (torch_gpu_steps.WORKLOADS[way]() for way in names if way.startswith(name))
        _print_row(name, float(ours), min(map(torch_gpu_steps.median_microseconds, steps)))
    return len(listing.splitlines())


def _large_ops() -> int:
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
    pairs: dict[str, tuple[Function, Function]] = {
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
        "normal draws": (lambda: bt.random.normal([SIDE, SIDE]), lambda: torch.randn_like(tx)),
        "x @ y": (lambda: x @ y, lambda: tx @ ty),
    }
    # Waiting for the whole device covers backtape's stream too.
    for name, steps in pairs.items():
        ours, theirs = (torch_gpu_steps.median_microseconds(step, SECONDS) for step in steps)
        _print_row(name, ours, theirs)
    return len(pairs)


if __name__ == "__main__":
    torch_gpu_steps.configure()
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    print(f"{'median microseconds':<28}{'backtape':>12}{'PyTorch':>12}{'speed-up':>10}")
    print(f"{_workloads() + _large_ops()} passed, 0 failed")
