"""Turns schemas into the functions of `raw_ops`, and into their stubs."""

import collections
import itertools
import keyword
from collections.abc import Callable
from typing import Any

from backtape import _dtypes, _native
from backtape._schema import Attribute, Input, Kind, Schema, all_names, schema_of

_ANNOTATIONS = {
    Kind.BOOL: "bool",
    Kind.INT: "IntLike",
    Kind.FLOAT: "FloatLike",
    Kind.DTYPE: "DTypeLike",
    Kind.INT_LIST: "IntsLike",
    Kind.STRING: "str",
}

_STUB_HEADER = """\
# Generated from the ops' schemas by: tools/bazel run //python/tests:stubs_test
# fmt: off
# ruff: noqa
from collections.abc import Callable, Sequence
from typing import Any as _Any, NamedTuple, overload as _overload

from backtape._dtypes import DTypeLike
from backtape._tensor import FloatLike, IntLike, IntsLike, Tensor, TensorLike, Variable

def __getattr__(name: str) -> Callable[..., _Any]: ...
"""


def _identifier(name: str) -> str:
    return name + "_" if keyword.iskeyword(name) else name


class _Required:
    """The default of a required argument that follows an optional input, where Python needs one."""

    def __repr__(self) -> str:
        return "<required>"


_REQUIRED = _Required()


def _arguments(schema: Schema) -> list[Input | Attribute]:
    return [*schema.inputs, *schema.attributes]


def _annotation(argument: Input | Attribute) -> str:
    if isinstance(argument, Attribute):
        return _ANNOTATIONS[argument.kind]
    annotation = "Variable" if argument.is_variable else "TensorLike"
    return f"Sequence[{annotation}]" if argument.is_list else annotation


def _num_positional(schema: Schema) -> int:
    """A required attribute that follows an optional one, and all after it, go by keyword."""
    for i, (before, attribute) in enumerate(itertools.pairwise(schema.attributes), 1):
        if before.default is not None and attribute.default is None:
            return len(schema.inputs) + i
    return len(schema.inputs) + len(schema.attributes)


def _required_after_optional(schema: Schema) -> list[int]:
    """The positions of the required arguments that may be passed after an optional input."""
    defaults = [argument.default for argument in _arguments(schema)[: _num_positional(schema)]]
    first = next((i for i, default in enumerate(defaults) if default is not None), len(defaults))
    return [i for i in range(first, len(defaults)) if defaults[i] is None]


def _parameters(schema: Schema, defaults: dict[int, str], num_positional: int) -> str:
    """The source of a parameter list. `defaults` has the source of each default, by position."""
    arguments = _arguments(schema)
    parameters = [
        f"{_identifier(argument.name)}: {_annotation(argument)}"
        + (f" = {defaults[i]}" if i in defaults else "")
        for i, argument in enumerate(arguments)
    ]
    if all(argument.name != "name" for argument in arguments):
        # It goes by keyword, since an op may gain attributes, which would take its position.
        parameters.append("name: str | None = None")
    if num_positional < len(parameters):
        parameters.insert(num_positional, "*")
    return ", ".join(parameters)


def _result(schema: Schema) -> str:
    if schema.gives_list:
        return "list[Tensor]"
    return {0: "None", 1: "Tensor"}.get(len(schema.outputs), f"_{schema.name}Outputs")


def _description(argument: Input | Attribute) -> str:
    """What an argument is for, what it may be, and its default."""
    default = "" if argument.default is None else f", by default {argument.default!r}"
    if isinstance(argument, Input):
        what = "variable" if argument.is_variable else "tensor"
        what = f"list of {what}s" if argument.is_list else what
        names = ", ".join(d.name for d in _dtypes.BY_CODE.values() if argument.takes(d))
        values = f"A {what} of {names}"
    elif argument.choices:
        values = "One of " + ", ".join(map(repr, argument.choices))
    else:
        kind = argument.kind.name.lower().replace("_", " ")
        values = f"{'An' if kind.startswith('int') else 'A'} {kind}"
        default = ", by default what the inputs give" if argument.is_inferred else default
    return f"{argument.summary} {values}{default}.".lstrip()


def _docstring(schema: Schema) -> str:
    lines = [schema.summary, "", "Args:"]
    lines += [f"    {_identifier(each.name)}: {_description(each)}" for each in _arguments(schema)]
    if schema.outputs:
        names = ", ".join(f"`{name}`" for name in schema.outputs)
        lines += ["", "Returns:", f"    {'The list ' if schema.gives_list else ''}{names}."]
    return "\n".join(lines)


def make_function(name: str) -> Callable[..., Any]:
    """The function for an op's name or alias.

    It is compiled from source, which gives it a true signature at the cost of a plain call.
    """
    schema = schema_of(name)
    arguments = _arguments(schema)
    names = [_identifier(argument.name) for argument in arguments]
    defaults: dict[int, Any] = {
        i: None if isinstance(argument, Attribute) and argument.is_inferred else argument.default
        for i, argument in enumerate(arguments)
        if argument.default is not None
    }
    scope: dict[str, Any] = {
        "__name__": "backtape.raw_ops",
        "_run": _native.Op(name).run,
        "_defaults": defaults,
    }
    body = ""
    for i in _required_after_optional(schema):
        defaults[i] = _REQUIRED
        message = f"{name}() missing required argument: {names[i]!r}"
        body += f"    if {names[i]} is _defaults[{i}]: raise TypeError({message!r})\n"
    call = f"_run(({''.join(argument + ',' for argument in names)}))"
    if len(schema.outputs) > 1:
        scope["_outputs"] = collections.namedtuple(name, schema.outputs, rename=True)._make  # type: ignore[attr-defined]
        call = f"_outputs({call})"
    sources = {i: f"_defaults[{i}]" for i in defaults}
    parameters = _parameters(schema, sources, _num_positional(schema))
    header = f"def {name}({parameters}) -> {_result(schema)}:"
    exec(f"from __future__ import annotations\n{header}\n{body}    return {call}", scope)
    function: Callable[..., Any] = scope[name]
    function.__doc__ = _docstring(schema)
    return function


def _stub_parameters(schema: Schema) -> list[str]:
    """The parameter lists of an op's stub.

    If required arguments follow an optional input there are two: one for calls that pass those by
    position, and one for calls that name them.
    """
    optional = {i: "..." for i, each in enumerate(_arguments(schema)) if each.default is not None}
    late = _required_after_optional(schema)
    if not late:
        return [_parameters(schema, optional, _num_positional(schema))]
    after_late = {i: "..." for i in optional if i > late[-1]}
    return [
        _parameters(schema, after_late, _num_positional(schema)),
        _parameters(schema, optional, late[0]),
    ]


def make_stub() -> str:
    """The text of raw_ops.pyi."""
    parts = [_STUB_HEADER]
    for name in all_names():
        schema = schema_of(name)
        if len(schema.outputs) > 1 and name == schema.name:
            fields = "".join(f"    {output}: Tensor\n" for output in schema.outputs)
            parts.append(f"class {_result(schema)}(NamedTuple):\n{fields}")
        overloads = _stub_parameters(schema)
        decorator = "@_overload\n" if len(overloads) > 1 else ""
        for parameters in overloads:
            header = f"{decorator}def {name}({parameters}) -> {_result(schema)}:"
            parts.append(f"{header}\n    {schema.summary!r}\n")
    return "\n".join(parts)
