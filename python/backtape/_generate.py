"""Turns schemas into the functions of `raw_ops`, and into their stubs."""

import collections
import keyword
from collections.abc import Callable
from typing import Any

from backtape import _dtypes, _native
from backtape._schema import Kind, Schema, all_names, schema_of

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
from typing import Any as _Any, NamedTuple

from backtape._dtypes import DTypeLike
from backtape._tensor import FloatLike, IntLike, IntsLike, Tensor, TensorLike, Variable

def __getattr__(name: str) -> Callable[..., _Any]: ...
"""


def _identifier(name: str) -> str:
    return name + "_" if keyword.iskeyword(name) else name


def _argument_names(schema: Schema) -> list[str]:
    inputs = [_identifier(argument.name) for argument in schema.inputs]
    return inputs + [_identifier(argument.name) for argument in schema.attributes]


def _parameters(schema: Schema, default: str) -> str:
    """The source of a parameter list. `default` is the format of attribute {0}'s default."""
    parameters = []
    for argument in schema.inputs:
        annotation = "Variable" if argument.is_variable else "TensorLike"
        annotation = f"Sequence[{annotation}]" if argument.is_list else annotation
        parameters.append(f"{_identifier(argument.name)}: {annotation}")
    after_default = False
    for i, attribute in enumerate(schema.attributes):
        parameter = f"{_identifier(attribute.name)}: {_ANNOTATIONS[attribute.kind]}"
        if attribute.default is not None:
            parameter += " = " + default.format(i)
            after_default = True
        elif after_default and "*" not in parameters:
            parameters.append("*")
        parameters.append(parameter)
    if "name" not in _argument_names(schema):
        # An op may gain attributes, which would take its position.
        parameters += [] if "*" in parameters else ["*"]
        parameters.append("name: str | None = None")
    return ", ".join(parameters)


def _result(schema: Schema) -> str:
    if schema.gives_list:
        return "list[Tensor]"
    return {0: "None", 1: "Tensor"}.get(len(schema.outputs), f"_{schema.name}Outputs")


def _docstring(schema: Schema) -> str:
    lines = [schema.summary, "", "Args:"]
    for argument in schema.inputs:
        what = "variable" if argument.is_variable else "tensor"
        what = f"list of {what}s" if argument.is_list else what
        names = ", ".join(d.name for d in _dtypes.BY_CODE.values() if argument.takes(d))
        lines.append(f"    {_identifier(argument.name)}: a {what} of {names}.")
    for attribute in schema.attributes:
        default = "" if attribute.default is None else f", by default {attribute.default!r}"
        default = ", by default what the inputs give" if attribute.is_inferred else default
        kind = attribute.kind.name.lower().replace("_", " ")
        lines.append(f"    {_identifier(attribute.name)}: {kind}{default}.")
    if schema.outputs:
        names = ", ".join(f"`{name}`" for name in schema.outputs)
        lines += ["", "Returns:", f"    {'The list ' if schema.gives_list else ''}{names}."]
    return "\n".join(lines)


def make_function(name: str) -> Callable[..., Any]:
    """The function for an op's name or alias.

    It is compiled from source, which gives it a true signature at the cost of a plain call.
    """
    schema = schema_of(name)
    scope: dict[str, Any] = {
        "__name__": "backtape.raw_ops",
        "_run": _native.Op(name).run,
        "_defaults": [None if each.is_inferred else each.default for each in schema.attributes],
    }
    call = f"_run(({''.join(argument + ',' for argument in _argument_names(schema))}))"
    if len(schema.outputs) > 1:
        scope["_outputs"] = collections.namedtuple(name, schema.outputs, rename=True)._make  # type: ignore[attr-defined]
        call = f"_outputs({call})"
    header = f"def {name}({_parameters(schema, '_defaults[{0}]')}) -> {_result(schema)}:"
    exec(f"from __future__ import annotations\n{header} return {call}", scope)
    function: Callable[..., Any] = scope[name]
    function.__doc__ = _docstring(schema)
    return function


def make_stub() -> str:
    """The text of raw_ops.pyi."""
    parts = [_STUB_HEADER]
    for name in all_names():
        schema = schema_of(name)
        if len(schema.outputs) > 1 and name == schema.name:
            fields = "".join(f"    {output}: Tensor\n" for output in schema.outputs)
            parts.append(f"class {_result(schema)}(NamedTuple):\n{fields}")
        header = f"def {name}({_parameters(schema, '...')}) -> {_result(schema)}:"
        parts.append(f"{header}\n    {schema.summary!r}\n")
    return "\n".join(parts)
