"""Checks random programs against PyTorch, to second order. tools/check_release runs it."""

import random
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

import backtape as bt

PROGRAMS = 20_000
# Relative to the greatest element, or to 1.
TOLERANCE = 1e-9
SHAPES = [(), (3,), (3, 1), (1, 3), (3, 3), (2, 3), (2, 3, 3), (2, 1, 3), (0, 3), (3, 0)]

Binary = Callable[[Any, Any], Any]


class Op(NamedTuple):
    """A function of two tensors, here and in PyTorch, which raises if their shapes do not suit."""

    name: str
    ours: Binary
    theirs: Binary


def same(name: str, function: Binary) -> Op:
    """An op that both libraries spell alike."""
    return Op(name, function, function)


def unary(ours: str, theirs: Callable[[Any], Any], domain: Callable[[Any], Any]) -> Op:
    """A raw op, whose argument `domain` maps from the real line."""
    op = getattr(bt.raw_ops, ours)
    return Op(ours, lambda x, _: op(domain(x)), lambda x, _: theirs(domain(x)))


def shifted(x: Any) -> Any:
    """Keeps the exact zeros that programs make off the kinks."""
    return x + 0.137


def positive(x: Any) -> Any:
    """Maps into [0.5, inf)."""
    return x * x + 0.5


def small(x: Any) -> Any:
    """Maps into [-0.5, 0.5]."""
    return x / (x * x + 1)


def definite(x: Any, transposed: Any) -> Any:
    """A positive definite matrix for each of x's."""
    identity = np.eye(x.shape[-2])
    return x @ transposed + (torch.tensor(identity) if torch.is_tensor(x) else identity)


def factorisation(name: str, ours: Callable[[Any], Any], theirs: Callable[[Any], Any]) -> Op:
    """An op of positive definite matrices."""
    return Op(
        name,
        lambda x, _: ours(definite(x, bt.linalg.matrix_transpose(x))),
        lambda x, _: theirs(definite(x, with_axes(x, 2).mT)),
    )


def with_axes(x: Any, least: int = 1) -> Any:
    """Refuses what PyTorch takes at a lower rank than TensorFlow's interface does."""
    if x.dim() < least:
        raise IndexError(least)
    return x


def reductions(axis: int) -> list[Op]:
    """The ops along one axis."""
    pairs: dict[str, tuple[Any, Any]] = {
        "sum": (bt.reduce_sum, torch.sum),
        "prod": (bt.reduce_prod, torch.prod),
        "max": (bt.reduce_max, torch.amax),
        "min": (bt.reduce_min, torch.amin),
        "cumsum": (bt.math.cumsum, torch.cumsum),
        "cumprod": (bt.math.cumprod, torch.cumprod),
        "softmax": (bt.nn.softmax, torch.softmax),
        "log_softmax": (bt.nn.log_softmax, torch.log_softmax),
        "reverse": (lambda x, a: bt.reverse(x, [a]), lambda x, a: x.flip(a)),
        "expand_dims": (bt.expand_dims, torch.unsqueeze),
        "gather": (
            lambda x, a: bt.gather(x, [1, 0, 1], axis=a),
            lambda x, a: x.index_select(a, torch.tensor([1, 0, 1])),
        ),
    }

    def along(name: str, ours: Any, theirs: Any) -> Op:
        return Op(
            f"{name}({axis})", lambda x, _: ours(x, axis), lambda x, _: theirs(with_axes(x), axis)
        )

    return [along(name, *pair) for name, pair in pairs.items()]


OPS = [
    same("add", lambda x, y: x + y),
    same("subtract", lambda x, y: x - y),
    same("multiply", lambda x, y: x * y),
    same("divide", lambda x, y: x / positive(y)),
    same("pow", lambda x, y: positive(x) ** small(y)),
    same("slice", lambda x, _: x[..., 1::2]),
    same("row", lambda x, _: x[-1]),
    Op("atan2", lambda x, y: bt.math.atan2(x, positive(y)), lambda x, y: x.atan2(positive(y))),
    Op("maximum", lambda x, y: bt.maximum(shifted(x), y), lambda x, y: shifted(x).maximum(y)),
    Op("where", lambda x, y: bt.where(x > 0.137, x, y), lambda x, y: x.where(x > 0.137, y)),
    Op("matmul", bt.matmul, lambda x, y: with_axes(x, 2) @ with_axes(y, 2)),
    Op(
        "einsum",
        lambda x, y: bt.einsum("...ij,kj->k...i", x, y),
        lambda x, y: (with_axes(x, 2) @ with_axes(y, 2).t()).movedim(-1, 0),
    ),
    Op("transpose", lambda x, _: bt.transpose(x), lambda x, _: x.permute([*range(x.dim())][::-1])),
    Op(
        "concat",
        lambda x, y: bt.concat([x, y, x], 0),
        lambda x, y: torch.cat([with_axes(x, y.dim()), with_axes(y, x.dim()), x]),
    ),
    Op("stack", lambda x, y: bt.stack([x, y], -1), lambda x, y: torch.stack([x, y], -1)),
    Op(
        "solve",
        lambda x, y: bt.linalg.solve(definite(x, bt.linalg.matrix_transpose(x)), x + y),
        lambda x, y: torch.linalg.inv(definite(x, with_axes(x, 2).mT)) @ (x + y.expand_as(x)),
    ),
    factorisation("inv", bt.linalg.inv, torch.linalg.inv),
    factorisation("det", bt.linalg.det, torch.linalg.det),
    factorisation("cholesky", bt.linalg.cholesky, torch.linalg.cholesky),
    *reductions(0),
    *reductions(-1),
    *(unary(n, getattr(torch, n.lower()), shifted) for n in ("Abs", "Asinh", "Atan", "Cos", "Erf")),
    *(unary(n, getattr(torch, n.lower()), shifted) for n in ("Relu", "Sigmoid", "Sin", "Tanh")),
    *(unary(n, getattr(functional, n.lower()), shifted) for n in ("Elu", "Gelu", "Selu", "Silu")),
    *(unary(n, getattr(torch, n.lower()), small) for n in ("Acos", "Asin", "Atanh", "Cosh", "Exp")),
    *(unary(n, getattr(torch, n.lower()), small) for n in ("Expm1", "Log1p", "Sinh", "Tan")),
    *(unary(n, getattr(torch, n.lower()), positive) for n in ("Log", "Rsqrt", "Sqrt")),
]

# An op and the positions of its operands among the inputs and the earlier steps' values.
Step = tuple[Op, int, int]


def generate(seed: int) -> tuple[list[Any], list[Step]]:
    """Returns a program's inputs and steps."""
    choose = random.Random(seed)
    numbers = np.random.default_rng(seed)
    inputs = [numbers.uniform(-1, 1, choose.choice(SHAPES)) for _ in range(3)]
    values = [torch.tensor(x) for x in inputs]
    steps: list[Step] = []
    for _ in range(choose.randrange(3, 16)):
        op = choose.choice(OPS)
        first, second = (max(choose.choices(range(len(values)), k=2)) for _ in range(2))
        try:
            value = op.theirs(values[first], values[second])
        except (IndexError, RuntimeError):
            continue
        if value.numel() < 500 and bool((value.abs() < 30).all()):
            values.append(value)
            steps.append((op, first, second))
    return inputs, steps


def weights(shape: Any) -> Any:
    """Uneven ones, so that an element in the wrong place shows."""
    return np.cos(np.arange(1.0, np.prod(tuple(shape)) + 1)).reshape(tuple(shape))


def run_here(inputs: list[Any], steps: list[Step]) -> list[Any]:
    """Returns the values, the gradients of a weighted sum of them, and those of the gradients."""

    def weighted(tensors: list[Any]) -> Any:
        return bt.add_n([bt.reduce_sum(bt.sin(t) * weights(t.shape)) for t in tensors])

    x = [bt.constant(value) for value in inputs]
    with bt.GradientTape() as outer:
        outer.watch(x)
        with bt.GradientTape() as inner:
            inner.watch(x)
            values = list(x)
            for op, first, second in steps:
                values.append(op.ours(values[first], values[second]))
            total = weighted(values)
        gradients = inner.gradient(total, x)
        total = weighted(gradients)
    return [t.numpy() for t in [*values, *gradients, *outer.gradient(total, x)]]


def run_in_pytorch(inputs: list[Any], steps: list[Step]) -> list[Any]:
    """Likewise."""

    def weighted(tensors: Any) -> Any:
        return sum((t.sin() * torch.tensor(weights(t.shape))).sum() for t in tensors)

    x = [torch.tensor(value, requires_grad=True) for value in inputs]
    values = list(x)
    for op, first, second in steps:
        values.append(op.theirs(values[first], values[second]))
    gradients = torch.autograd.grad(weighted(values), x, create_graph=True)
    results = [*values, *gradients, *torch.autograd.grad(weighted(gradients), x)]
    return [t.detach().numpy() for t in results]


def difference(inputs: list[Any], steps: list[Step]) -> str:
    """Describes the first difference, if there is one."""
    try:
        ours = run_here(inputs, steps)
    except bt.errors.OpError as error:
        return str(error)
    for i, (actual, expected) in enumerate(zip(ours, run_in_pytorch(inputs, steps), strict=True)):
        allowed = TOLERANCE * np.abs(expected).max(initial=1)
        if actual.shape != expected.shape or not np.all(np.abs(actual - expected) <= allowed):
            return f"result {i} is {actual!r}, not {expected!r}"
    return ""


def main() -> int:
    """Prints the programs that differ, and fails if any does or an op never ran."""
    torch.set_num_threads(1)
    unused = {op.name for op in OPS}
    failures = 0
    count = int(sys.argv[1]) if len(sys.argv) > 1 else PROGRAMS
    for seed in range(count):
        inputs, steps = generate(seed)
        unused -= {op.name for op, _, _ in steps}
        if text := difference(inputs, steps):
            failures += 1
            program = [(op.name, first, second) for op, first, second in steps]
            print(f"seed {seed}: {[x.shape for x in inputs]} {program}: {text}")
    print(f"{count} programs over {len(OPS)} ops, {failures} differ; never run: {sorted(unused)}")
    return 1 if failures or unused else 0


if __name__ == "__main__":
    sys.exit(main())
