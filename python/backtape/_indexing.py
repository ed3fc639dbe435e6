"""NumPy's indexing, as at most one strided slice and one gather."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

import backtape
from backtape import _dtypes, raw_ops
from backtape._convert import constant, convert_to_tensor
from backtape._tensor import Tensor, TensorBase

_WHOLE = slice(None)
# Bounds and steps beyond this mean the same, and would not fit in an attribute.
_LONGEST = 2**62


def index(x: Tensor, key: Any) -> Tensor:
    """What NumPy gives for `x[key]`."""
    subscripts = [_read(item) for item in (key if isinstance(key, tuple) else (key,))]
    if any(_is_mask(item) for item in subscripts):
        x, subscripts = _replace_masks(x, subscripts)
    if sum(_selects(item) for item in subscripts) > 1:
        # As integers, scalars join the slice, which would otherwise copy the whole of their axes.
        subscripts = [_scalar_as_int(item) for item in subscripts]
    shape = x.shape
    skipped = _count_skipped_axes(subscripts, shape)
    plain: list[Any] = []
    # By axis of the slice, which takes the whole of these axes.
    arrays: dict[int, Tensor] = {}
    axis = sliced_axis = 0
    for item in subscripts:
        if isinstance(item, int):
            _check_range(item, axis, shape[axis])
        if _is_array(item):
            arrays[sliced_axis] = _from_the_start(item, x, axis)
        plain.append(_WHOLE if _is_array(item) else item)
        width = skipped if item is ... else 1
        axis += 0 if item is None else width
        sliced_axis += 0 if isinstance(item, int) else width

    if any(item is not ... and item != _WHOLE for item in plain):
        x = _strided_slice(x, plain)
    if not arrays:
        return x
    # The arrays' axes come first if anything stands between two arrays or integers.
    picks = [i for i, item in enumerate(subscripts) if isinstance(item, int) or _is_array(item)]
    return _gather(x, arrays, min(arrays) if picks[-1] - picks[0] < len(picks) else 0)


def _is_array(item: object) -> bool:
    return isinstance(item, (np.ndarray, Tensor))


def _is_mask(item: object) -> bool:
    return isinstance(item, np.ndarray) and item.dtype.kind == "b"


def _replace_masks(x: Tensor, subscripts: list[Any]) -> tuple[Tensor, list[Any]]:
    """Puts the positions where it is true, an array per axis, in the place of each mask."""
    per_axis = [item for item in subscripts for _ in range(item.ndim if _is_mask(item) else 1)]
    skipped = _count_skipped_axes(per_axis, x.shape)
    replaced: list[Any] = []
    axis = 0
    for item in subscripts:
        if not _is_mask(item):
            replaced.append(item)
            axis += 0 if item is None else skipped if item is ... else 1
            continue
        mask = np.atleast_1d(item)
        if item.ndim == 0:
            # A lone bool masks a new axis of size 1.
            x = raw_ops.ExpandDims(x, axis)
        if mask.shape != (sizes := tuple(x.shape[axis : axis + mask.ndim])):
            raise IndexError(f"a mask of shape {mask.shape} does not match axes of sizes {sizes}")
        replaced += np.nonzero(mask)
        axis += mask.ndim
    return x, replaced


def _selects(item: Any) -> bool:
    """Whether `item` may leave out part of an axis."""
    return item != _WHOLE if isinstance(item, slice) else item is not None and item is not ...


def _scalar_as_int(item: Any) -> Any:
    if isinstance(item, Tensor) and item._is_traced():
        return item
    return int(item) if _is_array(item) and len(item.shape) == 0 else item


def _read(item: Any) -> Any:
    """`item` as None, Ellipsis, a slice, an int, an array or a tensor of integers, or a mask."""
    if type(item) is int or item is None or item is ... or isinstance(item, slice):
        return item
    if isinstance(item, TensorBase):
        item = convert_to_tensor(item)
        dtype = item.dtype.dtype
    elif isinstance(item, (list, tuple, range, np.ndarray, np.bool_, bool)):
        has_dtype = isinstance(item, np.ndarray)
        item = np.asarray(item)
        item = item if item.size or has_dtype else item.astype(np.int64)
        dtype = item.dtype
    elif hasattr(item, "__index__"):
        return operator.index(item)
    else:
        raise IndexError(
            "only integers, slices, `...`, None, and arrays or tensors of integers or bools are "
            f"indices, not {item!r:.80}"
        )
    if dtype.kind == "b":
        # The result's shape depends on a mask's values, so they are read on the host.
        return np.asarray(item)
    if dtype.kind not in "iu":
        raise IndexError(f"an array or a tensor that is an index must hold integers, not {dtype}")
    return item


def _count_skipped_axes(subscripts: list[Any], shape: tuple[int, ...]) -> int:
    """How many axes no subscript but an ellipsis stands for."""
    if sum(item is ... for item in subscripts) > 1:
        raise IndexError("an index can have only one ellipsis")
    indexed = sum(item is not None and item is not ... for item in subscripts)
    if indexed > len(shape):
        raise IndexError(f"{indexed} indices are too many for a tensor of shape {shape}")
    return len(shape) - indexed


def _check_range(position: int, axis: int, size: int) -> None:
    if not -size <= position < size:
        raise IndexError(f"index {position} is out of range for axis {axis}, of size {size}")


def _from_the_start(positions: Any, x: Tensor, axis: int) -> Tensor:
    """`positions` along an axis of `x` as an int64 tensor, with negative ones counted anew."""
    size = x.shape[axis]
    if isinstance(positions, Tensor):
        wide = backtape.cast(positions, _dtypes.int64)
        # One that is out of range stays as it is, for the gather to report.
        return raw_ops.SelectV2(wide < 0, raw_ops.SelectV2(wide < -size, wide, wide + size), wide)
    for extreme in (positions.min(), positions.max()) if positions.size else ():
        _check_range(int(extreme), axis, size)
    array = positions.astype(np.int64)
    with backtape.device(x.device):
        return constant(np.where(array < 0, array + size, array))


def _bound(value: Any, default: int) -> int:
    return default if value is None else max(-_LONGEST, min(operator.index(value), _LONGEST))


def _strided_slice(x: Tensor, plain: list[Any]) -> Tensor:
    begin, end, strides = [0] * len(plain), [0] * len(plain), [1] * len(plain)
    open_begins = open_ends = ellipses = new_axes = shrunk_axes = 0
    for i, item in enumerate(plain):
        if item is ...:
            ellipses |= 1 << i
        elif item is None:
            new_axes |= 1 << i
        elif isinstance(item, int):
            begin[i] = item
            shrunk_axes |= 1 << i
        else:
            begin[i], end[i] = _bound(item.start, 0), _bound(item.stop, 0)
            strides[i] = _bound(item.step, 1)
            open_begins |= (item.start is None) << i
            open_ends |= (item.stop is None) << i
    if 0 in strides:
        raise ValueError("the step of a slice cannot be 0")
    masks = open_begins, open_ends, ellipses, new_axes, shrunk_axes
    return raw_ops.StridedSlice(x, begin, end, strides, *masks)


def _transpose(x: Tensor, perm: list[int]) -> Tensor:
    return x if perm == sorted(perm) else raw_ops.Transpose(x, perm)


def _gather(x: Tensor, arrays: dict[int, Tensor], destination: int) -> Tensor:
    """Replaces the axes in `arrays` with those that they broadcast to, from `destination` on."""
    shapes = [array.shape for array in arrays.values()]
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        raise IndexError(f"index arrays of shapes {shapes} do not broadcast") from None
    if len(arrays) == 1:
        [(start, positions)] = arrays.items()
        x = raw_ops.GatherV2(x, positions, start)
    else:
        start = 0
        x = _transpose(x, [*arrays, *(axis for axis in range(x.ndim) if axis not in arrays)])
        with backtape.device(x.device):
            coordinates = [raw_ops.BroadcastTo(array, shape) for array in arrays.values()]
        x = raw_ops.GatherNd(x, raw_ops.Pack(coordinates, -1))
    gathered = range(start, start + len(shape))
    others = [axis for axis in range(x.ndim) if axis not in gathered]
    return _transpose(x, [*others[:destination], *gathered, *others[destination:]])
