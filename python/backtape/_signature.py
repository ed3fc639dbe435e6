"""What must be equal for a trace to serve another call: the content of its arguments.

Tensors and arrays in lists, tuples, dictionaries and the fields of dataclasses are the trace's
*inputs*, and count by their type. The function gets every other value as it is, so the trace may
hold any part of that, and all of it counts.
"""

from __future__ import annotations

import copy
import dataclasses
import enum
import functools
import hashlib
import io
import itertools
import sys
import threading
import types
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, MappingView, Sequence
from typing import Any, NamedTuple

import numpy as np

from backtape import _native
from backtape._convert import convert_to_tensor
from backtape._dtypes import DType
from backtape._keepers import Keeper
from backtape._tensor import Tensor, TensorBase, Variable

# The packages whose code is not the user's.
LIBRARIES = sys.stdlib_module_names | {"backtape", "numpy"}

# These cannot change, or only in ways that a replay follows, or are no data at all.
_BY_IDENTITY = (
    TensorBase,
    DType,
    Keeper,
    enum.Enum,
    io.IOBase,
    threading.Thread,
    types.CodeType,
    np.ufunc,
)

_IMMUTABLE_TYPE_FLAG = 1 << 8


class Part(NamedTuple):
    """A value with parts. `names` has their keys or attribute names, or is empty for a sequence."""

    kind: object
    names: tuple[object, ...]
    items: tuple[object, ...]


# Naming the fields would cost a call for each part.
_part: Callable[[tuple[Any, ...]], Part] = functools.partial(tuple.__new__, Part)


def parts_of(value: Any) -> tuple[Sequence[Any], Sequence[Any]] | None:
    """The names, if it has any, and the items of a container. None for anything else."""
    if isinstance(value, (list, tuple)):
        return (), value
    if isinstance(value, Mapping):
        # Not sorted, since the function can see the order.
        return list(value), list(value.values())
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = [field.name for field in dataclasses.fields(value) if hasattr(value, field.name)]
        return names, [getattr(value, name) for name in names]
    return None


def map_leaves(convert: Callable[[Any], Any], value: Any) -> Any:
    """A copy of nested containers, with `convert` applied to their leaves in order."""
    parts = parts_of(value)
    if parts is None:
        return convert(value)
    items = [map_leaves(convert, item) for item in parts[1]]
    if isinstance(value, (list, tuple)):
        result = getattr(value, "_make", type(value))(items)
        if hasattr(value, "__dict__"):
            vars(result).update(vars(value))
        return result
    named = dict(zip(parts[0], items, strict=True))
    result = dict(value) if isinstance(value, Mapping) and not isinstance(value, dict) else value
    result = copy.copy(result)
    if isinstance(result, dict):
        result.update(named)
    else:
        for name, item in named.items():
            object.__setattr__(result, name, item)
    return result


def is_input(value: object) -> bool:
    """Whether a leaf of the arguments reaches the function as a traced tensor."""
    if isinstance(value, (np.ndarray, np.generic)):
        return value.dtype.kind in "biufc"
    return isinstance(value, Tensor)


class NoPartOfSignature:
    """The base of the attributes that the library leaves on a user's object."""

    __slots__ = ()


class Signature:
    """Describes the values of one call.

    Attributes:
        inputs: the trace's inputs, in order.
        identities: the objects whose `id` is in the description. It holds while they all live.
    """

    def __init__(self) -> None:
        """Starts a description."""
        self.inputs: list[Tensor] = []
        self.identities: list[object] = []
        self._input_positions: dict[int, int] = {}
        # By id, each value's number and the value, which must not die and pass its id on.
        self._seen: dict[int, tuple[int, object]] = {}
        # Those whose instances have turned out to be just their attributes, as layers are.
        self._plain_classes: set[type] = set()

    def of_argument(self, value: Any) -> object:
        """Describes a value whose containers `map_leaves` copies for the function."""
        if is_input(value):
            tensor = value if isinstance(value, Tensor) else convert_to_tensor(value)
            # A tape inside the function can tell one tensor in two places from two tensors.
            first = self._input_positions.setdefault(_native.address_of(tensor), len(self.inputs))
            self.inputs.append(tensor)
            return Tensor, tensor._dtype_code(), tensor._sizes(), tensor._device(), first
        parts = parts_of(value)
        if parts is None:
            return self.of_content(value)
        kind: object = type(value)
        names = tuple(map(self.of_content, parts[0]))
        items = tuple(map(self.of_argument, parts[1]))
        if kind not in (list, tuple, dict):
            # The copy shares the other attributes, such as those that `__post_init__` derives.
            is_copied = isinstance(value, (list, tuple, dict)) or not isinstance(value, Mapping)
            others = attributes_of(value) if is_copied else {}
            if not isinstance(value, (list, tuple, Mapping)):
                others = {name: item for name, item in others.items() if name not in parts[0]}
            kind = self._named(self.of_content(kind), others)
        return _part((kind, names, items))

    def of_content(self, value: Any) -> object:
        """Describes a value that the function gets as it is."""
        kind = type(value)
        if value is None or kind is int or kind is str:
            return value
        if kind is bool or kind is bytes:
            return kind, value
        if kind is float or kind is complex:
            # Equality would take -0.0 for 0.0, and no NaN for itself.
            return kind, repr(value)
        if kind is tuple:
            return _part((kind, (), tuple(map(self.of_content, value))))
        if kind is Variable or kind is Tensor:
            return self._identity(value)
        if (seen := self._seen.get(id(value))) is not None:
            return "seen as", seen[0]
        self._seen[id(value)] = len(self._seen), value
        if kind in self._plain_classes:
            return self._named(self._label(value), attributes_of(value))
        if isinstance(value, _BY_IDENTITY):
            return self._identity(value)
        if kind is dict or kind is types.MappingProxyType:
            return self._named(kind, value)
        if kind in (list, set, frozenset) or isinstance(value, MappingView):
            return self._listed(kind, value)
        return self._of_object(value)

    def _identity(self, value: object) -> object:
        self.identities.append(value)
        return "id", id(value)

    def _named(self, kind: object, items: Mapping[Any, Any]) -> Part:
        # One call copies it, so another thread cannot change its size under the loop.
        items = dict(items)
        describe = self.of_content
        keys = tuple(items if set(map(type, items)) <= {str} else map(describe, items))
        return _part((kind, keys, tuple(map(describe, items.values()))))

    def _listed(self, kind: object, items: Iterable[Any]) -> Part:
        return _part((kind, (), tuple(map(self.of_content, tuple(items)))))

    def _of_object(self, value: Any) -> object:
        kind: Any = type(value)
        if isinstance(value, (type, types.ModuleType)):
            return self._of_namespace(value)
        if isinstance(value, (np.ndarray, np.generic, memoryview, bytearray)):
            return self._of_array(value)
        if kind is types.FunctionType:
            # Its globals are from outside, as those of the traced function are.
            closure = dict(zip(value.__code__.co_freevars, value.__closure__ or (), strict=True))
            defaults = {"defaults": (value.__defaults__, value.__kwdefaults__)}
            return self._named(self._identity(value), closure | defaults | vars(value))
        if kind is types.CellType:
            try:
                return self.of_content(value.cell_contents)
            except ValueError:
                return kind
        if kind is types.MethodType:
            return self._named(kind, {"__func__": value.__func__, "__self__": value.__self__})
        if isinstance(value, weakref.ref):
            return self._listed(kind, [value()])
        if isinstance(value, threading.local):
            return self._named(self._identity(value), vars(value))
        if not _shows_its_state(kind):
            return self._of_hidden_state(value, self._label(value))
        self._plain_classes.add(kind)
        return self._named(self._label(value), attributes_of(value))

    def _label(self, value: object) -> object:
        kind: Any = type(value)
        # Code can tell two objects with equal content apart, unless their class calls them equal.
        return self.of_content(kind), self._identity(
            value
        ) if kind.__eq__ is object.__eq__ else None

    def _of_array(self, value: Any) -> object:
        array = np.asarray(value)
        label = type(value), array.dtype, array.shape
        if array.dtype.hasobject:
            return self._listed(label, array.ravel().tolist())
        digest = hashlib.sha256(np.ascontiguousarray(array).ravel().view(np.uint8).data).digest()
        # A subclass may hold more, as a masked array does.
        return self._named((label, digest), attributes_of(value))

    def _of_namespace(self, value: type | types.ModuleType) -> object:
        """A class or a module: its data counts, and its code and imports by their identity."""
        # A class within a class is often a group of settings.
        code_kinds = types.ModuleType if isinstance(value, type) else (type, types.ModuleType)
        data = {}
        code = []
        for space in reversed(value.__mro__) if isinstance(value, type) else [value]:
            if is_of_a_library(space):
                continue
            for name, item in list(vars(space).items()):
                if isinstance(item, code_kinds) or hasattr(type(item), "__get__"):
                    code.append(item)
                elif not str(name).startswith("__"):
                    data[name] = item
        self.identities += code
        return self._named((self._identity(value), tuple(map(id, code))), data)

    def _of_hidden_state(self, value: Any, label: object) -> object:
        """An object that is not just its attributes counts by what a pickle of it would hold."""
        if not isinstance(value, Iterator):
            try:
                reduced = value.__reduce_ex__(4)
            except Exception:
                if is_of_a_library(type(value)):
                    # Such as a lock or a socket.
                    return self._named((label, self._identity(value)), attributes_of(value))
            else:
                if isinstance(reduced, str):
                    return self._identity(value)
                parts = [list(x) if isinstance(x, Iterator) else x for x in reduced]
                return self._listed(label, parts)
        # Nothing shows whether it has changed, so no other description equals this one.
        return label, self._identity(_Unknown())


class _Unknown:
    """Lives only as long as one call's signature."""


def is_of_a_library(space: type | types.ModuleType) -> bool:
    """Whether a class or a module is one of Python's, NumPy's or backtape's."""
    name = space.__module__ if isinstance(space, type) else getattr(space, "__name__", "")
    return str(name).partition(".")[0] in LIBRARIES


def _shows_its_state(kind: type) -> bool:
    """Whether an instance is just its attributes.

    A library's class with a `__reduce__` knows better: that leaves out a path's cached text, and
    the registry that every logger refers to.
    """
    for base in kind.__mro__[:-1]:
        members = vars(base)
        is_native = base.__flags__ & _IMMUTABLE_TYPE_FLAG or isinstance(
            members.get("__new__"), types.BuiltinFunctionType
        )
        if is_native or ("__reduce__" in members and is_of_a_library(base)):
            return False
    return True


def attributes_of(value: object) -> dict[str, Any]:
    """What an object has in its `__dict__` and its slots."""
    try:
        attributes = dict(object.__getattribute__(value, "__dict__"))
    except AttributeError:
        attributes = {}
    for base in type(value).__mro__ if hasattr(type(value), "__slots__") else ():
        for name, slot in list(vars(base).items()) if vars(base).get("__slots__") else ():
            if isinstance(slot, types.MemberDescriptorType):
                try:
                    attributes[name] = slot.__get__(value)
                except AttributeError:
                    continue
    return {k: v for k, v in attributes.items() if not isinstance(v, NoPartOfSignature)}


def first_difference(before: object, after: object) -> list[object]:
    """The names and positions that lead to where two descriptions differ."""
    if not isinstance(before, Part) or not isinstance(after, Part) or before == after:
        return []
    if before.kind != after.kind:
        return first_difference(before.kind, after.kind)
    if before.names != after.names or len(before.items) != len(after.items):
        return []
    names = after.names or itertools.count()
    for name, old, new in zip(names, before.items, after.items, strict=False):
        if old != new:
            return [name, *first_difference(old, new)]
    return []
