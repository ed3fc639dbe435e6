"""Learning rates that follow the step count, with the names and formulas of Keras.

Pass one to an optimizer as its `learning_rate`. They are written in ops, so they neither wait for a
GPU nor freeze in a trace.
"""

from __future__ import annotations

import abc
import itertools
import math
from collections.abc import Callable, Sequence

from backtape import _dtypes, raw_ops
from backtape._convert import convert_like, convert_to_tensor
from backtape._options import FixedOptions, refuse_live_values
from backtape._tensor import Tensor, TensorBase, TensorLike

__all__ = [
    "CosineDecay",
    "ExponentialDecay",
    "LearningRateSchedule",
    "PiecewiseConstantDecay",
    "PolynomialDecay",
    "WarmUp",
]


def _not_negative(name: str, value: float) -> float:
    refuse_live_values(**{name: value})
    if not 0 <= value < math.inf:
        raise ValueError(f"`{name}` must be finite and not negative, but is {value}")
    return float(value)


def _positive(name: str, value: float) -> float:
    refuse_live_values(**{name: value})
    if not 0 < value < math.inf:
        raise ValueError(f"`{name}` must be finite and positive, but is {value}")
    return float(value)


def _as_float64(step: TensorLike) -> Tensor:
    if isinstance(step, TensorBase):
        return raw_ops.Cast(step, _dtypes.float64)
    return convert_to_tensor(step, _dtypes.float64)


def _progress(step: Tensor, steps: float) -> Tensor:
    return raw_ops.ClipByValue(step / steps, 0.0, 1.0)


class LearningRateSchedule(abc.ABC):
    """The base of schedules."""

    @abc.abstractmethod
    def __call__(self, step: TensorLike) -> TensorLike:
        """The rate after `step` steps."""


class PolynomialDecay(FixedOptions, LearningRateSchedule):
    """Goes from one rate to another over `decay_steps`, and stays there. A power of 1 is a line."""

    def __init__(
        self,
        initial_learning_rate: float,
        decay_steps: int,
        end_learning_rate: float = 0.0001,
        power: float = 1.0,
    ) -> None:
        """What is left of the difference is the share of the steps that is left, to `power`."""
        self._first = _not_negative("initial_learning_rate", initial_learning_rate)
        self._steps = _positive("decay_steps", decay_steps)
        self._last = _not_negative("end_learning_rate", end_learning_rate)
        self._power = _positive("power", power)

    def __call__(self, step: TensorLike) -> Tensor:
        """The rate after `step` steps."""
        left = 1.0 - _progress(_as_float64(step), self._steps)
        return left**self._power * (self._first - self._last) + self._last


class CosineDecay(FixedOptions, LearningRateSchedule):
    """Falls along half a cosine wave over `decay_steps`, to `alpha` times where it began."""

    def __init__(
        self,
        initial_learning_rate: float,
        decay_steps: int,
        alpha: float = 0.0,
        *,
        warmup_target: float | None = None,
        warmup_steps: int = 0,
    ) -> None:
        """With a `warmup_target`, it first goes there along a line over `warmup_steps`."""
        self._first = self._peak = _not_negative("initial_learning_rate", initial_learning_rate)
        self._steps = _positive("decay_steps", decay_steps)
        self._alpha = _not_negative("alpha", alpha)
        self._warmup_steps = _not_negative("warmup_steps", warmup_steps)
        if warmup_target is not None:
            self._peak = _not_negative("warmup_target", warmup_target)
        elif warmup_steps:
            raise ValueError("`warmup_steps` needs a `warmup_target`")

    def __call__(self, step: TensorLike) -> Tensor:
        """The rate after `step` steps."""
        now = _as_float64(step)
        wave = raw_ops.Cos(_progress(now - self._warmup_steps, self._steps) * math.pi)
        factor = (wave + 1.0) * ((1 - self._alpha) / 2) + self._alpha
        if not self._warmup_steps:
            return factor * self._peak
        rise = _progress(now, self._warmup_steps) * (self._peak - self._first)
        return factor * (rise + self._first)


class ExponentialDecay(FixedOptions, LearningRateSchedule):
    """Is multiplied by `decay_rate` every `decay_steps`."""

    def __init__(
        self,
        initial_learning_rate: float,
        decay_steps: int,
        decay_rate: float,
        staircase: bool = False,
    ) -> None:
        """With `staircase` that happens all at once, and otherwise smoothly."""
        self._first = _not_negative("initial_learning_rate", initial_learning_rate)
        self._steps = _positive("decay_steps", decay_steps)
        self._rate = _not_negative("decay_rate", decay_rate)
        self._staircase = staircase

    def __call__(self, step: TensorLike) -> Tensor:
        """The rate after `step` steps."""
        periods = _as_float64(step) / self._steps
        exponent = raw_ops.Floor(periods) if self._staircase else periods
        return raw_ops.Pow(self._rate, exponent) * self._first


class PiecewiseConstantDecay(FixedOptions, LearningRateSchedule):
    """Is `values[i]` up to and including step `boundaries[i]`, and the last value after that."""

    def __init__(self, boundaries: Sequence[int], values: Sequence[float]) -> None:
        """The boundaries rise, and there is one more value."""
        if len(values) != len(boundaries) + 1:
            raise ValueError(f"{len(boundaries)} `boundaries` do not suit {len(values)} `values`")
        if any(a >= b for a, b in itertools.pairwise(boundaries)):
            raise ValueError(f"`boundaries` must rise, but are {boundaries}")
        self._boundaries = [float(boundary) for boundary in boundaries]
        self._values = [_not_negative("values", value) for value in values]

    def __call__(self, step: TensorLike) -> Tensor:
        """The rate after `step` steps."""
        now = _as_float64(step)
        rate = raw_ops.ZerosLike(now) + self._values[0]
        for boundary, value in zip(self._boundaries, self._values[1:], strict=True):
            rate = raw_ops.SelectV2(now > boundary, value, rate)
        return rate


class WarmUp(FixedOptions, LearningRateSchedule):
    """Rises along a line from 0 over `warmup_steps`, and goes on as `then` does from its step 0."""

    def __init__(self, warmup_steps: int, then: float | Callable[[Tensor], TensorLike]) -> None:
        """`then` is a schedule, or a constant rate."""
        self._steps = _not_negative("warmup_steps", warmup_steps)
        self._then = then if callable(then) else PiecewiseConstantDecay([], [then])

    def __call__(self, step: TensorLike) -> Tensor:
        """The rate after `step` steps."""
        now = _as_float64(step)
        rate = _as_float64(convert_like(self._then(raw_ops.Relu(now - self._steps)), now))
        return rate * _progress(now, self._steps) if self._steps else rate
