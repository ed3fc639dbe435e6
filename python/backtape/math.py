"""Elementwise functions, which broadcast, and reductions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from backtape import _elementwise, _reductions, raw_ops
from backtape._complex import angle as angle
from backtape._complex import conj as conj
from backtape._complex import imag as imag
from backtape._complex import real as real
from backtape._convert import common_dtype, convert_to_tensor
from backtape._dtypes import DTypeLike
from backtape._elementwise import *  # noqa: F403
from backtape._reductions import *  # noqa: F403
from backtape._tensor import IntLike, Tensor, TensorLike

# mypy cannot follow a computed list. Without one, it takes every public name here for an export.
if not TYPE_CHECKING:
    __all__ = [
        "add",
        "add_n",
        "angle",
        "conj",
        "divide",
        "divide_no_nan",
        "equal",
        "exp",
        "greater",
        "greater_equal",
        "imag",
        "less",
        "less_equal",
        "log",
        "log1p",
        "multiply",
        "negative",
        "not_equal",
        "real",
        "sigmoid",
        "sqrt",
        "square",
        "subtract",
        "tanh",
        "top_k",
    ]
    __all__ += _elementwise.__all__ + _reductions.__all__


def negative(x: TensorLike) -> Tensor:
    """-x."""
    return raw_ops.Neg(x)


def square(x: TensorLike) -> Tensor:
    """`x` times itself."""
    return raw_ops.Square(x)


def sqrt(x: TensorLike) -> Tensor:
    """The square root of `x`."""
    return raw_ops.Sqrt(x)


def exp(x: TensorLike) -> Tensor:
    """The exponential of `x`."""
    return raw_ops.Exp(x)


def log(x: TensorLike) -> Tensor:
    """The natural logarithm of `x`."""
    return raw_ops.Log(x)


def log1p(x: TensorLike) -> Tensor:
    """log(1 + x), accurate for small `x`."""
    return raw_ops.Log1p(x)


def tanh(x: TensorLike) -> Tensor:
    """The hyperbolic tangent of `x`."""
    return raw_ops.Tanh(x)


def sigmoid(x: TensorLike) -> Tensor:
    """1 / (1 + exp(-x))."""
    return raw_ops.Sigmoid(x)


def add(x: TensorLike, y: TensorLike) -> Tensor:
    """The sum x + y."""
    return raw_ops.Add(x, y)


def subtract(x: TensorLike, y: TensorLike) -> Tensor:
    """The difference x - y."""
    return raw_ops.Sub(x, y)


def multiply(x: TensorLike, y: TensorLike) -> Tensor:
    """The product x * y."""
    return raw_ops.Mul(x, y)


def divide(x: TensorLike, y: TensorLike) -> Tensor:
    """The quotient x / y. Integers become float64 first, or float32 if they are bytes."""
    dtype = common_dtype([x, y])
    if dtype.is_integer:
        wide = "float32" if dtype.size == 1 else "float64"
        x, y = (raw_ops.Cast(convert_to_tensor(v, dtype), wide) for v in (x, y))
    return raw_ops.Div(x, y)


def divide_no_nan(x: TensorLike, y: TensorLike) -> Tensor:
    """The quotient x / y, or 0 where `y` is 0."""
    return raw_ops.DivNoNan(x, y)


def equal(x: TensorLike, y: TensorLike) -> Tensor:
    """Whether x == y."""
    return raw_ops.Equal(x, y)


def not_equal(x: TensorLike, y: TensorLike) -> Tensor:
    """Whether x != y."""
    return raw_ops.NotEqual(x, y)


def less(x: TensorLike, y: TensorLike) -> Tensor:
    """Whether x < y."""
    return raw_ops.Less(x, y)


def less_equal(x: TensorLike, y: TensorLike) -> Tensor:
    """Whether x <= y."""
    return raw_ops.LessEqual(x, y)


def greater(x: TensorLike, y: TensorLike) -> Tensor:
    """Whether x > y."""
    return raw_ops.Greater(x, y)


def greater_equal(x: TensorLike, y: TensorLike) -> Tensor:
    """Whether x >= y."""
    return raw_ops.GreaterEqual(x, y)


def add_n(inputs: Sequence[TensorLike]) -> Tensor:
    """The sum of tensors of the same shape."""
    return raw_ops.AddN(inputs)


def top_k(
    input: TensorLike, k: IntLike = 1, sorted: bool = True, index_type: DTypeLike = "int32"
) -> Any:
    """The `k` greatest `values` along the last axis, greatest first, and their `indices`."""
    return raw_ops.TopKV2(input, k, sorted, index_type)
