"""The functions of `nn` that each do a whole step of a model in one op."""

from __future__ import annotations

from backtape import raw_ops
from backtape._convert import as_flag, convert_like, convert_to_tensor
from backtape._tensor import Tensor, TensorLike
from backtape.random import _next_key

__all__ = [
    "batch_norm",
    "batch_norm_inference",
    "dropout",
    "gelu",
    "group_norm",
    "layer_norm",
    "rms_norm",
    "silu",
]


def gelu(features: TensorLike, approximate: bool = False) -> Tensor:
    """`features` times its normal distribution function, or the tanh form if `approximate`."""
    op = raw_ops.GeluTanh if as_flag("approximate", approximate) else raw_ops.Gelu
    return op(features)


def silu(features: TensorLike) -> Tensor:
    """`features` times its sigmoid, also called swish."""
    return raw_ops.Silu(features)


def dropout(x: TensorLike, rate: float) -> Tensor:
    """Sets each element to 0 with the probability `rate`, and divides the others by 1 - rate.

    It takes one draw from the stream of `backtape.random`.
    """
    return raw_ops.KeyedDropout(x, _next_key(), rate)


def _scale_or_ones(x: Tensor, scale: TensorLike | None, shape: tuple[int, ...]) -> Tensor:
    if scale is None:
        return raw_ops.BroadcastTo(convert_like(1, x), shape)
    return convert_like(scale, x)


def layer_norm(
    x: TensorLike,
    scale: TensorLike | None = None,
    offset: TensorLike | None = None,
    epsilon: float = 1e-5,
) -> Tensor:
    """(x - mean) / sqrt(variance + epsilon) * scale + offset, with each example's own statistics.

    Those are over the last axes, whose shape `scale` and `offset` have; without them, over one.
    """
    x = convert_to_tensor(x)
    shape = x.shape[-1:] if offset is None or scale is not None else convert_like(offset, x).shape
    scale = _scale_or_ones(x, scale, shape)
    return raw_ops.LayerNorm(
        x, scale, raw_ops.ZerosLike(scale) if offset is None else offset, epsilon
    )


def rms_norm(x: TensorLike, scale: TensorLike | None = None, epsilon: float = 1e-6) -> Tensor:
    """X / sqrt(mean(x ** 2) + epsilon) * scale, with each example's own mean.

    That is over the last axes, whose shape `scale` has; without it, over one.
    """
    x = convert_to_tensor(x)
    return raw_ops.RmsNorm(x, _scale_or_ones(x, scale, x.shape[-1:]), epsilon)


def group_norm(
    x: TensorLike,
    groups: int,
    scale: TensorLike | None = None,
    offset: TensorLike | None = None,
    epsilon: float = 1e-5,
) -> Tensor:
    """Normalises each example of `x`, which is [batch, ..., channels], by groups of channels.

    The channels are cut into `groups` equal runs, whose statistics are over the spatial axes too.
    With a group for each channel, this is instance normalisation. `scale` and `offset` have an
    element per channel.
    """
    x = convert_to_tensor(x)
    scale = _scale_or_ones(x, scale, x.shape[-1:])
    return raw_ops.GroupNorm(
        x, scale, raw_ops.ZerosLike(scale) if offset is None else offset, groups, epsilon
    )


def batch_norm(
    x: TensorLike, scale: TensorLike, offset: TensorLike, epsilon: float = 1e-5
) -> tuple[Tensor, Tensor, Tensor]:
    """Normalises each channel, on the last axis, by its statistics over all the other axes.

    Returns the result, and the batch's mean and variance (the mean squared deviation).
    """
    return raw_ops.BatchNorm(x, scale, offset, epsilon)


def batch_norm_inference(
    x: TensorLike,
    scale: TensorLike,
    offset: TensorLike,
    mean: TensorLike,
    variance: TensorLike,
    epsilon: float = 1e-5,
) -> Tensor:
    """Like `batch_norm`, with statistics that are given, such as running averages."""
    return raw_ops.BatchNormInference(x, scale, offset, mean, variance, epsilon)
