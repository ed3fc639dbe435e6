"""Times grid sampling and bicubic resizing with their gradients, beside PyTorch's."""

from collections.abc import Callable

import torch
from race import race
from torch.nn import functional

import backtape as bt


def _race_gradients(
    name: str,
    ours: Callable[..., bt.Tensor],
    theirs: Callable[..., torch.Tensor],
    images: torch.Tensor,
    *others: torch.Tensor,
) -> None:
    """`images` are in PyTorch's layout."""
    inputs = [bt.constant(x.numpy()) for x in (images.movedim(1, -1).contiguous(), *others)]
    leaves = [x.detach().requires_grad_() for x in (images, *others)]
    upstream = torch.randn_like(theirs(*leaves))
    our_upstream = bt.constant(upstream.movedim(1, -1).contiguous().numpy())

    def our_step() -> object:
        with bt.GradientTape() as tape:
            tape.watch(inputs)
            y = ours(*inputs)
        return tape.gradient(y, inputs, output_gradients=our_upstream)

    race(name, our_step, lambda: torch.autograd.grad(theirs(*leaves), leaves, upstream))


def _race_grid_sample(channels: int, side: int, mode: str) -> None:
    images = torch.randn(4, channels, side, side)
    turn = torch.tensor([[0.9, -0.3, 0], [0.3, 0.9, 0]]).expand(4, 2, 3)
    _race_gradients(
        f"grid_sample {mode}, {channels} channels, {side} by {side}",
        lambda x, grid: bt.image.grid_sample(x, grid, mode),
        lambda x, grid: functional.grid_sample(x, grid, mode, align_corners=False),
        images,
        functional.affine_grid(turn, list(images.shape), align_corners=False),
    )


def _race_resize(old: int, new: int, antialias: bool) -> None:
    _race_gradients(
        f"bicubic resize from {old} to {new}, antialias {antialias}",
        lambda x: bt.image.resize(x, (new, new), "pytorch_bicubic", antialias=antialias),
        lambda x: functional.interpolate(x, new, mode="bicubic", antialias=antialias),
        torch.randn(4, 3, old, old),
    )


if __name__ == "__main__":
    for kind in ("bilinear", "bicubic"):
        _race_grid_sample(3, 128, kind)
        _race_grid_sample(64, 32, kind)
    _race_resize(64, 128, antialias=False)
    _race_resize(256, 96, antialias=True)
