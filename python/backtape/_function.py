"""Traced functions."""

from __future__ import annotations

import functools
import inspect
import sys
import traceback
import types
import warnings
from collections.abc import Callable, Sequence
from typing import Any, overload

from backtape import _keepers, _native, _recording, debugging, errors
from backtape._convert import convert_to_tensor, convert_unchanged
from backtape._custom import TensorSpec
from backtape._dtypes import as_dtype
from backtape._options import refuse_attribute_of_wrapper
from backtape._signature import (
    LIBRARIES,
    NoPartOfSignature,
    Part,
    Signature,
    is_input,
    map_leaves,
    parts_of,
)
from backtape._tensor import Tensor
from backtape._trace_cache import Entry, InstanceTraces, RetraceWatch, Traces

# Stands for a tensor in the kept structure of a function's results.
_RESULT = object()


def _name_the_line(error: errors.OpError) -> None:
    """Adds the innermost line of the user's that led to `error`, unless it has one."""
    places = [
        f"{frame.f_code.co_filename}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] not in LIBRARIES
    ]
    if places and not error.message.startswith(places[-1]):
        error.args = (f"{places[-1]}: {error.message}",)


class _Definition(NoPartOfSignature):
    """What a traced function shares with its bound methods."""

    def __init__(
        self,
        python_function: Callable[..., Any],
        input_signature: Sequence[TensorSpec] | None,
        max_traces: int,
    ) -> None:
        self._python_function = python_function
        self.parameters = _parameters_of(python_function)
        self.input_signature = input_signature
        self.max_traces = max_traces
        self.instances = InstanceTraces(max_traces)
        self.retraces = RetraceWatch()

    @functools.cached_property
    def method_parameters(self) -> inspect.Signature:
        return _parameters_of(functools.partial(self._python_function, None))


def _bound_values(function: Any) -> object:
    """The arguments that a callable brings along, such as a method's `self`."""
    if isinstance(function, types.FunctionType):
        return _bound_values(function.__wrapped__) if hasattr(function, "__wrapped__") else None
    if isinstance(function, types.MethodType):
        return function.__self__
    if isinstance(function, functools.partial):
        return _bound_values(function.func), function.args, function.keywords
    return _bound_values(function.python_function) if isinstance(function, Function) else function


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
        self._definition = _Definition(python_function, input_signature, max_traces)
        self._traces = Traces(max_traces)
        self._instance: object = None

    def __get__(self, instance: object, owner: type | None = None) -> Callable[..., Any]:
        binds = hasattr(self.python_function, "__get__")
        if instance is None or not binds or inspect.ismethod(self.python_function):
            return self
        method = self.__copy__()
        method.python_function = self.python_function.__get__(instance, owner)
        method._instance = instance
        # If nothing tells when an instance dies, it shares the function's traces.
        if type(instance).__weakrefoffset__:
            method._traces = self._definition.instances.of(instance)
        return method

    def __setattr__(self, name: str, value: object) -> None:
        if name != "python_function":
            refuse_attribute_of_wrapper(name, vars(self).get("python_function"))
        super().__setattr__(name, value)

    def __copy__(self) -> Function:
        """One that shares its traces."""
        twin = Function.__new__(Function)
        vars(twin).update(vars(self))
        return twin

    def __reduce_ex__(self, protocol: object) -> str | tuple[Any, ...]:
        """A deep copy or a pickle has no traces, since those hold the original's variables."""
        name: str = getattr(self, "__qualname__", "")
        if getattr(sys.modules.get(self.__module__), name, None) is self:
            return name
        definition = self._definition
        return Function, (self.python_function, definition.input_signature, definition.max_traces)

    def experimental_get_tracing_count(self) -> int:
        """How many times the Python function has been run to record it."""
        return self._traces.num_recordings

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        bound = self._bind(args, kwargs)
        key, signature = self._describe(bound)
        entry = self._traces.find(key)
        if complaint := self._definition.retraces.note(key, is_new=entry is None):
            name = getattr(self, "__qualname__", type(self.python_function).__qualname__)
            warnings.warn(f"the traced function {name} {complaint}", RuntimeWarning, stacklevel=2)
        entry = entry or self._traces.add(key, signature.identities, Entry())
        recorded = False

        def record(parameters: list[Tensor]) -> list[Tensor | None]:
            nonlocal key, recorded
            if recorded:
                # The first run has made variables. The trace that is kept is this second one, and
                # so belongs to the arguments as that run has left them.
                self._traces.remove(key)
                key, later = self._describe(bound)
                self._traces.add(key, later.identities, entry)
            results, outputs = self._record(entry, bound, parameters)
            recorded = True
            # So that a replay tells which structure is its own, it gives that many Nones.
            return [*outputs, *[None] * _position_among(entry.structures, results)]

        try:
            outputs = entry.trace.call(record, tuple(signature.inputs))
        finally:
            if recorded and self._instance is not None:
                self._definition.instances.avoid_keeping_alive(self._instance, entry)
        # A replay would not repeat a change to `self`, such as a step counter's.
        if recorded and self._describe(bound)[0] != key:
            self._traces.remove(key)
        _keepers.share(entry)
        position = 0
        while outputs and outputs[-1] is None:
            outputs.pop()
            position += 1
        tensors = iter(outputs)
        results = entry.structures[position]
        return map_leaves(lambda leaf: next(tensors) if leaf is _RESULT else leaf, results)

    def _bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> inspect.BoundArguments:
        definition = self._definition
        is_method = self._instance is not None
        parameters = definition.method_parameters if is_method else definition.parameters
        bound = parameters.bind(*args, **kwargs)
        bound.apply_defaults()
        if definition.input_signature is not None:
            bound = parameters.bind(
                *_conform(bound.args, definition.input_signature), **bound.kwargs
            )
        return bound

    def _describe(self, bound: inspect.BoundArguments) -> tuple[object, Signature]:
        """The key of a call's trace, and what was gathered on the way to it."""
        signature = Signature()
        try:
            arguments = tuple(map(signature.of_argument, bound.arguments.values()))
            owner = signature.of_content(_bound_values(self.python_function))
        except RecursionError:
            raise ValueError(
                "the arguments of a traced function are nested too deep to be compared"
            ) from None
        # Only a trace that is recorded under the check for NaN knows its ops' lines.
        setting = _native.current_device(), debugging._is_checking()
        return Part(setting, (*bound.arguments, "self"), (*arguments, owner)), signature

    def _record(
        self, entry: Entry, bound: inspect.BoundArguments, parameters: list[Tensor]
    ) -> tuple[Any, list[Tensor]]:
        """Runs the function on `parameters`. Gives its results' structure, and their tensors."""
        self._traces.num_recordings += 1
        # One tensor in two places is one object.
        distinct: dict[int, Tensor] = {}
        remaining = (distinct.setdefault(_native.address_of(x), x) for x in parameters)
        arguments = map_leaves(lambda x: next(remaining) if is_input(x) else x, bound.arguments)
        call = inspect.BoundArguments(bound.signature, arguments)
        contents = _contents_of(arguments)
        outputs = []

        def take(leaf: Any) -> Any:
            if leaf is None or isinstance(leaf, (str, bytes)):
                return leaf
            outputs.append(convert_to_tensor(leaf))
            return _RESULT

        try:
            entry.is_recording = True
            entry._start_keeping()
            with _recording.begin(), debugging._noting_lines():
                results = map_leaves(take, self.python_function(*call.args, **call.kwargs))
        except errors.FailedPreconditionError as error:
            _name_the_line(error)
            raise
        finally:
            entry.is_recording = False
        if list(map(id, _contents_of(arguments))) != list(map(id, contents)):
            raise ValueError(
                "a traced function has changed a list, a dictionary or a dataclass among its "
                "arguments, which its caller would never see; return the new values instead, or "
                "change a copy"
            )
        return results, outputs


def _contents_of(value: Any) -> list[object]:
    """The keys and items of nested containers, each container followed by None."""
    parts = parts_of(value)
    if parts is None:
        return [value]
    return [value, *parts[0], *(each for item in parts[1] for each in _contents_of(item)), None]


def _outline(value: Any) -> object:
    """Nested containers in a form that compares their types and the order of their keys too."""
    parts = parts_of(value)
    return value if parts is None else (type(value), list(parts[0]), list(map(_outline, parts[1])))


def _position_among(structures: list[Any], results: Any) -> int:
    """Where `structures` has that of `results`, which is added if it is new."""
    for position, known in enumerate(structures):
        if _outline(known) == _outline(results):
            structures[position] = results
            return position
    structures.append(results)
    return len(structures) - 1


def _conform(args: tuple[Any, ...], specs: Sequence[TensorSpec]) -> tuple[Any, ...]:
    """`args`, with those that an input signature describes as tensors."""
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
    tensor = convert_unchanged(value, dtype)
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

    Arguments and results may be nested in lists, tuples, dictionaries and the fields of
    dataclasses. Tensors and NumPy arrays in those count by their dtype, shape and device. All else,
    `self` included, counts by its content, in which a tensor or a variable counts by its identity.
    If nearly every call has a new signature, a RuntimeWarning says so once.

    Variables and random draws stay live; Python's own effects happen only while recording. A
    recording that changes `self` is not kept, and one that changes a container among the arguments
    is an error. To read a traced tensor, as `if` and `numpy()` do, is an error that names the line.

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
