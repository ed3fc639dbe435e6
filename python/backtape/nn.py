"""Activations, convolutions, poolings and losses."""

from __future__ import annotations

import math
from collections.abc import Callable

from backtape import errors, raw_ops
from backtape._convert import convert_like, convert_to_tensor, to_device
from backtape._convolution import (
    avg_pool2d,
    conv2d,
    conv2d_transpose,
    depthwise_conv2d,
    max_pool2d,
)
from backtape._fused import (
    batch_norm,
    batch_norm_inference,
    dropout,
    gelu,
    layer_norm,
    scaled_dot_product_attention,
    silu,
)
from backtape._tensor import Tensor, TensorLike
from backtape.math import sigmoid, softplus, softsign, tanh

__all__ = [
    "avg_pool2d",
    "batch_norm",
    "batch_norm_inference",
    "bias_add",
    "conv2d",
    "conv2d_transpose",
    "depthwise_conv2d",
    "dropout",
    "elu",
    "gelu",
    "layer_norm",
    "leaky_relu",
    "log_softmax",
    "max_pool2d",
    "relu",
    "relu6",
    "scaled_dot_product_attention",
    "selu",
    "sigmoid",
    "silu",
    "softmax",
    "softmax_cross_entropy_with_logits",
    "softplus",
    "softsign",
    "sparse_softmax_cross_entropy_with_logits",
    "tanh",
]


def _along(op: Callable[[TensorLike], Tensor], x: TensorLike, axis: int | None) -> Tensor:
    """Applies an op that works along the last axis along `axis`."""
    if axis is None or axis == -1:
        return op(x)
    x = convert_to_tensor(x)
    if not -x.ndim <= axis < x.ndim:
        raise errors.InvalidArgumentError(f"`axis` {axis} is out of range for shape {x.shape}")
    swap = list(range(x.ndim))
    swap[axis], swap[-1] = swap[-1], swap[axis]
    return raw_ops.Transpose(op(raw_ops.Transpose(x, swap)), swap)


def _row_losses(
    op: Callable[[Tensor, Tensor], tuple[Tensor, Tensor]],
    logits: Tensor,
    labels: Tensor,
    labels_shape: tuple[int, ...],
) -> Tensor:
    """Applies a loss for a matrix of logits to those of any rank."""
    if logits.ndim in (0, 2):
        return op(logits, labels)[0]
    if labels.shape != labels_shape:
        raise errors.InvalidArgumentError(f"`labels` has shape {labels.shape}, not {labels_shape}")
    batch = logits.shape[:-1]
    rows = (
        raw_ops.Reshape(x, (math.prod(batch), *x.shape[len(batch) :])) for x in (logits, labels)
    )
    return raw_ops.Reshape(op(*rows)[0], batch)


def relu(features: TensorLike) -> Tensor:
    """`features` where positive or NaN, else 0."""
    return raw_ops.Relu(features)


def relu6(features: TensorLike) -> Tensor:
    """`relu`, but at most 6."""
    return raw_ops.Relu6(features)


def leaky_relu(features: TensorLike, alpha: TensorLike = 0.2) -> Tensor:
    """`features` where positive, else `alpha` times it. `alpha` broadcasts, and may be trained."""
    return raw_ops.LeakyRelu(features, alpha)


def elu(features: TensorLike) -> Tensor:
    """`features` where positive, else exp(features) - 1."""
    return raw_ops.Elu(features)


def selu(features: TensorLike) -> Tensor:
    """`elu`, times 1.0507 where positive and 1.7581 where negative."""
    return raw_ops.Selu(features)


def bias_add(value: TensorLike, bias: TensorLike) -> Tensor:
    """`value` plus the vector `bias` along its last axis."""
    return raw_ops.BiasAdd(value, bias)


def softmax(logits: TensorLike, axis: int | None = None) -> Tensor:
    """exp(logits), scaled to sum to 1 along `axis`, by default the last."""
    return _along(raw_ops.Softmax, logits, axis)


def log_softmax(logits: TensorLike, axis: int | None = None) -> Tensor:
    """The logarithm of `softmax`."""
    return _along(raw_ops.LogSoftmax, logits, axis)


def softmax_cross_entropy_with_logits(labels: TensorLike, logits: TensorLike) -> Tensor:
    """The loss of each row along the last axis, where `labels` has probabilities."""
    logits = convert_to_tensor(logits)
    labels = convert_like(labels, logits)
    return _row_losses(raw_ops.SoftmaxCrossEntropyWithLogits, logits, labels, logits.shape)


def sparse_softmax_cross_entropy_with_logits(labels: TensorLike, logits: TensorLike) -> Tensor:
    """The loss of each row along the last axis, where `labels` has each row's class."""
    logits = convert_to_tensor(logits)
    labels = to_device(convert_to_tensor(labels), logits.device)
    op = raw_ops.SparseSoftmaxCrossEntropyWithLogits
    return _row_losses(op, logits, labels, logits.shape[:-1])
