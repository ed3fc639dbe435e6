"""Models: objects whose variables are found, and named, by their attributes."""

from __future__ import annotations

import collections
import contextlib
import copy
import functools
import itertools
import types
from collections.abc import Iterable, Mapping, Set, ValuesView
from typing import Any

import numpy as np

from backtape import _native
from backtape._function import Function
from backtape._signature import attributes_of, is_of_a_library
from backtape._tensor import Variable, refused_attribute

__all__ = ["Module"]

# Each variable with the names that lead to it, and whether the way there passes through a wrapper.
_Found = list[tuple[tuple[object, ...], Variable, bool]]

_PLAIN_TYPES = frozenset({bool, bytes, complex, float, int, str, type(None)})


class Module:
    """The base of layers and of models. It has no constructor that a subclass must call.

    >>> class Model(nn.Module):
    ...     def __init__(self):
    ...         self.blocks = [nn.Dense(2, 2), nn.Dense(2, 1, bias=False)]
    >>> list(Model().state())
    ['blocks.0.weight', 'blocks.0.bias', 'blocks.1.weight']
    """

    def state(self) -> dict[str, Variable]:
        """Every variable by name, in the order of the attributes. Tied weights have each name.

        It looks into attributes, and from there into lists, tuples, dictionaries, layers, objects
        of your own classes, and callables that wrap one of those, as `backtape.function(layer)`
        does. It leaves out optimizers and caches, and cannot see what a closure holds.
        """
        found = _Search().within(self)
        unwrapped = {id(variable) for _, variable, is_wrapped in found if not is_wrapped}
        state: dict[str, Variable] = {}
        for path, variable, is_wrapped in found:
            if is_wrapped and id(variable) in unwrapped:
                continue
            name = ".".join(map(_name_of_key, path))
            if state.setdefault(name, variable) is not variable:
                raise ValueError(f"two variables of this model have the name {name!r}")
        return state

    @property
    def trainable_variables(self) -> list[Variable]:
        """The trainable variables of `state()`, in order, with tied weights once."""
        return list({id(v): v for v in self.state().values() if v.trainable}.values())

    def freeze(self) -> None:
        """Freezes each of its `trainable_variables`. A `BatchNorm` still tracks its statistics."""
        for variable in self.trainable_variables:
            variable.trainable = False

    def unfreeze(self) -> None:
        """Makes its frozen weights trainable again. Those that were made untrainable stay so."""
        for variable in self.state().values():
            if _native.is_frozen(variable) and "_is_no_weight" not in vars(variable):
                variable.trainable = True

    trainable = refused_attribute("a model has no `trainable`; use `freeze` and `unfreeze`")

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        search = _Search()
        own = {id(variable) for _, variable, _ in search.within(self)}
        for function in search.functions:
            if any(id(variable) in own for _, variable, _ in _ClosureSearch().within(function)):
                raise TypeError(
                    f"in a copy of this model, {function.__qualname__} would go on using the "
                    "original's variables, since Python copies no closure; use a method instead"
                )
        return copy._reconstruct(self, memo, *self.__reduce_ex__(4))  # type: ignore[attr-defined]


def _name_of_key(key: object) -> str:
    if not isinstance(key, (str, int)):
        raise TypeError(
            f"a variable lies under the key {key!r:.80}, which gives it no name; "
            "use strings or integers as keys"
        )
    return str(key)


def _wrapped_by(value: object) -> object:
    """What a callable passes its calls on to, or None."""
    if isinstance(value, Function):
        return value.python_function
    if isinstance(value, types.MethodType):
        return value.__self__
    if isinstance(value, functools.partial):
        return value.func
    is_wrapper = callable(value) and hasattr(value, "__dict__") and not isinstance(value, type)
    return vars(value).get("__wrapped__") if is_wrapper else None


def _named_parts(value: Any) -> Iterable[tuple[object, object]]:
    if isinstance(value, Mapping):
        yield from list(value.items())
    elif isinstance(value, (list, tuple, collections.deque, collections.UserList, ValuesView)):
        yield from zip(getattr(value, "_fields", itertools.count()), value, strict=False)
    elif isinstance(value, np.ndarray) and value.dtype.hasobject:
        yield from enumerate(value.flat)
    elif isinstance(value, functools.partial):
        yield from (*enumerate(value.args), *value.keywords.items())
    if _has_attributes_to_search(value):
        yield from attributes_of(value).items()


def _has_attributes_to_search(value: object) -> bool:
    if isinstance(value, (type, types.ModuleType)):
        return False
    return isinstance(value, (Module, types.SimpleNamespace)) or not is_of_a_library(type(value))


def _class_attributes(kind: type) -> list[object]:
    return [
        item
        for base in kind.__mro__
        if not is_of_a_library(base)
        for name, item in vars(base).items()
        if not name.startswith("__") and not hasattr(type(item), "__get__")
    ]


class _Search:
    """Looks into each object once."""

    def __init__(self) -> None:
        # By id, each object and what it holds. That is empty while the search is inside the object,
        # so a reference back to an owner adds nothing.
        self._seen: dict[int, tuple[object, _Found]] = {}
        self.functions: list[types.FunctionType] = []

    def _parts(self, value: object) -> Iterable[tuple[object, object]]:
        return _named_parts(value)

    def within(self, value: object) -> _Found:
        if isinstance(value, Variable):
            return [((), value, False)]
        if (seen := self._seen.get(id(value))) is not None:
            return seen[1]
        self._seen[id(value)] = value, []
        if isinstance(value, Set) and any(map(self.within, value)):
            raise TypeError("a set gives its layers and variables no names; use a list")
        if isinstance(value, Module) and any(map(self.within, _class_attributes(type(value)))):
            raise TypeError(
                f"the class {type(value).__name__} holds a layer or a variable, which all its "
                "instances and their copies would share; make that in `__init__`"
            )
        if isinstance(value, types.FunctionType):
            self.functions.append(value)
        found: _Found = [
            ((key, *path), variable, is_wrapped)
            for key, part in self._parts(value)
            if type(part) not in _PLAIN_TYPES
            for path, variable, is_wrapped in self.within(part)
        ]
        if (wrapped := _wrapped_by(value)) is not None:
            found += [(path, variable, True) for path, variable, _ in self.within(wrapped)]
        self._seen[id(value)] = value, found
        return found


class _ClosureSearch(_Search):
    """Also looks into what functions capture."""

    def _parts(self, value: object) -> Iterable[tuple[object, object]]:
        if isinstance(value, types.FunctionType):
            return enumerate((*(value.__closure__ or ()), value.__defaults__, value.__kwdefaults__))
        if isinstance(value, types.CellType):
            # A cell is empty if its variable was never assigned.
            with contextlib.suppress(ValueError):
                return [(0, value.cell_contents)]
        return _named_parts(value)
