"""L-BFGS."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from backtape import _native
from backtape._convert import convert_to_tensor
from backtape._options import refuse_live_values
from backtape._schema import Kind
from backtape._tensor import IntLike, TensorLike, Variable
from backtape.optimizers._state import NamedState, NativeState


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


class LBFGS(NativeState):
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
        self._variables = tuple(variables)
        self._options = (
            ("history_size", Kind.INT, history_size),
            ("max_iterations", Kind.INT, max_iterations),
            ("gradient_tolerance", Kind.FLOAT, gradient_tolerance),
        )
        refuse_live_values(**{name: value for name, _, value in self._options})
        self._start()

    def _make_native(self) -> _native.Optimizer:
        return _native.Optimizer("Lbfgs", self._variables, self._options, None)

    def step(self, loss: Callable[[], TensorLike]) -> LBFGSResult:
        """Lowers `loss()`, a scalar that runs under a tape. A step that fails changes nothing."""
        return LBFGSResult(*self._started().lbfgs_step(lambda: convert_to_tensor(loss())))

    def state(self) -> dict[str, Variable]:
        """By name, the variables that a checkpoint needs of it to go on bit for bit."""
        return NamedState(self._state)
