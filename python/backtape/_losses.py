"""Losses."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable

from backtape import _dtypes, errors, raw_ops
from backtape._convert import convert_like, convert_to_tensor, rank_of, to_device
from backtape._tensor import Tensor, TensorLike

__all__ = [
    "cross_entropy",
    "ctc_loss",
    "huber_loss",
    "sigmoid_cross_entropy_with_logits",
    "softmax_cross_entropy_with_logits",
    "sparse_softmax_cross_entropy_with_logits",
    "weighted_cross_entropy_with_logits",
]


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


def _indices_beside(value: TensorLike, logits: Tensor) -> Tensor:
    """`value` on the device of `logits`. An empty list counts as one of integers."""
    indices = convert_to_tensor(value)
    if isinstance(value, (list, tuple)) and 0 in indices.shape:
        indices = raw_ops.Cast(indices, _dtypes.int32)
    return to_device(indices, logits.device)


def cross_entropy(
    labels: TensorLike,
    logits: TensorLike,
    *,
    class_weights: TensorLike | None = None,
    ignore_index: int = -100,
    label_smoothing: float = 0.0,
    reduction: str = "mean",
) -> Tensor:
    """Softmax cross-entropy, for logits of any rank with the classes along the last axis.

    `labels` has a class index for each example, or a probability for each logit. An example whose
    index is `ignore_index` has a loss and a gradient of exactly 0, even if its logits are NaN or
    -inf. Any other index that is no class is an error. `label_smoothing` is the part of each label
    that is spread evenly over the classes, and `class_weights` has a factor for each class.

    `reduction` is "none", "sum" or "mean". With class indices the mean divides by the total weight
    of the classes of the examples that count, and with probabilities by the number of examples. If
    that divisor is 0, as when all examples are ignored, the mean and its gradient are 0.
    """
    logits = convert_to_tensor(logits)
    if rank_of(labels) == logits.ndim:
        labels = convert_like(labels, logits)
    else:
        labels = _indices_beside(labels, logits)
    weights = 1 if class_weights is None else convert_like(class_weights, logits)
    return raw_ops.CrossEntropy(
        logits, labels, weights, ignore_index, label_smoothing, reduction.upper()
    )[0]


def _labels_like(labels: TensorLike, values: Tensor, name: str) -> Tensor:
    """Refuses labels that would broadcast, which would turn [n, 1] and [n] into n * n losses."""
    labels = convert_like(labels, values)
    if labels.shape != values.shape:
        raise errors.InvalidArgumentError(
            f"`labels` has shape {labels.shape}, but `{name}` has shape {values.shape}"
        )
    return labels


def sigmoid_cross_entropy_with_logits(labels: TensorLike, logits: TensorLike) -> Tensor:
    """-labels * log(p) - (1 - labels) * log(1 - p) for p = sigmoid(logits), of one shape."""
    return weighted_cross_entropy_with_logits(labels, logits, 1)


def weighted_cross_entropy_with_logits(
    labels: TensorLike, logits: TensorLike, pos_weight: TensorLike
) -> Tensor:
    """Sigmoid cross-entropy with the term of `labels` times `pos_weight`, which broadcasts."""
    logits = convert_to_tensor(logits)
    labels = _labels_like(labels, logits, "logits")
    if rank_of(pos_weight) > 0:
        pos_weight = convert_like(pos_weight, logits)
    return raw_ops.SigmoidCrossEntropy(logits, labels, pos_weight)


def huber_loss(labels: TensorLike, predictions: TensorLike, delta: TensorLike = 1.0) -> Tensor:
    """For each error e = |predictions - labels|, e**2 / 2 up to `delta`, and a line from there on.

    The two have one shape. `delta` broadcasts, and must be positive.
    """
    if isinstance(delta, numbers.Real) and not float(delta) > 0:
        raise errors.InvalidArgumentError(f"`delta` is {delta}, but must be positive")
    predictions = convert_to_tensor(predictions)
    labels = _labels_like(labels, predictions, "predictions")
    if rank_of(delta) > 0:
        delta = convert_like(delta, predictions)
    return raw_ops.Huber(predictions, labels, delta)


def ctc_loss(
    labels: TensorLike,
    logits: TensorLike,
    label_length: TensorLike,
    logit_length: TensorLike,
    logits_time_major: bool = True,
    blank_index: int | None = None,
) -> Tensor:
    """Per sequence, -log of the probability that its frames spell its labels (Graves et al., 2006).

    `logits` is [frames, batch, classes], or [batch, frames, classes] without `logits_time_major`.
    `labels` is [batch, any width], and holds classes other than the blank. That is class 0 by
    default, and a negative `blank_index` counts from the end. The lengths say how many labels and
    frames each sequence has. The rest is padding, whose values do not matter.

    If the frames cannot spell the labels, the loss is infinite and its gradient is 0. Derivatives
    go up to the fifth order.
    """
    logits = convert_to_tensor(logits)
    return raw_ops.CtcLoss(
        logits,
        _indices_beside(labels, logits),
        _indices_beside(logit_length, logits),
        _indices_beside(label_length, logits),
        logits_time_major,
        0 if blank_index is None else blank_index,
    )[0]
