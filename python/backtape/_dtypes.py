"""Element types."""

from __future__ import annotations

import builtins
from typing import Any, TypeAlias

import numpy as np

from backtape import _native


class DType:
    """An element type. It equals its name and its NumPy dtype, and NumPy accepts it as a dtype."""

    name: str
    size: int

    def __init__(self, code: int, name: str, size: int) -> None:
        self._code = code
        self.name = name
        self.size = size
        self.is_bool = name == "bool"
        self.is_integer = "int" in name
        self.is_floating = "float" in name
        self.is_complex = "complex" in name

    @property
    def dtype(self) -> np.dtype[Any]:
        """NumPy's dtype. It has none for bfloat16."""
        return np.dtype(self.name)

    @property
    def as_numpy_dtype(self) -> type[Any]:
        """NumPy's scalar type."""
        return self.dtype.type

    def __eq__(self, other: Any) -> builtins.bool:
        try:
            return self is as_dtype(other)
        except TypeError:
            return False

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)

    def __repr__(self) -> str:
        return f"backtape.{self.name}"


DTypeLike: TypeAlias = "DType | str | type | np.dtype[Any]"

BY_CODE = {row[0]: DType(*row) for row in _native.dtypes()}
# NumPy is slow to tell a dtype's name, so its dtypes are keys too.
_KNOWN: dict[object, DType] = {dtype.name: dtype for dtype in BY_CODE.values()}
_KNOWN |= {dtype.dtype: dtype for dtype in BY_CODE.values() if dtype.name != "bfloat16"}
_KNOWN |= {float: _KNOWN["float32"], int: _KNOWN["int32"], "float": _KNOWN["float32"]}


def as_dtype(type_value: DTypeLike) -> DType:
    """The dtype for a name, a NumPy dtype or a scalar type; `float` and `int` have 32 bits."""
    if isinstance(type_value, DType):
        return type_value
    could_be = isinstance(type_value, (str, type, np.dtype))
    if could_be and (dtype := _KNOWN.get(type_value) or _KNOWN.get(np.dtype(type_value).name)):
        return dtype
    names = ", ".join(dtype.name for dtype in BY_CODE.values())
    raise TypeError(f"{type_value!r} is not one of backtape's dtypes: {names}")


bool = as_dtype("bool")
uint8 = as_dtype("uint8")
int32 = as_dtype("int32")
int64 = as_dtype("int64")
float16 = as_dtype("float16")
bfloat16 = as_dtype("bfloat16")
float32 = as_dtype("float32")
float64 = as_dtype("float64")
complex64 = as_dtype("complex64")
complex128 = as_dtype("complex128")
