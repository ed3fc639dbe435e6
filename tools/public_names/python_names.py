"""Prints the Python API, a name per line, with the parameters of what can be called."""

import enum
import inspect
from collections.abc import Iterator

import backtape

# What Python gives every class, or only marks one with.
_IMPLICIT = {"__annotations__", "__dict__", "__doc__", "__module__", "__slots__", "__weakref__"}
# Only the package makes these.
_NOT_FOR_CALLING = (enum.Enum, backtape.DType, backtape.Function)


def _parameters(function: object) -> str:
    try:
        signature = inspect.signature(function)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return ""
    plain = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    return str(inspect.Signature(plain))


def _members(name: str, kind: type) -> Iterator[str]:
    for base in kind.__mro__:
        if not base.__module__.startswith("backtape"):
            continue
        for member in {*vars(base), *vars(base).get("__annotations__", ())} - _IMPLICIT:
            value = getattr(kind, member, None)
            if not member.startswith("_"):
                yield f"{name}.{member}{_parameters(value) if inspect.isroutine(value) else ''}"
            elif member.endswith("__") and inspect.isroutine(value):
                yield f"{name}.{member}"


def _lines(name: str, value: object) -> Iterator[str]:
    if inspect.ismodule(value):
        for member in getattr(value, "__all__", None) or dir(value):
            yield from _lines(f"{name}.{member}", getattr(value, member))
    elif inspect.isclass(value):
        is_hidden = issubclass(value, _NOT_FOR_CALLING) or value is backtape.optimizers.Optimizer
        yield name + ("" if is_hidden else _parameters(value))
        yield from _members(name, value)
    else:
        yield name + _parameters(value)


if __name__ == "__main__":
    print("\n".join(sorted(set(_lines("backtape", backtape)))))
