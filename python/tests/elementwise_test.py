"""The friendly elementwise functions and their operators."""

import math
import operator

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import backtape as bt

X = np.array([[0.5, -2.5, 1.25], [3.0, -0.25, 7.5]])
Y = np.array([0.5, 1.0, 4.0])
UNIT = X / 8
SPECIAL = np.array([0, np.inf, np.nan])
EULER = 0.5772156649015329

# A function, its arguments and its result.
EXAMPLES = [
    *[(getattr(bt, n), [X], getattr(np, n)(X)) for n in (
        "abs", "sign", "floor", "ceil", "round", "reciprocal", "expm1", "sin", "cos", "tan", "sinh",
        "cosh")],
    *[(getattr(bt, "a" + n), [UNIT], getattr(np, "arc" + n)(UNIT)) for n in (
        "sin", "cos", "tan", "sinh", "tanh")],
    *[(getattr(bt.math, n), [X], np.vectorize(getattr(math, n))(X)) for n in (
        "erf", "erfc", "lgamma")],
    *[(getattr(bt.math, "is_" + n), [SPECIAL], getattr(np, "is" + n)(SPECIAL)) for n in (
        "nan", "inf", "finite")],
    (bt.abs, [np.complex64(3 + 4j)], np.float32(5)),
    (bt.acosh, [Y + 1], np.arccosh(Y + 1)),
    (bt.atan2, [X, Y], np.arctan2(X, Y)),
    (bt.maximum, [X, Y], np.maximum(X, Y)),
    (bt.minimum, [X, 1], np.minimum(X, 1)),
    (bt.clip_by_value, [X, -1, Y], np.clip(X, -1, Y)),
    (bt.pow, [Y, X], Y**X),
    (bt.logical_not, [X > 0], X <= 0),
    (bt.logical_and, [X > 0, Y < 2], (X > 0) & (Y < 2)),
    (bt.logical_or, [X > 0, Y < 1], (X > 0) | (Y < 1)),
    (bt.math.floordiv, [X, Y], X // Y),
    (bt.math.floormod, [X, Y], X % Y),
    (bt.math.rsqrt, [Y], Y**-0.5),
    (bt.math.squared_difference, [X, Y], (X - Y) ** 2),
    (bt.math.multiply_no_nan, [SPECIAL, 0], np.zeros(3)),
    (bt.math.xdivy, [Y - 1, [2, 0, 2]], np.array([-0.25, 0, 1.5])),
    (bt.math.xlogy, [Y - 1, [1, 0, 2]], np.array([0, 0, 3 * math.log(2)])),
    (bt.math.xlog1py, [Y - 1, [0, -1, 1]], np.array([0, 0, 3 * math.log(2)])),
    (bt.math.digamma, [np.float64(1)], np.float64(-EULER)),
    (bt.math.polygamma, [1, np.float64(1)], np.float64(math.pi**2 / 6)),
    (bt.nn.relu6, [X], np.clip(X, 0, 6)),
    (bt.nn.leaky_relu, [X], np.maximum(X, 0.2 * X)),
    (bt.nn.leaky_relu, [X, Y], np.where(X > 0, X, Y * X)),
    (bt.nn.elu, [X], np.where(X > 0, X, np.expm1(X))),
    (bt.nn.selu, [X], 1.0507009873554805 * np.where(X > 0, X, 1.6732632423543772 * np.expm1(X))),
    (bt.nn.softplus, [X], np.logaddexp(0, X)),
    (bt.nn.softsign, [X], X / (1 + abs(X))),
]  # fmt: skip


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example[0].__name__)
def test_function(example):
    function, arguments, want = example
    assert_allclose(np.asarray(function(*arguments)), want, rtol=1e-12, strict=True)


@pytest.mark.parametrize(
    ("function", "x", "y"),
    [
        (operator.pow, Y, X),
        (operator.pow, np.int32([-3, 0, 2]), np.int32([3, 0, 31])),
        *[(f, X, -Y) for f in (operator.floordiv, operator.mod)],
        *[
            (f, np.int64([7, -7, 7]), np.int64([2, 2, -2]))
            for f in (operator.floordiv, operator.mod)
        ],
        *[(f, X > 0, Y < 1) for f in (operator.and_, operator.or_)],
    ],
)
def test_binary_operator_matches_numpy_from_either_side(function, x, y):
    for got in function(bt.constant(x), y), function(x, bt.Variable(y)):
        assert isinstance(got, bt.Tensor)
        assert_allclose(got.numpy(), function(x, y), rtol=1e-14, strict=True)


@pytest.mark.parametrize("source", ["int64", "int32", "uint8"])
@pytest.mark.parametrize("target", ["int64", "int32", "uint8"])
def test_cast_between_integers_wraps_as_numpy_does(source, target):
    x = np.tile([0, -1, 255, 256, -129, 2**31, -(2**31) - 1, 2**63 - 1, -(2**63)], 9).astype(source)
    assert_array_equal(bt.cast(bt.constant(x), target).numpy(), x.astype(target), strict=True)


def test_unary_operators():
    assert_array_equal(abs(bt.constant(X)).numpy(), abs(X), strict=True)
    assert_array_equal((~bt.constant(X > 0)).numpy(), X <= 0, strict=True)


@pytest.mark.parametrize(
    ("function", "y"), [(operator.floordiv, 0), (operator.mod, 0), (operator.pow, -1)]
)
def test_integer_without_a_result_is_an_error(function, y):
    with pytest.raises(bt.errors.InvalidArgumentError, match=f"`y` holds {y}, but an integer"):
        function(bt.constant([1, 2]), y)


@pytest.mark.parametrize("function", [operator.ipow, operator.ifloordiv, operator.imod])
def test_variable_refuses_to_be_replaced(function):
    with pytest.raises(RuntimeError, match="use assign"):
        function(bt.Variable(2.0), 2)
