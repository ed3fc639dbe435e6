"""Convolutions and poolings against PyTorch's. Each twin is the recipe for PyTorch's function."""

import functools
import math

import numpy as np
import pytest
import torch
from samples import compare, compare_call

import backtape as bt

F = torch.nn.functional
each_rank = pytest.mark.parametrize("rank", [1, 2, 3])


def channels_first(twin):
    """Gives `twin` an input with a batch and the channels last, and turns its results back."""

    @functools.wraps(twin)
    def turned(rank, x, *args, **kwargs):
        has_batch = x.ndim == rank + 2
        x = bt.transpose(x if has_batch else x[None], [0, *range(2, rank + 2), 1])
        results = twin(rank, x, *args, **kwargs)
        results = results if isinstance(results, tuple) else (results,)
        results = [bt.transpose(y, [0, rank + 1, *range(1, rank + 1)]) for y in results]
        return results if has_batch else [y[0] for y in results]

    return turned


def per_axis(value, rank):
    return np.broadcast_to(value, rank).tolist()


def pairs(before, after):
    return [(0, 0), *zip(before, after, strict=True), (0, 0)]


def on_both_sides(padding, rank):
    if isinstance(padding, str):
        return padding.upper()
    return pairs(per_axis(padding, rank), per_axis(padding, rank))


@channels_first
def conv(rank, x, weight, bias=None, stride=1, padding=0, dilation=1, groups=1):
    assert x.shape[-1] == groups * weight.shape[1]
    function = getattr(bt.nn, f"conv{rank}d")
    padding = on_both_sides(padding, rank)
    y = function(x, weight, stride, padding, dilations=dilation, filter_format="OUTPUTS_FIRST")
    return y if bias is None else y + bias


@channels_first
def conv_transpose(
    rank, x, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1, dilation=1
):
    s, p, extra, d = (np.broadcast_to(v, rank) for v in (stride, padding, output_padding, dilation))
    # Output padding first cancels padding. No tap reaches the rest of it.
    after, zeros = np.maximum(p - extra, 0), np.maximum(extra - p, 0)
    sizes = (np.array(x.shape[1:-1]) - 1) * s + (np.array(weight.shape[2:]) - 1) * d + 1 - p - after
    y = getattr(bt.nn, f"conv{rank}d_transpose")(
        x,
        weight,
        [x.shape[0], *sizes.tolist(), weight.shape[1] * groups],
        stride,
        pairs(p.tolist(), after.tolist()),
        dilations=dilation,
        filter_format="OUTPUTS_FIRST",
    )
    y = bt.pad(y, pairs([0] * rank, zeros.tolist()))
    return y if bias is None else y + bias


def with_indices(pool, x):
    """`pool(x)`, and for each maximum its pixel's number within its example.

    The tangent of a maximum is that of its pixel.
    """
    wide = bt.cast(bt.stop_gradient(x), bt.float64)
    numbers = np.arange(math.prod(x.shape[1:-1]), dtype=np.float64).reshape(*x.shape[1:-1], 1)
    _, indices = bt.autodiff.jvp(pool, wide, bt.broadcast_to(numbers, x.shape))
    return pool(x), bt.cast(indices, bt.int64)


@channels_first
def max_pool(
    rank, x, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False, return_indices=False
):
    def pool(x):
        function = getattr(bt.nn, f"max_pool{rank}d")
        placement = (kernel_size, stride or kernel_size, on_both_sides(padding, rank))
        return function(x, *placement, dilations=dilation, ceil_mode=ceil_mode)

    return with_indices(pool, x) if return_indices else pool(x)


@channels_first
def avg_pool(
    rank,
    x,
    kernel_size,
    stride=None,
    padding=0,
    ceil_mode=False,
    count_include_pad=True,
    divisor_override=None,
):
    pool = getattr(bt.nn, f"avg_pool{rank}d")
    stride = stride or kernel_size
    options = {"ceil_mode": ceil_mode, "count_include_pad": count_include_pad}
    y = pool(x, kernel_size, stride, on_both_sides(padding, rank), **options)
    if divisor_override is None:
        return y
    # With padding under all of each window, every divisor is the window's size.
    k, s, p = (np.broadcast_to(v, rank) for v in (kernel_size, stride, padding))
    after = np.maximum((np.array(y.shape[1:-1]) - 1) * s + k - p - x.shape[1:-1], 0)
    y = pool(x, kernel_size, stride, pairs(p.tolist(), after.tolist()), count_include_pad=True)
    return y * (math.prod(k.tolist()) / divisor_override)


@channels_first
def adaptive_avg_pool(_rank, x, output_size):
    return bt.nn.adaptive_avg_pool(x, output_size)


@channels_first
def adaptive_max_pool(_rank, x, output_size, return_indices=False):
    pool = functools.partial(bt.nn.adaptive_max_pool, output_size=output_size)
    return with_indices(pool, x) if return_indices else pool(x)


@each_rank
@pytest.mark.parametrize(
    "twin", [conv, conv_transpose, max_pool, avg_pool, adaptive_avg_pool, adaptive_max_pool]
)
def test_samples(twin, rank):
    compare(f"nn.functional.{twin.__name__}{rank}d", functools.partial(twin, rank))


@each_rank
def test_drawn_poolings(rank):
    """The samples have few of the ways in which a last window can meet the padding."""
    random = np.random.default_rng(rank)

    def draw(low, high):
        return tuple(random.integers(low, high, rank, endpoint=True).tolist())

    for _ in range(60):
        window, stride, dilation = draw(1, 4), draw(1, 5), draw(1, 2)
        padding = draw(0, np.array(window) // 2)
        x = torch.randn(2, 3, *draw(7, 12), dtype=torch.float64, requires_grad=True)
        ceil_mode, counted = (random.random(2) < 0.7).tolist()
        for twin, args in [
            (max_pool, (window, stride, padding, dilation, ceil_mode)),
            (avg_pool, (window, stride, padding, ceil_mode, counted)),
            (adaptive_avg_pool, (draw(1, 15),)),
            (adaptive_max_pool, (draw(1, 15),)),
        ]:
            name = f"{twin.__name__}{rank}d"
            what = f"{name} of {x.shape} with {args}"
            compare_call(getattr(F, name), functools.partial(twin, rank), (x, *args), what=what)
