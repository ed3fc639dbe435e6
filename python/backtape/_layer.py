"""What all layers share. The library computes them, with the variables in their attributes."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from backtape import _native
from backtape._array import zeros
from backtape._convert import convert_like
from backtape._initializers import Initializer, native_initializer
from backtape._module import Module
from backtape._options import FixedOptions, refuse_live_values
from backtape._schema import Kind
from backtape._signature import NoPartOfSignature
from backtape._tensor import Tensor, TensorBase, TensorLike, Variable, adopt_variables

Options = tuple[tuple[str, Kind, Any], ...]

# The kind of each option that is not an integer.
_KINDS = {
    Kind.BOOL: "bias bidirectional causal positions_first time_first training",
    Kind.FLOAT: "dropout epsilon momentum scale",
    Kind.DTYPE: "dtype",
    Kind.INT_LIST: "dilations explicit_paddings output_padding shape strides window",
    Kind.STRING: "causal_alignment padding",
}
_KIND_OF = {name: kind for kind, names in _KINDS.items() for name in names.split()}


def as_options(**values: object) -> Options:
    """For the C API."""
    refuse_live_values(**values)
    for name, value in values.items():
        # To PyTorch, `bias=None` and `momentum=None` mean something other than the default.
        if value is None and name not in ("scale", "training", "value_depth"):
            raise TypeError(f"`{name}` cannot be None; leave it out for the default")
    return tuple((name, _KIND_OF.get(name, Kind.INT), value) for name, value in values.items())


class Binding(NoPartOfSignature):
    """A layer of the library's, and the Python objects of its variables. It never changes."""

    __slots__ = ("is_random", "kind", "native", "options", "read", "variables")

    def __init__(
        self,
        kind: str,
        options: Options,
        is_random: bool,
        native: _native.Layer,
        variables: Mapping[str, Variable],
    ) -> None:
        self.kind, self.options, self.is_random = kind, options, is_random
        self.native = native
        self.variables = dict(variables)
        self.read = [operator.attrgetter(name) for name in variables]

    def with_variables(self, values: Sequence[object]) -> Binding:
        """The same layer with other variables, in the order of its own."""
        variables = {}
        for name, value in zip(self.variables, values, strict=True):
            if not isinstance(value, Variable):
                raise TypeError(
                    f"{self.kind}: `{name}` must be a Variable, but is {value!r:.80}; "
                    "to change its value, use `assign`"
                )
            variables[name] = value
        native = self.native.with_variables(variables)
        return Binding(self.kind, self.options, self.is_random, native, variables)

    def __reduce__(self) -> tuple[Any, ...]:
        return bind, (self.kind, self.options, self.is_random, self.variables)


def bind(kind: str, options: Options, is_random: bool, variables: dict[str, Variable]) -> Binding:
    """A layer around variables that exist. It takes nothing from the random stream."""
    blank = _native.Layer(kind, options, native_initializer(zeros) if is_random else None)
    return Binding(kind, options, is_random, blank.with_variables(variables), variables)


class Bound(FixedOptions):
    """An object whose attributes are the variables of one of the library's layers.

    Setting one to another variable of its dtype and shape ties the two.
    """

    # The attributes that are None where an option leaves their variable out.
    _optional: ClassVar[tuple[str, ...]] = ()
    _binding: Binding

    def _make(
        self,
        kind: str,
        options: Options,
        initializer: Initializer | None = None,
        *,
        is_random: bool,
    ) -> None:
        native = _native.Layer(kind, options, native_initializer(initializer))
        self._adopt(
            Binding(kind, options, is_random, native, adopt_variables(native.state(Variable)))
        )

    def _adopt(self, binding: Binding) -> None:
        own = {name: variable for name, variable in binding.variables.items() if "." not in name}
        left_out = {name: None for name in self._optional if name not in own}
        vars(self).update(own | left_out, _binding=binding)

    def _current(self) -> _native.Layer:
        """The library's layer, with the variables that the attributes hold now."""
        binding = self._binding
        held = [read(self) for read in binding.read]
        if not all(map(operator.is_, held, binding.variables.values())):
            self._binding = binding = binding.with_variables(held)
        return binding.native

    def _run(
        self, *inputs: TensorBase | None, options: Options = (), num_outputs: int = 1
    ) -> list[Tensor]:
        return self._current().call(inputs, options, num_outputs)

    def __setattr__(self, name: str, value: object) -> None:
        binding: Binding | None = vars(self).get("_binding")
        if binding is not None and name in binding.variables:
            held = zip(binding.variables, binding.read, strict=True)
            changed = binding.with_variables([value if n == name else at(self) for n, at in held])
            vars(self).update({name: value}, _binding=changed)
        elif binding is not None and name in self._optional:
            raise AttributeError(f"this {binding.kind} was made without a `{name}`; make a new one")
        else:
            super().__setattr__(name, value)

    def __repr__(self) -> str:
        options = self._binding.options
        given = (f"{name}={value!r}" for name, _, value in options if value is not None)
        return f"{type(self).__name__}({', '.join(given)})"


class Layer(Bound, Module):
    """The base of the library's layers. Their options are fixed once they are made."""


def like(value: TensorLike | None, variable: Variable) -> TensorBase | None:
    """An input beside `variable`. None stays None."""
    if value is None or isinstance(value, TensorBase):
        return value
    return convert_like(value, variable)
