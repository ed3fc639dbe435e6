"""The losses of `nn` beside PyTorch's. Each twin is the recipe for a call of PyTorch's."""

import itertools

import pytest
import torch
from samples import compare, compare_call
from torch.nn import functional
from torch.testing._internal.common_methods_invocations import op_db

import backtape as bt


def reduced(losses, reduction):
    return {"none": bt.identity, "sum": bt.reduce_sum, "mean": bt.reduce_mean}[reduction](losses)


def classes_last(x):
    return bt.transpose(x, [0, *range(2, x.ndim), 1]) if x.ndim > 2 else x


def cross_entropy(logits, target, weight=None, **options):
    labels = classes_last(target) if target.dtype.is_floating else target
    return bt.nn.cross_entropy(labels, classes_last(logits), class_weights=weight, **options)


def binary_cross_entropy_with_logits(
    logits, target, weight=None, reduction="mean", pos_weight=None
):
    if pos_weight is None:
        losses = bt.nn.sigmoid_cross_entropy_with_logits(target, logits)
    else:
        losses = bt.nn.weighted_cross_entropy_with_logits(target, logits, pos_weight)
    return reduced(losses if weight is None else losses * weight, reduction)


def huber_loss(predictions, target, reduction="mean", delta=1.0):
    return reduced(bt.nn.huber_loss(target, predictions, delta), reduction)


def smooth_l1_loss(predictions, target, reduction="mean", beta=1.0):
    if beta == 0:
        return reduced(bt.abs(predictions - target), reduction)
    return reduced(bt.nn.huber_loss(target, predictions, beta) / beta, reduction)


def ctc_loss(
    logits, targets, input_lengths, target_lengths, blank=0, reduction="mean", zero_infinity=False
):
    losses = bt.nn.ctc_loss(targets, logits, target_lengths, input_lengths, blank_index=blank)
    if zero_infinity:
        losses = bt.where(bt.math.is_inf(losses), 0, losses)
    if reduction == "mean":
        losses /= bt.cast(bt.maximum(target_lengths, 1), losses.dtype)
    return reduced(losses, reduction)


@pytest.mark.parametrize(
    "twin", [cross_entropy, binary_cross_entropy_with_logits, huber_loss, smooth_l1_loss]
)
def test_samples(twin):
    compare(f"nn.functional.{twin.__name__}", twin)


def test_ctc_samples():
    compare("nn.functional.ctc_loss", ctc_loss, dtypes=[torch.float64])


def test_ctc_samples_in_float32():
    """PyTorch works in float64 here, since its own float32 gradients are off by about 1e-4."""

    def in_float64(log_probs, *args, **options):
        return functional.ctc_loss(log_probs.double(), *args, **options).float()

    torch.manual_seed(0)
    (op,) = (op for op in op_db if op.name == "nn.functional.ctc_loss")
    samples = list(op.sample_inputs("cpu", torch.float32, requires_grad=True))
    assert samples
    for sample in samples:
        compare_call(in_float64, ctc_loss, (sample.input, *sample.args), sample.kwargs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_smoothing_with_weights_and_ignored_labels(dtype):
    """PyTorch's samples have no smoothing, and do not combine the other two."""
    torch.manual_seed(0)
    logits = torch.randn(3, 7, 5, dtype=dtype, requires_grad=True)
    indices = torch.randint(7, (3, 5))
    probabilities = torch.rand(3, 7, 5, dtype=dtype, requires_grad=True)
    for (target, ignored), weight, reduction in itertools.product(
        [(indices, int(indices[0, 0])), (probabilities, -100)],
        [None, torch.rand(7, dtype=dtype)],
        ["none", "sum", "mean"],
    ):
        options = {"ignore_index": ignored, "reduction": reduction, "label_smoothing": 0.15}
        compare_call(functional.cross_entropy, cross_entropy, (logits, target, weight), options)


def test_ctc_with_ragged_repeated_empty_and_impossible_labels():
    """PyTorch's samples have none of those, and no blank but class 0."""
    torch.manual_seed(0)
    logits = torch.randn(400, 5, 4, dtype=torch.float64, requires_grad=True)
    frames, lengths = torch.tensor([400, 250, 60, 7, 61]), torch.tensor([60, 41, 0, 8, 60])
    compare_call(
        lambda x, *args, **options: functional.ctc_loss(x.log_softmax(-1), *args, **options),
        ctc_loss,
        (logits, torch.randint(3, (5, 60)), frames, lengths),
        {"blank": 3, "reduction": "none", "zero_infinity": True},
    )
