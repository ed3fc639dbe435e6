"""Convolution and pooling of images, which are [batch, height, width, channels].

A window's size, its strides and its dilations are each a number, [height, width] or
[1, height, width, 1]. `padding` is "SAME", "VALID" or
[[0, 0], [top, bottom], [left, right], [0, 0]].
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from backtape import errors, raw_ops
from backtape._tensor import Tensor, TensorLike

__all__ = ["avg_pool2d", "conv2d", "conv2d_transpose", "depthwise_conv2d", "max_pool2d"]

Steps = int | Sequence[int]
Padding = str | Sequence[Sequence[int]]


def _per_axis(steps: Steps | None) -> list[int]:
    """One number for each of the images' axes. The op refuses any other length."""
    if steps is None:
        return [1, 1, 1, 1]
    values: Any = steps
    try:
        listed = list(values)
    except TypeError:
        listed = [values]
    if len(listed) in (1, 2):
        return [1, listed[0], listed[-1], 1]
    return listed


def _placement(strides: Steps, padding: Padding, data_format: str | None) -> dict[str, Any]:
    """The arguments that all these ops share."""
    arguments = {"strides": _per_axis(strides), "data_format": data_format or "NHWC"}
    if isinstance(padding, str):
        return {**arguments, "padding": padding}
    try:
        amounts = [amount for before, after in padding for amount in (before, after)]
    except (TypeError, ValueError):
        raise errors.InvalidArgumentError(
            f'`padding` is {padding!r}, but must be "SAME", "VALID" or a pair for each axis'
        ) from None
    return {**arguments, "padding": "EXPLICIT", "explicit_paddings": amounts}


def conv2d(
    input: TensorLike,
    filters: TensorLike,
    strides: Steps,
    padding: Padding,
    data_format: str = "NHWC",
    dilations: Steps | None = None,
) -> Tensor:
    """Slides `filters`, [height, width, input channels, output channels], over NHWC images.

    Images with n times the filters' input channels are convolved in n groups. `strides` and
    `dilations` are a number or [height, width]. `padding` is "SAME", "VALID" or
    [[0, 0], [top, bottom], [left, right], [0, 0]].
    """
    placement = _placement(strides, padding, data_format)
    return raw_ops.Conv2D(input, filters, dilations=_per_axis(dilations), **placement)


def conv2d_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: Sequence[int],
    strides: Steps,
    padding: Padding = "SAME",
    data_format: str = "NHWC",
    dilations: Steps | None = None,
) -> Tensor:
    """The transpose of the `conv2d` that takes images of `output_shape` to those like `input`.

    So `filters` is [height, width, output channels, input channels].
    """
    placement = _placement(strides, padding, data_format)
    return raw_ops.Conv2DBackpropInput(
        filters, input, output_shape, dilations=_per_axis(dilations), **placement
    )


def depthwise_conv2d(
    input: TensorLike,
    filter: TensorLike,
    strides: Steps,
    padding: Padding,
    data_format: str | None = None,
    dilations: Steps | None = None,
) -> Tensor:
    """Like `conv2d` for each channel alone. `filter` is [height, width, channels, multiplier]."""
    placement = _placement(strides, padding, data_format)
    return raw_ops.DepthwiseConv2dNative(input, filter, dilations=_per_axis(dilations), **placement)


def max_pool2d(
    input: TensorLike, ksize: Steps, strides: Steps, padding: Padding, data_format: str = "NHWC"
) -> Tensor:
    """The greatest element of each window of `ksize`, placed as in `conv2d`. NaN wins."""
    return raw_ops.MaxPool(input, _per_axis(ksize), **_placement(strides, padding, data_format))


def avg_pool2d(
    input: TensorLike, ksize: Steps, strides: Steps, padding: Padding, data_format: str = "NHWC"
) -> Tensor:
    """The mean of each window of `ksize`, placed as in `conv2d`. Padding is not counted."""
    return raw_ops.AvgPool(input, _per_axis(ksize), **_placement(strides, padding, data_format))
