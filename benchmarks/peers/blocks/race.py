"""Times a building block of a model in backtape and in PyTorch, in turns on one thread."""

import statistics
import time
from collections.abc import Callable

import torch

import backtape as bt

torch.set_num_threads(1)
bt.config.set_num_threads(1)


def median_seconds(*steps: Callable[[], object], turns: int = 15) -> list[float]:
    """The median CPU time of each step, after a turn that warms it up."""
    times: list[list[float]] = [[] for _ in steps]
    for _ in range(turns + 1):
        for step, seconds in zip(steps, times, strict=True):
            start = time.process_time()
            step()
            seconds.append(time.process_time() - start)
    return [statistics.median(seconds[1:]) for seconds in times]


def race(name: str, ours: Callable[[], object], theirs: Callable[[], object]) -> None:
    """Prints both times, and how many times faster backtape is."""
    our_time, their_time = median_seconds(ours, theirs)
    print(
        f"{name}: backtape {our_time * 1e3:.2f} ms, PyTorch {their_time * 1e3:.2f} ms, "
        f"{their_time / our_time:.2f}x"
    )
