"""How Python's numbers and NumPy's values become arrays of one of our dtypes.

A number is rounded once, straight to its dtype. An array keeps its values, unless the caller has
asked for the dtype. NumPy's scalars are numbers that have a dtype of their own.
"""

from __future__ import annotations

import numbers
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from backtape import _dtypes
from backtape._dtypes import DType, as_dtype
from backtape._tensor import TensorBase

Array: TypeAlias = npt.NDArray[Any]

# By NumPy's kind: a value converts to a dtype of its own level or a higher one.
LEVELS = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 3}
_MAX_RANK = 16
# float64 has every integer below this, and `longdouble` every integer of this many bits.
_FLOAT64_INTEGERS = np.float64(2**53)
_LONGDOUBLE_BITS = np.finfo(np.longdouble).nmant + 1


class NotNumericError(TypeError):
    """A value does not hold numbers at all."""


def first_leaf(value: object) -> tuple[object, int]:
    """The first item of nested lists, and how deep it lies.

    It refuses a list that holds itself, or is too deep to be walked in good time.
    """
    for depth in range(_MAX_RANK + 1):
        if not (isinstance(value, (list, tuple)) and value):
            return value, depth
        value = value[0]
    raise ValueError(f"lists are nested more than {_MAX_RANK} deep")


def typed_leaves(value: object) -> list[Any]:
    """The tensors, arrays and NumPy scalars that `value` is, or holds in nested lists."""
    if not isinstance(value, (list, tuple)):
        return [value] if hasattr(value, "__array__") else []
    first_leaf(value)
    # Long lists of plain numbers are common, and this spares them a call each.
    if set(map(type, value)) <= {float, int}:
        return []
    return [leaf for item in value for leaf in typed_leaves(item)]


class HostValue:
    """A number, an array, a tensor's value or nested lists of those, read without any rounding."""

    def __init__(self, value: object) -> None:
        """Reads `value`, or raises NotNumericError."""
        if isinstance(value, TensorBase):
            value = value._read()
        self._typed = typed_leaves(value)
        if any(hasattr(leaf, "mask") and np.ma.is_masked(leaf) for leaf in self._typed):
            raise TypeError(
                "a tensor has no mask, so the masked elements would count; use `filled` or "
                "`compressed`, or pass the mask apart"
            )
        if self._typed and not isinstance(value, (list, tuple)):
            self._array = np.asarray(value)
            self._typed = [value if isinstance(value, np.generic) else self._array]
            self._dtype = self._array.dtype
        else:
            if any(isinstance(leaf, TensorBase) for leaf in self._typed):
                raise TypeError("a copy of a list of tensors would lose their gradients; use stack")
            self._array, self._dtype = _read_numbers(value)
        if self._array.dtype.kind not in LEVELS:
            raise NotNumericError(f"cannot make a tensor of {value!r:.80}")

    def natural_dtype(self) -> DType:
        """That of its NumPy values, or else float32, int32, int64, bool or complex128."""
        read = self._dtype
        if self._typed:
            own = np.result_type(*{np.asarray(leaf).dtype for leaf in self._typed})
            serves = LEVELS[own.kind] >= LEVELS[read.kind] and (own.kind in "fc" or self._fits(own))
            return as_dtype(own if serves else read)
        if read.kind in "iu":
            return _dtypes.int32 if self._fits(np.dtype(np.int32)) else _dtypes.int64
        return _dtypes.float32 if read.kind == "f" else as_dtype(read)

    def lossless_dtype(self) -> DType:
        """The natural dtype, or a wider one if that would round."""
        dtype = self.natural_dtype()
        for candidate in (dtype, _dtypes.complex128 if dtype.is_complex else _dtypes.float64):
            if candidate.is_integer or self._fits(candidate.dtype):
                return candidate
        raise TypeError(f"no dtype can hold {_abridged(self._array)}")

    def to_array(self, dtype: DType, *, rounds_arrays: bool) -> Array:
        """A C-contiguous array of `dtype`. Only a floating dtype may change values, by rounding.

        NumPy has no bfloat16, so for that it is an array of float64 that is yet to be rounded.
        """
        array = self._array
        if dtype.size == 2:
            array = _rounded_to_odd(array)
        result = _converted(array, _dtypes.float64 if dtype is _dtypes.bfloat16 else dtype)
        if rounds_arrays or not (dtype.is_floating or dtype.is_complex):
            return result
        for leaf in self._typed:
            if not isinstance(leaf, np.generic):
                _refuse_narrowing(np.asarray(leaf), dtype, result if leaf is self._array else None)
        return result

    def to_castable_array(self, dtype: DType) -> Array:
        """An array from which the op Cast gives what one conversion to `dtype` would."""
        array = self._array
        if array.dtype.kind == "c":
            return np.asarray(array, np.complex128, order="C")
        if dtype.is_floating or dtype.is_complex:
            return self.to_array(dtype, rounds_arrays=True)
        if array.dtype == np.longdouble and dtype.is_integer:
            return _converted(np.trunc(array), dtype)
        return np.asarray(array.astype(np.float64 if array.dtype.kind == "f" else np.int64, "C"))

    def _fits(self, dtype: np.dtype[Any]) -> bool:
        return _keeps_values(self._array, dtype)


def _read_numbers(value: object) -> tuple[Array, np.dtype[Any]]:
    """An array with the exact values of a number or of lists, and NumPy's choice of a dtype."""
    array = np.asarray(value)
    if array.dtype.kind != "O" and not (array.dtype.kind in "fc" and _has_large(array)):
        return array, array.dtype
    # NumPy keeps an int beyond 64 bits as an object, and rounds a large one that is beside a float.
    items = np.asarray(value, dtype=object).ravel().tolist()
    items = [item[()] if isinstance(item, np.ndarray) else item for item in items]
    is_integer = [isinstance(item, numbers.Integral) for item in items]
    is_number = (int, float, complex, np.number, np.bool_)
    if not any(is_integer) or not all(isinstance(item, is_number) for item in items):
        return array, array.dtype
    exact = np.array(
        [
            _as_longdouble(int(item)) if integer else item
            for item, integer in zip(items, is_integer, strict=True)
        ]
    )
    chosen = np.complex128 if exact.dtype.kind == "c" else np.int64 if all(is_integer) else float
    return exact.reshape(array.shape), np.dtype(chosen)


def _has_large(array: Array) -> bool:
    """Whether it has a real part so large that float64 lacks some integers there."""
    return bool((abs(array.real) >= _FLOAT64_INTEGERS).any())


def _as_longdouble(number: int) -> np.longdouble:
    """`number`, or else the neighbour whose last bit is odd; see `_rounded_to_odd`."""
    dropped = max(number.bit_length() - _LONGDOUBLE_BITS, 0)
    kept, rest = divmod(abs(number), 1 << dropped)
    magnitude = np.longdouble(kept | (rest != 0)) * np.longdouble(2.0**dropped)
    return magnitude if number >= 0 else -magnitude


def _rounded_to_odd(array: Array) -> Array:
    """Values wider than float64 as float64, on their way to a dtype of 16 bits.

    A value that float64 lacks becomes the neighbour whose last bit is odd. That one is never a tie
    in a narrower dtype, so rounding it gives what rounding the value would.
    """
    if array.dtype.kind not in "iuf" or array.itemsize < 8 or array.dtype == np.float64:
        return array
    with np.errstate(all="ignore"):
        nearest = array.astype(np.float64)
        excess = array.astype(np.longdouble) - nearest
        moves = (abs(excess) > 0) & (nearest.view(np.int64) % 2 == 0)
        toward = np.where(excess > 0, np.inf, -np.inf)
        return np.where(moves, np.nextafter(nearest, toward), nearest)


def _converted(array: Array, dtype: DType) -> Array:
    target = dtype.dtype
    if array.dtype == target:
        return np.asarray(array, order="C")
    if array.size == 0:
        return np.empty(array.shape, target)
    if LEVELS[array.dtype.kind] <= max(LEVELS[target.kind], LEVELS["f"]):
        with np.errstate(all="ignore"):
            result = np.asarray(array.astype(target, order="C"))
        if target.kind in "fc" or _are_equal(result, array):
            return result
    raise TypeError(f"{dtype.name} cannot hold {_abridged(array)}")


def _keeps_values(array: Array, dtype: np.dtype[Any]) -> bool:
    with np.errstate(all="ignore"):
        return array.dtype == dtype or _are_equal(array.astype(dtype), array)


def _are_equal(converted: Array, array: Array) -> bool:
    """Whether a conversion has kept every value. NaN equals NaN."""
    is_mixed = array.dtype.kind in "iu" and converted.dtype.kind in "fc"
    if is_mixed and _has_large(array):
        # NumPy would compare them as float64, which rounds the integers too.
        array = array.astype(np.longdouble)
    if array.dtype.kind == "c":
        return _are_equal(converted.real, array.real) and _are_equal(converted.imag, array.imag)
    same = converted == array
    return bool(same.all() or (same | (np.isnan(converted) & np.isnan(array))).all())


def _refuse_narrowing(array: Array, dtype: DType, converted: Array | None) -> None:
    """Fails if a floating `dtype` lacks a value of `array`. `converted` may spare it some work."""
    if array.size == 0:
        return
    if dtype is _dtypes.bfloat16:
        single = _converted(array, _dtypes.float32)
        keeps_values = _are_equal((single.view(np.uint32) & 0xFFFF0000).view(np.float32), array)
    else:
        converted = _converted(array, dtype) if converted is None else converted
        keeps_values = array.dtype == converted.dtype or _are_equal(converted, array)
    if not keeps_values:
        raise TypeError(
            f"an array of {array.dtype.name} would change its values as {dtype.name}; if that is "
            f"meant, say so with backtape.cast(array, backtape.{dtype.name})"
        )


def _abridged(array: Array) -> str:
    return f"{np.array2string(array, threshold=8):.80}"
