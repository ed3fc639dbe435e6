"""The arguments that convolution and pooling share. The channels come last.

| Spatial axes | Shape                                   | `data_format` |
|--------------|-----------------------------------------|---------------|
| 1            | [batch, width, channels]                | "NWC"         |
| 2            | [batch, height, width, channels]        | "NHWC"        |
| 3            | [batch, depth, height, width, channels] | "NDHWC"       |

A window's size, its strides and its dilations are each a number, a number per spatial axis, or such
a list between two 1s. `padding` is "SAME", "VALID" or a pair for each axis, as in
[[0, 0], [top, bottom], [left, right], [0, 0]].
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from backtape import errors
from backtape._convert import convert_to_tensor
from backtape._tensor import Tensor, TensorLike

Steps = int | Sequence[int]
Padding = str | Sequence[Sequence[int]]

_DATA_FORMATS = {1: "NWC", 2: "NHWC", 3: "NDHWC"}


def with_rank(input: TensorLike) -> tuple[Tensor, int]:
    """`input` as a tensor, and the number of its spatial axes."""
    input = convert_to_tensor(input)
    if input.ndim - 2 not in _DATA_FORMATS:
        raise errors.InvalidArgumentError(
            f"`input` has shape {input.shape}, but must have one to three axes between its batch "
            "and its channels"
        )
    return input, input.ndim - 2


def as_list(values: Any, rank: int) -> list[Any]:
    """`values` as a list, in which one value stands for all the spatial axes."""
    try:
        listed = list(values)
    except TypeError:
        listed = [values]
    return listed * rank if len(listed) == 1 else listed


def per_axis(steps: Steps | None, rank: int) -> list[int]:
    """One number for each of the input's axes. The op refuses any other length."""
    listed = as_list(1 if steps is None else steps, rank)
    return [1, *listed, 1] if len(listed) == rank else listed


def place(
    rank: int,
    strides: Steps | None,
    padding: Padding,
    data_format: str | None,
    dilations: Steps | None,
) -> dict[str, Any]:
    """The arguments that all ops with sliding windows share."""
    if data_format and data_format != _DATA_FORMATS[rank]:
        raise errors.InvalidArgumentError(
            f"`data_format` is {data_format!r}, but must be {_DATA_FORMATS[rank]}"
        )
    arguments = {"strides": per_axis(strides, rank), "dilations": per_axis(dilations, rank)}
    if isinstance(padding, str):
        return {**arguments, "padding": padding}
    try:
        amounts = [amount for before, after in padding for amount in (before, after)]
    except (TypeError, ValueError):
        raise errors.InvalidArgumentError(
            f'`padding` is {padding!r}, but must be "SAME", "VALID" or a pair for each axis'
        ) from None
    return {**arguments, "padding": "EXPLICIT", "explicit_paddings": amounts}
