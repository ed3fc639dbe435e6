"""The usual first values of weights. All have mean 0, and the normal ones are not truncated.

A shape is in PyTorch's order: [outputs, inputs, window...]. The fan-in is its inputs times the
window's size, and the fan-out likewise for its outputs.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeAlias

from backtape import _native
from backtape._convert import convert_to_tensor, to_device, to_ints
from backtape._dtypes import DType, DTypeLike, as_dtype
from backtape._schema import Kind
from backtape._tensor import FloatLike, IntsLike, Tensor, TensorLike

if TYPE_CHECKING:
    from backtape._native import _Initializer

__all__ = [
    "GlorotNormal",
    "GlorotUniform",
    "HeNormal",
    "HeUniform",
    "LeCunNormal",
    "LeCunUniform",
    "Normal",
    "Uniform",
]

# One of this module's, or any function from a shape and a dtype to a value, such as `zeros`.
Initializer: TypeAlias = "Callable[[tuple[int, ...], DType], TensorLike]"


class _Distribution:
    """One of the C API's initializers."""

    def __init__(self, name: str, **options: float) -> None:
        self._description = name, tuple((key, Kind.FLOAT, x) for key, x in options.items())

    def __call__(self, shape: IntsLike, dtype: DTypeLike = "float32") -> Tensor:
        """Numbers from the stream of `backtape.random`."""
        sizes = tuple(to_ints(shape))
        return _native.draw_initial_value(self._description, sizes, as_dtype(dtype)._code)

    def __repr__(self) -> str:
        name, options = self._description
        return f"nn.{name}" + "".join(f"({value})" for _, _, value in options)


class Uniform(_Distribution):
    """Between `-limit` and `limit`, for any shape."""

    def __init__(self, limit: FloatLike) -> None:
        super().__init__("Uniform", limit=float(limit))


class Normal(_Distribution):
    """With this standard deviation, for any shape."""

    def __init__(self, standard_deviation: FloatLike) -> None:
        super().__init__("Normal", standard_deviation=float(standard_deviation))


# With variance 2 / (fan-in + fan-out).
GlorotUniform = _Distribution("GlorotUniform")
GlorotNormal = _Distribution("GlorotNormal")
# With variance 2 / fan-in, which suits relu.
HeUniform = _Distribution("HeUniform")
HeNormal = _Distribution("HeNormal")
# With variance 1 / fan-in.
LeCunUniform = _Distribution("LeCunUniform")
LeCunNormal = _Distribution("LeCunNormal")


def native_initializer(initializer: Initializer | None) -> _Initializer | None:
    """What `_native.Layer` takes for it."""
    if initializer is None:
        return None
    if isinstance(initializer, _Distribution):
        return initializer._description
    if not callable(initializer):
        raise TypeError(
            "`initializer` must be one such as nn.HeNormal, or a function of a shape and a dtype, "
            f"but is {initializer!r:.80}"
        )
    return lambda shape, dtype: to_device(
        convert_to_tensor(initializer(shape, as_dtype(dtype)), dtype)
    )
