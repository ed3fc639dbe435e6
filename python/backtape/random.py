"""Random numbers from the process's one stream, which are the same for any number of threads."""

from __future__ import annotations

import operator

import numpy as np

from backtape import _native, raw_ops
from backtape._convert import convert_to_tensor
from backtape._dtypes import DTypeLike, as_dtype
from backtape._tensor import IntsLike, Tensor, TensorLike

__all__ = ["normal", "set_seed", "uniform"]


def _next_key() -> Tensor:
    return raw_ops.NextRandomKey(_native.random_state())  # type: ignore[arg-type]


def set_seed(seed: int) -> None:
    """Starts the stream anew. Until this is called, the seed is 0.

    The child of a fork has a stream of its own, which follows from its parent's, until it calls
    this. The ranks of a `DataParallel` keep theirs apart even then.
    """
    _native.set_seed(operator.index(seed) % 2**64)


def uniform(
    shape: IntsLike,
    minval: TensorLike = 0,
    maxval: TensorLike | None = None,
    dtype: DTypeLike = "float32",
) -> Tensor:
    """Numbers that are uniform from `minval` up to, but without, `maxval`.

    `maxval` is 1 by default, and must be given for integers. Those are 64 random bits modulo the
    range, so one may be likelier than another by up to 2**-64.
    """
    if as_dtype(dtype).is_integer:
        if maxval is None:
            raise ValueError(f"uniform: `maxval` must be given for {as_dtype(dtype).name}")
        return raw_ops.Cast(_uniform_int64(shape, minval, maxval, dtype), dtype)
    low = convert_to_tensor(minval, dtype)
    high = convert_to_tensor(1 if maxval is None else maxval, dtype)
    drawn = raw_ops.KeyedRandomUniform(_next_key(), shape, dtype) * (high - low) + low
    # What rounds up to `maxval` goes to `minval`, which has only half of its share otherwise.
    return raw_ops.SelectV2(raw_ops.Equal(drawn, high), low, drawn)


def _uniform_int64(
    shape: IntsLike, minval: TensorLike, maxval: TensorLike, dtype: DTypeLike
) -> Tensor:
    low, high = (raw_ops.Cast(convert_to_tensor(v, dtype), "int64") for v in (minval, maxval))
    if np.any(np.asarray(minval) >= np.asarray(maxval)):
        raise ValueError(f"uniform: `minval` ({minval!s}) must be less than `maxval` ({maxval!s})")
    upper, lower = (
        raw_ops.Cast(raw_ops.KeyedRandomUniform(_next_key(), shape, "float64") * 2**32, "int64")
        for _ in range(2)
    )
    # Integers wrap. A range of 2**63 or more comes out negative, and holds either `bits` or the
    # number opposite them.
    bits, size = upper * 2**32 + lower, high - low
    is_inside = raw_ops.LogicalAnd(low <= bits, bits < high)
    in_wide_range = raw_ops.SelectV2(is_inside, bits, bits + -(2**63))
    return raw_ops.SelectV2(size > 0, raw_ops.FloorMod(bits, size) + low, in_wide_range)


def normal(
    shape: IntsLike, mean: TensorLike = 0.0, stddev: TensorLike = 1.0, dtype: DTypeLike = "float32"
) -> Tensor:
    """Numbers with a normal distribution."""
    return raw_ops.KeyedRandomNormal(_next_key(), shape, dtype) * stddev + mean
