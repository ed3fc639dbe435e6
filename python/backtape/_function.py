"""Traced functions."""

from __future__ import annotations

import collections
import copy
import dataclasses
import functools
import inspect
import sys
import threading
import traceback
import weakref
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, overload

import numpy as np

from backtape import _native, _recording, debugging, errors
from backtape._convert import convert_to_tensor
from backtape._custom import TensorSpec
from backtape._dtypes import as_dtype
from backtape._tensor import Tensor, TensorBase, Variable

# Stands for a tensor in the kept structure of a function's results.
_RESULT = object()

# The packages whose lines are not the user's.
_LIBRARIES = sys.stdlib_module_names | {"backtape", "numpy"}


def _parts(value: Any) -> tuple[Sequence[Any], Sequence[Any]] | None:
    """The names, if it has any, and the items of a container. None for anything else."""
    if isinstance(value, (list, tuple)):
        return (), value
    if isinstance(value, Mapping):
        # Not sorted, since the function can see the order.
        return list(value), list(value.values())
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = [field.name for field in dataclasses.fields(value)]
        return names, [getattr(value, name) for name in names]
    return None


def _map(convert: Callable[[Any], Any], value: Any) -> Any:
    """A copy of a nested structure, with `convert` applied to its leaves in order."""
    parts = _parts(value)
    if parts is None:
        return convert(value)
    items = [_map(convert, item) for item in parts[1]]
    if isinstance(value, (list, tuple)):
        return getattr(value, "_make", type(value))(items)
    named = dict(zip(parts[0], items, strict=True))
    result = dict(value) if isinstance(value, Mapping) and not isinstance(value, dict) else value
    result = copy.copy(result)
    if isinstance(result, dict):
        result.update(named)
    else:
        for name, item in named.items():
            object.__setattr__(result, name, item)
    return result


class _Identity:
    """Lets an object without a hash be part of a key."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and self.value is other.value

    def __hash__(self) -> int:
        return id(self.value)


def _becomes_tensor(value: object) -> bool:
    if isinstance(value, (np.ndarray, np.generic)):
        return value.dtype.kind in "biufc"
    return isinstance(value, Tensor)


def _signature(value: Any, tensors: list[Tensor]) -> object:
    """What must be equal for a trace to serve again. It appends the leaves that may differ."""
    if _becomes_tensor(value):
        tensor = value if isinstance(value, Tensor) else convert_to_tensor(value)
        tensors.append(tensor)
        return tensor._dtype_code(), tensor._sizes(), tensor._device()
    if (parts := _parts(value)) is not None:
        return type(value), tuple(parts[0]), *[_signature(item, tensors) for item in parts[1]]
    if isinstance(value, (float, complex)):
        # Equality would take -0.0 for 0.0, and no NaN for itself.
        return type(value), repr(value)
    if isinstance(value, set):
        return set, frozenset(value)
    if isinstance(value, Variable) or not isinstance(value, Hashable):
        return _Identity(value)
    return type(value), value


def _name_the_line(error: errors.OpError) -> None:
    """Adds the innermost line of the user's that led to `error`, unless it has one."""
    places = [
        f"{frame.f_code.co_filename}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _LIBRARIES
    ]
    if places and not error.message.startswith(places[-1]):
        error.args = (f"{places[-1]}: {error.message}",)


@dataclasses.dataclass
class _Entry:
    trace: _native.Trace = dataclasses.field(default_factory=_native.Trace)
    results: Any = None


class _Traces:
    """The entries that were used last, by signature."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.num_recordings = 0
        self._entries: collections.OrderedDict[object, _Entry] = collections.OrderedDict()
        self._lock = threading.RLock()

    def entry(self, signature: object) -> _Entry:
        with self._lock:
            entry = self._entries.pop(signature, None) or _Entry()
            self._entries[signature] = entry
            if len(self._entries) > self.capacity:
                self._entries.popitem(last=False)
            return entry


class Function:
    """What `function` makes. As a method, it has separate traces for each instance."""

    def __init__(
        self,
        python_function: Callable[..., Any],
        input_signature: Sequence[TensorSpec] | None,
        max_traces: int,
    ) -> None:
        functools.update_wrapper(self, python_function, updated=())
        self.python_function = python_function
        self._parameters = _parameters_of(python_function)
        self._input_signature = input_signature
        self._traces = _Traces(max_traces)
        self._instance_traces: dict[int, _Traces] = {}

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Any]:
        binds = hasattr(self.python_function, "__get__")
        if instance is None or not binds or inspect.ismethod(self.python_function):
            return self
        traces = self._instance_traces.get(id(instance))
        if traces is None:
            try:
                weakref.finalize(instance, self._instance_traces.pop, id(instance), None)
            except TypeError:
                # Nothing tells when it dies, so it is an argument like any other.
                return functools.partial(self, instance)
            traces = self._instance_traces.setdefault(id(instance), _Traces(self._traces.capacity))
        method = copy.copy(self)
        method.python_function = self.python_function.__get__(instance, owner)
        method._parameters = self._method_parameters
        method._traces = traces
        return method

    @functools.cached_property
    def _method_parameters(self) -> inspect.Signature:
        return _parameters_of(functools.partial(self.python_function, None))

    def experimental_get_tracing_count(self) -> int:
        """How many times the Python function has been run to record it."""
        return self._traces.num_recordings

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        bound = self._parameters.bind(*args, **kwargs)
        bound.apply_defaults()
        arguments = (self._conform(bound.args), bound.kwargs)
        tensors: list[Tensor] = []
        # Only a trace that is recorded under the check for NaN knows its ops' lines.
        entry = self._traces.entry(
            (_signature(arguments, tensors), _native.current_device(), debugging._is_checking())
        )
        recorded = []

        def record(parameters: list[Tensor]) -> list[Tensor]:
            results, outputs = self._record(arguments, parameters)
            entry.results = results
            recorded.append(results)
            return outputs

        outputs = iter(entry.trace.call(record, tuple(tensors)))
        # A function that makes variables is recorded twice, and this call runs the first trace.
        results = recorded[0] if recorded else entry.results
        return _map(lambda leaf: next(outputs) if leaf is _RESULT else leaf, results)

    def _record(self, arguments: Any, parameters: list[Tensor]) -> tuple[Any, list[Tensor]]:
        """Runs the function on `parameters`. Gives its results' structure, and their tensors."""
        self._traces.num_recordings += 1
        remaining = iter(parameters)
        args, kwargs = _map(lambda x: next(remaining) if _becomes_tensor(x) else x, arguments)
        outputs = []

        def take(leaf: Any) -> Any:
            if leaf is None or isinstance(leaf, (str, bytes)):
                return leaf
            outputs.append(convert_to_tensor(leaf))
            return _RESULT

        try:
            with _recording.begin(), debugging._noting_lines():
                return _map(take, self.python_function(*args, **kwargs)), outputs
        except errors.FailedPreconditionError as error:
            _name_the_line(error)
            raise

    def _conform(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        """`args`, with those that the input signature describes as tensors."""
        specs = self._input_signature
        if specs is None:
            return args
        if len(args) < len(specs):
            raise TypeError(f"`input_signature` has {len(specs)} entries for {len(args)} arguments")
        return (*map(_as_specified, args, specs), *args[len(specs) :])


def _parameters_of(function: Callable[..., Any]) -> inspect.Signature:
    try:
        return inspect.signature(function, follow_wrapped=False)
    except ValueError:
        return inspect.signature(lambda *args, **kwargs: None)


def _as_specified(value: Any, spec: TensorSpec) -> Tensor:
    dtype = as_dtype(spec.dtype)
    tensor = convert_to_tensor(value, None if isinstance(value, TensorBase) else dtype)
    shape: Sequence[int | None] = tensor.shape if spec.shape is None else spec.shape
    fits = len(shape) == tensor.ndim and all(
        wanted in (None, size) for wanted, size in zip(shape, tensor.shape, strict=True)
    )
    if tensor.dtype is not dtype or not fits:
        raise TypeError(
            f"`input_signature` asks for {dtype.name}{list(shape)}, "
            f"but the argument is {tensor.dtype.name}{list(tensor.shape)}"
        )
    return tensor


@overload
def function(
    func: Callable[..., Any],
    input_signature: Sequence[TensorSpec] | None = None,
    *,
    max_traces: int = 32,
) -> Function: ...
@overload
def function(
    func: None = None, input_signature: Sequence[TensorSpec] | None = None, *, max_traces: int = 32
) -> Callable[[Callable[..., Any]], Function]: ...
def function(
    func: Callable[..., Any] | None = None,
    input_signature: Sequence[TensorSpec] | None = None,
    *,
    max_traces: int = 32,
) -> Function | Callable[[Callable[..., Any]], Function]:
    """Records `func` once for each signature of its arguments, and from then on replays its ops.

    Arguments and results may be nested in lists, tuples, dictionaries and dataclasses. Tensors and
    NumPy arrays count by their dtype, shape and device, variables by their identity, and other
    values by equality. Variables and random draws stay live; Python's own effects happen only while
    recording. To read a traced tensor, as `if` and `numpy()` do, is an error that names the line.

    Args:
        func: without it, the result is a decorator.
        input_signature: converts and checks the first arguments. A size of None allows any, and
            each is recorded apart.
        max_traces: how many signatures are kept. The one that was used longest ago goes first.
    """
    if max_traces < 1:
        raise ValueError(f"`max_traces` must be positive, but is {max_traces}")
    if func is None:
        return lambda func: function(func, input_signature, max_traces=max_traces)
    if not callable(func):
        raise TypeError(f"`func` must be callable, but is {func!r:.80}")
    return Function(func, input_signature, max_traces)
