"""Ops and gradients that are written in Python."""

import keyword
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from backtape import _native, _numpy_calls, raw_ops
from backtape._convert import convert_like, to_ints
from backtape._dtypes import DType, DTypeLike, as_dtype, float32
from backtape._host_values import HostValue
from backtape._schema import Kind, schema_of
from backtape._tensor import Tensor, TensorShape

_Function = TypeVar("_Function", bound=Callable[..., Any])
# A shape and a dtype's name.
_Spec = tuple[tuple[int, ...], str]

_KINDS = {
    bool: Kind.BOOL,
    int: Kind.INT,
    float: Kind.FLOAT,
    DType: Kind.DTYPE,
    list: Kind.INT_LIST,
    tuple: Kind.INT_LIST,
    str: Kind.STRING,
}


class TensorSpec(NamedTuple):
    """A tensor's shape and dtype, which are what a shape rule gets and gives."""

    shape: Sequence[int]
    dtype: DType = float32


@dataclass(frozen=True)
class Operation:
    """One recorded call of an op, for its gradient. Lists of tensors are laid out flat."""

    type: str
    inputs: list[Tensor]
    outputs: list[Tensor]
    attributes: dict[str, Any]
    needs_gradient: list[bool]

    def get_attr(self, name: str) -> Any:
        """The value of an attribute."""
        return self.attributes[name]


def _named_attributes(op_name: str, values: list[Any]) -> dict[str, Any]:
    return {
        attribute.name: as_dtype(value) if attribute.kind is Kind.DTYPE else value
        for attribute, value in zip(schema_of(op_name).attributes, values, strict=True)
    }


def _results(returned: Any, count: int, what: str) -> list[Any]:
    """What a callback returned, as a list of `count` values."""
    is_sequence = isinstance(returned, (list, tuple)) and not isinstance(returned, TensorSpec)
    results = list(returned) if is_sequence else [returned]
    if len(results) != count:
        raise ValueError(f"{what} must return {count} values, but returned {len(results)}")
    return results


def _adapt_shape_rule(name: str, rule: Callable[..., Any]) -> Callable[..., Any]:
    def adapted(inputs: list[_Spec], attributes: list[Any]) -> list[Any]:
        specs = [TensorSpec(TensorShape(shape), as_dtype(dtype)) for shape, dtype in inputs]
        returned = rule(*specs, **_named_attributes(name, attributes))
        results = _results(returned, len(schema_of(name).outputs), f"{name}: the shape rule")
        return [(tuple(to_ints(spec.shape)), as_dtype(spec.dtype)._code) for spec in results]

    return adapted


def _adapt_kernel(name: str, kernel: Callable[..., Any]) -> Callable[..., Any]:
    def adapted(
        inputs: list[_Spec], data: list[bytearray], attributes: list[Any], outputs: list[_Spec]
    ) -> list[Any]:
        arrays = [
            np.frombuffer(memory, dtype).reshape(shape)
            for (shape, dtype), memory in zip(inputs, data, strict=True)
        ]
        returned = kernel(*arrays, **_named_attributes(name, attributes))
        results = list(map(np.asarray, _results(returned, len(outputs), f"{name}: the kernel")))
        for i, (shape, dtype) in enumerate(outputs):
            if results[i].shape != shape or not np.can_cast(results[i].dtype, dtype, "same_kind"):
                got = f"{results[i].dtype} of shape {results[i].shape}"
                raise ValueError(f"{name}: output {i} must be {dtype} of shape {shape}, not {got}")
            results[i] = HostValue(results[i]).to_array(as_dtype(dtype), rounds_arrays=True)
        return results

    return adapted


def _declare_attribute(op_name: str, name: str, given: Any) -> tuple[str, int, Any]:
    python_type, default = (given, None) if isinstance(given, type) else (type(given), given)
    if python_type not in _KINDS:
        raise TypeError(f"{op_name}: `{name}` cannot be an attribute of {python_type}")
    return name, _KINDS[python_type], default


def register_op(
    name: str,
    kernel: Callable[..., Any],
    *,
    inputs: Mapping[str, Sequence[DTypeLike]],
    attributes: Mapping[str, Any] | None = None,
    outputs: Sequence[str] = ("output",),
    shape_rule: Callable[..., Any] | None = None,
    stateful: bool = False,
    broadcasts: bool = False,
    linear_in: Sequence[str] = (),
    linear_in_each: Sequence[str] = (),
) -> Callable[..., Any]:
    """Adds an op for the life of the process, and returns its function in `raw_ops`.

    To run under a tape it also needs `RegisterGradient` or `no_gradient`.

    Args:
        name: the op's name.
        kernel: takes a NumPy array per input and the attributes by name, and returns an array per
            output. The first line of its docstring becomes the op's.
        inputs: each input's name and the dtypes that it takes.
        attributes: each attribute's name and its default, or its type if it has no default: bool,
            int, float, str, DType, or list for integers.
        outputs: their names.
        shape_rule: like `kernel`, but takes and returns `TensorSpec`s. Without one, the single
            output is like the first input.
        stateful: whether two equal calls may differ.
        broadcasts: lets the gradients have the broadcast shape of the inputs.
        linear_in: the inputs in which the op is linear all together, as a sum is. Forward mode lets
            a gradient function apply the op to its upstream gradient only by a declared input.
        linear_in_each: instead, the inputs in each of which alone it is linear, as a product is.
    """
    attributes = attributes or {}
    for word in [name, *inputs, *attributes, *outputs]:
        if not word.isidentifier() or word.startswith("_") or keyword.iskeyword(word):
            raise ValueError(f"register_op: {word!r} is not a public Python name")
    if linear_in and linear_in_each:
        raise ValueError(f"{name}: give `linear_in` or `linear_in_each`, but not both")
    declared = linear_in or linear_in_each
    linear = [declared] if isinstance(declared, str) else list(declared)
    for key in linear:
        if key not in inputs:
            raise ValueError(f"{name}: cannot be linear in {key!r}, which is not an input")
    _native.register_op(
        name,
        (kernel.__doc__ or f"The op {name}.").strip().partition("\n")[0],
        stateful,
        broadcasts,
        bool(linear_in_each),
        [
            (key, sum({1 << as_dtype(d)._code for d in inputs[key]}), key in linear)
            for key in inputs
        ],
        [_declare_attribute(name, key, given) for key, given in attributes.items()],
        list(outputs),
        (_adapt_shape_rule(name, shape_rule) if shape_rule else None, _adapt_kernel(name, kernel)),
    )
    function: Callable[..., Any] = getattr(raw_ops, name)
    return function


class RegisterGradient:
    """A decorator that makes `function(op, *output_gradients)` the gradient of an op.

    `op` is an `Operation`. The function returns a gradient per input, or None for zero. If it
    computes with ops, it is differentiable in turn. If it reads values on the host, it serves only
    first derivatives in reverse mode, and the others fail. `replace` lets it take an existing
    gradient's place.
    """

    def __init__(self, op_type: str, *, replace: bool = False) -> None:
        self._op_type = op_type
        self._replace = replace

    def __call__(self, function: _Function) -> _Function:
        name = self._op_type

        def adapted(
            inputs: list[Tensor],
            outputs: list[Tensor],
            attributes: list[Any],
            needs_gradient: list[bool],
            upstream: list[Tensor | None],
        ) -> list[Tensor | None]:
            op = Operation(
                name, inputs, outputs, _named_attributes(name, attributes), needs_gradient
            )
            pairs = zip(outputs, upstream, strict=True)
            returned = function(op, *[raw_ops.ZerosLike(y) if g is None else g for y, g in pairs])
            gradients = _results(returned, len(inputs), f"{name}: the gradient")
            return [
                None if g is None else convert_like(g, x)
                for x, g in zip(inputs, gradients, strict=True)
            ]

        _native.register_gradient(name, _numpy_calls.as_gradient_function(adapted), self._replace)
        return function


def no_gradient(op_type: str) -> None:
    """Lets an op run under a tape, which takes its outputs for constants."""
    _native.register_not_differentiable(op_type)
