"""Losses."""

from __future__ import annotations

import math
from collections.abc import Callable

from backtape import errors, raw_ops
from backtape._convert import convert_like, convert_to_tensor, to_device
from backtape._tensor import Tensor, TensorLike

__all__ = ["softmax_cross_entropy_with_logits", "sparse_softmax_cross_entropy_with_logits"]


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
