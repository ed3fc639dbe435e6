"""Optimizers, which update variables from their gradients.

The arguments have Keras's names, and the formulas and defaults are PyTorch's. With a
`global_clipnorm`, a step first clips its gradients to that global norm, and fails if their norm
is not finite. `learning_rate` may be set between steps; setting any other option is an error.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

from backtape import _dtypes, _native, raw_ops
from backtape._convert import convert_like, convert_to_tensor
from backtape._options import FixedOptions, refuse_live_values
from backtape._schema import Kind
from backtape._tensor import FloatLike, IntLike, Tensor, TensorLike, Variable
from backtape.optimizers import schedules

__all__ = ["LBFGS", "SGD", "Adam", "AdamW", "LBFGSResult", "Optimizer", "schedules"]

_Schedule: TypeAlias = "Callable[[Tensor], TensorLike]"
_Rate: TypeAlias = "FloatLike | _Schedule"


def _state_of(optimizer: _native.Optimizer) -> dict[str, Variable]:
    state = optimizer.state(Variable)
    for name, variable in state.items():
        variable.name = name
    return state


def _giving_tensors(schedule: _Schedule) -> Callable[[Tensor], Tensor]:
    return lambda step: convert_like(schedule(step), step)


def _require_same_gradient(a: Tensor, b: Tensor) -> None:
    if a is b:
        return
    if (a.dtype, a.shape) != (b.dtype, b.shape):
        raise ValueError("a variable is listed twice with gradients of different dtypes or shapes")
    has_number = raw_ops.LogicalOr(raw_ops.Equal(a, a), raw_ops.Equal(b, b))
    raw_ops.RefuseStepIf(raw_ops.LogicalAnd(raw_ops.NotEqual(a, b), has_number), "gradients")


class Optimizer(FixedOptions):
    """The base of optimizers. One serves the variables of its first step, or those of `build`.

    It is for annotations, not for subclasses: an optimizer of your own assigns to variables.
    """

    def __init__(self, kind: str, learning_rate: _Rate, **options: FloatLike | None) -> None:
        """Takes the name and the options of one of the C API's optimizers.

        `learning_rate` is a number, or a schedule: a function that gets the number of steps so far
        as a float64 scalar, and computes the rate from it with ops.
        """
        refuse_live_values(**options)
        self._kind = kind
        self._options = options
        self._variables: tuple[Variable, ...] = ()
        self._positions: dict[int, int] = {}
        self._optimizer: _native.Optimizer | None = None
        self._state: dict[str, Variable] = {}
        self._schedule: _Schedule | None = None
        self._first_rate = 1.0
        if callable(learning_rate):
            self._schedule = learning_rate
        else:
            self.learning_rate = learning_rate

    @property
    def learning_rate(self) -> float:
        """The size of the next step. Without a schedule it may be set between steps."""
        rate = float(self._state.get("learning_rate", self._first_rate))
        if self._schedule is None:
            return rate
        step = convert_to_tensor(float(self._state.get("schedule_step", 0)), _dtypes.float64)
        return rate * float(_giving_tensors(self._schedule)(step))

    @learning_rate.setter
    def learning_rate(self, value: FloatLike) -> None:
        if self._schedule is not None:
            raise TypeError("`learning_rate` follows a schedule, and cannot be set")
        if isinstance(value, Variable):
            raise TypeError(
                "`learning_rate` is a variable, whose later changes would not count; pass "
                "`float(variable)`, or the schedule `lambda step: variable`"
            )
        refuse_live_values(learning_rate=value)
        rate = float(value)
        if not 0 <= rate < math.inf:
            raise ValueError(f"`learning_rate` must be finite and not negative, but is {rate}")
        if self._optimizer is None:
            self._first_rate = rate
        else:
            self._optimizer.set_learning_rate(rate)

    def build(self, variables: Iterable[Variable]) -> None:
        """Makes the state for `variables`."""
        if self._optimizer is not None:
            raise RuntimeError("this optimizer already has its variables")
        distinct = tuple({id(variable): variable for variable in variables}.values())
        values = {"learning_rate": self._first_rate, **self._options}
        options = tuple(
            (name, Kind.BOOL if name == "nesterov" else Kind.FLOAT, value)
            for name, value in values.items()
        )
        # The garbage collector cannot see the library's reference, so that one is weak.
        self._tensor_schedule = None if self._schedule is None else _giving_tensors(self._schedule)
        schedule = None if self._tensor_schedule is None else weakref.proxy(self._tensor_schedule)
        self._optimizer = _native.Optimizer(self._kind, distinct, options, schedule)
        self._state = _state_of(self._optimizer)
        self._variables = distinct
        self._positions = {id(variable): i for i, variable in enumerate(distinct)}

    def state(self) -> dict[str, Variable]:
        """By name, the variables that a checkpoint needs of it to go on bit for bit."""
        if self._optimizer is None:
            raise RuntimeError("this optimizer has no state yet; see `build`")
        return dict(self._state)

    def apply_gradients(self, grads_and_vars: Iterable[tuple[TensorLike | None, Variable]]) -> None:
        """Takes one step, which leaves alone a variable whose gradient is None.

        It is an error if all gradients are None. A variable that is listed twice is updated once,
        and it is an error if its gradients differ. A step that fails changes nothing.
        """
        pairs = list(grads_and_vars)
        if not pairs:
            raise ValueError("there is no gradient to apply: `grads_and_vars` is empty or used up")
        if self._optimizer is None:
            self.build(variable for _, variable in pairs)
        assert self._optimizer is not None
        gradients: list[Tensor | None] = [None] * len(self._variables)
        for gradient, variable in pairs:
            position = self._positions.get(id(variable))
            if position is None:
                raise ValueError("this optimizer was built for other variables; see `build`")
            if gradient is None:
                continue
            if (earlier := gradients[position]) is None:
                gradients[position] = convert_like(gradient, variable)
            else:
                _require_same_gradient(earlier, convert_like(gradient, variable))
        self._optimizer.step(tuple(gradients))


class SGD(Optimizer):
    """Gradient descent, with or without momentum."""

    def __init__(
        self,
        learning_rate: _Rate = 0.01,
        momentum: float = 0.0,
        nesterov: bool = False,
        *,
        weight_decay: float = 0.0,
        global_clipnorm: float | None = None,
    ) -> None:
        """`weight_decay` times a variable is added to its gradient."""
        super().__init__(
            "Sgd",
            learning_rate,
            momentum=momentum,
            nesterov=bool(nesterov),
            weight_decay=weight_decay,
            max_gradient_norm=global_clipnorm,
        )


class Adam(Optimizer):
    """Adam (Kingma and Ba, 2015)."""

    def __init__(
        self,
        learning_rate: _Rate = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        *,
        weight_decay: float = 0.0,
        global_clipnorm: float | None = None,
    ) -> None:
        """`epsilon` is added to the root of the bias-corrected second moment.

        `weight_decay` times a variable is added to its gradient; `AdamW` keeps the two apart.
        """
        super().__init__(
            "Adam",
            learning_rate,
            beta1=beta_1,
            beta2=beta_2,
            epsilon=epsilon,
            weight_decay=weight_decay,
            max_gradient_norm=global_clipnorm,
        )


class AdamW(Optimizer):
    """Adam with decoupled weight decay (Loshchilov and Hutter, 2019)."""

    def __init__(
        self,
        learning_rate: _Rate = 0.001,
        weight_decay: float = 0.01,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        *,
        global_clipnorm: float | None = None,
    ) -> None:
        """A step first multiplies each variable by `1 - learning_rate * weight_decay`."""
        super().__init__(
            "AdamW",
            learning_rate,
            beta1=beta_1,
            beta2=beta_2,
            epsilon=epsilon,
            weight_decay=weight_decay,
            max_gradient_norm=global_clipnorm,
        )


@dataclass(frozen=True)
class LBFGSResult:
    """How a step of L-BFGS ended. With neither flag, it has used up `max_iterations`.

    `converged` says that the gradient is within the tolerance. `stuck` says that it is not, but no
    step along it lowers the loss: either the loss has a kink, a wall or a wrong gradient there, or
    its dtype is too coarse for the tolerance.
    """

    loss: float
    iterations: int
    evaluations: int
    converged: bool
    stuck: bool = False


class LBFGS(FixedOptions):
    """Limited-memory BFGS with a strong Wolfe line search, for smooth losses without noise."""

    def __init__(
        self,
        variables: Iterable[Variable],
        *,
        history_size: IntLike = 10,
        max_iterations: IntLike = 20,
        gradient_tolerance: float = 1e-7,
    ) -> None:
        """`max_iterations` holds for each `step`, and the tolerance for each gradient element."""
        options = (
            ("history_size", Kind.INT, history_size),
            ("max_iterations", Kind.INT, max_iterations),
            ("gradient_tolerance", Kind.FLOAT, gradient_tolerance),
        )
        refuse_live_values(**{name: value for name, _, value in options})
        self._optimizer = _native.Optimizer("Lbfgs", tuple(variables), options, None)

    def step(self, loss: Callable[[], TensorLike]) -> LBFGSResult:
        """Lowers `loss()`, a scalar that runs under a tape. A step that fails changes nothing."""
        return LBFGSResult(*self._optimizer.lbfgs_step(lambda: convert_to_tensor(loss())))

    def state(self) -> dict[str, Variable]:
        """By name, the variables that a checkpoint needs of it to go on bit for bit."""
        return _state_of(self._optimizer)
