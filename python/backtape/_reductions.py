"""Reductions along axes and over segments, and running sums and products."""

from __future__ import annotations

from math import prod
from typing import Any

from backtape import raw_ops
from backtape._convert import convert_to_tensor, rank_of
from backtape._dtypes import DTypeLike
from backtape._tensor import IntLike, IntsLike, Tensor, TensorLike

__all__ = [
    "argmax",
    "argmin",
    "cumprod",
    "cumsum",
    "reduce_all",
    "reduce_any",
    "reduce_euclidean_norm",
    "reduce_logsumexp",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_prod",
    "reduce_sum",
    "reduce_variance",
    "segment_max",
    "segment_mean",
    "segment_min",
    "segment_prod",
    "segment_sum",
    "unsorted_segment_max",
    "unsorted_segment_min",
    "unsorted_segment_prod",
    "unsorted_segment_sum",
]


def _axes(x: Any, axis: IntsLike | None) -> IntsLike:
    return list(range(rank_of(x))) if axis is None else axis


def reduce_sum(
    input_tensor: TensorLike, axis: IntsLike | None = None, keepdims: bool = False
) -> Tensor:
    """The sum along `axis`, or of all elements."""
    return raw_ops.Sum(input_tensor, _axes(input_tensor, axis), keepdims)


def reduce_mean(
    input_tensor: TensorLike, axis: IntsLike | None = None, keepdims: bool = False
) -> Tensor:
    """The mean along `axis`, or of all elements."""
    return raw_ops.Mean(input_tensor, _axes(input_tensor, axis), keepdims)


def reduce_max(
    input_tensor: TensorLike, axis: IntsLike | None = None, keepdims: bool = False
) -> Tensor:
    """The maximum along `axis`, or of all elements."""
    return raw_ops.Max(input_tensor, _axes(input_tensor, axis), keepdims)


def reduce_min(
    input_tensor: TensorLike, axis: IntsLike | None = None, keepdims: bool = False
) -> Tensor:
    """The minimum along `axis`, or of all elements."""
    return raw_ops.Min(input_tensor, _axes(input_tensor, axis), keepdims)


def reduce_prod(
    input_tensor: TensorLike, axis: IntsLike | None = None, keepdims: bool = False
) -> Tensor:
    """The product along `axis`, or of all elements."""
    return raw_ops.Prod(input_tensor, _axes(input_tensor, axis), keepdims)


def reduce_all(
    input_tensor: TensorLike, axis: IntsLike | None = None, keepdims: bool = False
) -> Tensor:
    """Whether all are true along `axis`, or throughout."""
    return raw_ops.All(input_tensor, _axes(input_tensor, axis), keepdims)


def reduce_any(
    input_tensor: TensorLike, axis: IntsLike | None = None, keepdims: bool = False
) -> Tensor:
    """Whether any is true along `axis`, or anywhere."""
    return raw_ops.Any(input_tensor, _axes(input_tensor, axis), keepdims)


def reduce_euclidean_norm(
    input_tensor: TensorLike, axis: IntsLike | None = None, keepdims: bool = False
) -> Tensor:
    """The root of the sum of squared moduli, without overflow or underflow."""
    return raw_ops.EuclideanNorm(input_tensor, _axes(input_tensor, axis), keepdims)


def reduce_logsumexp(
    input_tensor: TensorLike, axis: IntsLike | None = None, keepdims: bool = False
) -> Tensor:
    """The logarithm of the sum of exponentials, without overflow."""
    return raw_ops.LogSumExp(input_tensor, _axes(input_tensor, axis), keepdims)


def centred(x: Tensor, axis: IntsLike | None) -> Tensor:
    """`x` less its mean along `axis`."""
    # The first mean is rounded, and the second takes out what that leaves in every deviation.
    deviations = x - reduce_mean(raw_ops.StopGradient(x), axis, keepdims=True)
    return deviations - reduce_mean(deviations, axis, keepdims=True)


def reduce_variance(
    input_tensor: TensorLike, axis: IntsLike | None = None, keepdims: bool = False
) -> Tensor:
    """The mean squared distance from the mean, which is real for complex input too."""
    x = convert_to_tensor(input_tensor)
    deviations = centred(x, axis)
    norm = reduce_euclidean_norm(raw_ops.StopGradient(deviations), axis, keepdims=True)
    if x.dtype.is_complex:
        norm = raw_ops.Real(norm)
    # A square may be `count` times the variance. A power of two keeps a large one from overflowing
    # alone. Small ones are not scaled, since they could underflow.
    count = prod(x.shape) // max(prod(norm.shape), 1)
    power = 1 << ((count.bit_length() + 1) // 2)
    scale = raw_ops.Maximum(raw_ops.Cast(norm > 1, norm.dtype) * power, 1)
    deviations /= raw_ops.Cast(scale, x.dtype)
    if x.dtype.is_complex:
        squares = raw_ops.Real(deviations * raw_ops.Conj(deviations))
    else:
        squares = raw_ops.Square(deviations)
    scaled = reduce_mean(squares, axis, keepdims)
    return scaled * raw_ops.Reshape(raw_ops.Square(scale), scaled.shape)


def argmax(
    input: TensorLike, axis: IntLike | None = None, output_type: DTypeLike = "int64"
) -> Tensor:
    """The position of the first maximum along `axis`, which is 0 by default."""
    return raw_ops.ArgMax(input, 0 if axis is None else axis, output_type)


def argmin(
    input: TensorLike, axis: IntLike | None = None, output_type: DTypeLike = "int64"
) -> Tensor:
    """The position of the first minimum along `axis`, which is 0 by default."""
    return raw_ops.ArgMin(input, 0 if axis is None else axis, output_type)


def cumsum(
    x: TensorLike, axis: IntLike = 0, exclusive: bool = False, reverse: bool = False
) -> Tensor:
    """The running sum along `axis`. If `exclusive`, each result leaves out its own element."""
    return raw_ops.Cumsum(x, axis, exclusive, reverse)


def cumprod(
    x: TensorLike, axis: IntLike = 0, exclusive: bool = False, reverse: bool = False
) -> Tensor:
    """The running product along `axis`. If `exclusive`, each result leaves out its own element."""
    return raw_ops.Cumprod(x, axis, exclusive, reverse)


def segment_sum(data: TensorLike, segment_ids: TensorLike) -> Tensor:
    """The sum of the rows of each sorted id, or 0 for an id that has none."""
    return raw_ops.SegmentSum(data, segment_ids)


def segment_mean(data: TensorLike, segment_ids: TensorLike) -> Tensor:
    """The mean of the rows of each sorted id, or 0 for an id that has none."""
    return raw_ops.SegmentMean(data, segment_ids)


def segment_min(data: TensorLike, segment_ids: TensorLike) -> Tensor:
    """The minimum of the rows of each sorted id, or 0 for an id that has none."""
    return raw_ops.SegmentMin(data, segment_ids)


def segment_max(data: TensorLike, segment_ids: TensorLike) -> Tensor:
    """The maximum of the rows of each sorted id, or 0 for an id that has none."""
    return raw_ops.SegmentMax(data, segment_ids)


def segment_prod(data: TensorLike, segment_ids: TensorLike) -> Tensor:
    """The product of the rows of each sorted id, or 1 for an id that has none."""
    return raw_ops.SegmentProd(data, segment_ids)


def unsorted_segment_sum(
    data: TensorLike, segment_ids: TensorLike, num_segments: IntLike
) -> Tensor:
    """The sum of the rows of each id below `num_segments`. A negative id drops its row."""
    return raw_ops.UnsortedSegmentSum(data, segment_ids, num_segments)


def unsorted_segment_min(
    data: TensorLike, segment_ids: TensorLike, num_segments: IntLike
) -> Tensor:
    """The minimum of the rows of each id below `num_segments`. A negative id drops its row."""
    return raw_ops.UnsortedSegmentMin(data, segment_ids, num_segments)


def unsorted_segment_max(
    data: TensorLike, segment_ids: TensorLike, num_segments: IntLike
) -> Tensor:
    """The maximum of the rows of each id below `num_segments`. A negative id drops its row."""
    return raw_ops.UnsortedSegmentMax(data, segment_ids, num_segments)


def unsorted_segment_prod(
    data: TensorLike, segment_ids: TensorLike, num_segments: IntLike
) -> Tensor:
    """The product of the rows of each id below `num_segments`. A negative id drops its row."""
    return raw_ops.UnsortedSegmentProd(data, segment_ids, num_segments)
