"""How Python and NumPy values become tensors and attributes."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
import numpy.typing as npt

from backtape import _dtypes, _native, raw_ops
from backtape._dtypes import DType, DTypeLike, as_dtype
from backtape._schema import Kind, schema_of
from backtape._tensor import DLPACK_CUDA, HOST, IntsLike, Tensor, TensorBase, TensorLike, Variable

# By NumPy's kind: a value converts to a dtype of its own level or a higher one.
_LEVELS = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 3}
_INT32 = np.iinfo(np.int32)
_MAX_RANK = 16


class NotNumericError(TypeError):
    """A value does not hold numbers at all."""


def _first_leaf(value: object) -> object:
    """It also refuses a list that holds itself, or is too deep to be walked in good time."""
    for _ in range(_MAX_RANK + 1):
        if not (isinstance(value, (list, tuple)) and value):
            return value
        value = value[0]
    raise ValueError(f"lists are nested more than {_MAX_RANK} deep")


def _has_own_dtype(value: object) -> bool:
    return hasattr(_first_leaf(value), "__array__")


def _as_array(value: object) -> npt.NDArray[Any]:
    """`value` with its own dtype, or with TensorFlow's choice for Python's numbers."""
    array = _as_numbers(value)
    if _has_own_dtype(value):
        return array
    if array.dtype.kind == "f":
        return _cast(array, _dtypes.float32)
    if array.dtype.kind == "i" and _INT32.min <= array.min() and array.max() <= _INT32.max:
        return array.astype(np.int32)
    return array


def _as_numbers(value: object) -> npt.NDArray[Any]:
    array = np.asarray(value)
    if array.dtype.kind not in _LEVELS:
        raise NotNumericError(f"cannot make a tensor of {value!r:.80}")
    return array


def _cast(array: npt.NDArray[Any], dtype: DType) -> npt.NDArray[Any]:
    """`array` as `dtype`. Only a floating dtype may change the values, by rounding."""
    target = dtype.dtype
    if array.dtype == target:
        return array
    if array.size == 0:
        return np.empty(array.shape, target)
    if _LEVELS[array.dtype.kind] <= max(_LEVELS[target.kind], _LEVELS["f"]):
        with np.errstate(all="ignore"):
            result = array.astype(target, order="C")
        if target.kind in "fc" or np.array_equal(result, array):
            return result
    raise TypeError(f"{dtype.name} cannot hold {np.array2string(array, threshold=8):.80}")


def _to_host_tensor(value: object, dtype: DType | None) -> Tensor:
    if _holds_tensor(value) and not isinstance(value, TensorBase):
        raise TypeError("a copy of a list of tensors would lose their gradients; use stack")
    array = _as_array(value) if dtype is None else _as_numbers(value)
    dtype = dtype or as_dtype(array.dtype)
    if dtype is _dtypes.bfloat16:
        exact = _dtypes.int64 if array.dtype.kind == "i" else _dtypes.float64
        return raw_ops.Cast(_to_host_tensor(array, exact), dtype)
    array = np.asarray(_cast(array, dtype), order="C")
    return _native.tensor_from_buffer(dtype._code, array.shape, array)


def _holds_tensor(value: object) -> bool:
    if not isinstance(value, (list, tuple)):
        return isinstance(value, TensorBase)
    _first_leaf(value)
    # Long lists of plain numbers are common, and this spares them a call each.
    return not set(map(type, value)) <= {float, int} and any(map(_holds_tensor, value))


def _stacked(value: Any) -> Any:
    """A list that holds tensors as one tensor, which tapes follow. Any other value as it is."""
    if isinstance(value, (list, tuple)) and _holds_tensor(value):
        return raw_ops.Pack(value, 0)
    return value


def to_device(tensor: Tensor, device: str = "") -> Tensor:
    """`tensor` on `device`, or else on the current one."""
    if tensor.device == (device or _native.current_device()):
        return tensor
    copy: Tensor = raw_ops.CopyToDevice(tensor, device)
    return copy


def convert_like(value: TensorLike, like: TensorBase) -> Tensor:
    """As `convert_to_tensor`, but a new tensor gets the dtype and the device of `like`."""
    value = _stacked(value)
    if isinstance(value, TensorBase):
        return convert_to_tensor(value)
    return to_device(_to_host_tensor(value, like.dtype), like.device)


def constant(
    value: TensorLike, dtype: DTypeLike | None = None, shape: IntsLike | None = None
) -> Tensor:
    """A tensor on the current device with a copy of `value`, which no tape follows.

    A NumPy array or scalar keeps its dtype; Python's floats become float32, and its ints int32 if
    they fit. With `shape`, a single number is repeated and anything else is reshaped.
    """
    tensor = _to_host_tensor(value, None if dtype is None else as_dtype(dtype))
    if shape is not None:
        tensor = raw_ops.Reshape(tensor, shape) if tensor.ndim else raw_ops.Fill(tensor, shape)
    return to_device(tensor)


def convert_to_tensor(
    value: TensorLike, dtype: DTypeLike | None = None, dtype_hint: DTypeLike | None = None
) -> Tensor:
    """A tensor itself, a variable's present value, a list of those stacked, or else a `constant`.

    A tensor or a variable must already have `dtype`. `dtype_hint` is used where it can be.
    """
    value = _stacked(value)
    if isinstance(value, TensorBase):
        if dtype is not None and value.dtype is not as_dtype(dtype):
            wanted = as_dtype(dtype).name
            raise ValueError(f"expected a tensor of {wanted}, but got one of {value.dtype.name}")
        return value if isinstance(value, Tensor) else raw_ops.ReadVariableOp(value)  # type: ignore[arg-type]
    if dtype is None and dtype_hint is not None:
        try:
            return constant(value, dtype_hint)
        except TypeError:
            pass
    return constant(value, dtype)


def from_dlpack(x: object, *, copy: bool | None = None) -> Tensor:
    """A tensor that shares the memory of another library's array, or of a DLPack capsule.

    The array must not change while the tensor is in use. Strided or misaligned data is copied.
    """
    if export := getattr(x, "__dlpack__", None):
        kind, index = getattr(x, "__dlpack_device__", lambda: (None, 0))()
        stream = {"stream": _native.stream(f"GPU:{index}")} if kind == DLPACK_CUDA else {}
        try:
            x = export(max_version=(1, 0), **stream)
        except TypeError:
            x = export(**stream)
    return _native.from_capsule(x, bool(copy))


def is_tensor(x: object) -> bool:
    """Whether `x` is a tensor or a variable."""
    return isinstance(x, (Tensor, Variable))


def common_dtype(values: list[Any]) -> DType:
    """That of the first tensor, else of the first NumPy value, else the widest Python number's."""
    for value in values:
        if isinstance(value, TensorBase):
            return value.dtype
    typed = next((value for value in values if _has_own_dtype(value)), None)
    dtypes = [_as_array(value).dtype for value in (values if typed is None else [typed])]
    return as_dtype(max(dtypes, key=lambda dtype: (_LEVELS[dtype.kind], dtype.itemsize)))


def convert_inputs(op_name: str, values: list[Any]) -> list[TensorBase]:
    """An op's inputs as a flat list. Arguments that take the same dtypes agree on one.

    New tensors join the given ones on their device, except that a scalar can stay on the host.
    """
    flat = []
    for argument, value in zip(schema_of(op_name).inputs, values, strict=True):
        if argument.is_list and not isinstance(value, (list, tuple)):
            raise TypeError(f"{op_name}: `{argument.name}` must be a list, but is {value!r:.80}")
        flat += [(argument, _stacked(item)) for item in (value if argument.is_list else [value])]
    given = [value for _, value in flat if isinstance(value, TensorBase)]
    device = max(given, key=lambda x: (x.device != HOST, x.ndim)).device if given else ""
    tensors = []
    chosen: dict[int, DType] = {}
    for argument, value in flat:
        try:
            if not isinstance(value, TensorBase):
                if argument.dtypes not in chosen:
                    peers = [item for other, item in flat if other.dtypes == argument.dtypes]
                    dtype = common_dtype(peers)
                    if not argument.takes(dtype) and not any(map(_has_own_dtype, peers)):
                        dtype = _dtypes.float32 if argument.takes(_dtypes.float32) else dtype
                    chosen[argument.dtypes] = dtype
                value = _to_host_tensor(value, chosen[argument.dtypes])
                value = value if given and value.ndim == 0 else to_device(value, device)
        except TypeError as error:
            raise type(error)(f"{op_name}: `{argument.name}`: {error}") from None
        tensors.append(value)
    return tensors


def to_ints(value: Any) -> list[int]:
    """The integers of an int, an array, a tensor or nested sequences of those, in order."""
    if isinstance(value, (list, tuple, range)):
        _first_leaf(value)
        return [number for item in value for number in to_ints(item)]
    if isinstance(value, (np.ndarray, TensorBase)):
        return to_ints(np.asarray(value).ravel().tolist())
    return [_to_int(value)]


def _to_int(value: Any) -> int:
    if isinstance(value, bool):
        raise TypeError
    return int(operator.index(value))


def _to_bool(value: Any) -> bool:
    if np.ndim(value) != 0 or np.asarray(value).item() not in (False, True):
        raise TypeError
    return bool(value)


def _to_float(value: Any) -> float:
    if isinstance(value, (str, bytes)):
        raise TypeError
    return float(value)


_ATTRIBUTE_READERS: dict[int, Any] = {
    Kind.BOOL: ("a bool", _to_bool),
    Kind.INT: ("an integer", _to_int),
    Kind.FLOAT: ("a number", _to_float),
    Kind.DTYPE: ("a dtype", lambda value: as_dtype(value)._code),
    Kind.INT_LIST: ("a list of integers", to_ints),
    Kind.STRING: ("a string", bytes.decode),
}


def convert_attribute(value: Any, kind: int, owner: str, name: str) -> object:
    """`value`, which is not of the plain Python type for its kind, as that type."""
    description, read = _ATTRIBUTE_READERS[kind]
    try:
        return read(value)
    except TypeError:
        raise TypeError(f"{owner}: `{name}` must be {description}, but is {value!r:.80}") from None
