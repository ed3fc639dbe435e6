"""Checks the optimizers against PyTorch's over 20 steps. tools/check_release runs it."""

import sys
from collections.abc import Callable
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
    rate = bt.optimizers.schedules.CosineDecay(0.05, STEPS) if scheduled else 0.05
    clip_norm = CLIP_NORM if scheduled else None
    optimizer = getattr(bt.optimizers, name)(rate, **options, global_clipnorm=clip_norm)
    for step in range(STEPS):
        with bt.GradientTape() as tape:
            value = loss(bt.tanh, bt.constant(x), bt.constant(y), parameters, step)
        optimizer.apply_gradients(zip(tape.gradient(value, parameters), parameters, strict=True))
    return [parameter.numpy() for parameter in parameters]


def train_in_pytorch(name: str, options: dict[str, Any], dtype: str, scheduled: bool) -> list[Any]:
    """Likewise."""
    x, y, values = problem(dtype)
    parameters = [torch.tensor(value, requires_grad=True) for value in values]
    optimizer = getattr(torch.optim, name)(parameters, lr=0.05, **options)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    for step in range(STEPS):
        optimizer.zero_grad()
        loss(torch.tanh, torch.tensor(x), torch.tensor(y), parameters, step).sum().backward()
        if scheduled:
            # PyTorch adds 1e-6 to the norm that it divides by.
            norm = torch.nn.utils.get_total_norm([p.grad for p in parameters if p.grad is not None])
            torch.nn.utils.clip_grads_with_norm_(parameters, CLIP_NORM, norm - 1e-6)
        optimizer.step()
        if scheduled:
            scheduler.step()
    return [parameter.detach().numpy() for parameter in parameters]


def main() -> int:
    """Prints each case's error, and fails if any is too large."""
    failures = 0
    for name, ours, theirs in CASES:
        for dtype, tolerance in TOLERANCES.items():
            for scheduled in (False, True):
                actual = train_here(name, ours, dtype, scheduled)
                expected = train_in_pytorch(name, theirs or ours, dtype, scheduled)
                error = np.max(
                    [
                        np.linalg.norm(a - e) / np.linalg.norm(e - first)
                        for a, e, first in zip(actual, expected, problem(dtype)[2], strict=True)
                    ]
                )
                failures += not error <= tolerance
                verdict = "ok" if error <= tolerance else "FAILED"
                print(f"{verdict}: {name} {ours} {dtype} {scheduled=}: error {error:.1e}")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
