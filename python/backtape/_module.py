"""Models: objects whose variables are found, and named, by their attributes."""

from __future__ import annotations

import collections
import functools
import types
from collections.abc import Iterable, Mapping, Set
from typing import Any, NoReturn

from backtape._function import Function
from backtape._signature import attributes_of, is_of_a_library
from backtape._tensor import Variable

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

        It looks into attributes, those of the class too, and from there into lists, tuples,
        dictionaries, layers, objects of your own classes, and callables that wrap one of those, as
        `backtape.function(layer)` does. It leaves out optimizers and caches, and cannot see what a
        closure holds.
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

    @property
    def trainable(self) -> NoReturn:
        """Refused: only variables are trainable or frozen."""
        raise AttributeError(_ONLY_VARIABLES_FREEZE)

    @trainable.setter
    def trainable(self, value: object) -> None:
        raise AttributeError(_ONLY_VARIABLES_FREEZE)


_ONLY_VARIABLES_FREEZE = (
    "a model or a layer has no `trainable`; set that of each of its `trainable_variables`"
)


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
    return vars(value).get("__wrapped__") if isinstance(value, types.FunctionType) else None


def _named_parts(value: Any) -> Iterable[tuple[object, object]]:
    kind = type(value)
    if isinstance(value, Mapping):
        yield from list(value.items())
    elif isinstance(value, (list, tuple, collections.deque)):
        yield from zip(getattr(value, "_fields", range(len(value))), value, strict=True)
    elif isinstance(value, functools.partial):
        yield from (*enumerate(value.args), *value.keywords.items())
    if isinstance(value, (type, types.ModuleType)):
        return
    if isinstance(value, (Module, types.SimpleNamespace)) or not is_of_a_library(kind):
        shared = {
            name: item
            for base in reversed(kind.__mro__)
            if not is_of_a_library(base)
            for name, item in vars(base).items()
            if not name.startswith("__") and not hasattr(type(item), "__get__")
        }
        yield from (shared | attributes_of(value)).items()


class _Search:
    """Looks into each object once."""

    def __init__(self) -> None:
        # By id, each object and what it holds. That is empty while the search is inside the object,
        # so a reference back to an owner adds nothing.
        self._seen: dict[int, tuple[object, _Found]] = {}

    def within(self, value: object) -> _Found:
        if isinstance(value, Variable):
            return [((), value, False)]
        if (seen := self._seen.get(id(value))) is not None:
            return seen[1]
        self._seen[id(value)] = value, []
        if isinstance(value, Set) and any(map(self.within, value)):
            raise TypeError("a set gives its layers and variables no names; use a list")
        found: _Found = [
            ((key, *path), variable, is_wrapped)
            for key, part in _named_parts(value)
            if type(part) not in _PLAIN_TYPES
            for path, variable, is_wrapped in self.within(part)
        ]
        if (wrapped := _wrapped_by(value)) is not None:
            found += [(path, variable, True) for path, variable, _ in self.within(wrapped)]
        self._seen[id(value)] = value, found
        return found
