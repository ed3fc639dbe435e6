"""Checks the optimizers against PyTorch's over 20 steps. tools/check_release runs it."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch

import backtape as bt

STEPS = 20
# Relative to how far a variable has moved.
TOLERANCES = {"float32": 1e-5, "float64": 1e-12}
CLIP_NORM = 0.5
BETAS = {"beta_1": 0.8, "beta_2": 0.95}

# The class, its arguments here, and those in PyTorch if they differ.
CASES: list[tuple[str, dict[str, Any], dict[str, Any] | None]] = [
    ("SGD", {}, None),
    ("SGD", {"weight_decay": 0.1}, None),
    ("SGD", {"momentum": 0.9}, None),
    ("SGD", {"momentum": 0.9, "nesterov": True, "weight_decay": 0.1}, None),
    ("Adam", {}, None),
    ("Adam", {**BETAS, "epsilon": 1e-3}, {"betas": (0.8, 0.95), "eps": 1e-3}),
    ("Adam", {"weight_decay": 0.1}, None),
    ("AdamW", {}, None),
    ("AdamW", {"weight_decay": 0.3}, None),
    ("RMSprop", {}, None),
    ("RMSprop", {"rho": 0.8, "epsilon": 1e-3}, {"alpha": 0.8, "eps": 1e-3}),
    ("RMSprop", {"momentum": 0.5, "weight_decay": 0.1}, None),
    ("RMSprop", {"centered": True, "momentum": 0.5}, None),
]
# RMSprop's first steps are ten times its rate.
RATES = {"RMSprop": 0.005}
EMBEDDING_CASES: list[tuple[str, dict[str, Any]]] = [
    ("SGD", {}),
    ("SGD", {"momentum": 0.5, "weight_decay": 0.1}),
    ("AdamW", {}),
    ("Adam", {"lazy": True}),
]


def problem(dtype: str) -> tuple[Any, Any, list[Any]]:
    """The data, and the first values of a small network's parameters."""
    random = np.random.default_rng(0)
    shapes = [(16, 5), (16, 3), (5, 37), (37,), (37, 3), (3,)]
    x, y, *parameters = ((random.normal(size=shape) / 2).astype(dtype) for shape in shapes)
    return x, y, parameters


def loss(tanh: Callable[[Any], Any], x: Any, y: Any, parameters: list[Any], step: int) -> Any:
    """Every third step leaves out the last bias, which then has no gradient."""
    w1, b1, w2, b2 = parameters
    error = tanh(x @ w1 + b1) @ w2 - y
    return (error if step % 3 == 1 else error + b2) ** 2 / 48


def train_here(name: str, options: dict[str, Any], dtype: str, scheduled: bool) -> list[Any]:
    """With `scheduled`, the rate decays and the gradients are clipped."""
    x, y, values = problem(dtype)
    parameters = [bt.Variable(value) for value in values]
    first_rate = RATES.get(name, 0.05)
    rate = bt.optimizers.schedules.CosineDecay(first_rate, STEPS) if scheduled else first_rate
    clip_norm = CLIP_NORM if scheduled else None
    optimizer = getattr(bt.optimizers, name)(rate, **options, global_clipnorm=clip_norm)
    for step in range(STEPS):
        with bt.GradientTape() as tape:
            value = loss(bt.tanh, bt.constant(x), bt.constant(y), parameters, step)
        optimizer.apply_gradients(zip(tape.gradient(value, parameters), parameters, strict=True))
    return [parameter.numpy() for parameter in parameters]


def clip_in_pytorch(parameters: list[Any]) -> None:
    """PyTorch adds 1e-6 to the norm that it divides by."""
    norm = torch.nn.utils.get_total_norm([p.grad for p in parameters if p.grad is not None])
    torch.nn.utils.clip_grads_with_norm_(parameters, CLIP_NORM, norm - 1e-6)


def train_in_pytorch(name: str, options: dict[str, Any], dtype: str, scheduled: bool) -> list[Any]:
    """Likewise."""
    x, y, values = problem(dtype)
    parameters = [torch.tensor(value, requires_grad=True) for value in values]
    optimizer = getattr(torch.optim, name)(parameters, lr=RATES.get(name, 0.05), **options)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    for step in range(STEPS):
        optimizer.zero_grad()
        loss(torch.tanh, torch.tensor(x), torch.tensor(y), parameters, step).sum().backward()
        if scheduled:
            clip_in_pytorch(parameters)
        optimizer.step()
        if scheduled:
            scheduler.step()
    return [parameter.detach().numpy() for parameter in parameters]


def fine_tune(name: str, dtype: str) -> tuple[list[Any], list[Any]]:
    """Groups under one norm, a weight that is frozen for a while, and the weights' averages."""
    x, y, values = problem(dtype)
    ours = [bt.Variable(value) for value in values]
    theirs = [torch.tensor(value, requires_grad=True) for value in values]
    options = {"weight_decay": 0.1} | ({} if name.startswith("Adam") else {"momentum": 0.5})
    optimizer = getattr(bt.optimizers, name)(0.005, **options, global_clipnorm=CLIP_NORM)
    optimizer.add_group(ours[1::2], learning_rate=0.02, weight_decay=0.0)
    groups = [{"params": theirs[::2]}, {"params": theirs[1::2], "lr": 0.02, "weight_decay": 0.0}]
    peer = getattr(torch.optim, name)(groups, lr=0.005, **options)
    average = bt.optimizers.ExponentialMovingAverage(ours, 0.8)
    peer_averages = [parameter.detach().clone() for parameter in theirs]
    for step in range(STEPS):
        ours[0].trainable = theirs[0].requires_grad = not 5 <= step < 10
        with bt.GradientTape() as tape:
            value = loss(bt.tanh, bt.constant(x), bt.constant(y), ours, step)
        optimizer.apply_gradients(zip(tape.gradient(value, ours), ours, strict=True))
        average.update()
        peer.zero_grad()
        loss(torch.tanh, torch.tensor(x), torch.tensor(y), theirs, step).sum().backward()
        clip_in_pytorch(theirs)
        peer.step()
        torch.optim.swa_utils.get_ema_multi_avg_fn(0.8)(peer_averages, theirs, None)
    actual = [variable.numpy() for variable in [*ours, *map(average.average, ours)]]
    return actual, [tensor.detach().numpy() for tensor in [*theirs, *peer_averages]]


def train_embedding(name: str, options: dict[str, Any], dtype: str) -> tuple[Any, Any, Any]:
    """A table's first values, and its last ones here and in PyTorch.

    A step has two lookups with repeats, and some of their rows get a gradient of exactly zero.
    """
    random = np.random.default_rng(0)
    first = random.normal(size=(30, 5)).astype(dtype)
    table, peer_table = bt.Variable(first), torch.tensor(first, requires_grad=True)
    is_lazy = options.get("lazy", False)
    optimizer = getattr(bt.optimizers, name)(0.05, **options)
    if is_lazy:
        peer = torch.optim.SparseAdam([peer_table], lr=0.05)
    else:
        peer = getattr(torch.optim, name)([peer_table], lr=0.05, **options)
    for step in range(1, STEPS + 1):
        left, right = random.integers(30, size=(2, 8))
        mask = (random.random((8, 1)) < 0.7).astype(dtype)
        with bt.GradientTape() as tape:
            value = (bt.gather(table, left) * table[right] - 1) ** 2 * mask
        optimizer.apply_gradients([(tape.gradient(value, table), table)])
        peer.zero_grad()
        a, b = (
            torch.nn.functional.embedding(torch.tensor(ids), peer_table, sparse=is_lazy)
            for ids in (left, right)
        )
        ((a * b - 1) ** 2 * torch.tensor(mask)).sum().backward()
        if is_lazy:
            # SparseAdam adds its epsilon before the bias correction.
            peer.param_groups[0]["eps"] = 1e-8 * (1 - 0.999**step) ** 0.5
        peer.step()
    return first, table.numpy(), peer_table.detach().numpy()


def runs(dtype: str) -> Iterator[tuple[str, list[Any], list[Any], list[Any]]]:
    """For each case its name, the first values, and the last ones here and in PyTorch."""
    firsts = problem(dtype)[2]
    for name, ours, theirs in CASES:
        for scheduled in (False, True):
            actual = train_here(name, ours, dtype, scheduled)
            expected = train_in_pytorch(name, theirs or ours, dtype, scheduled)
            yield f"{name} {ours} {scheduled=}", firsts, actual, expected
    for name in ("SGD", "Adam", "AdamW", "RMSprop"):
        yield f"{name} in groups", firsts * 2, *fine_tune(name, dtype)
    for name, options in EMBEDDING_CASES:
        first, last, peer_last = train_embedding(name, options, dtype)
        yield f"{name} {options} on an embedding", [first], [last], [peer_last]


def main() -> int:
    """Prints each case's error, and fails if any is too large."""
    failures = 0
    for dtype, tolerance in TOLERANCES.items():
        for name, firsts, actual, expected in runs(dtype):
            error = np.max(
                [
                    np.linalg.norm(a - e) / np.linalg.norm(e - first)
                    for a, e, first in zip(actual, expected, firsts, strict=True)
                ]
            )
            failures += not error <= tolerance
            verdict = "ok" if error <= tolerance else "FAILED"
            print(f"{verdict}: {name} {dtype}: error {error:.1e}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
