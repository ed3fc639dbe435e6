"""Fits a damped oscillation with SciPy's optimizers, which get their derivatives from backtape.

SciPy passes and takes float64 arrays, and a few lines turn a function of tensors into what it asks
for: residuals with their Jacobian for `least_squares`, a loss with its gradient for `minimize`.
"""

from collections.abc import Callable

import numpy as np
import numpy.typing as npt
import scipy.optimize

import backtape as bt

Array = npt.NDArray[np.float64]
Function = Callable[[bt.Tensor], bt.Tensor]

NAMES = ["amplitude", "decay", "frequency", "phase"]
TRUTH = np.array([2.0, 0.3, 3.0, 0.5])
GUESS = np.array([1.0, 0.1, 2.8, 0.0])
TIMES = np.linspace(0, 8, 100)
NOISE = 0.05


def oscillation(parameters: bt.Tensor) -> bt.Tensor:
    """The model's value at each of the times."""
    amplitude, decay, frequency, phase = bt.unstack(parameters)
    return amplitude * bt.exp(-decay * TIMES) * bt.cos(frequency * TIMES + phase)


def jacobian(function: Function, point: Array) -> Array:
    """The derivative of each element of `function(point)` by each element of `point`."""
    x = bt.constant(point)
    with bt.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return np.asarray(tape.jacobian(y, x))


def value_and_gradient(function: Function, point: Array) -> tuple[float, Array]:
    """A scalar function's value and gradient, from one forward and one backward pass."""
    x = bt.constant(point)
    with bt.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return float(y), np.asarray(tape.gradient(y, x))


def fit_least_squares(data: Array) -> Array:
    """The parameters with the least sum of squared residuals, by Levenberg-Marquardt."""

    def residuals(parameters: bt.Tensor) -> bt.Tensor:
        return oscillation(parameters) - data

    result = scipy.optimize.least_squares(
        lambda point: residuals(bt.constant(point)).numpy(),
        GUESS,
        jac=lambda point: jacobian(residuals, point),
        method="lm",
    )
    if not result.success:
        raise RuntimeError(result.message)
    return np.asarray(result.x)


def fit_robustly(data: Array) -> Array:
    """The parameters by a loss that grows only linearly for outliers, by L-BFGS."""

    def loss(parameters: bt.Tensor) -> bt.Tensor:
        return bt.reduce_sum(bt.sqrt(1 + bt.square((oscillation(parameters) - data) / NOISE)))

    result = scipy.optimize.minimize(
        lambda point: value_and_gradient(loss, point), GUESS, jac=True, method="L-BFGS-B"
    )
    if not result.success:
        raise RuntimeError(result.message)
    return np.asarray(result.x)


def main() -> None:
    """Fits noisy data by least squares, and the same data with outliers by the robust loss."""
    data = oscillation(bt.constant(TRUTH)).numpy()
    data += np.random.default_rng(0).normal(scale=NOISE, size=data.shape)
    spoiled = data.copy()
    spoiled[::10] += 3
    fits = zip(NAMES, TRUTH, fit_least_squares(data), fit_robustly(spoiled), strict=True)
    print(f"{'parameter':10} {'true':>8} {'least squares':>14} {'with outliers':>14}")
    for name, true, plain, robust in fits:
        print(f"{name:10} {true:8.4f} {plain:14.4f} {robust:14.4f}")


if __name__ == "__main__":
    main()
