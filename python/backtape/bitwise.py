"""Functions on the bits of integers, which broadcast. All but the shifts take bools too."""

from __future__ import annotations

from backtape import raw_ops
from backtape._convert import convert_to_tensor
from backtape._tensor import Tensor, TensorLike

__all__ = ["bitwise_and", "bitwise_or", "bitwise_xor", "invert", "left_shift", "right_shift"]


def bitwise_and(x: TensorLike, y: TensorLike) -> Tensor:
    """The bits that are set in both `x` and `y`."""
    return raw_ops.BitwiseAnd(x, y)


def bitwise_or(x: TensorLike, y: TensorLike) -> Tensor:
    """The bits that are set in `x` or in `y`."""
    return raw_ops.BitwiseOr(x, y)


def bitwise_xor(x: TensorLike, y: TensorLike) -> Tensor:
    """The bits in which `x` and `y` differ."""
    return raw_ops.BitwiseXor(x, y)


def invert(x: TensorLike) -> Tensor:
    """`x` with each bit flipped."""
    x = convert_to_tensor(x)
    return raw_ops.LogicalNot(x) if x.dtype.is_bool else raw_ops.Invert(x)


def left_shift(x: TensorLike, y: TensorLike) -> Tensor:
    """`x` moved left by `y` bits. A `y` that is negative, or the width or more, gives 0."""
    return raw_ops.LeftShift(x, y)


def right_shift(x: TensorLike, y: TensorLike) -> Tensor:
    """`x` moved right by `y` bits, with copies of its sign bit coming in.

    A `y` that is negative, or the width or more, gives 0, or -1 for a negative `x`.
    """
    return raw_ops.RightShift(x, y)
