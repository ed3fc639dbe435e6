"""The elementwise functions of `math` beyond plain arithmetic. They broadcast."""

from __future__ import annotations

from backtape import raw_ops
from backtape._convert import convert_to_tensor
from backtape._tensor import Tensor, TensorLike

__all__ = [
    "abs",
    "acos",
    "acosh",
    "asin",
    "asinh",
    "atan",
    "atan2",
    "atanh",
    "ceil",
    "clip_by_value",
    "cos",
    "cosh",
    "digamma",
    "erf",
    "erfc",
    "expm1",
    "floor",
    "floordiv",
    "floormod",
    "is_finite",
    "is_inf",
    "is_nan",
    "lgamma",
    "logical_and",
    "logical_not",
    "logical_or",
    "maximum",
    "minimum",
    "multiply_no_nan",
    "polygamma",
    "pow",
    "reciprocal",
    "round",
    "rsqrt",
    "sign",
    "sin",
    "sinh",
    "softplus",
    "softsign",
    "squared_difference",
    "tan",
    "xdivy",
    "xlog1py",
    "xlogy",
]


def abs(x: TensorLike) -> Tensor:
    """The absolute value of `x`, which is real if `x` is complex."""
    x = convert_to_tensor(x)
    return raw_ops.ComplexAbs(x) if x.dtype.is_complex else raw_ops.Abs(x)


def sign(x: TensorLike) -> Tensor:
    """1 or -1 by the sign of `x`; 0 and NaN stay as they are."""
    return raw_ops.Sign(x)


def maximum(x: TensorLike, y: TensorLike) -> Tensor:
    """The greater of `x` and `y`, or NaN if either is. At a tie, `x` gets the gradient."""
    return raw_ops.Maximum(x, y)


def minimum(x: TensorLike, y: TensorLike) -> Tensor:
    """The lesser of `x` and `y`, or NaN if either is. At a tie, `x` gets the gradient."""
    return raw_ops.Minimum(x, y)


def clip_by_value(t: TensorLike, clip_value_min: TensorLike, clip_value_max: TensorLike) -> Tensor:
    """`t`, moved to the nearer bound where it is outside them."""
    return raw_ops.ClipByValue(t, clip_value_min, clip_value_max)


def floor(x: TensorLike) -> Tensor:
    """`x` rounded down."""
    return raw_ops.Floor(x)


def ceil(x: TensorLike) -> Tensor:
    """`x` rounded up."""
    return raw_ops.Ceil(x)


def round(x: TensorLike) -> Tensor:
    """The nearest whole number, or the even one of two."""
    return raw_ops.Round(x)


def floordiv(x: TensorLike, y: TensorLike) -> Tensor:
    """Python's x // y. An integer `y` must not be 0."""
    return raw_ops.FloorDiv(x, y)


def floormod(x: TensorLike, y: TensorLike) -> Tensor:
    """Python's x % y. An integer `y` must not be 0."""
    return raw_ops.FloorMod(x, y)


def multiply_no_nan(x: TensorLike, y: TensorLike) -> Tensor:
    """The product x * y, or 0 where `y` is 0, even if `x` is infinite or NaN."""
    return raw_ops.MulNoNan(x, y)


def xdivy(x: TensorLike, y: TensorLike) -> Tensor:
    """The quotient x / y, or 0 where `x` is 0 and `y` is not NaN."""
    return raw_ops.Xdivy(x, y)


def squared_difference(x: TensorLike, y: TensorLike) -> Tensor:
    """The square of x - y."""
    return raw_ops.SquaredDifference(x, y)


def reciprocal(x: TensorLike) -> Tensor:
    """1 / x."""
    return raw_ops.Reciprocal(x)


def rsqrt(x: TensorLike) -> Tensor:
    """1 / sqrt(x)."""
    return raw_ops.Rsqrt(x)


def pow(x: TensorLike, y: TensorLike) -> Tensor:
    """`x` to the power `y`. An integer `y` must not be negative.

    A complex power is exp(y * log(x)), whose branch cut is the negative real axis.
    """
    return raw_ops.Pow(x, y)


def expm1(x: TensorLike) -> Tensor:
    """exp(x) - 1, accurate for small `x`."""
    return raw_ops.Expm1(x)


def xlogy(x: TensorLike, y: TensorLike) -> Tensor:
    """The product x * log(y), or 0 where `x` is 0 and `y` is not NaN."""
    return raw_ops.Xlogy(x, y)


def xlog1py(x: TensorLike, y: TensorLike) -> Tensor:
    """The product x * log(1 + y), or 0 where `x` is 0 and `y` is not NaN."""
    return raw_ops.Xlog1py(x, y)


def softplus(features: TensorLike) -> Tensor:
    """log(1 + exp(features))."""
    return raw_ops.Softplus(features)


def softsign(features: TensorLike) -> Tensor:
    """`features` over 1 + abs(features)."""
    return raw_ops.Softsign(features)


def sin(x: TensorLike) -> Tensor:
    """The sine of `x`."""
    return raw_ops.Sin(x)


def cos(x: TensorLike) -> Tensor:
    """The cosine of `x`."""
    return raw_ops.Cos(x)


def tan(x: TensorLike) -> Tensor:
    """The tangent of `x`."""
    return raw_ops.Tan(x)


def asin(x: TensorLike) -> Tensor:
    """The inverse sine of `x`."""
    return raw_ops.Asin(x)


def acos(x: TensorLike) -> Tensor:
    """The inverse cosine of `x`."""
    return raw_ops.Acos(x)


def atan(x: TensorLike) -> Tensor:
    """The inverse tangent of `x`."""
    return raw_ops.Atan(x)


def sinh(x: TensorLike) -> Tensor:
    """The hyperbolic sine of `x`."""
    return raw_ops.Sinh(x)


def cosh(x: TensorLike) -> Tensor:
    """The hyperbolic cosine of `x`."""
    return raw_ops.Cosh(x)


def asinh(x: TensorLike) -> Tensor:
    """The inverse hyperbolic sine of `x`."""
    return raw_ops.Asinh(x)


def acosh(x: TensorLike) -> Tensor:
    """The inverse hyperbolic cosine of `x`."""
    return raw_ops.Acosh(x)


def atanh(x: TensorLike) -> Tensor:
    """The inverse hyperbolic tangent of `x`."""
    return raw_ops.Atanh(x)


def atan2(y: TensorLike, x: TensorLike) -> Tensor:
    """The angle of the point (x, y), from -pi to pi."""
    return raw_ops.Atan2(y, x)


def erf(x: TensorLike) -> Tensor:
    """The error function of `x`."""
    return raw_ops.Erf(x)


def erfc(x: TensorLike) -> Tensor:
    """1 - erf(x), accurate for large `x`."""
    return raw_ops.Erfc(x)


def lgamma(x: TensorLike) -> Tensor:
    """The logarithm of the gamma function's absolute value."""
    return raw_ops.Lgamma(x)


def digamma(x: TensorLike) -> Tensor:
    """The derivative of `lgamma`."""
    return raw_ops.Digamma(x)


def polygamma(a: TensorLike, x: TensorLike) -> Tensor:
    """Derivative number `a` of `digamma`, or NaN unless `a` is 0, 1, 2 and so on."""
    return raw_ops.Polygamma(a, x)


def is_nan(x: TensorLike) -> Tensor:
    """Whether `x` is NaN."""
    return raw_ops.IsNan(x)


def is_inf(x: TensorLike) -> Tensor:
    """Whether `x` is infinite."""
    return raw_ops.IsInf(x)


def is_finite(x: TensorLike) -> Tensor:
    """Whether `x` is neither NaN nor infinite."""
    return raw_ops.IsFinite(x)


def logical_not(x: TensorLike) -> Tensor:
    """Whether `x` is false."""
    return raw_ops.LogicalNot(x)


def logical_and(x: TensorLike, y: TensorLike) -> Tensor:
    """Whether `x` and `y` are both true."""
    return raw_ops.LogicalAnd(x, y)


def logical_or(x: TensorLike, y: TensorLike) -> Tensor:
    """Whether `x` or `y` is true."""
    return raw_ops.LogicalOr(x, y)
