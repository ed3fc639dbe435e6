"""Uses each transform, the raw ops, errors and array exchange once, against closed forms."""

from collections.abc import Callable

import numpy as np
import numpy.typing as npt

import backtape as bt


def expect(what: str, actual: bt.Tensor | None, expected: npt.ArrayLike) -> None:
    """Raises unless `actual` is `expected`, but for rounding."""
    assert actual is not None, what
    np.testing.assert_allclose(actual.numpy(), np.asarray(expected), 1e-12, 1e-12, err_msg=what)


point = np.array([0.5, -2.0])
x = bt.constant(point)

with bt.GradientTape() as outer:
    outer.watch(x)
    with bt.GradientTape() as inner:
        inner.watch(x)
        y = x**3
    slope = inner.gradient(y, x)
expect("the inner tape", slope, 3 * point**2)
expect("the outer tape", outer.gradient(slope, x), 6 * point)

tangent = np.array([1.0, -3.0])
with bt.autodiff.ForwardAccumulator(x, bt.constant(tangent)) as accumulator:
    y = bt.sin(x)
expect("forward mode", accumulator.jvp(y), np.cos(point) * tangent)

with bt.GradientTape() as tape:
    tape.watch(x)
    y = x * x[0]
expect("a tape's Jacobian", tape.jacobian(y, x), [[1.0, 0.0], [-2.0, 0.5]])
expect("a function's Jacobian", bt.autodiff.jacobian(bt.exp, x), np.diag(np.exp(point)))


@bt.custom_gradient
def round_through(t: bt.Tensor) -> tuple[bt.Tensor, Callable[[bt.Tensor], bt.Tensor]]:
    """Rounds, and passes the gradient straight through."""
    return bt.round(t), lambda upstream: upstream


expect("a custom gradient", bt.autodiff.gradient(round_through, x), [1, 1])

w = bt.Variable(np.float64(3))
runs: list[str] = []


@bt.recompute_grad
def layer(t: bt.Tensor) -> bt.Tensor:
    """The backward pass replays its ops."""
    runs.append("layer")
    return bt.reduce_sum(w * t * t)


with bt.GradientTape() as tape:
    y = layer(x)
expect("recomputation", tape.gradient(y, w), 4.25)
assert runs.count("layer") == 1, runs


@bt.function
def scale(t: bt.Tensor) -> bt.Tensor:
    """Runs once, to be recorded."""
    runs.append("scale")
    return w * t


expect("a recording", scale(x), 3 * point)
w.assign(10)
expect("a replay", scale(x + 1), 10 * (point + 1))
assert runs.count("scale") == 1, runs

expect("a raw op", bt.raw_ops.Cumsum(x=x, axis=0, reverse=True), [-1.5, -2.0])

try:
    bt.raw_ops.Add(x=x, y=bt.constant(np.ones(3)))
except bt.errors.InvalidArgumentError as error:
    assert error.message.startswith("Add"), error.message
else:
    raise AssertionError("shapes that do not broadcast give no error")

shared = bt.from_dlpack(point)
assert np.shares_memory(np.from_dlpack(shared), point)
assert not np.shares_memory(shared.numpy(), point)
assert shared.dtype == bt.float64
assert shared.shape == (2,)
expect("DLPack", shared, point)
