"""The gradient checker."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from backtape import _native, _nest
from backtape._convert import convert_to_tensor
from backtape._schema import Kind
from backtape._tensor import Tensor, TensorLike


@dataclasses.dataclass(frozen=True)
class GradientCheckReport:
    """Is true if the check passed. The fields from `order` on describe the worst element."""

    passed: bool
    text: str
    num_compared: int
    order: int
    input: int
    input_index: tuple[int, ...]
    output: int
    output_index: tuple[int, ...]
    analytic: float
    numeric: float
    allowed_error: float
    input_is_imag: bool
    output_is_imag: bool

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return self.text


def check_gradients(
    function: Callable[..., Any],
    inputs: Sequence[TensorLike],
    *,
    order: int = 1,
    watched_inputs: Sequence[int] | None = None,
    tolerance: float | None = None,
) -> GradientCheckReport:
    """Compares the whole Jacobian of `function(*inputs)` with central differences.

    Args:
        function: returns a tensor or several.
        inputs: the point to check at. Keep them small, and prefer float64.
        order: 2 also checks the gradient's own gradient.
        watched_inputs: their positions; by default all that are floating or complex.
        tolerance: the relative error; by default 1e-3 in single precision and else 1e-7.
    """

    def outputs(tensors: Sequence[Tensor]) -> list[Tensor]:
        return [convert_to_tensor(y) for y in _nest.flatten(function(*tensors))]

    point = tuple(map(convert_to_tensor, inputs))
    options = (
        ("order", Kind.INT, order),
        ("watched_inputs", Kind.INT_LIST, watched_inputs),
        ("tolerance", Kind.FLOAT, tolerance),
    )
    fields = [field.name for field in dataclasses.fields(GradientCheckReport)[2:]]
    count = len(outputs(point))
    passed, text, values = _native.check_gradients(outputs, point, count, options, fields)
    return GradientCheckReport(passed, text, *values)
