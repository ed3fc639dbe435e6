"""A whole training step on 4,096 rows of a large table: the lookup, its gradient and the update."""

import itertools
from collections.abc import Callable

import numpy as np
import torch
from race import median_seconds, race

import backtape as bt

WIDTH = 32


def batches(rows: int) -> np.ndarray:
    """Enough of them that no step finds its rows in the cache."""
    return np.random.default_rng(0).integers(rows, size=(32, 4096))


def our_step(rows: int, optimizer: bt.optimizers.Optimizer, traced: bool) -> Callable[[], object]:
    """Each call takes the next batch."""
    table = bt.Variable(bt.ones([rows, WIDTH]))
    ids = itertools.cycle(list(map(bt.constant, batches(rows))))

    def step(batch: bt.Tensor) -> None:
        with bt.GradientTape() as tape:
            loss = bt.reduce_sum(bt.square(bt.gather(table, batch)))
        optimizer.apply_gradients([(tape.gradient(loss, table), table)])

    run = bt.function(step) if traced else step
    return lambda: run(next(ids))


def sparse_adam_step(rows: int) -> Callable[[], object]:
    """Likewise in PyTorch."""
    table = torch.ones(rows, WIDTH, requires_grad=True)
    optimizer = torch.optim.SparseAdam([table])
    ids = itertools.cycle(torch.tensor(batches(rows)))

    def step() -> None:
        optimizer.zero_grad()
        torch.nn.functional.embedding(next(ids), table, sparse=True).square().sum().backward()
        optimizer.step()

    return step


def main() -> None:
    """Races lazy Adam with SparseAdam, and times plain SGD on tables of several sizes."""
    theirs = sparse_adam_step(5_000_000)
    for name, traced in (("lazy Adam", False), ("lazy Adam, traced", True)):
        race(name, our_step(5_000_000, bt.optimizers.Adam(lazy=True), traced), theirs)
    del theirs
    for rows in (50_000, 500_000, 5_000_000):
        [seconds] = median_seconds(our_step(rows, bt.optimizers.SGD(), traced=False))
        print(f"SGD on {rows:,} rows: backtape {seconds * 1e3:.2f} ms")


if __name__ == "__main__":
    main()
