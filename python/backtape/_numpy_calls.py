"""Tells the calls of NumPy that would cut a derivative from those that would not."""

from __future__ import annotations

import dis
import functools
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy as np

import backtape
from backtape import _native

# Their results are shapes, positions, truth values or constants, which have no derivative to lose.
WITHOUT_DERIVATIVE: frozenset[Callable[..., Any]] = frozenset(
    getattr(np, name)
    for name in (
        *("all", "allclose", "any", "argmax", "argmin", "argpartition", "argsort", "argwhere"),
        *("array_equal", "array_equiv", "count_nonzero", "digitize", "empty_like", "flatnonzero"),
        *("isclose", "iscomplexobj", "isin", "isrealobj", "nanargmax", "nanargmin", "nonzero"),
        *("ones_like", "searchsorted", "zeros_like"),
    )
)

# These call a method or read an attribute of what they are given, if it has one of that name. They
# would give tensors, or pass arguments that only an array takes.
CALLS_A_METHOD: frozenset[Callable[..., Any]] = frozenset(
    getattr(np, name)
    for name in (
        *("amax", "amin", "around", "clip", "cumprod", "cumsum", "imag", "max", "mean", "min"),
        *("moveaxis", "prod", "real", "repeat", "reshape", "rollaxis", "round", "squeeze", "std"),
        *("sum", "swapaxes", "transpose", "var"),
    )
)

_ITEM_ASSIGNMENT = dis.opmap["STORE_SUBSCR"]
_NO_ARRAY = np.empty(0)


def with_arrays(function: Callable[..., Any], args: Any, kwargs: Any) -> tuple[Any, Any]:
    """The arguments, with arrays in the place of tensors if `function` is in a set above.

    Other functions convert tensors themselves. An array that may stand for `out` cannot be written,
    so NumPy refuses it, and does not fill a copy.
    """
    is_harmless = function in WITHOUT_DERIVATIVE
    if not is_harmless and function not in CALLS_A_METHOD:
        return args, kwargs

    def converted(value: Any, is_input: bool) -> Any:
        if not isinstance(value, backtape._tensor.TensorBase):
            return value
        array = value._read() if is_harmless else np.asarray(value)
        array.flags.writeable = is_input
        return array

    return (
        tuple(converted(value, i == 0) for i, value in enumerate(args)),
        {name: converted(value, name != "out") for name, value in kwargs.items()},
    )


def run_as_usual(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Runs NumPy's own version of a function that NumPy has handed to `__array_function__`."""
    return _NO_ARRAY.__array_function__(function, (), args, kwargs)


def as_gradient_function(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, in which NumPy may read what tapes further out follow, as `numpy()` may."""
    return lambda *args: _native.call_gradient_function(functools.partial(function, *args))


def converts_implicitly(frame: FrameType) -> bool:
    """Whether `frame` makes a number of a tensor without the user's having written `float`.

    That is so inside NumPy and SciPy, and in `array[i] = tensor`.
    """
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    return package in ("numpy", "scipy") or frame.f_code.co_code[frame.f_lasti] == _ITEM_ASSIGNMENT
