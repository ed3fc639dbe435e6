"""raw_ops, the friendly functions and the settings."""

import inspect

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import backtape as bt

X = np.array([[0.5, 2.0, 1.0], [3.0, 0.25, 1.5]])
Y = np.array([0.5, 1.0, 4.0])
P = np.exp(X) / np.exp(X).sum(-1, keepdims=True)

# A function, its arguments and its result.
EXAMPLES = [
    *[(getattr(bt, n), [X], getattr(np, n)(X)) for n in (
        "negative", "square", "sqrt", "exp", "log", "log1p", "tanh", "zeros_like", "ones_like",
        "transpose")],
    *[(getattr(bt, n), [X, Y], getattr(np, n)(X, Y)) for n in (
        "add", "subtract", "multiply", "divide", "equal", "not_equal", "less", "less_equal",
        "greater", "greater_equal")],
    (bt.sigmoid, [X], 1 / (1 + np.exp(-X))),
    (bt.divide_no_nan, [Y, [0, 1, 2]], np.array([0.0, 1, 2])),
    (bt.add, [1, 2.5], np.float32(3.5)),
    (bt.exp, [0], np.float32(1)),
    (bt.add_n, [[X, X, X]], 3 * X),
    (bt.reduce_sum, [X], X.sum()),
    (bt.reduce_mean, [X, -1, True], X.mean(-1, keepdims=True)),
    (bt.reduce_max, [X, [0]], X.max(0)),
    (bt.argmax, [X], X.argmax(0)),
    (bt.fill, [[2], 7], np.int32([7, 7])),
    (bt.zeros, [2], np.float32([0, 0])),
    (bt.ones, [(), "int64"], np.int64(1)),
    (bt.cast, [X, np.int32], X.astype("int32")),
    (bt.cast, [0.1, "float64"], np.float64(0.1)),
    (bt.identity, [X], X),
    (bt.identity_n, [[X]], X[None]),
    (bt.stop_gradient, [X], X),
    (bt.check_numerics, [X, "x"], X),
    (bt.shape, [X], np.int32([2, 3])),
    (bt.reshape, [X, [-1, 2]], X.reshape(3, 2)),
    (bt.broadcast_to, [Y, X.shape], np.stack([Y, Y])),
    (bt.where, [X > 1, X, 0], np.where(X > 1, X, 0)),
    (bt.gather, [X, [1, 1]], X[[1, 1]]),
    (bt.matmul, [X, X, True], X.T @ X),
    (bt.nn.relu, [X - 1], np.maximum(X - 1, 0)),
    (bt.nn.bias_add, [X, Y], X + Y),
    (bt.nn.softmax, [X.T, 0], P.T),
    (bt.nn.log_softmax, [X], np.log(P)),
    (bt.nn.softmax_cross_entropy_with_logits, [P, X], -(P * np.log(P)).sum(-1)),
    (bt.nn.softmax_cross_entropy_with_logits, [[0, 1, 0], X[0]], -np.log(P[0, 1])),
    (bt.nn.sparse_softmax_cross_entropy_with_logits, [[[2, 2]], X[None]], -np.log(P[None, :, 2])),
]  # fmt: skip


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example[0].__name__)
def test_function(example):
    function, arguments, want = example
    assert_allclose(np.asarray(function(*arguments)), want, rtol=1e-12, strict=True)


@pytest.mark.parametrize("module", [bt._array, bt.linalg, bt.math, bt.nn, bt.random, bt.config])
def test_every_function_is_exported(module):
    functions = inspect.getmembers(module, inspect.isfunction)
    defined = {name for name, f in functions if f.__module__ == module.__name__ and name[0] != "_"}
    assert defined <= set(module.__all__) <= set(dir(module))


def test_top_level_names_exist():
    assert set(bt.__all__) <= set(dir(bt))
    assert {"exp", "sin", "conj", "reduce_sum"} <= set(bt.math.__all__)


def test_every_raw_op_is_documented():
    assert {"Add", "AddV2"} <= set(dir(bt.raw_ops))
    for name in dir(bt.raw_ops):
        function = getattr(bt.raw_ops, name)
        for parameter in set(inspect.signature(function).parameters) - {"name"}:
            assert f"    {parameter}: " in function.__doc__
    assert inspect.signature(bt.raw_ops.MatMul).parameters["transpose_a"].default is False


@pytest.mark.parametrize(
    "axis", [1, [1], (np.int8(1),), np.array([1]), bt.constant(1), [bt.constant(1)], range(1, 2)]
)
def test_a_list_attribute_takes(axis):
    assert_array_equal(bt.raw_ops.Sum(input=X, axis=axis, keep_dims=0, name="sum"), X.sum(1))


@pytest.mark.parametrize("dtype", ["int64", np.int64, np.dtype("int64"), bt.int64])
def test_a_dtype_attribute_takes(dtype):
    assert bt.raw_ops.Cast(x=X, DstT=dtype).dtype is bt.int64


def test_an_input_with_a_default_may_be_left_out():
    x = np.float64([-10, 10])
    assert bt.raw_ops.LeakyRelu(x).numpy().tolist() == [-2, 10]
    assert bt.raw_ops.LeakyRelu(x, 0.5).numpy().tolist() == [-5, 10]


def test_arguments_after_an_optional_input_keep_their_positions():
    attend, zeros, values = bt.raw_ops.ScaledDotProductAttention, np.zeros([2, 1]), [[2.0], [4.0]]
    assert attend(zeros, zeros, values, scale=1).numpy().tolist() == [[3], [3]]
    assert attend(zeros, zeros, values, [False, True], 1).numpy().tolist() == [[4], [4]]
    with pytest.raises(TypeError, match="missing required argument: 'scale'"):
        attend(zeros, zeros, values)


def test_a_docstring_has_a_line_per_argument():
    lines = bt.raw_ops.MirrorPad.__doc__.splitlines()
    assert [line.split(":")[0].strip() for line in lines[3:6]] == ["input", "paddings", "mode"]
    assert "edge" in lines[5] and lines[5].endswith("One of 'REFLECT', 'SYMMETRIC'.")
    assert "by default 0.2." in bt.raw_ops.LeakyRelu.__doc__


def test_several_outputs_have_names():
    result = bt.raw_ops.SoftmaxCrossEntropyWithLogits(features=X, labels=P)
    assert (result.loss.shape, result.backprop.shape) == ([2], [2, 3])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: bt.raw_ops.Nonesuch, AttributeError, "Nonesuch"),
        (lambda: bt.raw_ops.Sum(input=X), TypeError, "axis"),
        (lambda: bt.raw_ops.Sum(input=X, axis=0.5), TypeError, "Sum: `axis`"),
        (lambda: bt.raw_ops.Sum(input=X, axis=True), TypeError, "Sum: `axis`"),
        (lambda: bt.raw_ops.Sum(input=X, axis=2**70), OverflowError, "Sum: `axis`"),
        (lambda: bt.raw_ops.Sum(input=X, axis=2), bt.errors.InvalidArgumentError, "Sum"),
        (lambda: bt.raw_ops.Cast(x=X, DstT=5), TypeError, "Cast: `DstT`"),
        (lambda: bt.raw_ops.AddN(inputs=X), TypeError, "AddN: `inputs`"),
        (lambda: bt.raw_ops.AddN(inputs=[]), bt.errors.InvalidArgumentError, "AddN"),
        (lambda: bt.pad(X, [[0, 0]] * 2, "wrap"), ValueError, "CONSTANT, REFLECT or SYMMETRIC"),
        (lambda: bt.exp(None), TypeError, "Exp: `x`"),
        (lambda: bt.zeros([2**45]), bt.errors.ResourceExhaustedError, "memory"),
        (lambda: bt.nn.softmax(X, 2), bt.errors.InvalidArgumentError, "axis"),
        (lambda: bt.device("TPU:0").__enter__(), bt.errors.NotFoundError, "TPU:0"),
        (lambda: bt.config.set_num_threads(-1), bt.errors.InvalidArgumentError, "-1"),
    ],
)
def test_bad_call(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_random_numbers_depend_on_the_seed_alone():
    def draw(seed, threads):
        bt.config.set_num_threads(threads)
        assert bt.config.get_num_threads() == threads
        bt.random.set_seed(seed)
        return np.array([bt.random.normal([10**5], 3, 2), bt.random.uniform([10**5], -1, 5)])

    first = draw(1, 1)
    assert_array_equal(first, draw(1, 2))
    assert not np.array_equal(first, draw(2, 2))
    assert_allclose([first.mean(1), first.std(1)], [[3, 2], [2, 3**0.5]], atol=0.03)


def test_uniform_never_gives_maxval():
    # Only four float32 numbers lie in this range, so an eighth of the draws round up to its end.
    drawn = bt.random.uniform([4000], 2**23, 2**23 + 4).numpy() - 2**23
    assert_allclose(np.bincount(drawn.astype(int)), [1000] * 4, atol=150)


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        ("uint8", 251, 255),
        ("int32", -2, 2),
        ("int32", -(2**31), 2**31 - 1),
        ("int64", 2**62, 2**62 + 4),
        ("int64", -(2**62), 2**62),
        ("int64", -(2**63), 2**63 - 1),
    ],
)
def test_uniform_integers(dtype, low, high):
    drawn = bt.random.uniform([4000], low, high, dtype)
    assert drawn.dtype == dtype
    numbers = drawn.numpy().tolist()
    assert low <= min(numbers) and max(numbers) < high
    quarters = [4 * (number - low) // (high - low) for number in numbers]
    for classes in (quarters, [number % 4 for number in numbers]):
        assert_allclose(np.bincount(classes), [1000] * 4, atol=150)


def test_uniform_integers_need_a_range():
    with pytest.raises(ValueError, match="`maxval` must be given"):
        bt.random.uniform([], dtype="int32")
    with pytest.raises(ValueError, match="must be less"):
        bt.random.uniform([], 3, 3, "int32")


def test_settings():
    assert bt.config.list_devices()[0] == "CPU:0"
    with bt.device("/device:cpu:0"):
        assert bt.zeros([]).device == "CPU:0"
    bt.config.set_instruction_set("baseline")
    assert bt.config.get_instruction_set() == "baseline"
    bt.config.set_instruction_set("best")
