"""Indexing along an axis, norms, bits, integer products and their like, against NumPy."""

import operator

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import backtape as bt

X = np.random.default_rng(0).normal(size=(2, 3, 4))
M = X[1]
AT = np.array([[3, -1, 0], [1, 1, 1], [-4, 2, 2]])
INTEGERS = np.int32([[3, -70000, 5], [2**31 - 1, 0, -9]])


def same(tensor, want):
    assert_array_equal(tensor.numpy(), want, strict=True)


def put(array, indices, values, axis):
    array = array.copy()
    np.put_along_axis(array, indices, values, axis)
    return array


# A function, its arguments and its result.
EXAMPLES = [
    (bt.take_along_axis, [M, AT], np.take_along_axis(M, AT, -1)),
    (bt.take_along_axis, [X, AT[None, :1], 2], np.take_along_axis(X, AT[None, :1], 2)),
    (bt.take_along_axis, [M, [11, 0], None], M.ravel()[[11, 0]]),
    (bt.put_along_axis, [M, AT, M[:, :3], 1], put(M, AT, M[:, :3], 1)),
    (bt.put_along_axis, [M, [5, -1], 7, None], put(M, np.array([5, -1]), 7, None)),
    (bt.add_along_axis, [[[0, 0], [5, 5]], [[1, 1]], [1, 2], 1], np.int32([[0, 3], [5, 8]])),
    (bt.eye, [2], np.eye(2, dtype="float32")),
    (bt.linalg.eye, [2, 3, [2], "bool"], np.stack([np.eye(2, 3, dtype=bool)] * 2)),
    (bt.linspace, [0, 1, 11], np.arange(11) / 10),
    (bt.linspace, [1.0, 0, 3], np.float32([1, 0.5, 0])),
    (bt.linspace, [[0.0, 2.0], 4, 3, -1], np.float32([[0, 2, 4], [2, 3, 4]])),
    (bt.roll, [X, [1, -5], [0, -1]], np.roll(X, [1, -5], [0, -1])),
    (bt.roll, [X, 1, (1, 2)], np.roll(X, 1, (1, 2))),
    (bt.roll, [X, 5], np.roll(X, 5)),
    (bt.repeat, [M, 2], np.repeat(M, 2)),
    (bt.repeat, [M, [2, 0, 1], 0], np.repeat(M, [2, 0, 1], 0)),
    (bt.repeat, [7, 2, 0], np.int32([7, 7])),
    (bt.where, [X > 0], np.argwhere(X > 0)),
    (bt.where, [[0, 1e-300, np.nan]], np.int64([[1], [2]])),
    (bt.matmul, [INTEGERS, INTEGERS.T], INTEGERS @ INTEGERS.T),
    (bt.matmul, [INTEGERS[None], INTEGERS[0]], INTEGERS[None] @ INTEGERS[0]),
    (bt.einsum, ["ij,kj,k->i", INTEGERS, INTEGERS, [2]], 2 * INTEGERS @ INTEGERS.sum(0, "int32")),
    (bt.pow, [[1j, -1 + 1j, 0j, 4 + 0j], [2, -2, 0, 0.5]], np.array([-1, 0.5j, 1, 2])),
]  # fmt: skip


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example[0].__name__)
def test_function(example):
    function, arguments, want = example
    same(function(*arguments), want)


def test_newaxis():
    assert bt.constant(M)[:, bt.newaxis].shape == (3, 1, 4)


def test_where_takes_both_choices_or_neither():
    with pytest.raises(ValueError, match="both"):
        bt.where([True], [1])


def test_einsum_broadcasts_an_axis_of_size_one():
    inputs = [X[:, :1], X[0, :, :1], X[:1]]
    equation = "bij,ij,bij->bj"
    assert_allclose(bt.einsum(equation, *inputs), np.einsum(equation, *inputs))
    assert bt.check_gradients(lambda *x: bt.einsum(equation, *x), inputs, order=2)


def test_a_trace_takes_what_decides_a_shape_only_as_a_constant():
    mask = bt.constant([True, False, True])
    pick = bt.function(lambda x: bt.repeat(bt.gather_nd(x, bt.where(mask)), [1, 2], 0))
    for x in (M, -M):
        same(pick(bt.constant(x)), x[[0, 2, 2]])
    counts = bt.Variable([1, 0, 2])
    for function in (bt.where, lambda n: bt.repeat(M, n, 0), lambda _: bt.repeat(M, counts, 0)):
        with pytest.raises(bt.errors.FailedPreconditionError, match="depends on values"):
            bt.function(function)(bt.constant([1, 0, 2]))


@pytest.mark.parametrize("name", ["and_", "or_", "xor", "lshift", "rshift"])
@pytest.mark.parametrize("dtype", ["uint8", "int32", "int64"])
def test_operators_on_bits(name, dtype):
    apply = getattr(operator, name)
    x = np.array([[0], [1], [-1], [101], [-(2**63) + 5]]).astype(dtype)
    y = np.array([0, 1, 7, 8, 31, 32, 63, 64, 200, -1]).astype(dtype)
    same(apply(bt.constant(x), y), apply(x, y))
    same(apply(3, bt.Variable(y)), apply(3, y))
    function = {"lshift": "left_shift", "rshift": "right_shift"}.get(name, "bitwise_" + name)
    same(getattr(bt.bitwise, function.rstrip("_"))(x, y), apply(x, y))
    same(~bt.constant(x), ~x)


def test_operators_on_bools():
    x, y = np.array([[False], [True]]), np.array([False, True])
    for apply in (operator.and_, operator.or_, operator.xor):
        same(apply(bt.constant(x), y), apply(x, y))
    same(~bt.constant(x), ~x)
    with pytest.raises(bt.errors.InvalidArgumentError, match="float32"):
        bt.constant(1.0) & 1


def test_complex_powers_at_the_edges():
    powers = bt.pow([1e200j, 1e-200j, 0j, 0j, 1e160 + 1e160j], [2, 2, -1, 1j, -1.5]).numpy()
    assert powers[0].real == -np.inf and powers[1] == 0 and powers[2] == np.inf
    assert np.isnan(powers[3])
    assert_allclose(powers[4], 1e-240 * (1 + 1j) ** -1.5, rtol=1e-12)


@pytest.mark.parametrize("order", [None, 0, 0.5, 1, 2, 3, np.inf, -1, -2.5, -np.inf])
@pytest.mark.parametrize("x", [X, X + 1j * X[::-1]], ids=["real", "complex"])
def test_vector_norm(order, x):
    want = np.linalg.norm(x, order, 1, keepdims=True)
    assert_allclose(bt.norm(x, order, 1, True).numpy(), want, rtol=1e-14, strict=True)
    assert_allclose(bt.linalg.norm(x, order).numpy(), np.linalg.norm(x.ravel(), order), rtol=1e-14)


@pytest.mark.parametrize("order", ["fro", 1, -1, np.inf, -np.inf])
@pytest.mark.parametrize("axis", [(1, 2), (-1, 0)])
def test_matrix_norm(order, axis):
    want = np.linalg.norm(X, order, axis)
    assert_allclose(bt.norm(X, order, axis).numpy(), want, rtol=1e-14, strict=True)


@pytest.mark.parametrize("order", [0.5, 1, 2, 3, 50, np.inf, -3])
@pytest.mark.parametrize("scale", [np.float32(2**120), np.float32(2**-120), 2.0**1000, 2.0**-1000])
def test_norm_and_its_gradient_have_the_whole_range(order, scale):
    x = np.array([3, -4, 2], np.asarray(scale).dtype)

    def gradient_at(x):
        return bt.autodiff.gradient(lambda x: bt.norm(x, order), bt.constant(x)).numpy()

    tolerance = 4 * np.finfo(x.dtype).eps
    assert_allclose(bt.norm(x * scale, order) / scale, bt.norm(x, order), rtol=tolerance)
    # Errors count against the gradient's greatest element, which is about 1.
    assert_allclose(gradient_at(x * scale), gradient_at(x), rtol=0, atol=tolerance)


@pytest.mark.parametrize("order", [0.5, 1, 1.5, 2, 3, np.inf, -1])
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_norm_has_a_gradient_of_zero_at_zero(order, dtype):
    x = bt.Variable(np.array([[0, 0], [0, -2]], dtype))
    with bt.GradientTape() as outer:
        with bt.GradientTape() as inner:
            norms = bt.norm(x, order, axis=1)
        gradient = inner.gradient(norms, x)
        total = gradient.real.sum()
    assert_allclose(gradient, [[0, 0], [0, -1 if order > 0 else 0]], rtol=1e-6)
    assert np.isfinite(outer.gradient(total, x, unconnected_gradients="zero")).all()


@pytest.mark.parametrize("order", [0.5, 3, np.inf, -3])
def test_norm_of_infinity_nan_and_nothing(order):
    x = np.array([[np.inf, 2], [np.nan, 2], [np.inf, np.inf]])
    assert_allclose(bt.norm(x, order, 1), [np.inf if order > 0 else 2, np.nan, np.inf])
    same(bt.norm(np.zeros((2, 0)), order, 1), np.full(2, 0.0 if order > 0 else np.inf))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ([M, 2, (0, 1)], bt.errors.UnimplementedError, "singular value"),
        ([M, "nuc"], bt.errors.UnimplementedError, "singular value"),
        ([M, 3, (0, 1)], bt.errors.InvalidArgumentError, "the order is 3"),
        ([M, "fro", 1], ValueError, "`ord` is 'fro'"),
        ([X, 1, (0, 1, 2)], ValueError, "`axis`"),
        ([M, "fro", (0, 0)], bt.errors.InvalidArgumentError, "repeats an axis"),
        ([INTEGERS], bt.errors.InvalidArgumentError, "int32"),
    ],
)
def test_norm_refuses(arguments, error, message):
    with pytest.raises(error, match=message):
        bt.norm(*arguments)
