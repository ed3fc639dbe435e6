"""Grid sampling and resizing, against PyTorch's. The recipes are those of docs/images.md."""

import itertools
import math

import pytest
import torch
from samples import channels_first, compare, compare_call
from torch.nn import functional

import backtape as bt

MODES = ["bilinear", "nearest", "bicubic"]
PADDINGS = ["zeros", "border", "reflection"]
METHODS = {
    "nearest": "pytorch_nearest",
    "nearest-exact": "nearest",
    "linear": "bilinear",
    "bilinear": "bilinear",
    "trilinear": "bilinear",
    "bicubic": "pytorch_bicubic",
}


def grid_sample(x, grid, *options, **named):
    return channels_first(lambda x: bt.image.grid_sample(x, grid, *options, **named), x)


def interpolate(
    x,
    size=None,
    scale_factor=None,
    mode="nearest",
    align_corners=None,
    recompute_scale_factor=None,
    antialias=False,
):
    sides = x.shape[2:]
    factors = [scale_factor] * len(sides) if isinstance(scale_factor, float) else scale_factor
    if size is None:
        size = [math.floor(side * factor) for side, factor in zip(sides, factors, strict=True)]
    if mode == "area":
        return channels_first(lambda x: bt.nn.adaptive_avg_pool(x, size), x)
    if recompute_scale_factor or align_corners:
        factors = None
    if align_corners and antialias:
        # PyTorch takes the scale of aligned corners here, but lines up the first edges.
        factors = [(new - 1) / (old - 1) for old, new in zip(sides, size, strict=True)]
        align_corners = False
    options = {"antialias": antialias, "align_corners": bool(align_corners)}
    return channels_first(
        lambda x: bt.image.resize(x, size, METHODS[mode], scale_factors=factors, **options), x
    )


def test_grid_sample():
    compare("nn.functional.grid_sample", grid_sample)


def test_grid_sampler():
    def ours(x, grid, mode, padding, align_corners):
        return grid_sample(x, grid, MODES[mode], PADDINGS[padding], align_corners)

    compare("grid_sampler_2d", ours)
    # Among a million float32 coordinates, one is within a rounding of a pixel's centre, where the
    # slope jumps. PyTorch rounds as it reflects and we do not, so the two may take different sides.
    compare("grid_sampler_3d", ours, dtypes=[torch.float64])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_grid_sample_at_centres_ties_and_edges(dtype):
    line = torch.arange(-13, 14, dtype=dtype) / 4
    grid = torch.cartesian_prod(line, line).reshape(1, 27, 27, 2).requires_grad_()
    for mode, padding, align_corners in itertools.product(MODES, PADDINGS, [False, True]):
        sides = (5, 9) if align_corners else (4, 8)
        x = torch.randn(1, 2, *sides, dtype=dtype, requires_grad=True)
        options = (mode, padding, align_corners)
        compare_call(functional.grid_sample, grid_sample, (x, grid, *options), what=str(options))


@pytest.mark.parametrize("mode", [*METHODS, "area"])
def test_interpolate(mode):
    compare("nn.functional.interpolate", interpolate, variant=mode)


def test_upsample():
    compare("nn.functional.upsample_nearest", interpolate)
    compare(
        "nn.functional.upsample_bilinear",
        lambda x, **sizes: interpolate(x, mode="bilinear", align_corners=True, **sizes),
    )


def test_antialiased_bilinear():
    def ours(x, output_size, align_corners, scale_factors=None, scales_h=None, scales_w=None):
        factors = scale_factors if scales_h is None else [scales_h, scales_w]
        return interpolate(x, output_size, factors, "bilinear", align_corners, antialias=True)

    compare("_upsample_bilinear2d_aa", ours)


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_antialias_and_corners(mode):
    sizes = [{"size": (5, 7)}, {"size": (40, 9)}, {"scale_factor": (0.3, 1.7)}]
    for dtype, size, align_corners, antialias in itertools.product(
        [torch.float32, torch.float64], sizes, [False, True], [False, True]
    ):
        x = torch.randn(2, 3, 23, 18, dtype=dtype, requires_grad=True)
        options = {"mode": mode, "align_corners": align_corners, "antialias": antialias, **size}
        compare_call(functional.interpolate, interpolate, (x,), options, str(options))
