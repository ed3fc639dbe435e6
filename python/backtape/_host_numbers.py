"""Tells whether a gradient function may hold numbers that its block worked out on the host.

A block that reads `x` on the host can leave its slope wherever the gradient function finds it: in
a closure, a global, or an attribute of an object, a class or a module. No tape can differentiate
that, so a second derivative must fail. To the library such a number looks like the 2 of
`upstream / (2 * y)`, and only the objects that the gradient function can reach show which it is.
"""

import contextlib
import dis
import functools
import numbers
import sys
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

# A function that reaches more objects than this is taken to hold such numbers.
_MOST_OBJECTS = 2000

_HARMLESS = (
    types.NoneType,
    types.EllipsisType,
    types.GetSetDescriptorType,
    types.MemberDescriptorType,
    numbers.Integral,
    str,
    range,
    slice,
    np.dtype,
    np.ufunc,
)
_SCALARS = (numbers.Number, np.number)
_NUMERIC = (numbers.Number, np.ndarray, np.generic)

_OURS = frozenset({"backtape", "nanobind"})
# Their own code keeps no slopes. `sys` is not among them, since it leads to every module.
_LIBRARIES = (sys.stdlib_module_names - {"sys"}) | _OURS | {"numpy", "scipy"}
_LIBRARY_CONSTANTS = frozenset({"e", "euler_gamma", "inf", "nan", "pi", "tau"})
# They reach objects that the code does not name.
_REFLECTION = frozenset({"__import__", "eval", "exec", "globals", "import_module"})


def _closure_of(function: types.FunctionType) -> dict[str, Any]:
    """The present values of a function's free variables."""
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # The variable is not bound yet.
            values[name] = cell.cell_contents
    return values


def _defaults_of(function: types.FunctionType) -> list[Any]:
    return [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    """`code`, and that of the functions which are defined inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)


@functools.lru_cache(maxsize=1024)
def _names_in(code: types.CodeType, *opnames: str) -> frozenset[str]:
    instructions = (i for inner in _codes(code) for i in dis.get_instructions(inner))
    return frozenset(i.argval for i in instructions if i.opname in opnames)


def surroundings_of(block: object) -> list[Any]:
    """The present values of the names from outside that `block` uses, and never assigns."""
    if isinstance(block, types.MethodType):
        block = block.__func__
    if not isinstance(block, types.FunctionType):
        return []
    code = block.__code__
    named = {name: block.__globals__.get(name) for name in _names_in(code, "LOAD_GLOBAL")}
    named.update(_closure_of(block))
    assigned = _names_in(code, "STORE_GLOBAL", "STORE_DEREF")
    kept = (value for name, value in named.items() if name not in assigned)
    return [*kept, *_defaults_of(block), *code.co_consts]


def _package(module_name: object) -> str:
    return str(module_name).partition(".")[0]


def _is_ours(value: object) -> bool:
    """The library follows tensors by itself, and its other objects hold only settings."""
    owner = value if isinstance(value, types.FunctionType) else type(value)
    return _package(owner.__module__) in _OURS and not hasattr(value, "__wrapped__")


def _is_of_a_library(value: object) -> bool:
    if isinstance(value, types.ModuleType):
        return _package(value.__name__) in _LIBRARIES
    if isinstance(value, type):
        return _package(value.__module__) in _LIBRARIES
    return _is_ours(value)


def _members(owner: type | types.ModuleType) -> list[Any]:
    """The attributes of a class or a module, less those that Python keeps for itself."""
    return [
        member
        for name, member in vars(owner).items()
        if isinstance(member, types.FunctionType) or not name.startswith(("__", "_abc_"))
    ]


def _parts_of_function(function: types.FunctionType, attributes: set[str]) -> list[Any] | None:
    parts = [*_closure_of(function).values(), *_defaults_of(function), *vars(function).values()]
    if _package(function.__globals__.get("__name__")) in _LIBRARIES:
        return parts
    code = function.__code__
    names = _names_in(code, "LOAD_GLOBAL")
    attributes |= _names_in(code, "LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM")
    imports = _names_in(code, "IMPORT_NAME")
    if _REFLECTION & (names | attributes) or not all(name in sys.modules for name in imports):
        return None
    parts += (function.__globals__.get(name) for name in names)
    return parts + [sys.modules[name] for name in imports]


def _parts(value: Any, attributes: set[str]) -> Iterable[Any] | None:
    """The objects that `value` leads to, or None if it cannot be seen into.

    The names of the attributes that a function reads are added to `attributes`.
    """
    if isinstance(value, types.FunctionType):
        return _parts_of_function(value, attributes)
    if isinstance(value, types.ModuleType):
        return None if value is sys else _members(value)
    if isinstance(value, type):
        return [*_members(value), *value.__bases__, type(value)]
    if isinstance(value, types.MethodType):
        return value.__func__, value.__self__
    if isinstance(value, types.BuiltinFunctionType):
        return [value.__self__]
    if isinstance(value, (staticmethod, classmethod)):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget]
    own = [type(value), *getattr(value, "__dict__", {}).values()]
    if isinstance(value, functools.partial):
        return *own, value.func, value.args, value.keywords
    if isinstance(value, Mapping):
        return *own, *value.keys(), *value.values()
    if isinstance(value, (list, tuple, set, frozenset)):
        return *own, *value
    # A cache, for one, holds its results out of sight.
    is_opaque = hasattr(value, "__slots__") or hasattr(value, "cache_info")
    return own if hasattr(value, "__dict__") and not is_opaque else None


def may_hold_host_numbers(gradient: Callable[..., Any], older: Iterable[Any]) -> bool:
    """False only if each floating-point number that `gradient` can reach is older than the call.

    No floating-point array counts as older, since the block may have written into it.

    Args:
        gradient: the gradient function that a block has returned.
        older: the objects that the block was given, and its surroundings before the call.
    """
    older_numbers = {id(value) for value in older if isinstance(value, _SCALARS)}
    # Holds the objects too, so that no id is used twice.
    seen: dict[int, Any] = {}
    attributes: set[str] = set()
    of_libraries: list[Any] = []
    pending: list[Any] = [gradient]
    while pending:
        value = pending.pop()
        if id(value) not in seen and not isinstance(value, _HARMLESS):
            seen[id(value)] = value
            if isinstance(value, _NUMERIC):
                if id(value) not in older_numbers and np.asarray(value).dtype.kind not in "biu":
                    return True
            elif _is_of_a_library(value):
                of_libraries.append(value)
            else:
                parts = _parts(value, attributes)
                if parts is None or len(seen) > _MOST_OBJECTS:
                    return True
                pending += parts
    # A block can hang a slope on a library's object too, but the gradient then has to name it.
    return any(
        isinstance(
            getattr(owner, "__dict__", {}).get(name),
            (float, complex, np.inexact, np.ndarray, list, dict),
        )
        for owner in of_libraries
        for name in attributes - _LIBRARY_CONSTANTS
    )
