"""Tells whether a gradient function may hold numbers that its block worked out on the host.

A block that reads `x` on the host can leave its slope in the gradient function's closure, as an
array or a float. No tape can differentiate that, so a second derivative must fail. To the library
such a number looks like the 2 of `upstream / (2 * y)`, and only the closure shows which it is.
"""

import contextlib
import dis
import functools
import numbers
import types
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

# A closure that reaches more objects than this is taken to hold such numbers.
_MOST_OBJECTS = 2000

_HARMLESS = (
    types.NoneType,
    types.EllipsisType,
    types.ModuleType,
    numbers.Integral,
    str,
    range,
    slice,
    type,
    np.dtype,
    np.ufunc,
)
_NUMERIC = (numbers.Number, np.ndarray, np.generic)


def closure_of(function: object) -> list[Any]:
    """The present values of a function's free variables, and its default arguments."""
    if not isinstance(function, types.FunctionType):
        return []
    values = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):  # The variable is not bound yet.
            values.append(cell.cell_contents)
    return values


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    """`code`, and that of the functions which are defined inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)


@functools.lru_cache(maxsize=256)
def _globals_in(code: types.CodeType, opname: str) -> frozenset[str]:
    instructions = (i for inner in _codes(code) for i in dis.get_instructions(inner))
    return frozenset(i.argval for i in instructions if i.opname == opname)


def _is_ours(value: object) -> bool:
    """The library follows tensors by itself, and its other objects hold only settings."""
    if hasattr(value, "__wrapped__"):
        return False
    owner = value if isinstance(value, types.FunctionType) else type(value)
    return str(owner.__module__).partition(".")[0] in ("backtape", "nanobind")


def _parts(value: Any, block: types.FunctionType | None) -> Iterable[Any] | None:
    """The objects that `value` leads to, or None if it cannot be seen into."""
    if isinstance(value, types.FunctionType):
        parts = closure_of(value)
        if block is not None and value.__globals__ is block.__globals__:
            assigned = _globals_in(block.__code__, "STORE_GLOBAL")
            for name in _globals_in(value.__code__, "LOAD_GLOBAL"):
                # A global number that the block does not assign is older than the call.
                named = value.__globals__.get(name)
                if name in assigned or not isinstance(named, _NUMERIC):
                    parts.append(named)
        return [*parts, *vars(value).values()]
    if isinstance(value, types.MethodType):
        return value.__func__, value.__self__
    if isinstance(value, types.BuiltinFunctionType):
        return [value.__self__]
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    if isinstance(value, Mapping):
        return value.values()
    if isinstance(value, (list, tuple, set, frozenset)):
        return value
    if hasattr(value, "__dict__") and not hasattr(value, "__slots__"):
        return [*vars(value).values()]
    return None


def may_hold_host_numbers(
    gradient: Callable[..., Any], block: Callable[..., Any], older: Iterable[Any]
) -> bool:
    """False only if each floating-point number that `gradient` can reach is older than the call.

    Args:
        gradient: the gradient function that `block` has returned.
        block: the function with the custom gradient.
        older: the objects that `block` was given, and its closure before the call.
    """
    function = block if isinstance(block, types.FunctionType) else None
    literals = function.__code__.co_consts if function else ()
    older_numbers = {id(value) for value in (*older, *literals) if isinstance(value, _NUMERIC)}
    # Holds the objects too, so that no id is used twice.
    seen: dict[int, Any] = {}
    pending: list[Any] = [gradient]
    while pending:
        value = pending.pop()
        if id(value) in seen or isinstance(value, _HARMLESS) or _is_ours(value):
            continue
        seen[id(value)] = value
        if isinstance(value, _NUMERIC):
            if id(value) in older_numbers or np.asarray(value).dtype.kind in "biu":
                continue
            return True
        parts = _parts(value, function)
        if parts is None or len(seen) > _MOST_OBJECTS:
            return True
        pending += parts
    return False
