"""Forward mode, and the derivatives of a function at a point.

The functions take `f` and its one argument `x`: a tensor, an array, or nested lists, tuples and
dictionaries of them. A list of plain numbers is one tensor. They call `f` once, and they nest. What
does not reach the value gets zeros.
"""

from __future__ import annotations

import numbers
from collections.abc import Callable, Mapping
from typing import Any

from backtape import _native, _nest, _recording, raw_ops
from backtape._convert import convert_like, convert_to_tensor
from backtape._scope import Scope, Switch
from backtape._tape import GradientTape, UnconnectedGradients, tensors_in
from backtape._tensor import Tensor, TensorBase

__all__ = [
    "ForwardAccumulator",
    "GradientTape",
    "gradient",
    "hessian",
    "jacobian",
    "jvp",
    "value_and_gradient",
    "vjp",
]


def _is_plain(value: Any) -> bool:
    """Whether it is a number, or nested lists of nothing else."""
    if isinstance(value, list):
        return bool(value) and all(map(_is_plain, value))
    return isinstance(value, numbers.Number)


def _like(structure: Any, values: Any, argument: str) -> list[Tensor]:
    """The part of `values` in the place of each tensor of `structure`, converted to match it."""
    if isinstance(structure, TensorBase):
        return [convert_like(values, structure)]
    if isinstance(structure, Mapping):
        if isinstance(values, Mapping) and values.keys() == structure.keys():
            return [
                t for key in sorted(values) for t in _like(structure[key], values[key], argument)
            ]
    elif isinstance(values, (list, tuple)) and len(values) == len(structure):
        return [t for pair in zip(structure, values, strict=True) for t in _like(*pair, argument)]
    raise ValueError(f"{argument} must have the structure of the tensors that they belong to")


class ForwardAccumulator(Scope):
    """Computes derivatives along `tangents` for the ops that this thread runs in its `with` block.

    It keeps one tangent per live tensor, and no history. Accumulators and tapes nest, and the outer
    one can differentiate what the inner one computes.
    """

    def __init__(self, primals: Any, tangents: Any) -> None:
        """Gives each primal its tangent.

        Args:
            primals: a tensor or a variable, or nested lists, tuples and dictionaries of them.
            tangents: the same structure, with a value of each primal's shape.
        """
        leaves = tensors_in(primals, "ForwardAccumulator: `primals`")
        if len(set(map(id, leaves))) != len(leaves):
            raise ValueError("ForwardAccumulator: a tensor is among the `primals` more than once")
        converted = _like(primals, tangents, "ForwardAccumulator: `tangents`")
        self._accumulator = _native.Accumulator(leaves, tuple(converted))
        self._made_in = _recording.current()

    def _prepare(self) -> Switch:
        _recording.refuse_outsider(self._made_in, "ForwardAccumulator")
        return self._accumulator

    def jvp(self, primals: Any, unconnected_gradients: UnconnectedGradients | str = "none") -> Any:
        """The derivative of each tensor of a structure along the tangents.

        Args:
            primals: the tensors, computed inside the `with` block.
            unconnected_gradients: "none" or "zero", for one that depends on no primal.
        """
        _recording.refuse_outsider(self._made_in, "ForwardAccumulator.jvp")
        zeros = UnconnectedGradients(unconnected_gradients) is UnconnectedGradients.ZERO

        def tangent_of(tensor: TensorBase) -> Tensor | None:
            tangent = self._accumulator.jvp(tensor)
            return raw_ops.ZerosLike(tensor) if tangent is None and zeros else tangent

        return _nest.pack_like(primals, map(tangent_of, tensors_in(primals, "jvp: `primals`")))


def _map(function: Callable[[Any], Any], structure: Any) -> Any:
    return _nest.pack_like(structure, map(function, _nest.flatten(structure)))


def _point(x: Any) -> Any:
    """`x` as new tensors, so that one which `f` also captures is told apart from itself."""
    if isinstance(x, Mapping):
        return {key: _point(item) for key, item in x.items()}
    if isinstance(x, (list, tuple)) and not _is_plain(x):
        return getattr(x, "_make", type(x))([_point(item) for item in x])
    return raw_ops.Identity(convert_to_tensor(x))


def _record(f: Callable[[Any], Any], x: Any, *, persistent: bool) -> tuple[GradientTape, Any, Any]:
    x = _point(x)
    with GradientTape(persistent, watch_accessed_variables=False) as tape:
        tape.watch(x)
        value = _map(convert_to_tensor, f(x))
    return tape, x, value


def value_and_gradient(f: Callable[[Any], Any], x: Any) -> tuple[Any, Any]:
    """`f(x)`, and the gradient of the sum of its elements in the structure of `x`."""
    tape, x, value = _record(f, x, persistent=False)
    return value, tape.gradient(value, x, unconnected_gradients="zero")


def gradient(f: Callable[[Any], Any], x: Any) -> Any:
    """The gradient of the sum of the elements of `f(x)`, in the structure of `x`."""
    return value_and_gradient(f, x)[1]


def vjp(f: Callable[[Any], Any], x: Any, cotangents: Any) -> tuple[Any, Any]:
    """`f(x)`, and the gradient of its elements weighted by `cotangents`, which are like it."""
    tape, x, value = _record(f, x, persistent=False)
    return value, tape.gradient(value, x, _like(value, cotangents, "vjp: `cotangents`"), "zero")


def jvp(f: Callable[[Any], Any], x: Any, tangents: Any) -> tuple[Any, Any]:
    """`f(x)`, and its derivative along `tangents`, which are like `x`, in forward mode."""
    x = _point(x)
    with ForwardAccumulator(x, tangents) as accumulator:
        value = _map(convert_to_tensor, f(x))
    return value, accumulator.jvp(value, "zero")


def jacobian(f: Callable[[Any], Any], x: Any) -> Any:
    """For each tensor of `f(x)`, what `GradientTape.jacobian` gives for it and `x`.

    If `x` has fewer elements than that tensor, and all have one real dtype, it takes a forward pass
    per element of `x` instead of the backward passes, unless a gradient is unfit for forward mode.
    """
    tape, x, value = _record(f, x, persistent=True)
    return _map(lambda y: tape._jacobians(y, x, zeros=True, by_shape=True), value)


def hessian(f: Callable[[Any], Any], x: Any) -> Any:
    """The Jacobian of the gradient."""
    return jacobian(lambda point: gradient(f, point), x)
