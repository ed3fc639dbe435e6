"""The methods that tensors and variables share with NumPy's arrays.

They take NumPy's arguments and have its meanings, and are written in differentiable ops. Results
are tensors. `out` is there only to keep the positions of the arguments after it, and must be None.
"""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

import backtape
from backtape import _dtypes, raw_ops

if TYPE_CHECKING:
    from backtape._dtypes import DTypeLike
    from backtape._tensor import IntLike, IntsLike, Tensor, TensorBase, TensorLike


def _value(x: TensorBase, out: None = None) -> Tensor:
    if out is not None:
        raise TypeError("`out` must be None, since a tensor is never written to")
    return backtape.convert_to_tensor(x)


def _widened(x: Tensor, dtype: DTypeLike | None, for_integers: str) -> Tensor:
    """`x` as `dtype`. Without one, integers and bools take another, and the rest keep theirs."""
    if dtype is None and (x.dtype.is_integer or x.dtype.is_bool):
        dtype = for_integers
    return x if dtype is None else astype(x, dtype)


def _count(x: Tensor, axis: IntsLike | None) -> int:
    """How many elements go into each result of a reduction."""
    if axis is None:
        return x.size
    axes = backtape._convert.to_ints(axis)
    return math.prod(x.shape[normalize_axis_index(each, x.ndim)] for each in axes)


def _is_fortran(order: str) -> bool:
    if order not in ("C", "F", "A", "K"):
        raise ValueError(f"`order` is {order!r}, but must be 'C', 'F', 'A' or 'K'")
    return order == "F"


def astype(self: TensorBase, dtype: DTypeLike, *, copy: bool = True) -> Tensor:
    """As `cast`, but `float` and `int` have 64 bits, as in NumPy. `copy` makes no difference."""
    x = _value(self)
    dtype = _dtypes.as_dtype(np.dtype(dtype) if dtype is float or dtype is int else dtype)
    return x if dtype is x.dtype else raw_ops.Cast(x, dtype)


def reshape(self: TensorBase, *shape: IntsLike, order: str = "C") -> Tensor:
    """The same elements in another shape, given as sizes or as a list. One size may be -1."""
    if not shape:
        raise TypeError("reshape needs a shape; that of a scalar is ()")
    if _is_fortran(order):
        return transpose(raw_ops.Reshape(transpose(self), backtape._convert.to_ints(shape)[::-1]))
    return raw_ops.Reshape(self, shape[0] if len(shape) == 1 else shape)


def ravel(self: TensorBase, order: str = "C") -> Tensor:
    """The elements as a vector."""
    return reshape(self, -1, order=order)


def transpose(self: TensorBase, *axes: IntsLike | None) -> Tensor:
    """Axis i of the result is axis `axes[i]`. By default the axes are reversed."""
    if not axes or (len(axes) == 1 and axes[0] is None):
        return backtape.transpose(self)
    perm = backtape._convert.to_ints(axes)
    return raw_ops.Transpose(self, [normalize_axis_index(axis, self.ndim) for axis in perm])


def swapaxes(self: TensorBase, axis1: IntLike, axis2: IntLike) -> Tensor:
    """The tensor with two axes swapped."""
    first, second = (normalize_axis_index(operator.index(a), self.ndim) for a in (axis1, axis2))
    perm = list(range(self.ndim))
    perm[first], perm[second] = second, first
    return raw_ops.Transpose(self, perm)


def squeeze(self: TensorBase, axis: IntsLike | None = None) -> Tensor:
    """The tensor without the axes in `axis`, which have size 1, or without all such."""
    names_none = axis is not None and not backtape._convert.to_ints(axis)
    return _value(self) if names_none else backtape.squeeze(self, axis)


def repeat(self: TensorBase, repeats: TensorLike, axis: IntLike | None = None) -> Tensor:
    """As `backtape.repeat`."""
    return backtape.repeat(self, repeats, axis)


def nonzero(self: TensorBase) -> tuple[Tensor, ...]:
    """For each axis, the positions of the elements that are not 0. See `backtape.where`."""
    if self.ndim == 0:
        raise ValueError("a scalar has no positions")
    return tuple(backtape.unstack(backtape.where(self), axis=1))


def conj(self: TensorBase) -> Tensor:
    """The complex conjugate."""
    return backtape.math.conj(self)


def clip(
    self: TensorBase, min: TensorLike | None = None, max: TensorLike | None = None, out: None = None
) -> Tensor:
    """The tensor, raised to `min` and then lowered to `max`. At a bound it gets the gradient."""
    x = _value(self, out)
    x = x if min is None else raw_ops.Maximum(x, min)
    return x if max is None else raw_ops.Minimum(x, max)


def round(self: TensorBase, decimals: int = 0, out: None = None) -> Tensor:
    """The nearest number with so many decimals, or the even one of two."""
    x = _value(self, out)
    if x.dtype.is_complex:
        return raw_ops.Complex(round(x.real, decimals), round(x.imag, decimals))
    if not x.dtype.is_floating:
        return x if decimals >= 0 else astype(round(astype(x, "float64"), decimals), x.dtype)
    if decimals == 0:
        return raw_ops.Round(x)
    scale = 10.0 ** abs(decimals)
    return raw_ops.Round(x * scale) / scale if decimals > 0 else raw_ops.Round(x / scale) * scale


def dot(self: TensorBase, b: TensorLike, out: None = None) -> Tensor:
    """The sums of products over the last axis and the last but one of `b`, or its only one."""
    x, y = backtape._convert.convert_inputs("Mul", [_value(self, out), b])
    if x.ndim == 0 or y.ndim == 0:
        return x * y
    if y.ndim <= 2:
        return x @ y
    *batch, inner, columns = y.shape
    matrix = reshape(transpose(y, -2, range(len(batch)), -1), inner, math.prod(batch) * columns)
    return reshape(x @ matrix, x.shape[:-1], batch, columns)


def sum(
    self: TensorBase,
    axis: IntsLike | None = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
) -> Tensor:
    """The sum along `axis`, or of all elements. Integers and bools add up in int64."""
    return backtape.math.reduce_sum(_widened(_value(self, out), dtype, "int64"), axis, keepdims)


def prod(
    self: TensorBase,
    axis: IntsLike | None = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
) -> Tensor:
    """The product along `axis`, or of all elements. Integers and bools multiply in int64."""
    return backtape.math.reduce_prod(_widened(_value(self, out), dtype, "int64"), axis, keepdims)


def mean(
    self: TensorBase,
    axis: IntsLike | None = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    keepdims: bool = False,
) -> Tensor:
    """The mean along `axis`, or of all elements. That of integers or bools is float64."""
    return backtape.math.reduce_mean(_widened(_value(self, out), dtype, "float64"), axis, keepdims)


def var(
    self: TensorBase,
    axis: IntsLike | None = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    ddof: float = 0,
    keepdims: bool = False,
) -> Tensor:
    """The sum of squared distances from the mean, over their number less `ddof`."""
    x = _widened(_value(self, out), dtype, "float64")
    variance = backtape.math.reduce_variance(x, axis, keepdims)
    if ddof == 0:
        return variance
    count = _count(x, axis)
    return variance * (count / (count - ddof) if count > ddof else math.inf)


def std(
    self: TensorBase,
    axis: IntsLike | None = None,
    dtype: DTypeLike | None = None,
    out: None = None,
    ddof: float = 0,
    keepdims: bool = False,
) -> Tensor:
    """The root of `var`, even where that overflows. Where it is 0, so is its gradient."""
    x = _widened(_value(self, out), dtype, "float64")
    freedom = _count(x, axis) - ddof
    deviations = backtape._reductions.centred(x, axis)
    if freedom > 0:
        deviations /= math.sqrt(freedom)
    norm = backtape.math.reduce_euclidean_norm(deviations, axis, keepdims).real
    return norm if freedom > 0 else norm * math.inf


def _with_extremes(x: Tensor, axis: IntsLike | None) -> Tensor:
    if x.size == 0 and _count(x, axis) == 0:
        raise ValueError(f"a tensor of shape {x.shape} has no extreme along an empty axis")
    return x


def max(
    self: TensorBase, axis: IntsLike | None = None, out: None = None, keepdims: bool = False
) -> Tensor:
    """The maximum along `axis`, or of all elements. Ties share the gradient evenly."""
    x = _with_extremes(_value(self, out), axis)
    reduce = backtape.math.reduce_any if x.dtype.is_bool else backtape.math.reduce_max
    return reduce(x, axis, keepdims)


def min(
    self: TensorBase, axis: IntsLike | None = None, out: None = None, keepdims: bool = False
) -> Tensor:
    """The minimum along `axis`, or of all elements. Ties share the gradient evenly."""
    x = _with_extremes(_value(self, out), axis)
    reduce = backtape.math.reduce_all if x.dtype.is_bool else backtape.math.reduce_min
    return reduce(x, axis, keepdims)


def _position(op: Any, x: Tensor, axis: IntLike | None, keepdims: bool) -> Tensor:
    x = _with_extremes(astype(x, "uint8") if x.dtype.is_bool else x, axis)
    if axis is None:
        position: Tensor = op(ravel(x), 0)
        return reshape(position, [1] * x.ndim) if keepdims else position
    position = op(x, axis)
    return raw_ops.ExpandDims(position, axis) if keepdims else position


def argmax(
    self: TensorBase, axis: IntLike | None = None, out: None = None, *, keepdims: bool = False
) -> Tensor:
    """The position of the first maximum along `axis`, or among all elements in row-major order."""
    return _position(raw_ops.ArgMax, _value(self, out), axis, keepdims)


def argmin(
    self: TensorBase, axis: IntLike | None = None, out: None = None, *, keepdims: bool = False
) -> Tensor:
    """The position of the first minimum along `axis`, or among all elements in row-major order."""
    return _position(raw_ops.ArgMin, _value(self, out), axis, keepdims)


def any(
    self: TensorBase, axis: IntsLike | None = None, out: None = None, keepdims: bool = False
) -> Tensor:
    """Whether any element is not 0 along `axis`, or anywhere."""
    return backtape.math.reduce_any(astype(_value(self, out), bool), axis, keepdims)


def all(
    self: TensorBase, axis: IntsLike | None = None, out: None = None, keepdims: bool = False
) -> Tensor:
    """Whether no element is 0 along `axis`, or anywhere."""
    return backtape.math.reduce_all(astype(_value(self, out), bool), axis, keepdims)


def cumsum(
    self: TensorBase, axis: IntLike | None = None, dtype: DTypeLike | None = None, out: None = None
) -> Tensor:
    """The running sum along `axis`, or of all elements as a vector, in `sum`'s dtype."""
    x = _widened(_value(self, out), dtype, "int64")
    return backtape.math.cumsum(ravel(x)) if axis is None else backtape.math.cumsum(x, axis)


def cumprod(
    self: TensorBase, axis: IntLike | None = None, dtype: DTypeLike | None = None, out: None = None
) -> Tensor:
    """The running product along `axis`, or of all elements as a vector, in `prod`'s dtype."""
    x = _widened(_value(self, out), dtype, "int64")
    return backtape.math.cumprod(ravel(x)) if axis is None else backtape.math.cumprod(x, axis)
