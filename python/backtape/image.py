"""Resampling of images, whose axes are [batch, height, width, channels].

A transform is a row `a0 a1 a2 b0 b1 b2 c0 c1`. With it, output pixel (x, y) reads the input at
((a0 x + a1 y + a2) / k, (b0 x + b1 y + b2) / k), where k = c0 x + c1 y + 1.
"""

from __future__ import annotations

from collections.abc import Callable

from backtape import _dtypes, _native, errors, raw_ops
from backtape._convert import convert_like, convert_to_tensor
from backtape._dtypes import DType
from backtape._tensor import IntsLike, Tensor, TensorLike

__all__ = [
    "compose_transforms",
    "resize",
    "rotation_transforms",
    "scaling_transforms",
    "shift_transforms",
    "transform",
]

_FLOATS = (_dtypes.float32, _dtypes.float64)


def _per_batch(images: TensorLike, function: Callable[[Tensor], Tensor]) -> Tensor:
    """Applies a function of a batch to a batch or to one image."""
    images = convert_to_tensor(images)
    if images.ndim != 3:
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


def resize(images: TensorLike, size: IntsLike, method: str = "bilinear") -> Tensor:
    """Stretches a batch of images, or one, to a height and a width, so that the edges coincide.

    `method` is "nearest", or "bilinear", which makes float32 of integers.
    """
    method = method.lower()
    if method not in ("bilinear", "nearest"):
        raise errors.InvalidArgumentError(f"`method` is {method!r}, not 'bilinear' or 'nearest'")

    def apply(batch: Tensor) -> Tensor:
        if method == "nearest":
            return raw_ops.ResizeNearestNeighbor(batch, size, half_pixel_centers=True)
        if batch.dtype.dtype.kind in "iu":
            batch = raw_ops.Cast(batch, _dtypes.float32)
        return raw_ops.ResizeBilinear(batch, size, half_pixel_centers=True)

    return _per_batch(images, apply)
