"""Functions that make, reshape and rearrange tensors."""

from __future__ import annotations

import builtins
import operator
from collections.abc import Callable, Sequence

from backtape import raw_ops
from backtape._convert import common_dtype, constant, convert_for_cast, convert_to_tensor, to_ints
from backtape._dtypes import DTypeLike, as_dtype
from backtape._schema import schema_of
from backtape._tensor import IntLike, IntsLike, Tensor, TensorLike

__all__ = [
    "add_along_axis",
    "broadcast_to",
    "cast",
    "check_numerics",
    "concat",
    "expand_dims",
    "eye",
    "fill",
    "gather",
    "gather_nd",
    "identity",
    "identity_n",
    "linspace",
    "newaxis",
    "one_hot",
    "ones",
    "ones_like",
    "pad",
    "put_along_axis",
    "range",
    "repeat",
    "reshape",
    "reverse",
    "roll",
    "scatter_nd",
    "shape",
    "slice",
    "split",
    "squeeze",
    "stack",
    "stop_gradient",
    "strided_slice",
    "take_along_axis",
    "tensor_scatter_nd_add",
    "tensor_scatter_nd_update",
    "tile",
    "transpose",
    "unstack",
    "where",
    "zeros",
    "zeros_like",
]

# In an index, it inserts an axis of size 1: `x[:, newaxis]`.
newaxis = None


def fill(dims: IntsLike, value: TensorLike) -> Tensor:
    """A tensor of shape `dims` whose every element is the scalar `value`."""
    return raw_ops.Fill(value, dims)


def zeros(shape: IntsLike, dtype: DTypeLike = "float32") -> Tensor:
    """A tensor of zeros."""
    return raw_ops.Fill(constant(0, dtype), shape)


def zeros_like(input: TensorLike, dtype: DTypeLike | None = None) -> Tensor:
    """Zeros with the shape of `input`, and by default its dtype."""
    like = raw_ops.ZerosLike(input)
    return like if dtype is None else cast(like, dtype)


def ones(shape: IntsLike, dtype: DTypeLike = "float32") -> Tensor:
    """A tensor of ones."""
    return raw_ops.Fill(constant(1, dtype), shape)


def ones_like(input: TensorLike, dtype: DTypeLike | None = None) -> Tensor:
    """Ones with the shape of `input`, and by default its dtype."""
    like = raw_ops.OnesLike(input)
    return like if dtype is None else cast(like, dtype)


def eye(
    num_rows: IntLike,
    num_columns: IntLike | None = None,
    batch_shape: IntsLike | None = None,
    dtype: DTypeLike = "float32",
) -> Tensor:
    """A matrix with ones on its main diagonal and zeros elsewhere, or a batch of those."""
    sizes = [num_rows, num_rows if num_columns is None else num_columns]
    return raw_ops.Eye(constant(1, dtype), sizes if batch_shape is None else [batch_shape, sizes])


def cast(x: TensorLike, dtype: DTypeLike) -> Tensor:
    """`x` as another dtype. To an integer, floats truncate and saturate, and integers wrap."""
    return raw_ops.Cast(convert_for_cast(x, as_dtype(dtype)), dtype)


def identity(input: TensorLike) -> Tensor:
    """The same value as a new tensor."""
    return raw_ops.Identity(input)


def identity_n(input: Sequence[TensorLike]) -> list[Tensor]:
    """The same values as new tensors."""
    return raw_ops.IdentityN([convert_to_tensor(x) for x in input])


def stop_gradient(input: TensorLike) -> Tensor:
    """The same value as a constant, through which no gradient flows."""
    return raw_ops.StopGradient(input)


def check_numerics(tensor: TensorLike, message: str) -> Tensor:
    """The same value, or an error with `message` if it or its gradient has NaN or infinity."""
    return raw_ops.CheckNumerics(tensor, message)


def shape(input: TensorLike, out_type: DTypeLike = "int32") -> Tensor:
    """The shape of `input` as a tensor."""
    return constant(convert_to_tensor(input).shape, out_type)


def reshape(tensor: TensorLike, shape: IntsLike) -> Tensor:
    """The same elements in another shape. One size may be -1, and is then worked out."""
    return raw_ops.Reshape(tensor, shape)


def transpose(a: TensorLike, perm: IntsLike | None = None) -> Tensor:
    """Axis i of the result is axis `perm[i]` of `a`. By default the axes are reversed."""
    a = convert_to_tensor(a)
    return raw_ops.Transpose(a, list(builtins.range(a.ndim))[::-1] if perm is None else perm)


def broadcast_to(input: TensorLike, shape: IntsLike) -> Tensor:
    """`input` repeated along new leading axes and along those of size 1."""
    return raw_ops.BroadcastTo(input, shape)


def where(
    condition: TensorLike, x: TensorLike | None = None, y: TensorLike | None = None
) -> Tensor:
    """`x` where `condition` is true, and `y` elsewhere.

    Without those two, it gives a row of int64 coordinates for each element that is true or not 0.
    That shape depends on values, so a traced function takes only a constant `condition`.
    """
    if x is not None and y is not None:
        return raw_ops.SelectV2(condition, x, y)
    if x is not None or y is not None:
        raise ValueError("where: give both `x` and `y`, or neither")
    return raw_ops.Where(cast(condition, "bool"))


def gather(
    params: TensorLike, indices: TensorLike, *, axis: IntLike | None = None, batch_dims: IntLike = 0
) -> Tensor:
    """The slices of `params` at `indices` along `axis`, by default the first after the batch."""
    return raw_ops.GatherV2(params, indices, batch_dims if axis is None else axis, batch_dims)


def gather_nd(params: TensorLike, indices: TensorLike) -> Tensor:
    """The slices of `params` at the coordinates in the last axis of `indices`."""
    return raw_ops.GatherNd(params, indices)


def take_along_axis(arr: TensorLike, indices: TensorLike, axis: IntLike | None = -1) -> Tensor:
    """From each line of `arr` along `axis`, the elements at that line's `indices`.

    The two have one rank, and their other axes broadcast. A negative index counts from the end.
    With an `axis` of None, `arr` is flattened first.
    """
    if axis is None:
        return raw_ops.TakeAlongAxis(reshape(arr, -1), indices)
    return raw_ops.TakeAlongAxis(arr, indices, axis)


def _scatter_along_axis(
    op: Callable[..., Tensor],
    arr: TensorLike,
    indices: TensorLike,
    values: TensorLike,
    axis: IntLike | None,
) -> Tensor:
    if axis is not None:
        return op(arr, indices, values, axis)
    arr = convert_to_tensor(arr)
    return reshape(op(reshape(arr, -1), indices, values), arr.shape)


def put_along_axis(
    arr: TensorLike, indices: TensorLike, values: TensorLike, axis: IntLike | None
) -> Tensor:
    """A new tensor: `arr` with `values` written to the places that `take_along_axis` would read.

    `values` broadcasts to those places. Of repeated indices, the last counts.
    """
    return _scatter_along_axis(raw_ops.PutAlongAxis, arr, indices, values, axis)


def add_along_axis(
    arr: TensorLike, indices: TensorLike, values: TensorLike, axis: IntLike | None
) -> Tensor:
    """As `put_along_axis`, but `values` are added, and those of repeated indices add up."""
    return _scatter_along_axis(raw_ops.AddAlongAxis, arr, indices, values, axis)


def scatter_nd(indices: TensorLike, updates: TensorLike, shape: IntsLike) -> Tensor:
    """Zeros of `shape` with `updates` added at the places that `gather_nd` would read."""
    return raw_ops.ScatterNd(indices, updates, shape)


def tensor_scatter_nd_add(tensor: TensorLike, indices: TensorLike, updates: TensorLike) -> Tensor:
    """`tensor` with `updates` added at the places that `gather_nd` would read."""
    return raw_ops.TensorScatterAdd(tensor, indices, updates)


def tensor_scatter_nd_update(
    tensor: TensorLike, indices: TensorLike, updates: TensorLike
) -> Tensor:
    """`tensor` with `updates` written to those places. Of repeated indices, the last counts."""
    return raw_ops.TensorScatterUpdate(tensor, indices, updates)


def expand_dims(input: TensorLike, axis: IntLike) -> Tensor:
    """`input` with an axis of size 1 inserted as `axis`."""
    return raw_ops.ExpandDims(input, axis)


def squeeze(input: TensorLike, axis: IntsLike | None = None) -> Tensor:
    """`input` without the axes in `axis`, which have size 1, or without all such."""
    return raw_ops.Squeeze(input, [] if axis is None else axis)


def concat(values: Sequence[TensorLike], axis: IntLike) -> Tensor:
    """`values` end to end along `axis`."""
    return raw_ops.ConcatV2(values, axis)


def split(value: TensorLike, num_or_size_splits: IntsLike, axis: IntLike = 0) -> list[Tensor]:
    """`value` cut along `axis` into so many equal parts, or into sizes of which one may be -1."""
    numbers = to_ints(num_or_size_splits)
    if isinstance(num_or_size_splits, Sequence) or getattr(num_or_size_splits, "ndim", 0) > 0:
        return raw_ops.SplitV(value, axis=axis, num_split=len(numbers), size_splits=numbers)
    return raw_ops.Split(value, axis=axis, num_split=numbers[0])


def stack(values: Sequence[TensorLike], axis: IntLike = 0) -> Tensor:
    """`values`, which have one shape, stacked along the new axis `axis`."""
    return raw_ops.Pack(values, axis)


def unstack(value: TensorLike, num: IntLike | None = None, axis: IntLike = 0) -> list[Tensor]:
    """The slices of `value` along `axis`, whose size must be `num` if that is given."""
    value = convert_to_tensor(value)
    if num is None:
        # The op reports an axis that is out of range.
        num = value.shape[axis] if -value.ndim <= operator.index(axis) < value.ndim else 0
    return raw_ops.Unpack(value, axis=axis, num=num)


def slice(input_: TensorLike, begin: IntsLike, size: IntsLike) -> Tensor:
    """`size` elements from `begin` on along each axis. A size of -1 takes all that are left."""
    return raw_ops.Slice(input_, begin, size)


def strided_slice(
    input_: TensorLike,
    begin: IntsLike,
    end: IntsLike,
    strides: IntsLike | None = None,
    begin_mask: IntLike = 0,
    end_mask: IntLike = 0,
    ellipsis_mask: IntLike = 0,
    new_axis_mask: IntLike = 0,
    shrink_axis_mask: IntLike = 0,
) -> Tensor:
    """`begin[i]:end[i]:strides[i]` along each axis, except where bit i of a mask is set."""
    strides = [1] * len(to_ints(begin)) if strides is None else strides
    masks = begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask
    return raw_ops.StridedSlice(input_, begin, end, strides, *masks)


def pad(
    tensor: TensorLike, paddings: IntsLike, mode: str = "CONSTANT", constant_values: TensorLike = 0
) -> Tensor:
    """`tensor` with `paddings[i]` elements before and after it along each axis i.

    They are `constant_values`, or mirror images that repeat the edge if `mode` is "SYMMETRIC" and
    do not if it is "REFLECT".
    """
    if mode.upper() != "CONSTANT":
        mirrors = schema_of("MirrorPad").choices_of("mode")
        if mode.upper() not in mirrors:
            raise ValueError(f"`mode` is {mode!r}, but must be CONSTANT, {' or '.join(mirrors)}")
        return raw_ops.MirrorPad(tensor, paddings, mode.upper())
    if isinstance(constant_values, int) and constant_values == 0:
        return raw_ops.Pad(tensor, paddings)
    return raw_ops.PadV2(tensor, constant_values, paddings)


def tile(input: TensorLike, multiples: IntsLike) -> Tensor:
    """`input` repeated `multiples[i]` times along each axis i."""
    return raw_ops.Tile(input, multiples)


def repeat(input: TensorLike, repeats: TensorLike, axis: IntLike | None = None) -> Tensor:
    """`input` with each slice along `axis` repeated in place. By default it is flattened first.

    `repeats` is one count for all slices, or one each. The result's shape depends on it, so a
    traced function takes it only as a constant.
    """
    input = convert_to_tensor(input)
    if axis is None or input.ndim == 0:
        input = reshape(input, -1)
    return raw_ops.Repeat(input, repeats, 0 if axis is None else axis)


def roll(input: TensorLike, shift: IntsLike, axis: IntsLike | None = None) -> Tensor:
    """`input` moved `shift` places along `axis`; what leaves one end enters at the other.

    Both may be lists, and one shift serves for all axes. Without `axis`, the elements move in
    row-major order.
    """
    if axis is None:
        input = convert_to_tensor(input)
        return reshape(raw_ops.Roll(reshape(input, -1), shift, 0), input.shape)
    shifts, axes = to_ints(shift), to_ints(axis)
    return raw_ops.Roll(input, shifts * len(axes) if len(shifts) == 1 else shifts, axes)


def reverse(tensor: TensorLike, axis: IntsLike) -> Tensor:
    """`tensor` back to front along each axis in `axis`."""
    return raw_ops.ReverseV2(tensor, axis)


def one_hot(
    indices: TensorLike,
    depth: IntLike,
    on_value: TensorLike | None = None,
    off_value: TensorLike | None = None,
    axis: IntLike | None = None,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """`on_value`, or 1, at each index along a new axis of size `depth`; else `off_value`, or 0.

    The axis is the last by default, and the dtype is that of the values or else float32. An index
    outside [0, depth) marks nothing.
    """
    given = [value for value in (on_value, off_value) if value is not None]
    if dtype is None:
        dtype = common_dtype(given) if given else "float32"
    on = convert_to_tensor(1 if on_value is None else on_value, dtype)
    off = convert_to_tensor(0 if off_value is None else off_value, dtype)
    return raw_ops.OneHot(convert_to_tensor(indices), on, off, depth, -1 if axis is None else axis)


def range(
    start: TensorLike,
    limit: TensorLike | None = None,
    delta: TensorLike = 1,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """The vector `start`, `start + delta`, and so on, short of `limit`; or from 0 to `start`."""
    bounds = [0, start, delta] if limit is None else [start, limit, delta]
    if dtype is not None:
        bounds = [cast(bound, dtype) for bound in bounds]
    return raw_ops.Range(bounds[0], bounds[1], bounds[2])


def linspace(start: TensorLike, stop: TensorLike, num: IntLike, axis: IntLike = 0) -> Tensor:
    """`num` evenly spaced values along the new axis `axis`, from exactly `start` to `stop`.

    The two ends broadcast, and are differentiable. Integers become float64 first.
    """
    dtype = common_dtype([start, stop])
    if dtype.is_integer:
        start, stop = (cast(convert_to_tensor(end, dtype), "float64") for end in (start, stop))
    return raw_ops.LinSpace(start, stop, num, axis)
