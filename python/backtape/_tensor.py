"""Tensors and variables, with their operators."""

from __future__ import annotations

import math
import sys
import weakref
from collections.abc import Callable, Collection, Iterator, Sequence
from copy import deepcopy
from typing import Any, SupportsFloat, SupportsIndex, TypeAlias

import numpy as np
import numpy.typing as npt

import backtape
from backtape import _dtypes, _methods, _native, _numpy_calls, raw_ops
from backtape._dtypes import DType, DTypeLike
from backtape._native import binary_operator, index_operator, unary_operator
from backtape._shape import TensorShape as TensorShape

TensorLike: TypeAlias = "TensorBase | npt.ArrayLike | Sequence[TensorLike]"
IntLike: TypeAlias = SupportsIndex
FloatLike: TypeAlias = SupportsFloat
IntsLike: TypeAlias = "IntLike | Sequence[IntsLike]"

HOST = "CPU:0"
DLPACK_CPU, DLPACK_CUDA = 1, 2


class TensorBase(_native.Handle):
    """What a tensor and a variable have in common."""

    __slots__ = ("__weakref__",)
    # Has NumPy leave `array * tensor` to the tensor, so that tapes see it.
    __array_priority__ = 100

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return _dtypes.BY_CODE[self._dtype_code()]

    @property
    def shape(self) -> TensorShape:
        """The size of each axis."""
        return TensorShape(self._sizes())

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self._rank()

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self._sizes())

    @property
    def device(self) -> str:
        """Where the elements are, such as "CPU:0"."""
        return self._device()

    def numpy(self) -> Any:
        """A copy on the host: an array, or a NumPy scalar if there are no axes.

        No derivative passes through it. NumPy has no bfloat16, so that comes as float32, with the
        same values.
        """
        array = self._read()
        return array if array.ndim else array[()]

    def item(self, *index: Any) -> Any:
        """The only element, or that at `index`, as a Python number, which has no derivative."""
        return self._read().item(*index) if index else self._item(ValueError)

    def tolist(self) -> Any:
        """The elements as nested lists of Python numbers. No derivative passes through them."""
        return self._read().tolist()

    def _read(self) -> npt.NDArray[Any]:
        is_bfloat16 = self.dtype is _dtypes.bfloat16
        array = np.empty(self._sizes(), "uint16" if is_bfloat16 else self.dtype.name)
        self._copy_to(array)
        if is_bfloat16:
            array = np.asarray(array.astype(np.uint32) << 16).view(np.float32)
        return array

    def _refuse_if_followed(self, reader: str, error: type[Exception] = RuntimeError) -> None:
        # Reading a traced tensor fails with an error of its own.
        if _native.is_followed(self) and not self._is_traced():
            raise error(
                f"a tape or an accumulator follows this {type(self).__name__.lower()} "
                f"({self.dtype.name}{list(self.shape)}), and {reader} would cut its derivative; "
                "use backtape's functions, or say that the cut is meant with .numpy(), float() or "
                "stop_gradient"
            )

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> npt.NDArray[Any]:
        if copy is False:
            raise ValueError("this conversion copies; numpy.from_dlpack shares a tensor's memory")
        self._refuse_if_followed("NumPy")
        array = self._read()
        return array if dtype is None else array.astype(dtype, copy=False)

    def __array_function__(
        self, function: Callable[..., Any], types: Collection[type], args: Any, kwargs: Any
    ) -> Any:
        if not all(issubclass(kind, (TensorBase, np.ndarray)) for kind in types):
            return NotImplemented
        args, kwargs = _numpy_calls.with_arrays(function, args, kwargs)
        return _numpy_calls.run_as_usual(function, args, kwargs)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """A DLPack capsule that shares the memory, which must not be written, unless `copy`.

        A variable's memory is copied, unless `copy` is False and the capsule can say "read-only".
        """
        self._refuse_if_followed("DLPack", BufferError)
        copy = None if copy is None else bool(copy)
        tensor = self.read_value() if isinstance(self, Variable) else self
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            if tuple(dl_device) != (DLPACK_CPU, 0) or copy is False:
                raise BufferError(f"cannot export a tensor on {self.device} to {dl_device}")
            tensor = backtape._convert.to_device(backtape.convert_to_tensor(self), HOST)
        try:
            versioned = bool(max_version and max_version[0] >= 1)
            capsule = _native.to_capsule(tensor, versioned, copy)
            # None is the legacy default stream, which waits already, and -1 asks for no ordering.
            if stream is not None and stream != -1:
                _native.order_stream(tensor.device, stream)
        except backtape.errors.OpError as error:
            raise BufferError(error.message) from None
        return capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        kind, _, index = self.device.partition(":")
        return (DLPACK_CPU if kind == "CPU" else DLPACK_CUDA), int(index)

    def _item(self, error: type[Exception] = TypeError) -> Any:
        if self.shape.num_elements() != 1:
            raise error(f"a tensor of shape {self.shape} is not a single number")
        return self._read().item()

    def __bool__(self) -> bool:
        return bool(self._item(ValueError))

    def __int__(self) -> int:
        return int(self._item())

    def _number(self) -> Any:
        """The value for `__float__` and `__complex__`, which NumPy calls too."""
        if _native.is_followed(self):
            caller = sys._getframe(1).f_back
            if caller is not None and _numpy_calls.converts_implicitly(caller):
                self._refuse_if_followed("NumPy")
        return self._item()

    def __float__(self) -> float:
        return float(self._number())

    def __complex__(self) -> complex:
        return complex(self._number())

    def __index__(self) -> int:
        if self.ndim != 0 or not self.dtype.is_integer:
            raise TypeError(f"a {self.dtype.name} tensor of shape {self.shape} is not an integer")
        return int(self)

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("a scalar tensor has no length")
        return self._sizes()[0]

    __getitem__ = index_operator()

    def __iter__(self) -> Iterator[Tensor]:
        value = backtape.convert_to_tensor(self)
        return (value[i] for i in range(len(value)))

    def __format__(self, specification: str) -> str:
        as_number = specification or (self.ndim == 0 and not self._is_traced())
        return format(self.numpy(), specification) if as_number else str(self)

    def __repr__(self) -> str:
        where = "" if self.device == HOST else f", device={self.device}"
        kind = f"shape={self.shape}, dtype={self.dtype.name}{where}"
        if self._is_traced():
            return f"<backtape.{type(self).__name__}: {kind}, traced>"
        values = ("\n" if self.ndim > 1 else "") + np.array2string(self._read(), separator=", ")
        return f"<backtape.{type(self).__name__}: {kind}, numpy={values}>"

    # These are native, and look their op up by name on first use.
    __neg__ = unary_operator("Neg")
    __add__ = binary_operator("Add")
    __radd__ = binary_operator("Add", reflected=True)
    __sub__ = binary_operator("Sub")
    __rsub__ = binary_operator("Sub", reflected=True)
    __mul__ = binary_operator("Mul")
    __rmul__ = binary_operator("Mul", reflected=True)
    __pow__ = binary_operator("Pow")
    __rpow__ = binary_operator("Pow", reflected=True)
    __floordiv__ = binary_operator("FloorDiv")
    __rfloordiv__ = binary_operator("FloorDiv", reflected=True)
    __mod__ = binary_operator("FloorMod")
    __rmod__ = binary_operator("FloorMod", reflected=True)
    __and__ = binary_operator("BitwiseAnd")
    __rand__ = binary_operator("BitwiseAnd", reflected=True)
    __or__ = binary_operator("BitwiseOr")
    __ror__ = binary_operator("BitwiseOr", reflected=True)
    __xor__ = binary_operator("BitwiseXor")
    __rxor__ = binary_operator("BitwiseXor", reflected=True)
    __lshift__ = binary_operator("LeftShift")
    __rlshift__ = binary_operator("LeftShift", reflected=True)
    __rshift__ = binary_operator("RightShift")
    __rrshift__ = binary_operator("RightShift", reflected=True)
    __eq__ = binary_operator("Equal")  # type: ignore[assignment]
    __ne__ = binary_operator("NotEqual")  # type: ignore[assignment]
    __lt__ = binary_operator("Less")
    __le__ = binary_operator("LessEqual")
    __gt__ = binary_operator("Greater")
    __ge__ = binary_operator("GreaterEqual")

    def __abs__(self) -> Tensor:
        return backtape.math.abs(self)

    def __invert__(self) -> Tensor:
        return backtape.bitwise.invert(self)

    def __truediv__(self, other: TensorLike) -> Tensor:
        return backtape.math.divide(self, other)

    def __rtruediv__(self, other: TensorLike) -> Tensor:
        return backtape.math.divide(other, self)

    def __matmul__(self, other: TensorLike) -> Tensor:
        return backtape.linalg.matmul(self, other)

    def __rmatmul__(self, other: TensorLike) -> Tensor:
        return backtape.linalg.matmul(other, self)

    @property
    def T(self) -> Tensor:  # noqa: N802
        """The tensor with its axes reversed."""
        return backtape.transpose(self)

    @property
    def mT(self) -> Tensor:  # noqa: N802
        """The tensor with its last two axes swapped."""
        return backtape.linalg.matrix_transpose(self)

    @property
    def real(self) -> Tensor:
        """The real part."""
        return backtape.math.real(self)

    @property
    def imag(self) -> Tensor:
        """The imaginary part."""
        return backtape.math.imag(self)

    # `_numpy_calls.CALLS_A_METHOD` lists the functions of NumPy that look for these.
    all = _methods.all
    any = _methods.any
    argmax = _methods.argmax
    argmin = _methods.argmin
    astype = _methods.astype
    clip = _methods.clip
    conj = conjugate = _methods.conj
    cumprod = _methods.cumprod
    cumsum = _methods.cumsum
    dot = _methods.dot
    flatten = ravel = _methods.ravel
    max = _methods.max
    mean = _methods.mean
    min = _methods.min
    nonzero = _methods.nonzero
    prod = _methods.prod
    repeat = _methods.repeat
    reshape = _methods.reshape
    round = _methods.round
    squeeze = _methods.squeeze
    std = _methods.std
    sum = _methods.sum
    swapaxes = _methods.swapaxes
    transpose = _methods.transpose
    var = _methods.var


class Tensor(TensorBase):
    """An immutable array of numbers on some device. `constant` and ops make tensors."""

    __slots__ = ()

    def __init__(self, *_: object) -> None:
        raise TypeError("make a Tensor with backtape.constant")

    def __reduce__(self) -> tuple[Any, ...]:
        self._refuse_if_followed("a pickle")
        return backtape.constant, (self._read(), self.dtype)

    def __copy__(self) -> Tensor:
        """A new tensor with this value, through which derivatives pass."""
        return raw_ops.Identity(self)

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        """As `__copy__`, but in memory of its own unless a derivative or a trace needs the link."""
        if _native.is_followed(self) or self._is_traced():
            return raw_ops.Identity(self)
        with backtape.device(self.device):
            return backtape.constant(self, self.dtype)


def refused_attribute(message: str) -> property:
    """An attribute that can be neither read nor set."""

    def refuse(*_: object) -> None:
        raise AttributeError(message)

    return property(refuse, refuse, doc=message)


class Variable(TensorBase):
    """A tensor whose value can change, and which goes wherever a tensor does.

    Tapes watch a trainable variable when it is read. It lives on the device that is current when
    it is made, and nothing but an assignment or an optimizer changes its value.
    """

    name: str

    def __init__(
        self,
        initial_value: TensorLike,
        trainable: bool = True,
        *,
        name: str = "Variable",
        dtype: DTypeLike | None = None,
    ) -> None:
        value = backtape._convert.to_device(backtape.convert_to_tensor(initial_value, dtype))
        super().__init__(value, bool(trainable))
        self.name = name
        _variables[_native.address_of(self)] = self

    @property
    def trainable(self) -> bool:
        """Whether tapes watch it by themselves.

        Setting it to False freezes the variable: optimizers then leave it alone too.
        """
        return self._is_trainable()

    @trainable.setter
    def trainable(self, value: bool) -> None:
        trainable = backtape._convert.as_flag("trainable", value)
        if trainable:
            vars(self).pop("_is_no_weight", None)
        elif not self._is_trainable() and not _native.is_frozen(self):
            # It was made untrainable, so `Module.unfreeze` is to leave it alone.
            vars(self)["_is_no_weight"] = True
        _native.set_trainable(self, trainable)

    # Setting either of PyTorch's attributes would otherwise succeed, and do nothing.
    requires_grad = refused_attribute("a variable has no `requires_grad`; use `trainable`")
    data = refused_attribute("a variable has no `data`; use `read_value` and `assign`")

    def read_value(self) -> Tensor:
        """The present value, which later assignments leave as it is."""
        return raw_ops.ReadVariableOp(self)

    def assign(self, value: TensorLike) -> Variable:
        """Takes on `value`, and returns itself."""
        raw_ops.AssignVariableOp(self, value)
        return self

    def assign_add(self, delta: TensorLike) -> Variable:
        """Adds `delta`, and returns itself."""
        raw_ops.AssignAddVariableOp(self, delta)
        return self

    def assign_sub(self, delta: TensorLike) -> Variable:
        """Subtracts `delta`, and returns itself."""
        raw_ops.AssignSubVariableOp(self, delta)
        return self

    def _refuse_in_place(self, other: TensorLike) -> Any:
        raise RuntimeError("this would replace the variable with a tensor; use assign and the like")

    __iadd__ = __isub__ = __imul__ = __itruediv__ = _refuse_in_place
    __ipow__ = __ifloordiv__ = __imod__ = __imatmul__ = _refuse_in_place
    __iand__ = __ior__ = __ixor__ = __ilshift__ = __irshift__ = _refuse_in_place

    def __reduce__(self) -> tuple[Any, ...]:
        self._refuse_if_followed("a copy or a pickle")
        value = backtape.constant(self, self.dtype)
        arguments = type(self), value, self.trainable, _native.is_frozen(self)
        return _new_variable, arguments, self.__dict__

    def __copy__(self) -> Variable:
        """A new variable on the same device, with this value and these attributes."""
        with backtape.device(self.device):
            make, arguments, attributes = self.__reduce__()
            twin: Variable = make(*arguments)
        twin.__dict__.update(attributes)
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Variable:
        twin = memo[id(self)] = self.__copy__()
        twin.__dict__.update(deepcopy(self.__dict__, memo))
        return twin


def _new_variable(kind: type[Variable], value: Tensor, trainable: bool, frozen: bool) -> Variable:
    """A variable of a class whose own constructor may take other arguments. Pickles name this."""
    variable = kind.__new__(kind)
    Variable.__init__(variable, value, trainable)
    if frozen:
        _native.set_trainable(variable, False)
    return variable


_variables: weakref.WeakValueDictionary[int, TensorBase] = weakref.WeakValueDictionary()


def variable_of(handle: TensorBase) -> TensorBase:
    """The `Variable` behind a handle that the library gave, or the handle if that has gone."""
    return _variables.get(_native.address_of(handle), handle)


def adopt_variables(variables: dict[str, Variable]) -> dict[str, Variable]:
    """Does the rest of the constructor's work for variables that the library has made."""
    for name, variable in variables.items():
        variable.name = name
        _variables[_native.address_of(variable)] = variable
    return variables
