"""Convolutions with their weights in PyTorch's order, beside the other order and beside PyTorch."""

import numpy as np
import torch
from race import median_seconds

import backtape as bt

# How many there are of each, the input's side, the inputs, the outputs, the window and the stride.
Layer = tuple[int, int, int, int, int, int]

RESNET_18 = [(1, 224, 3, 64, 7, 2), (4, 56, 64, 64, 3, 1)] + [
    layer
    for side, width in [(28, 128), (14, 256), (7, 512)]
    for layer in [
        (1, 2 * side, width // 2, width, 3, 2),
        (1, 2 * side, width // 2, width, 1, 2),
        (3, side, width, width, 3, 1),
    ]
]


def compare(name: str, layers: list[Layer], rank: int, batch: int, train: bool) -> None:
    """Times each of `layers` on an input of its own, with both gradients if `train`."""
    random = np.random.default_rng(0)
    ours: dict[str, list[tuple[bt.Tensor, bt.Tensor, int]]] = {
        "OUTPUTS_FIRST": [],
        "TAPS_FIRST": [],
    }
    theirs = []
    for count, side, inputs, outputs, window, stride in layers:
        for _ in range(count):
            x = random.standard_normal((batch, *[side] * rank, inputs), np.float32)
            w = random.standard_normal((outputs, inputs, *[window] * rank), np.float32)
            taps_first = w.transpose(*range(2, rank + 2), 1, 0)
            ours["OUTPUTS_FIRST"].append((bt.constant(x), bt.constant(w), stride))
            ours["TAPS_FIRST"].append((bt.constant(x), bt.constant(taps_first), stride))
            their_x = torch.from_numpy(x).movedim(-1, 1).requires_grad_(train)
            theirs.append((their_x, torch.from_numpy(w).requires_grad_(train), stride, window // 2))

    def our_step(order: str) -> None:
        for x, w, stride in ours[order]:
            with bt.GradientTape() as tape:
                if train:
                    tape.watch([x, w])
                y = bt.nn.convolution(x, w, stride, "SAME", filter_format=order)
            if train:
                tape.gradient(y, [x, w], output_gradients=y)

    def their_step() -> None:
        for x, w, stride, padding in theirs:
            y = getattr(torch.nn.functional, f"conv{rank}d")(x, w, None, stride, padding)
            if train:
                torch.autograd.grad(y, [x, w], y)

    stored, usual, peer = median_seconds(
        lambda: our_step("OUTPUTS_FIRST"), lambda: our_step("TAPS_FIRST"), their_step, turns=7
    )
    print(
        f"{name}, batch {batch}{', with gradients' if train else ''}: outputs first "
        f"{stored * 1e3:.2f} ms, taps first {usual * 1e3:.2f} ms, PyTorch {peer * 1e3:.2f} ms"
    )


if __name__ == "__main__":
    compare("ResNet-18's convolutions", RESNET_18, rank=2, batch=1, train=False)
    compare("ResNet-18's convolutions", RESNET_18, rank=2, batch=1, train=True)
    compare("ResNet-18's convolutions", RESNET_18, rank=2, batch=8, train=True)
    compare("A signal of 3,000 by 256", [(1, 3000, 256, 256, 3, 1)], rank=1, batch=2, train=True)
    compare("A volume of 24^3 by 32", [(1, 24, 32, 32, 3, 1)], rank=3, batch=2, train=True)
