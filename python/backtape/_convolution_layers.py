"""Convolutions and their transposes as layers, with PyTorch's weights.

Each takes [batch, spatial axes..., inputs] to [batch, spatial axes..., outputs].
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from backtape._convert import to_ints
from backtape._dtypes import DTypeLike
from backtape._initializers import GlorotUniform, Initializer
from backtape._layer import Layer, as_options, like
from backtape._tensor import IntsLike, Tensor, TensorLike, Variable

__all__ = ["Conv1D", "Conv1DTranspose", "Conv2D", "Conv2DTranspose", "Conv3D", "Conv3DTranspose"]


class _Convolving(Layer):
    _optional = ("bias",)
    _rank: ClassVar[int]
    weight: Variable
    bias: Variable | None

    def _per_axis(self, sizes: IntsLike) -> list[int]:
        numbers = to_ints(sizes)
        return numbers * self._rank if len(numbers) == 1 else numbers

    def _placement(
        self, window: IntsLike, strides: IntsLike, padding: str | IntsLike, dilations: IntsLike
    ) -> dict[str, object]:
        placement: dict[str, object] = {
            "window": self._per_axis(window),
            "strides": self._per_axis(strides),
            "dilations": self._per_axis(dilations),
        }
        if isinstance(padding, str):
            return placement | {"padding": padding.upper()}
        axes = padding if isinstance(padding, Sequence) else self._per_axis(padding)
        ends = [to_ints(axis) for axis in axes]
        if len(ends) != self._rank or any(len(axis) not in (1, 2) for axis in ends):
            raise ValueError(
                f"`padding` is {padding!r:.80}, but must be a string, a number, or for each of the "
                f"{self._rank} axes a number or a pair"
            )
        amounts = [amount for axis in ends for amount in (axis[0], axis[-1])]
        return placement | {"padding": "EXPLICIT", "explicit_paddings": amounts}

    def __call__(self, x: TensorLike) -> Tensor:
        """Convolves `x`, whose channels come last, and adds the bias."""
        return self._run(like(x, self.weight))[0]


class _Convolution(_Convolving):
    def __init__(
        self,
        inputs: int,
        outputs: int,
        window: IntsLike,
        *,
        strides: IntsLike = 1,
        padding: str | IntsLike = "VALID",
        dilations: IntsLike = 1,
        groups: int = 1,
        bias: bool = True,
        initializer: Initializer = GlorotUniform,
        dtype: DTypeLike = "float32",
    ) -> None:
        """Makes a `weight` of [outputs, inputs / groups, window...].

        `window`, `strides` and `dilations` are a number, or one for each axis. `padding` is
        "VALID", "SAME", a number for both ends of every axis, or for each axis a number or a pair.
        Each of the `groups` of outputs sees only its own group of inputs.
        """
        placement = self._placement(window, strides, padding, dilations)
        options = as_options(
            inputs=inputs, outputs=outputs, **placement, groups=groups, bias=bias, dtype=dtype
        )
        self._make(f"Conv{self._rank}D", options, initializer, is_random=True)


class _TransposedConvolution(_Convolving):
    def __init__(
        self,
        inputs: int,
        outputs: int,
        window: IntsLike,
        *,
        strides: IntsLike = 1,
        padding: str | IntsLike = "VALID",
        dilations: IntsLike = 1,
        output_padding: IntsLike = 0,
        groups: int = 1,
        bias: bool = True,
        initializer: Initializer = GlorotUniform,
        dtype: DTypeLike = "float32",
    ) -> None:
        """Makes a `weight` of [inputs, outputs / groups, window...]. See `Conv2D` for the options.

        Along an axis, n inputs give n * stride outputs with "SAME", and otherwise
        (n - 1) * stride + (window - 1) * dilation + 1 - both paddings + output_padding.
        """
        placement = self._placement(window, strides, padding, dilations)
        placement["output_padding"] = self._per_axis(output_padding)
        options = as_options(
            inputs=inputs, outputs=outputs, **placement, groups=groups, bias=bias, dtype=dtype
        )
        self._make(f"Conv{self._rank}DTranspose", options, initializer, is_random=True)


class Conv1D(_Convolution):
    """A convolution of [batch, width, inputs]."""

    _rank = 1


class Conv2D(_Convolution):
    """A convolution of [batch, height, width, inputs]."""

    _rank = 2


class Conv3D(_Convolution):
    """A convolution of [batch, depth, height, width, inputs]."""

    _rank = 3


class Conv1DTranspose(_TransposedConvolution):
    """A transposed convolution of [batch, width, inputs]."""

    _rank = 1


class Conv2DTranspose(_TransposedConvolution):
    """A transposed convolution of [batch, height, width, inputs]."""

    _rank = 2


class Conv3DTranspose(_TransposedConvolution):
    """A transposed convolution of [batch, depth, height, width, inputs]."""

    _rank = 3
