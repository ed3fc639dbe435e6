"""How Python and NumPy values become tensors and attributes."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from backtape import _dtypes, _native, errors, raw_ops
from backtape._dtypes import DType, DTypeLike, as_dtype
from backtape._host_values import LEVELS, Array, HostValue, first_leaf, typed_leaves
from backtape._schema import Kind, schema_of
from backtape._tensor import DLPACK_CUDA, HOST, IntsLike, Tensor, TensorBase, TensorLike, Variable


def _from_array(array: Array, dtype: DType) -> Tensor:
    """A host tensor from what `HostValue.to_array` gives."""
    if dtype is _dtypes.bfloat16:
        return raw_ops.Cast(_from_array(array, _dtypes.float64), dtype)
    return _native.tensor_from_buffer(dtype._code, array.shape, array)


def _to_host_tensor(value: object, dtype: DType | None, *, rounds_arrays: bool = False) -> Tensor:
    host = HostValue(value)
    dtype = dtype or host.natural_dtype()
    return _from_array(host.to_array(dtype, rounds_arrays=rounds_arrays), dtype)


def _holds_tensor(value: object) -> bool:
    if not isinstance(value, (list, tuple)):
        return isinstance(value, TensorBase)
    first_leaf(value)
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


def convert_unchanged(value: TensorLike, dtype: DType) -> Tensor:
    """As `convert_to_tensor`, but a new tensor gets `dtype`, to which no array is rounded."""
    value = _stacked(value)
    if isinstance(value, TensorBase):
        return convert_to_tensor(value)
    return to_device(_to_host_tensor(value, dtype))


def convert_without_rounding(value: TensorLike) -> Tensor:
    """As `convert_to_tensor`, but Python's floats become float64 unless float32 holds them."""
    value = _stacked(value)
    if isinstance(value, TensorBase):
        return convert_to_tensor(value)
    host = HostValue(value)
    dtype = host.lossless_dtype()
    return to_device(_from_array(host.to_array(dtype, rounds_arrays=False), dtype))


def convert_for_cast(value: TensorLike, dtype: DType) -> Tensor:
    """As `convert_to_tensor`, but with all the digits that a cast to `dtype` needs."""
    value = _stacked(value)
    if isinstance(value, TensorBase):
        return convert_to_tensor(value)
    array = HostValue(value).to_castable_array(dtype)
    return to_device(_from_array(array, as_dtype(array.dtype)))


def rank_of(value: Any) -> int:
    """The number of axes that `value` has as a tensor."""
    leaf, depth = first_leaf(value)
    return depth + (leaf.ndim if isinstance(leaf, TensorBase) else np.ndim(leaf))  # type: ignore[arg-type]


def constant(
    value: TensorLike, dtype: DTypeLike | None = None, shape: IntsLike | None = None
) -> Tensor:
    """A tensor on the current device with a copy of `value`, which no tape follows.

    A NumPy array or scalar keeps its dtype; Python's floats become float32, and its ints int32 if
    they fit. A floating `dtype` rounds the values. With `shape`, a single number is repeated and
    anything else is reshaped.
    """
    tensor = _to_host_tensor(
        value, None if dtype is None else as_dtype(dtype), rounds_arrays=dtype is not None
    )
    if shape is not None:
        tensor = raw_ops.Reshape(tensor, shape) if tensor.ndim else raw_ops.Fill(tensor, shape)
    return to_device(tensor)


def convert_to_tensor(
    value: TensorLike, dtype: DTypeLike | None = None, dtype_hint: DTypeLike | None = None
) -> Tensor:
    """A tensor itself, a variable's present value, a list of those stacked, or else a `constant`.

    A tensor or a variable must already have `dtype`. `dtype_hint` is used where it can be, and
    never changes an array's values.
    """
    value = _stacked(value)
    if isinstance(value, TensorBase):
        if dtype is not None and value.dtype is not as_dtype(dtype):
            wanted = as_dtype(dtype).name
            raise ValueError(f"expected a tensor of {wanted}, but got one of {value.dtype.name}")
        return value if isinstance(value, Tensor) else raw_ops.ReadVariableOp(value)  # type: ignore[arg-type]
    if dtype is None and dtype_hint is not None:
        try:
            return convert_unchanged(value, as_dtype(dtype_hint))
        except TypeError:
            pass
    return constant(value, dtype)


def from_dlpack(x: object, *, copy: bool | None = None) -> Tensor:
    """A tensor that shares the memory of another library's array, or of a DLPack capsule.

    The array must not change while the tensor is in use. Strided or misaligned data is copied,
    unless `copy` is False: that raises BufferError instead. If `copy` is True, it always copies.
    """
    if export := getattr(x, "__dlpack__", None):
        kind, index = getattr(x, "__dlpack_device__", lambda: (None, 0))()
        stream = {"stream": _native.stream(f"GPU:{index}")} if kind == DLPACK_CUDA else {}
        sharing = {} if copy is None or copy else {"copy": False}
        try:
            x = export(max_version=(1, 0), **stream, **sharing)
        except TypeError:
            x = export(**stream)
    try:
        return _native.from_capsule(x, None if copy is None else bool(copy))
    except errors.FailedPreconditionError as error:
        if copy is None or copy:
            raise
        raise BufferError(f"from_dlpack: {error.message}") from None


def is_tensor(x: object) -> bool:
    """Whether `x` is a tensor or a variable."""
    return isinstance(x, (Tensor, Variable))


def common_dtype(values: list[Any]) -> DType:
    """That of the first tensor, else of the first NumPy value, else the widest Python number's."""
    for value in values:
        if isinstance(value, TensorBase):
            return value.dtype
    typed = [(value, leaves) for value in values if (leaves := typed_leaves(value))]
    for leaf in (leaf for _, leaves in typed for leaf in leaves):
        if isinstance(leaf, TensorBase):
            return leaf.dtype
    if typed:
        return HostValue(typed[0][0]).natural_dtype()
    dtypes = [HostValue(value).natural_dtype() for value in values]
    return max(dtypes, key=lambda dtype: (LEVELS[dtype.dtype.kind], dtype.size))


def convert_inputs(op_name: str, values: list[Any]) -> list[TensorBase]:
    """An op's inputs as a flat list. Arguments that take the same dtypes agree on one.

    New tensors join the given ones on their device, except that a scalar can stay on the host.
    """
    schema = schema_of(op_name)
    if schema.converts_dtype:
        return [convert_without_rounding(values[0])]
    flat = []
    for argument, value in zip(schema.inputs, values, strict=True):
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
                    if not argument.takes(dtype) and not any(map(typed_leaves, peers)):
                        dtype = _dtypes.float32 if argument.takes(_dtypes.float32) else dtype
                    chosen[argument.dtypes] = dtype
                value = _to_host_tensor(value, chosen[argument.dtypes])
                value = value if given and value.ndim == 0 else to_device(value, device)
        except TypeError as error:
            raise type(error)(f"{op_name}: `{argument.name}`: {error}") from None
        tensors.append(value)
    return tensors


def convert_subscript(item: Any) -> int | Tensor:
    """An item of an index, of a type that native code does not know, as an int or a host tensor."""
    if not isinstance(item, (list, tuple, range, np.ndarray, np.bool_, bool)):
        if hasattr(item, "__index__"):
            return operator.index(item)
        raise IndexError(
            "only integers, slices, `...`, None, and arrays or tensors of integers or bools are "
            f"indices, not {item!r:.80}"
        )
    array = np.asarray(item)
    kind = array.dtype.kind if array.size or isinstance(item, np.ndarray) else "i"
    if kind not in "biu":
        raise IndexError(f"an array that is an index must hold integers, not {array.dtype}")
    if kind == "u" and array.itemsize == 8:
        # Too great a position stays out of range, and does not come to count from the end.
        array = np.minimum(array, np.uint64(2**63 - 1))
    dtype = _dtypes.bool if kind == "b" else _dtypes.int64
    return _from_array(np.asarray(array, dtype.dtype, order="C"), dtype)


def to_ints(value: Any) -> list[int]:
    """The integers of an int, an array, a tensor or nested sequences of those, in order."""
    if isinstance(value, (list, tuple, range)):
        first_leaf(value)
        return [number for item in value for number in to_ints(item)]
    if isinstance(value, (np.ndarray, TensorBase)):
        array = value._read() if isinstance(value, TensorBase) else np.asarray(value)
        return to_ints(array.ravel().tolist())
    return [_to_int(value)]


def _to_int(value: Any) -> int:
    if isinstance(value, bool):
        raise TypeError(f"expected an integer, but got {value}")
    return int(operator.index(value))


def _to_bool(value: Any) -> bool:
    if np.ndim(value) != 0 or np.asarray(value).item() not in (False, True):
        raise TypeError
    return bool(value)


def _to_float(value: Any) -> float:
    if isinstance(value, (str, bytes)):
        raise TypeError
    if isinstance(value, TensorBase):
        value._refuse_if_followed("an op's attribute")
    return float(value)


_ATTRIBUTE_READERS: dict[int, Any] = {
    Kind.BOOL: ("a bool", _to_bool),
    Kind.INT: ("an integer", _to_int),
    Kind.FLOAT: ("a number", _to_float),
    Kind.DTYPE: ("a dtype", lambda value: as_dtype(value)._code),
    Kind.INT_LIST: ("a list of integers", to_ints),
    Kind.STRING: ("a string", bytes.decode),
}


def as_flag(name: str, value: object) -> bool:
    """A bool, or None for false. A string such as "none" must not count as true."""
    try:
        return value is not None and _to_bool(value)
    except TypeError:
        raise TypeError(f"`{name}` must be a bool, but is {value!r:.80}") from None


def convert_attribute(value: Any, kind: int, owner: str, name: str) -> object:
    """`value`, which is not of the plain Python type for its kind, as that type."""
    description, read = _ATTRIBUTE_READERS[kind]
    try:
        return read(value)
    except TypeError:
        raise TypeError(f"{owner}: `{name}` must be {description}, but is {value!r:.80}") from None
