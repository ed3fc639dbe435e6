"""Pooling. `_windows` says what forms the arguments take."""

from __future__ import annotations

from collections.abc import Sequence

from backtape import errors, raw_ops
from backtape._tensor import Tensor, TensorLike
from backtape._windows import Padding, Steps, as_list, per_axis, place, with_rank

__all__ = [
    "adaptive_avg_pool",
    "adaptive_max_pool",
    "avg_pool",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "max_pool",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "pool",
]


def _window(rank: int, ksize: Steps) -> list[int]:
    """`ksize` for a pooling op, which takes its rank from that."""
    sizes = per_axis(ksize, rank)
    if len(sizes) != rank + 2:
        raise errors.InvalidArgumentError(
            f"`ksize` is {ksize!r}, but must be a number, or have one for each of {rank} axes"
        )
    return sizes


def _output_size(input: TensorLike, size: int | Sequence[int | None]) -> tuple[Tensor, list[int]]:
    """The arguments of an adaptive pooling op."""
    input, rank = with_rank(input)
    sizes = as_list(size, rank)
    if len(sizes) != rank:
        raise errors.InvalidArgumentError(
            f"`output_size` is {size!r}, but `input` of shape {input.shape} has {rank} spatial axes"
        )
    return input, [input.shape[1 + i] if n is None else n for i, n in enumerate(sizes)]


def max_pool1d(
    input: TensorLike,
    ksize: Steps,
    strides: Steps,
    padding: Padding,
    data_format: str = "NWC",
    *,
    dilations: Steps | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """Like `max_pool2d` for NWC signals."""
    placement = place(1, strides, padding, data_format, dilations)
    return raw_ops.MaxPool(input, _window(1, ksize), ceil_mode=ceil_mode, **placement)


def max_pool2d(
    input: TensorLike,
    ksize: Steps,
    strides: Steps,
    padding: Padding,
    data_format: str = "NHWC",
    *,
    dilations: Steps | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """The greatest element of each window of `ksize`, placed as in `conv2d`. NaN wins.

    `ceil_mode` rounds the number of windows up, which keeps a last one that overhangs the padding,
    unless it would start beyond the input.
    """
    placement = place(2, strides, padding, data_format, dilations)
    return raw_ops.MaxPool(input, _window(2, ksize), ceil_mode=ceil_mode, **placement)


def max_pool3d(
    input: TensorLike,
    ksize: Steps,
    strides: Steps,
    padding: Padding,
    data_format: str = "NDHWC",
    *,
    dilations: Steps | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """Like `max_pool2d` for NDHWC volumes."""
    placement = place(3, strides, padding, data_format, dilations)
    return raw_ops.MaxPool(input, _window(3, ksize), ceil_mode=ceil_mode, **placement)


def max_pool(
    input: TensorLike,
    ksize: Steps,
    strides: Steps,
    padding: Padding,
    data_format: str | None = None,
    *,
    dilations: Steps | None = None,
    ceil_mode: bool = False,
) -> Tensor:
    """`max_pool1d`, `max_pool2d` or `max_pool3d`, by the rank of `input`."""
    input, rank = with_rank(input)
    placement = place(rank, strides, padding, data_format, dilations)
    return raw_ops.MaxPool(input, _window(rank, ksize), ceil_mode=ceil_mode, **placement)


def avg_pool1d(
    input: TensorLike,
    ksize: Steps,
    strides: Steps,
    padding: Padding,
    data_format: str = "NWC",
    *,
    dilations: Steps | None = None,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
) -> Tensor:
    """Like `avg_pool2d` for NWC signals."""
    placement = place(1, strides, padding, data_format, dilations)
    placement.update(ceil_mode=ceil_mode, count_include_pad=count_include_pad)
    return raw_ops.AvgPool(input, _window(1, ksize), **placement)


def avg_pool2d(
    input: TensorLike,
    ksize: Steps,
    strides: Steps,
    padding: Padding,
    data_format: str = "NHWC",
    *,
    dilations: Steps | None = None,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
) -> Tensor:
    """The mean of each window of `ksize`, placed as in `max_pool2d`.

    With `count_include_pad` the padding counts as zeros. What overhangs it never counts.
    """
    placement = place(2, strides, padding, data_format, dilations)
    placement.update(ceil_mode=ceil_mode, count_include_pad=count_include_pad)
    return raw_ops.AvgPool(input, _window(2, ksize), **placement)


def avg_pool3d(
    input: TensorLike,
    ksize: Steps,
    strides: Steps,
    padding: Padding,
    data_format: str = "NDHWC",
    *,
    dilations: Steps | None = None,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
) -> Tensor:
    """Like `avg_pool2d` for NDHWC volumes."""
    placement = place(3, strides, padding, data_format, dilations)
    placement.update(ceil_mode=ceil_mode, count_include_pad=count_include_pad)
    return raw_ops.AvgPool(input, _window(3, ksize), **placement)


def avg_pool(
    input: TensorLike,
    ksize: Steps,
    strides: Steps,
    padding: Padding,
    data_format: str | None = None,
    *,
    dilations: Steps | None = None,
    ceil_mode: bool = False,
    count_include_pad: bool = False,
) -> Tensor:
    """`avg_pool1d`, `avg_pool2d` or `avg_pool3d`, by the rank of `input`."""
    input, rank = with_rank(input)
    placement = place(rank, strides, padding, data_format, dilations)
    placement.update(ceil_mode=ceil_mode, count_include_pad=count_include_pad)
    return raw_ops.AvgPool(input, _window(rank, ksize), **placement)


def pool(
    input: TensorLike,
    window_shape: Steps,
    pooling_type: str,
    strides: Steps | None = None,
    padding: Padding = "VALID",
    data_format: str | None = None,
    dilations: Steps | None = None,
) -> Tensor:
    """`max_pool` or `avg_pool`, as `pooling_type` is "MAX" or "AVG". Strides are 1 by default."""
    if pooling_type not in ("MAX", "AVG"):
        raise errors.InvalidArgumentError(
            f"`pooling_type` is {pooling_type!r}, but must be MAX or AVG"
        )
    function = max_pool if pooling_type == "MAX" else avg_pool
    strides = 1 if strides is None else strides
    return function(input, window_shape, strides, padding, data_format, dilations=dilations)


def adaptive_max_pool(input: TensorLike, output_size: int | Sequence[int | None]) -> Tensor:
    """Like `adaptive_avg_pool`, with the greatest element of each window. NaN wins."""
    return raw_ops.AdaptiveMaxPool(*_output_size(input, output_size))


def adaptive_avg_pool(input: TensorLike, output_size: int | Sequence[int | None]) -> Tensor:
    """Averages one, two or three spatial axes down, or up, to `output_size`. None keeps a size.

    Where n inputs give m outputs, output i is the mean of those from floor(i * n / m) up to
    ceil((i + 1) * n / m).
    """
    return raw_ops.AdaptiveAvgPool(*_output_size(input, output_size))
