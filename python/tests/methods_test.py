"""The methods that tensors and variables share with NumPy's arrays, and their copies."""

import copy
import operator
import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import backtape as bt

X = np.random.default_rng(0).normal(size=(2, 1, 3)) * 3
call = operator.methodcaller

REDUCTIONS = ["sum", "prod", "mean", "std", "var", "max", "min"]
MOVES = [
    *map(operator.attrgetter, ["T", "mT", "real", "imag"]),
    *map(call, ["transpose", "squeeze", "flatten", "ravel", "cumsum", "cumprod"]),
    *(call(name) for name in REDUCTIONS),
    *(call(name, (0, -1), keepdims=True) for name in REDUCTIONS),
    *(call(name, -1, ddof=1) for name in ("std", "var")),
    call("reshape", 3, 2), call("reshape", (-1, 2)), call("reshape", 3, 2, order="F"),
    call("ravel", "F"), call("transpose", 2, 0, 1), call("transpose", (-1, 0, 1)),
    call("transpose", None), call("swapaxes", 0, -1), call("squeeze", 1), call("squeeze", ()),
    call("cumsum", -1), call("repeat", [1, 0, 2], 2), call("astype", float), call("sum", ()),
]  # fmt: skip
OF_NUMBERS = [
    call("clip", 0, 1), call("clip", max=1), call("clip", 1, 0), call("conj"), call("dot", 2),
    call("dot", [1, 2, 3]), call("dot", np.arange(24).reshape(2, 3, 4).tolist()),
]  # fmt: skip
WITHOUT_DERIVATIVE = [
    *map(call, ["argmax", "argmin", "any", "all"]),
    *(call(name, -1, keepdims=True) for name in ("argmax", "argmin", "any", "all")),
    call("argmax", keepdims=True), call("astype", int), call("astype", bool),
    call("sum", dtype="float32"),
]  # fmt: skip


@pytest.mark.parametrize("method", MOVES + WITHOUT_DERIVATIVE, ids=repr)
@pytest.mark.parametrize("x", [X, X.astype("int32"), X > 0], ids=["float", "int", "bool"])
def test_a_method_does_what_numpys_does(method, x):
    want = np.asarray(method(x))
    for make in (bt.constant, bt.Variable):
        result = method(make(x))
        assert isinstance(result, bt.Tensor)
        assert (result.dtype, result.shape) == (want.dtype, want.shape)
        assert_allclose(result.numpy(), want, rtol=1e-6 if want.dtype == "float32" else 1e-14)


@pytest.mark.parametrize(
    "method", [*OF_NUMBERS, call("round"), call("round", 1), call("round", -1)], ids=repr
)
@pytest.mark.parametrize("x", [X * 4, (X * 4).astype("int64")], ids=["float", "int"])
def test_a_method_of_numbers_does_what_numpys_does(method, x):
    assert_allclose(method(bt.constant(x)).numpy(), method(x), rtol=1e-14, strict=True)


@pytest.mark.parametrize("method", MOVES + OF_NUMBERS, ids=repr)
def test_a_method_is_differentiable_and_can_be_traced(method):
    report = bt.check_gradients(method, [X])
    assert report, report.text
    assert_array_equal(bt.function(method)(bt.constant(X)), method(bt.constant(X)))


@pytest.mark.parametrize("name", ["sum", "mean", "std", "var", "conjugate", "round"])
def test_a_method_takes_complex_numbers(name):
    z = X + 1j * X[::-1]
    assert_allclose(call(name)(bt.constant(z)).numpy(), call(name)(z), rtol=1e-14, strict=True)


def test_sums_of_narrow_integers_do_not_wrap():
    assert bt.constant([2**31 - 1] * 2).sum().item() == 2**32 - 2
    assert bt.constant([255, 255], "uint8").cumsum().tolist() == [255, 510]


def test_std_at_the_edges():
    assert bt.constant([3e38, -3e38] * 8).std().item() == pytest.approx(3e38)
    assert bt.autodiff.gradient(call("std"), [2.0, 2.0]).tolist() == [0, 0]
    for name in ("std", "var"):
        assert np.isnan(call(name)(bt.zeros([0])).item())
        assert np.isnan(call(name, ddof=1)(bt.ones([1])).item())
        assert call(name, ddof=2)(bt.constant([1.0, 2.0])).item() == np.inf


def test_reads_on_the_host():
    x = bt.Variable([[1.5, 0.0]], dtype="bfloat16")
    assert (x.size, x.tolist(), x.item(0, 0), x.item(1)) == (2, [[1.5, 0]], 1.5, 0)
    assert bt.constant([7]).item() == bt.constant(7).tolist() == 7
    assert [each.tolist() for each in bt.constant([[0, 3], [4, 0]]).nonzero()] == [[0, 1], [1, 0]]


@pytest.mark.parametrize("read", [call("item"), call("tolist")], ids=repr)
def test_reads_on_the_host_are_noticed(read):
    with pytest.raises(bt.errors.FailedPreconditionError):
        bt.function(lambda x: x * read(x))(bt.constant(2.0))

    @bt.custom_gradient
    def square(x):
        return x * x, lambda upstream: upstream * 2 * read(x)

    w = bt.Variable(3.0)
    with bt.GradientTape() as outer:
        with bt.GradientTape() as inner:
            y = square(w)
        slope = inner.gradient(y, w)
    assert slope.item() == 6
    with pytest.raises(bt.errors.OpError, match="host"):
        outer.gradient(slope, w)


@pytest.mark.parametrize(
    ("method", "error"),
    [
        (call("item"), ValueError), (call("max"), ValueError), (call("argmin", 1), ValueError),
        (call("sum", out=np.zeros(())), TypeError), (call("reshape"), TypeError),
        (call("swapaxes", 0, 2), IndexError), (call("ravel", "Z"), ValueError),
    ],
    ids=repr,
)  # fmt: skip
def test_a_method_refuses(method, error):
    with pytest.raises(error):
        method(bt.zeros([2, 0]))


def test_numpys_functions_give_no_tensors():
    x = bt.constant([[1.0, 2.0], [3.0, 4.0]])
    # These index what they are given, and so keep the derivative.
    indexers = {np.flip, np.trim_zeros}
    functions = {f for f in vars(np).values() if isinstance(f, type(np.sum))} - indexers
    compared = 0
    for function in functions - {np.save, np.savez, np.savez_compressed, np.savetxt}:
        for rest in [(), (1,), (0, 1), (4,)]:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                try:
                    result = function(x, *rest)
                except Exception:
                    continue
            results = result if isinstance(result, (list, tuple)) else [result]
            assert not any(bt.is_tensor(each) and each is not x for each in results), function
            compared += 1
    assert compared > 200


@pytest.mark.parametrize(
    "function",
    [
        np.sum, np.mean, np.std, np.max, np.transpose, np.squeeze, np.cumsum, np.real, np.ravel,
        lambda x: np.clip(x, 0, 1), lambda x: np.reshape(x, -1), lambda x: np.moveaxis(x, 0, -1),
        lambda x: np.sum(a=x, axis=0, where=[True, False, True]),
    ],
)  # fmt: skip
def test_numpys_functions_work_and_cut_no_derivative(function):
    x = bt.Variable(X)
    assert_array_equal(function(x), function(X), strict=True)
    with bt.GradientTape(), pytest.raises(RuntimeError, match="would cut its derivative"):
        function(x)


def test_numpy_does_not_write_to_a_copy():
    x, out = bt.constant([1.0, 2.0]), bt.constant(0.0)
    for write in (lambda: np.sum(x, out=out), lambda: np.sum(x, 0, None, out)):
        with pytest.raises(ValueError, match="read-only"):
            write()


DUPLICATES = [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]


@pytest.mark.parametrize("duplicate", DUPLICATES)
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "bfloat16", "complex64"])
@pytest.mark.parametrize("value", [[-0.0, 1 / 3, np.inf, 1e-40], 2.0, np.zeros((0, 2))])
def test_a_duplicate_has_the_same_elements(duplicate, dtype, value):
    x = bt.cast(value, dtype)
    for original in (x, bt.Variable(x)):
        twin = duplicate(original)
        assert (type(twin), twin.dtype, twin.shape) == (type(original), x.dtype, x.shape)
        assert twin.numpy().tobytes() == x.numpy().tobytes()


class Weight(bt.Variable):
    def __init__(self, size, trainable):
        super().__init__(bt.ones([size]), trainable, name="weight")
        self.tags = ["decays"]


@pytest.mark.parametrize("duplicate", DUPLICATES)
@pytest.mark.parametrize("trainable", [False, True])
def test_a_duplicate_of_a_variable_is_a_new_variable(duplicate, trainable):
    weight = Weight(2, trainable)
    twin = duplicate(weight)
    weight.assign_add([1, 1])
    assert (type(twin), twin.trainable, twin.name) == (Weight, trainable, "weight")
    assert twin.tolist() == [1, 1] and twin.tags == ["decays"]
    assert (twin.tags is weight.tags) == (duplicate is copy.copy)


@pytest.mark.parametrize("duplicate", DUPLICATES[1:])
def test_tied_variables_stay_tied(duplicate):
    weight = bt.Variable(1.0)
    weight.owners = [weight]
    first, second = duplicate([weight, weight])
    assert first is second is first.owners[0] and first is not weight


@pytest.mark.parametrize("duplicate", DUPLICATES[:2])
def test_a_copy_stays_on_its_device(duplicate):
    for name in bt.config.list_devices():
        with bt.device(name):
            originals = bt.ones([2]), bt.Variable([1.0])
        assert [duplicate(x).device for x in originals] == [name, name]
