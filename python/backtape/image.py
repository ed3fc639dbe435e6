"""Resampling of images, whose axes are [batch, height, width, channels].

A transform is a row `a0 a1 a2 b0 b1 b2 c0 c1`. With it, output pixel (x, y) reads the input at
((a0 x + a1 y + a2) / k, (b0 x + b1 y + b2) / k), where k = c0 x + c1 y + 1.
"""

from __future__ import annotations

from collections.abc import Callable

from backtape import _dtypes, errors, raw_ops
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


def _as_list(
    name: str, value: TensorLike, item: tuple[int, ...], dtype: DType | None = None
) -> Tensor:
    """One floating item of shape `item`, or a list of them, as a list."""
    x = convert_to_tensor(value, dtype_hint=dtype)
    if x.dtype not in _FLOATS:
        x = convert_to_tensor(value, dtype_hint=_dtypes.float32)
    if x.dtype in _FLOATS and x.shape == item:
        return raw_ops.ExpandDims(x, 0)
    if x.dtype in _FLOATS and x.ndim > 0 and x.shape[1:] == item:
        return x
    raise errors.InvalidArgumentError(
        f"`{name}` ({x.dtype.name}{list(x.shape)}) must be floating and have shape {list(item)}, "
        "with or without a batch axis before that"
    )


def _about_centre(linear: tuple[Tensor, Tensor, Tensor, Tensor], height: int, width: int) -> Tensor:
    """The transforms that keep the centre in place, from a0, a1, b0 and b1."""
    if height < 1 or width < 1:
        raise errors.InvalidArgumentError(
            f"`height` is {height} and `width` is {width}, but both must be positive"
        )
    xx, xy, yx, yy = linear
    x, y, zero = (width - 1) / 2, (height - 1) / 2, raw_ops.ZerosLike(xx)
    return raw_ops.Pack(
        [xx, xy, x - (xx * x + xy * y), yx, yy, y - (yx * x + yy * y), zero, zero], 1
    )


def _matrices(rows: Tensor) -> Tensor:
    return raw_ops.Reshape(raw_ops.PadV2(rows, 1, [0, 0, 0, 1]), [rows.shape[0], 3, 3])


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
    radians = _as_list("angles", angles, ())
    cos, sin = raw_ops.Cos(radians), raw_ops.Sin(radians)
    return _about_centre((cos, -sin, sin, cos), height, width)


def shift_transforms(shifts: TensorLike) -> Tensor:
    """Move images right and down, by one pair (x, y) of pixels or several."""
    back = -_as_list("shifts", shifts, (2,))
    x, y = back[:, 0], back[:, 1]
    zero, one = raw_ops.ZerosLike(x), raw_ops.OnesLike(x)
    return raw_ops.Pack([one, zero, x, zero, one, y, zero, zero], 1)


def scaling_transforms(factors: TensorLike, height: int, width: int) -> Tensor:
    """Magnify images of this size about their centre, by one pair (x, y) or several."""
    step = raw_ops.Reciprocal(_as_list("factors", factors, (2,)))
    x, y = step[:, 0], step[:, 1]
    zero = raw_ops.ZerosLike(x)
    return _about_centre((x, zero, zero, y), height, width)


def compose_transforms(first: TensorLike, second: TensorLike) -> Tensor:
    """Do to images what `first` and then `second` would. One row goes with any number of them."""
    a = _as_list("first", first, (8,))
    b = _as_list("second", second, (8,), a.dtype)
    if a.dtype is not b.dtype or (a.shape[0] != b.shape[0] and 1 not in (a.shape[0], b.shape[0])):
        raise errors.InvalidArgumentError(
            f"`first` ({a.dtype.name}{list(a.shape)}) and `second` ({b.dtype.name}{list(b.shape)}) "
            "must have the same dtype, and as many rows unless either has one"
        )
    # Not a matrix product op, which a GPU may be allowed to round to a thousandth.
    product = raw_ops.Sum(_matrices(a)[..., None] * _matrices(b)[:, None], [2])
    rows = raw_ops.Reshape(product, [product.shape[0], 9])
    return rows[:, :8] / rows[:, 8:]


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
