"""Convolution and its transpose. `_windows` says what forms the arguments take."""

from __future__ import annotations

from collections.abc import Sequence

from backtape import raw_ops
from backtape._tensor import Tensor, TensorLike
from backtape._windows import Padding, Steps, place, with_rank

__all__ = [
    "conv1d",
    "conv1d_transpose",
    "conv2d",
    "conv2d_transpose",
    "conv3d",
    "conv3d_transpose",
    "conv_transpose",
    "convolution",
    "depthwise_conv2d",
]


def conv1d(
    input: TensorLike,
    filters: TensorLike,
    stride: Steps,
    padding: Padding,
    data_format: str = "NWC",
    dilations: Steps | None = None,
    *,
    filter_format: str = "TAPS_FIRST",
) -> Tensor:
    """Like `conv2d` for NWC signals. `filters` is [width, inputs, outputs]."""
    placement = place(1, stride, padding, data_format, dilations)
    return raw_ops.Conv1D(input, filters, filter_format=filter_format, **placement)


def conv2d(
    input: TensorLike,
    filters: TensorLike,
    strides: Steps,
    padding: Padding,
    data_format: str = "NHWC",
    dilations: Steps | None = None,
    *,
    filter_format: str = "TAPS_FIRST",
) -> Tensor:
    """Slides `filters`, [height, width, input channels, output channels], over NHWC images.

    Images with n times the filters' input channels are convolved in n groups. `strides` and
    `dilations` are a number or [height, width]. `padding` is "SAME", "VALID" or
    [[0, 0], [top, bottom], [left, right], [0, 0]]. If `filter_format` is "OUTPUTS_FIRST", `filters`
    is [output channels, input channels, height, width], as in PyTorch.
    """
    placement = place(2, strides, padding, data_format, dilations)
    return raw_ops.Conv2D(input, filters, filter_format=filter_format, **placement)


def conv3d(
    input: TensorLike,
    filters: TensorLike,
    strides: Steps,
    padding: Padding,
    data_format: str = "NDHWC",
    dilations: Steps | None = None,
    *,
    filter_format: str = "TAPS_FIRST",
) -> Tensor:
    """Like `conv2d` for NDHWC volumes. `filters` is [depth, height, width, inputs, outputs]."""
    placement = place(3, strides, padding, data_format, dilations)
    return raw_ops.Conv3D(input, filters, filter_format=filter_format, **placement)


def convolution(
    input: TensorLike,
    filters: TensorLike,
    strides: Steps | None = None,
    padding: Padding = "VALID",
    data_format: str | None = None,
    dilations: Steps | None = None,
    *,
    filter_format: str = "TAPS_FIRST",
) -> Tensor:
    """`conv1d`, `conv2d` or `conv3d`, by the rank of `input`."""
    input, rank = with_rank(input)
    op = (raw_ops.Conv1D, raw_ops.Conv2D, raw_ops.Conv3D)[rank - 1]
    placement = place(rank, strides, padding, data_format, dilations)
    return op(input, filters, filter_format=filter_format, **placement)


def conv1d_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: Sequence[int],
    strides: Steps,
    padding: Padding = "SAME",
    data_format: str = "NWC",
    dilations: Steps | None = None,
    *,
    filter_format: str = "TAPS_FIRST",
) -> Tensor:
    """Like `conv2d_transpose` for NWC signals."""
    placement = place(1, strides, padding, data_format, dilations)
    return raw_ops.Conv1DBackpropInput(
        filters, input, output_shape, filter_format=filter_format, **placement
    )


def conv2d_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: Sequence[int],
    strides: Steps,
    padding: Padding = "SAME",
    data_format: str = "NHWC",
    dilations: Steps | None = None,
    *,
    filter_format: str = "TAPS_FIRST",
) -> Tensor:
    """The transpose of the `conv2d` that takes images of `output_shape` to those like `input`.

    So `filters` is [height, width, output channels / groups, input channels], or with
    "OUTPUTS_FIRST" [input channels, output channels / groups, height, width], as in PyTorch.
    """
    placement = place(2, strides, padding, data_format, dilations)
    return raw_ops.Conv2DBackpropInput(
        filters, input, output_shape, filter_format=filter_format, **placement
    )


def conv3d_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: Sequence[int],
    strides: Steps,
    padding: Padding = "SAME",
    data_format: str = "NDHWC",
    dilations: Steps | None = None,
    *,
    filter_format: str = "TAPS_FIRST",
) -> Tensor:
    """Like `conv2d_transpose` for NDHWC volumes."""
    placement = place(3, strides, padding, data_format, dilations)
    return raw_ops.Conv3DBackpropInput(
        filters, input, output_shape, filter_format=filter_format, **placement
    )


def conv_transpose(
    input: TensorLike,
    filters: TensorLike,
    output_shape: Sequence[int],
    strides: Steps,
    padding: Padding = "SAME",
    data_format: str | None = None,
    dilations: Steps | None = None,
    *,
    filter_format: str = "TAPS_FIRST",
) -> Tensor:
    """`conv1d_transpose`, `conv2d_transpose` or `conv3d_transpose`, by the rank of `input`."""
    input, rank = with_rank(input)
    ops = (raw_ops.Conv1DBackpropInput, raw_ops.Conv2DBackpropInput, raw_ops.Conv3DBackpropInput)
    placement = place(rank, strides, padding, data_format, dilations)
    return ops[rank - 1](filters, input, output_shape, filter_format=filter_format, **placement)


def depthwise_conv2d(
    input: TensorLike,
    filter: TensorLike,
    strides: Steps,
    padding: Padding,
    data_format: str | None = None,
    dilations: Steps | None = None,
) -> Tensor:
    """Like `conv2d` for each channel alone. `filter` is [height, width, channels, multiplier]."""
    placement = place(2, strides, padding, data_format, dilations)
    return raw_ops.DepthwiseConv2dNative(input, filter, **placement)
