"""What the library says of each op's arguments."""

import enum
import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

from backtape import _native
from backtape._dtypes import BY_CODE, DType


class Kind(enum.IntEnum):
    """The C API's kinds of attribute."""

    BOOL = 1
    INT = 2
    FLOAT = 3
    DTYPE = 4
    INT_LIST = 5
    STRING = 6


class Input(NamedTuple):
    """An argument that takes tensors. Bit i of `dtypes` stands for the dtype with code i.

    One whose `default` is None must be given.
    """

    name: str
    dtypes: int
    is_list: bool
    is_variable: bool
    default: bool | int | float | None
    summary: str

    def takes(self, dtype: DType) -> bool:
        """Whether tensors of `dtype` are valid."""
        return bool(self.dtypes >> dtype._code & 1)


class Attribute(NamedTuple):
    """Any other argument. One whose `default` is None must be given.

    `choices` are the legal values of a string, if the schema lists them.
    """

    name: str
    kind: Kind
    default: Any
    summary: str
    choices: list[str]

    @property
    def is_inferred(self) -> bool:
        """Whether it is a dtype that the inputs decide unless it is given."""
        return self.kind is Kind.DTYPE and self.default == "inferred"


@dataclass(frozen=True)
class Schema:
    """An op's name, documentation, arguments and results."""

    name: str
    summary: str
    aliases: list[str]
    inputs: list[Input]
    attributes: list[Attribute]
    outputs: list[str]
    gives_list: bool

    @functools.cached_property
    def converts_dtype(self) -> bool:
        """Whether it takes one tensor of any dtype, and nothing else but a dtype to give it."""
        match self.inputs, self.attributes:
            case [Input(is_list=False) as x], [Attribute(kind=Kind.DTYPE, default=None)]:
                return all(map(x.takes, BY_CODE.values()))
        return False

    def choices_of(self, attribute: str) -> list[str]:
        """The legal values of the string attribute of that name."""
        return next(each.choices for each in self.attributes if each.name == attribute)


@functools.cache
def schema_of(op_name: str) -> Schema:
    """The schema for an op's name or alias; `NotFoundError` if there is none."""
    name, summary, aliases, inputs, attributes, outputs, gives_list = _native.Op(op_name).schema()
    return Schema(
        name,
        summary,
        aliases,
        [Input(*row) for row in inputs],
        [Attribute(argument, Kind(kind), *rest) for argument, kind, *rest in attributes],
        outputs,
        gives_list,
    )


def all_names() -> list[str]:
    """Every op's name and aliases, sorted."""
    return sorted(name for op in _native.op_names() for name in [op, *schema_of(op).aliases])
