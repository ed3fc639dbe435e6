"""The gradient tape."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable
from typing import Any, TypeVar

from backtape import _native, _nest, _recording, raw_ops
from backtape._convert import convert_like
from backtape._keepers import Keeper
from backtape._scope import Scope, Switch, SwitchScope
from backtape._tensor import Tensor, TensorBase

_Result = TypeVar("_Result")


class UnconnectedGradients(enum.Enum):
    """What `GradientTape.gradient` gives for a source that reaches no target."""

    NONE = "none"
    ZERO = "zero"


def tensors_in(structure: Any, argument: str) -> tuple[TensorBase, ...]:
    """The leaves of `structure`, which must all be tensors or variables."""
    leaves = _nest.flatten(structure)
    for leaf in leaves:
        if not isinstance(leaf, TensorBase):
            raise TypeError(f"{argument} must hold tensors or variables, but has {leaf!r:.80}")
    return tuple(leaves)


class GradientTape(Scope, Keeper):
    """Records the ops that this thread runs inside its `with` block, to differentiate them.

    Tapes nest, and an outer one records the gradients that an inner one computes.

    A derivative fails if it passes through another thread that does not record (see `share`), or
    through an assignment to a variable. `stop_gradient` says that a constant is meant.

    Args:
        persistent: lets `gradient` be called more than once.
        watch_accessed_variables: has trainable variables watched without a call of `watch`.
    """

    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        self._tape = _native.Tape(bool(persistent), bool(watch_accessed_variables))
        self._persistent = persistent
        self._used_up = False
        self._made_in = _recording.current()

    def _prepare(self) -> Switch:
        _recording.refuse_outsider(self._made_in, "GradientTape")
        self._start_keeping()
        return self._tape

    def watch(self, tensor: Any) -> None:
        """Has later ops on a tensor, or on those of a nested structure, recorded."""
        _recording.refuse_outsider(self._made_in, "GradientTape.watch")
        for leaf in tensors_in(tensor, "watch: `tensor`"):
            self._tape.watch(leaf)

    def stop_recording(self) -> SwitchScope:
        """Pauses this tape for the length of a `with` block."""

        def pause() -> Switch:
            _recording.refuse_outsider(self._made_in, "GradientTape.stop_recording")
            return _native.TapePause(self._tape)

        return SwitchScope(pause)

    def share(self, function: Callable[..., _Result]) -> Callable[..., _Result]:
        """A version of `function` that records on this tape on whichever thread calls it.

        Calls may run at once, as in `pool.map(tape.share(f), items)`, and beside this thread's own
        ops. They must have returned before `gradient` is called.
        """
        self._tape.share()

        def join() -> Switch:
            _recording.refuse_outsider(self._made_in, "GradientTape.share")
            return _native.TapeWorker(self._tape)

        @functools.wraps(function)
        def recorded(*args: Any, **kwargs: Any) -> _Result:
            with SwitchScope(join):
                return function(*args, **kwargs)

        return recorded

    def to_graphviz(self) -> str:
        """What has been recorded, for Graphviz. Draw a one-shot tape before its `gradient`."""
        return self._tape.to_graphviz()

    def gradient(
        self,
        target: Any,
        sources: Any,
        output_gradients: Any = None,
        unconnected_gradients: UnconnectedGradients | str = "none",
    ) -> Any:
        """The gradient of the sum of the targets' elements, in the structure of `sources`.

        Args:
            target: a tensor, or nested lists, tuples and dictionaries of them.
            sources: likewise, with variables or watched tensors.
            output_gradients: a weight for each target, of its shape. None stands for ones.
            unconnected_gradients: "none" or "zero", for a source that reaches no target.
        """
        self._check_not_used_up()
        zeros = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
        targets = tensors_in(target, "gradient: `target`")
        seeds = () if output_gradients is None else _seeds(target, targets, output_gradients)
        leaves = tensors_in(sources, "gradient: `sources`")
        self._check_can_know(targets + leaves, "GradientTape.gradient")
        gradients = self._tape.gradient(targets, seeds, leaves, zeros)
        self._used_up = not self._persistent
        return _nest.pack_like(sources, iter(gradients))

    def jacobian(
        self,
        target: TensorBase,
        sources: Any,
        unconnected_gradients: UnconnectedGradients | str = "none",
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Any:
        """The gradient of each element of `target`, in the structure of `sources`.

        Each has the target's axes and then the source's. It takes a backward pass per element, and
        counts as one call of `gradient`. The last two arguments are TensorFlow's, and do nothing.
        """
        zeros = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO
        return self._jacobians(target, sources, zeros=zeros)

    def batch_jacobian(
        self,
        target: TensorBase,
        source: TensorBase,
        unconnected_gradients: UnconnectedGradients | str = "none",
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Any:
        """The Jacobians [b, y..., x...] of the rows of `target` [b, y...] and `source` [b, x...].

        Row i of the target must depend only on row i of the source. As in TensorFlow, it gives
        zeros if the two are not connected, whatever `unconnected_gradients` is.
        """
        UnconnectedGradients(unconnected_gradients)
        y, x = tensors_in((target, source), "batch_jacobian: `target` and `source`")
        if min(y.ndim, x.ndim) < 2 or y.shape[0] != x.shape[0]:
            raise ValueError(
                f"batch_jacobian: `target` {y.shape} and `source` {x.shape} must have two or more "
                "axes, and the same size along the first"
            )
        return self._jacobians(target, source, zeros=True, batch=True)

    def _jacobians(
        self, target: Any, sources: Any, *, zeros: bool, batch: bool = False, by_shape: bool = False
    ) -> Any:
        self._check_not_used_up()
        if not isinstance(target, TensorBase):
            raise TypeError(f"jacobian: `target` must be one tensor, but is {target!r:.80}")
        leaves = tensors_in(sources, "jacobian: `sources`")
        self._check_can_know((target, *leaves), "GradientTape.jacobian")
        jacobians = self._tape.jacobian(target, leaves, zeros, batch, by_shape)
        self._used_up = not self._persistent
        return _nest.pack_like(sources, iter(jacobians))

    def _check_can_know(self, tensors: tuple[TensorBase, ...], what: str) -> None:
        """A trace may hold a backward pass over what a tape recorded before, but no more."""
        if self._made_in is not _recording.current() and any(
            isinstance(tensor, Tensor) and tensor._is_traced() for tensor in tensors
        ):
            _recording.refuse_outsider(self._made_in, what)

    def _is_recording(self) -> bool:
        return self._tape.is_entered()

    def _check_not_used_up(self) -> None:
        if self._used_up:
            raise RuntimeError("a tape gives one gradient, unless it is made with persistent=True")


def _seeds(target: Any, targets: tuple[TensorBase, ...], given: Any) -> tuple[TensorBase, ...]:
    weights = _nest.flatten(given)
    plain = all(isinstance(weight, (int, float, complex)) for weight in weights)
    if isinstance(target, TensorBase) and target.ndim > 0 and plain:
        # Nested numbers are the one target's weight, not a structure of weights.
        weights = [given]
    if len(weights) != len(targets):
        raise ValueError(f"gradient: {len(weights)} `output_gradients` for {len(targets)} targets")
    return tuple(
        raw_ops.OnesLike(y) if weight is None else convert_like(weight, y)
        for y, weight in zip(targets, weights, strict=True)
    )
