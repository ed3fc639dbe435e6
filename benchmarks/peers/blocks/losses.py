"""Times the losses beside PyTorch's, alone and with their gradients."""

from collections.abc import Callable
from typing import Any

import torch
from race import race
from torch.nn import functional

import backtape as bt


def race_loss(
    name: str, ours: Callable[..., Any], theirs: Callable[..., Any], *arguments: torch.Tensor
) -> None:
    """Both sides take `arguments`, and give a scalar. The gradient is by the first."""
    x, *rest = (bt.constant(argument.numpy()) for argument in arguments)
    race(name, lambda: ours(x, *rest), lambda: theirs(*arguments))

    def our_step() -> object:
        with bt.GradientTape() as tape:
            tape.watch(x)
            loss = ours(x, *rest)
        return tape.gradient(loss, x)

    leaf = arguments[0].clone().requires_grad_()
    race(
        f"{name}, with its gradient",
        our_step,
        lambda: torch.autograd.grad(theirs(leaf, *arguments[1:]), leaf),
    )


def race_cross_entropy(examples: int, classes: int, *, smoothing: float, dense: bool) -> None:
    """With class weights. One class index in eight is ignored."""
    labels = torch.randint(classes, (examples,))
    labels[::8] = -100
    race_loss(
        f"cross-entropy of {'probabilities' if dense else 'indices'}, {examples} x {classes}, "
        f"smoothing {smoothing}",
        lambda x, y, w: bt.nn.cross_entropy(y, x, class_weights=w, label_smoothing=smoothing),
        lambda x, y, w: functional.cross_entropy(x, y, w, label_smoothing=smoothing),
        torch.randn(examples, classes),
        torch.randn(examples, classes).softmax(-1) if dense else labels,
        torch.rand(classes),
    )


def race_ctc(frames: int, batch: int, classes: int, labels: int) -> None:
    """PyTorch's side includes the log-softmax that its loss needs."""
    race_loss(
        f"CTC, {frames} x {batch} x {classes}, {labels} labels",
        lambda x, y, n, m: bt.reduce_sum(bt.nn.ctc_loss(y, x, m, n)),
        lambda x, y, n, m: functional.ctc_loss(x.log_softmax(-1), y, n, m, reduction="sum"),
        torch.randn(frames, batch, classes),
        torch.randint(1, classes, (batch, labels)),
        torch.full((batch,), frames),
        torch.full((batch,), labels),
    )


def main() -> None:
    """Runs each race at the sizes of a language model, of a classifier and of speech."""
    torch.manual_seed(0)
    for examples, classes in ((128, 49152), (256, 1000), (65536, 21)):
        race_cross_entropy(examples, classes, smoothing=0, dense=False)
        race_cross_entropy(examples, classes, smoothing=0.1, dense=False)
    race_cross_entropy(256, 1000, smoothing=0.1, dense=True)
    race_loss(
        "sigmoid cross-entropy, 1024 x 1000",
        lambda x, y: bt.reduce_mean(bt.nn.sigmoid_cross_entropy_with_logits(y, x)),
        functional.binary_cross_entropy_with_logits,
        torch.randn(1024, 1000),
        torch.rand(1024, 1000),
    )
    race_loss(
        "Huber, 1024 x 1000",
        lambda x, y: bt.reduce_mean(bt.nn.huber_loss(y, x)),
        functional.huber_loss,
        torch.randn(1024, 1000),
        torch.randn(1024, 1000),
    )
    race_ctc(400, 8, 29, 100)
    race_ctc(200, 8, 1024, 40)


if __name__ == "__main__":
    main()
