"""Resampling of images, whose axes are [batch, height, width, channels].

`resize` and `grid_sample` also take signals and volumes, with one or three spatial axes.

A transform is a row `a0 a1 a2 b0 b1 b2 c0 c1`. With it, output pixel (x, y) reads the input at
((a0 x + a1 y + a2) / k, (b0 x + b1 y + b2) / k), where k = c0 x + c1 y + 1.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from backtape import _dtypes, _native, errors, raw_ops
from backtape._convert import convert_like, convert_to_tensor, to_ints
from backtape._dtypes import DType
from backtape._tensor import IntsLike, Tensor, TensorLike

__all__ = [
    "compose_transforms",
    "grid_sample",
    "resize",
    "rotation_transforms",
    "scaling_transforms",
    "shift_transforms",
    "transform",
]

_FLOATS = (_dtypes.float32, _dtypes.float64)

_Meaning = TypeVar("_Meaning")

# The op's method and alignment.
_RESIZE_METHODS = {
    "nearest": ("NEAREST", "EDGES"),
    "bilinear": ("LINEAR", "EDGES"),
    "bicubic": ("CUBIC", "EDGES"),
    "pytorch_nearest": ("NEAREST", "FIRST"),
    "pytorch_bicubic": ("PYTORCH_CUBIC", "EDGES"),
}
_GRID_MODES = {"nearest": "NEAREST", "bilinear": "LINEAR", "bicubic": "CUBIC"}
_GRID_PADDINGS = {"zeros": "ZEROS", "border": "BORDER", "reflection": "REFLECTION"}


def _meaning(argument: str, name: str, meanings: Mapping[str, _Meaning]) -> _Meaning:
    if not isinstance(name, str) or name.lower() not in meanings:
        raise errors.InvalidArgumentError(f"`{argument}` is {name!r}, not one of {list(meanings)}")
    return meanings[name.lower()]


def _per_batch(
    images: TensorLike, function: Callable[[Tensor], Tensor], spatial_axes: int = 2
) -> Tensor:
    """Applies a function of a batch to a batch or to one image."""
    images = convert_to_tensor(images)
    if images.ndim != spatial_axes + 1:
        return function(images)
    return raw_ops.Squeeze(function(raw_ops.ExpandDims(images, 0)), [0])


def _floating(value: TensorLike, dtype: DType | None = None) -> Tensor:
    """A tensor in which plain integers have become floats."""
    x = convert_to_tensor(value, dtype_hint=dtype)
    return x if x.dtype in _FLOATS else convert_to_tensor(value, dtype_hint=_dtypes.float32)


def transform(
    images: TensorLike,
    transforms: TensorLike,
    output_shape: IntsLike | None = None,
    *,
    interpolation: str = "bilinear",
    fill_mode: str = "constant",
    fill_value: TensorLike = 0.0,
) -> Tensor:
    """Reads `images` where `transforms` sends each pixel of the output.

    It has gradients for `images`, `transforms` and `fill_value`.

    Args:
        images: a batch of floating images, or one.
        transforms: one for all images, or one for each.
        output_shape: a height and a width; by default those of `images`.
        interpolation: "nearest" or "bilinear".
        fill_mode: "constant", "nearest", "reflect" or "wrap", which is not periodic.
        fill_value: a scalar, for "constant" and for coordinates that are not finite.
    """

    def apply(batch: Tensor) -> Tensor:
        rows = convert_like(transforms, batch)
        return raw_ops.ImageProjectiveTransformV3(
            batch,
            raw_ops.ExpandDims(rows, 0) if rows.ndim == 1 else rows,
            fill_value,
            batch.shape[1:3] if output_shape is None else output_shape,
            interpolation.upper(),
            fill_mode.upper(),
        )

    return _per_batch(images, apply)


def rotation_transforms(angles: TensorLike, height: int, width: int) -> Tensor:
    """Turn images of this size anticlockwise about their centre, by one angle or several."""
    return _native.rotation_transforms(_floating(angles), height, width)


def shift_transforms(shifts: TensorLike) -> Tensor:
    """Move images right and down, by one pair (x, y) of pixels or several."""
    return _native.shift_transforms(_floating(shifts))


def scaling_transforms(factors: TensorLike, height: int, width: int) -> Tensor:
    """Magnify images of this size about their centre, by one pair (x, y) or several."""
    return _native.scaling_transforms(_floating(factors), height, width)


def compose_transforms(first: TensorLike, second: TensorLike) -> Tensor:
    """Do to images what `first` and then `second` would. One row goes with any number of them."""
    rows = _floating(first)
    return _native.compose_transforms(rows, _floating(second, rows.dtype))


def resize(
    images: TensorLike,
    size: IntsLike,
    method: str = "bilinear",
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    *,
    align_corners: bool = False,
    scale_factors: Sequence[float] | None = None,
) -> Tensor:
    """Stretches a batch of images, or one, to a new size, so that the edges coincide.

    Args:
        images: [batch, ..., channels], with a spatial axis for each entry of `size`. The batch may
            be left out. Integers become float32, except with the two nearest methods.
        size: a height and a width; or one size for signals, or three for volumes.
        method: "nearest", "bilinear" or "bicubic", which are TensorFlow's; or "pytorch_nearest" or
            "pytorch_bicubic", which give what PyTorch's modes "nearest" and "bicubic" do.
        preserve_aspect_ratio: whether to take the largest size of the images' proportions that
            fits in `size`.
        antialias: whether to widen the filter along each axis that shrinks, so that every pixel
            counts. The nearest methods have no filter.
        align_corners: whether the centres of the corner pixels coincide, instead of the edges.
        scale_factors: for each spatial axis, how many new pixels an old one spans, as PyTorch's
            `scale_factor` says. By default it is the ratio of the sizes.
    """
    name, alignment = _meaning("method", method, _RESIZE_METHODS)
    sizes = to_ints(size)
    # A bare number is more likely meant for both sides of an image than for a signal.
    is_list = isinstance(size, Sequence) or getattr(size, "ndim", 0) > 0
    if not is_list or not 1 <= len(sizes) <= 3:
        raise errors.InvalidArgumentError(
            f"`size` is {size}, but must be a list of one to three sizes"
        )
    scales = [] if scale_factors is None else [float(factor) for factor in scale_factors]
    if scale_factors is not None and (len(scales) != len(sizes) or 0 in scales):
        raise errors.InvalidArgumentError(
            f"`scale_factors` is {scales}, but must have a positive number for each entry of `size`"
        )
    depth_scale, height_scale, width_scale = [0.0] * (3 - len(scales)) + scales

    def apply(batch: Tensor) -> Tensor:
        if name != "NEAREST" and batch.dtype.dtype.kind in "iu":
            batch = raw_ops.Cast(batch, _dtypes.float32)
        return raw_ops.ResizeImages(
            batch,
            _fitted(batch.shape[1:-1], sizes) if preserve_aspect_ratio else sizes,
            name,
            "CORNERS" if align_corners else alignment,
            antialias,
            depth_scale,
            height_scale,
            width_scale,
        )

    return _per_batch(images, apply, len(sizes))


def _fitted(sides: Sequence[int], bounds: list[int]) -> list[int]:
    """The largest multiple of `sides` within `bounds`. The op reports those that are wrong."""
    if len(sides) != len(bounds) or min(*sides, *bounds) < 1:
        return bounds
    scale = min(bound / side for side, bound in zip(sides, bounds, strict=True))
    return [max(round(side * scale), 1) for side in sides]


def grid_sample(
    images: TensorLike,
    grid: TensorLike,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = False,
) -> Tensor:
    """Reads each image at its own points, and gives [batch, ..., channels].

    It has gradients for `images` and `grid`. A point with a NaN reads 0, and so does one with an
    infinity unless the padding is "border".

    Args:
        images: a floating batch, [batch, ..., channels], with one to three spatial axes.
        grid: [batch, ..., coordinates], in the dtype of `images`. A point is (x), (x, y) or
            (x, y, z), where x goes along the last spatial axis, and -1 to 1 spans the image.
        mode: "nearest", "bilinear" or "bicubic", for any number of spatial axes.
        padding_mode: what lies outside an image: "zeros", "border" or "reflection".
        align_corners: whether -1 and 1 are the centres of the outermost pixels, and not the edges.
    """
    images = convert_to_tensor(images)
    return raw_ops.GridSample(
        images,
        convert_like(grid, images),
        _meaning("mode", mode, _GRID_MODES),
        _meaning("padding_mode", padding_mode, _GRID_PADDINGS),
        align_corners,
    )
