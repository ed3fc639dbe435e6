"""The base of the optimizers that take gradients, and their groups of variables."""

from __future__ import annotations

import copy
import math
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

from backtape import _dtypes, _native, raw_ops
from backtape._convert import as_flag, convert_like, convert_to_tensor
from backtape._options import FixedOptions, refuse_live_values
from backtape._schema import Kind
from backtape._tensor import FloatLike, Tensor, TensorBase, TensorLike, Variable
from backtape.optimizers._state import NamedState, NativeState

_Schedule: TypeAlias = "Callable[[Tensor], TensorLike]"
Rate: TypeAlias = "FloatLike | _Schedule"

_FLAGS = ("nesterov", "centered", "lazy")
# The options whose names differ in the C API.
_C_NAMES = {"beta_1": "beta1", "beta_2": "beta2", "rho": "alpha"}


def _checked_rate(value: FloatLike) -> float:
    if isinstance(value, Variable):
        raise TypeError(
            "`learning_rate` is a variable, whose later changes would not count; pass "
            "`float(variable)`, or the schedule `lambda step: variable`"
        )
    refuse_live_values(learning_rate=value)
    rate = float(value)
    if not 0 <= rate < math.inf:
        raise ValueError(f"`learning_rate` must be finite and not negative, but is {rate}")
    return rate


def _require_same_gradient(a: Tensor, b: Tensor) -> None:
    if a is b:
        return
    if (a.dtype, a.shape) != (b.dtype, b.shape):
        raise ValueError("a variable is listed twice with gradients of different dtypes or shapes")
    has_number = raw_ops.LogicalOr(raw_ops.Equal(a, a), raw_ops.Equal(b, b))
    raw_ops.RefuseStepIf(raw_ops.LogicalAnd(raw_ops.NotEqual(a, b), has_number), "gradients")


def _distinct(variables: Iterable[Variable]) -> tuple[Variable, ...]:
    distinct = tuple({id(variable): variable for variable in variables}.values())
    for variable in distinct:
        if not isinstance(variable, TensorBase):
            raise TypeError(f"an optimizer takes variables, but got {variable!r:.80}")
    return distinct


class _GroupSettings:
    """What a group was made with. Group 0 is the optimizer itself."""

    def __init__(self, learning_rate: Rate | None, options: Mapping[str, object]) -> None:
        self.variables: tuple[Variable, ...] = ()
        self.options = options
        self.schedule: _Schedule | None = None
        # The rate until the state is made. A schedule gives the rate itself, as a factor on 1.
        self.first_rate: float | None = None
        if callable(learning_rate):
            self.schedule, self.first_rate = learning_rate, 1.0
        elif learning_rate is not None:
            self.first_rate = _checked_rate(learning_rate)

    def __call__(self, step: Tensor) -> Tensor:
        """The factor on the rate."""
        return convert_like(1.0 if self.schedule is None else self.schedule(step), step)

    def native_options(self) -> tuple[tuple[str, Kind, object], ...]:
        values = {"learning_rate": self.first_rate, **self.options}
        return tuple(
            (name, Kind.BOOL if name in _FLAGS else Kind.FLOAT, value)
            for name, value in values.items()
        )


class ParameterGroup(FixedOptions):
    """Some of an optimizer's variables, with options of their own. `add_group` gives one."""

    def __init__(self, optimizer: Optimizer, number: int) -> None:
        """Is for `add_group` to call."""
        self._owner = optimizer
        self._number = number

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The distinct ones, in order."""
        return self._owner._groups[self._number].variables

    @property
    def learning_rate(self) -> float:
        """The size of its next step. It may be set if the group was added with a number for it."""
        return self._owner._rate_of(self._number)

    @learning_rate.setter
    def learning_rate(self, value: FloatLike) -> None:
        self._owner._set_rate_of(self._number, value)


class Optimizer(NativeState):
    """The base of optimizers. One serves the variables of its first step, or those of `build`.

    It is for annotations, not for subclasses: an optimizer of your own assigns to variables.
    """

    def __init__(self, kind: str, learning_rate: Rate, **options: FloatLike | None) -> None:
        """Takes the name and the options of one of the C API's optimizers.

        `learning_rate` is a number, or a schedule: a function that gets the number of steps so far
        as a float64 scalar, and computes the rate from it with ops.
        """
        refuse_live_values(**options)
        if learning_rate is None:
            raise TypeError("`learning_rate` must be a number or a schedule, but is None")
        self._kind = kind
        self._groups = [_GroupSettings(learning_rate, options)]
        self._state = {}
        self._positions: dict[int, int] = {}

    @property
    def learning_rate(self) -> float:
        """The size of the next step. Without a schedule it may be set between steps."""
        return self._rate_of(0)

    @learning_rate.setter
    def learning_rate(self, value: FloatLike) -> None:
        self._set_rate_of(0, value)

    def _rate_of(self, number: int) -> float:
        group = self._groups[number]
        if group.first_rate is None:
            return self._rate_of(0)
        name = f"group.{number}.learning_rate" if number else "learning_rate"
        rate = float(self._state.get(name, group.first_rate))
        if group.schedule is None:
            return rate
        step = convert_to_tensor(float(self._state.get("schedule_step", 0)), _dtypes.float64)
        return rate * float(group(step))

    def _set_rate_of(self, number: int, value: FloatLike) -> None:
        group = self._groups[number]
        if group.schedule is not None:
            raise TypeError("`learning_rate` follows a schedule, and cannot be set")
        if group.first_rate is None:
            raise TypeError("this group follows the optimizer's `learning_rate`; set that instead")
        if self._optimizer is None:
            group.first_rate = _checked_rate(value)
        else:
            self._optimizer.set_learning_rate(number, _checked_rate(value))

    def add_group(
        self, variables: Iterable[Variable], learning_rate: Rate | None = None, **options: FloatLike
    ) -> ParameterGroup:
        """Gives `variables` options of their own, before the first step or between steps.

        One `global_clipnorm` and one step cover all groups. Before the first step or `build`, the
        variables that are in no group are left to get the optimizer's own options. After that,
        `variables` must be new to the optimizer.

        Args:
            variables: they are in no other group.
            learning_rate: a number or a schedule. Without one, the group follows the optimizer's.
            options: any of the constructor's others but `global_clipnorm`, such as `weight_decay`.
        """
        refuse_live_values(**options)
        own = {_C_NAMES.get(name, name): value for name, value in options.items()}
        for name in options:
            is_c_spelling = name in (*_C_NAMES.values(), "max_gradient_norm")
            if is_c_spelling or _C_NAMES.get(name, name) not in self._groups[0].options:
                raise TypeError(f"a group of this {type(self).__name__} has no option `{name}`")
        flags = {name: as_flag(name, value) for name, value in own.items() if name in _FLAGS}
        group = _GroupSettings(learning_rate, {**own, **flags})
        group.variables = _distinct(variables)
        if not self._held().isdisjoint(map(id, group.variables)):
            raise ValueError("one of `variables` is in a group of this optimizer already")
        if self._optimizer is not None:
            self._add_to(self._optimizer, group)
        self._groups.append(group)
        if self._optimizer is not None:
            self._list_state()
        return ParameterGroup(self, len(self._groups) - 1)

    def _held(self) -> set[int]:
        return {id(variable) for group in self._groups for variable in group.variables}

    def _schedule_for(self, group: _GroupSettings) -> Callable[[Tensor], Tensor] | None:
        # A group's own number replaces the optimizer's schedule too.
        replaces = group.first_rate is not None and self._groups[0].schedule is not None
        # The garbage collector cannot see the library's reference, so that one is weak.
        return weakref.proxy(group) if group.schedule is not None or replaces else None

    def _add_to(self, native: _native.Optimizer, group: _GroupSettings) -> None:
        native.add_group(group.variables, group.native_options(), self._schedule_for(group))

    def _make_native(self) -> _native.Optimizer:
        first, *others = self._groups
        native = _native.Optimizer(
            self._kind, first.variables, first.native_options(), self._schedule_for(first)
        )
        for group in others:
            self._add_to(native, group)
        return native

    def _list_state(self) -> None:
        super()._list_state()
        variables = (variable for group in self._groups for variable in group.variables)
        self._positions = {id(variable): i for i, variable in enumerate(variables)}

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        # A shallow copy must not see what the original's groups get later.
        super().__setstate__({**attributes, "_groups": list(map(copy.copy, attributes["_groups"]))})

    def build(self, variables: Iterable[Variable]) -> None:
        """Makes the state for `variables`, and for those of any groups."""
        if self._optimizer is not None:
            raise RuntimeError("this optimizer already has its variables")
        grouped = self._held()
        self._groups[0].variables = _distinct(v for v in variables if id(v) not in grouped)
        try:
            self._start()
        finally:
            if self._optimizer is None:
                self._groups[0].variables = ()

    def state(self) -> dict[str, Variable]:
        """By name, the variables that a checkpoint needs of it to go on bit for bit."""
        self._started()
        return NamedState(self._state)

    def apply_gradients(self, grads_and_vars: Iterable[tuple[TensorLike | None, Variable]]) -> None:
        """Takes one step, which leaves alone a variable that is frozen or whose gradient is None.

        It is an error if that leaves all alone. A variable that is listed twice is updated once,
        and it is an error if its gradients differ. A step that fails changes nothing.
        """
        pairs = list(grads_and_vars)
        if not pairs:
            raise ValueError("there is no gradient to apply: `grads_and_vars` is empty or used up")
        if self._optimizer is None:
            self.build(variable for _, variable in pairs)
        gradients: list[Tensor | None] = [None] * len(self._positions)
        for gradient, variable in pairs:
            position = self._positions.get(id(variable))
            if position is None:
                raise ValueError(
                    "this optimizer was built for other variables; see `build` and `add_group`"
                )
            if gradient is None:
                continue
            if (earlier := gradients[position]) is None:
                gradients[position] = convert_like(gradient, variable)
            else:
                _require_same_gradient(earlier, convert_like(gradient, variable))
        self._started().step(tuple(gradients))
