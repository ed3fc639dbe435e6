"""Times group and RMS normalisation with their gradients, beside PyTorch's."""

from collections.abc import Callable

import numpy as np
import torch
from race import race
from torch.nn import functional

import backtape as bt

RANDOM = np.random.default_rng(0)


def _our_step(function: Callable[..., bt.Tensor], arrays: list[np.ndarray]) -> Callable[[], object]:
    """The last of `arrays` is the upstream gradient."""
    *inputs, upstream = (bt.constant(array) for array in arrays)

    def step() -> object:
        with bt.GradientTape() as tape:
            tape.watch(inputs)
            y = function(*inputs)
        return tape.gradient(y, inputs, output_gradients=upstream)

    return step


def _their_step(
    function: Callable[..., torch.Tensor], tensors: list[torch.Tensor]
) -> Callable[[], object]:
    *inputs, upstream = tensors
    inputs = [x.detach().requires_grad_() for x in inputs]
    return lambda: torch.autograd.grad(function(*inputs), inputs, upstream)


def _draw(*shapes: tuple[int, ...]) -> list[np.ndarray]:
    return [RANDOM.standard_normal(shape, np.float32) for shape in shapes]


def _race_group_norm(shape: tuple[int, ...], groups: int) -> None:
    arrays = _draw(shape, shape[-1:], shape[-1:], shape)
    ours = _our_step(lambda x, a, b: bt.nn.group_norm(x, groups, a, b), arrays)
    for layout in (torch.channels_last, torch.contiguous_format):
        tensors = [torch.from_numpy(array) for array in arrays]
        for i in (0, 3):
            tensors[i] = tensors[i].permute(0, 3, 1, 2).contiguous(memory_format=layout)
        theirs = _their_step(lambda x, a, b: functional.group_norm(x, groups, a, b), tensors)
        race(f"GroupNorm {shape}, {groups} groups, {layout}", ours, theirs)


def _race_rms_norm(shape: tuple[int, ...]) -> None:
    arrays = _draw(shape, shape[-1:], shape)
    tensors = [torch.from_numpy(array) for array in arrays]
    theirs = _their_step(lambda x, a: functional.rms_norm(x, a.shape, a, 1e-6), tensors)
    race(f"RMSNorm {shape}", _our_step(bt.nn.rms_norm, arrays), theirs)


if __name__ == "__main__":
    for count in (32, 8, 64):
        _race_group_norm((8, 64, 64, 64), count)
    _race_group_norm((8, 8, 8, 1280), 32)
    _race_group_norm((8, 128, 128, 3), 3)
    _race_rms_norm((2048, 576))
