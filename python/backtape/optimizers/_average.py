"""An average of the weights over the steps of training."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator

from backtape import _native, _recording, raw_ops
from backtape._convert import as_flag
from backtape._options import refuse_live_values
from backtape._schema import Kind
from backtape._tensor import Variable
from backtape.optimizers._state import NamedState, NativeState


class ExponentialMovingAverage(NativeState):
    """Keeps an average of each variable, which starts as its present value.

    `update` and `swap` change all variables or none, and can be traced.
    """

    def __init__(
        self, variables: Iterable[Variable], decay: float = 0.999, *, warm_up: bool = False
    ) -> None:
        """With `warm_up`, the decay after n updates is at most `(1 + n) / (10 + n)`."""
        refuse_live_values(decay=decay)
        self._variables = tuple({_native.address_of(v): v for v in variables}.values())
        self._options = (
            ("decay", Kind.FLOAT, decay),
            ("warm_up", Kind.BOOL, as_flag("warm_up", warm_up)),
        )
        self._start()

    def _make_native(self) -> _native.Optimizer:
        return _native.Optimizer("ExponentialMovingAverage", self._variables, self._options, None)

    def update(self) -> None:
        """Adds `(1 - decay) * (variable - average)` to each average. Call it after each step."""
        self._started().average_update()

    def swap(self) -> None:
        """Has each variable trade values with its average. `update` fails until the next swap."""
        self._started().average_swap()

    @contextlib.contextmanager
    def swapped(self) -> Iterator[None]:
        """Gives the variables their averages for the length of a `with` block.

        If they have them already it does nothing, or in a traced function it is an error.
        """
        holds_averages = self._state["swaps"] % 2 == 1
        if _recording.is_under_way():
            raw_ops.RefuseStepIf(holds_averages, "swapped")
        elif holds_averages:
            yield
            return
        self.swap()
        try:
            yield
        finally:
            self._swap_back()

    def _swap_back(self) -> None:
        try:
            if not _recording.is_under_way():
                # A GPU skips every update until a read has reported its late error.
                self._state["swaps"].item()
        finally:
            self.swap()

    def average(self, variable: Variable) -> Variable:
        """The variable that holds the average of `variable`."""
        for position, known in enumerate(self._variables):
            if _native.address_of(known) == _native.address_of(variable):
                return self._state[f"variable.{position}.average"]
        raise ValueError("this average was made for other variables")

    def state(self) -> dict[str, Variable]:
        """By name, the variables that a checkpoint needs of it to go on bit for bit."""
        return NamedState(self._state)
