"""Indexing, and the functions that rearrange tensors, against NumPy."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import backtape as bt

X = np.arange(24.0).reshape(2, 3, 4)
M = X[1]
V = M[0]
AT = [[1], [0], [1]]

# A function, its arguments and its result.
EXAMPLES = [
    (bt.expand_dims, [M, -1], M[..., None]),
    (bt.squeeze, [M[None, :, None]], M),
    (bt.squeeze, [M[None, :, None], 0], M[:, None]),
    (bt.concat, [[M, M[:, :1]], 1], np.hstack([M, M[:, :1]])),
    (bt.split, [V, 2], V.reshape(2, 2)),
    (bt.split, [V, [2, -1]], V.reshape(2, 2)),
    (bt.split, [V, np.array([4])], V[None]),
    (bt.stack, [[V, -V], 1], np.stack([V, -V], 1)),
    (bt.unstack, [M, None, -1], M.T),
    (bt.slice, [M, [1, 1], [-1, 2]], M[1:, 1:3]),
    (bt.strided_slice, [M, [1, 0], [3, -1]], M[1:3, 0:-1]),
    (bt.pad, [M, [[1, 0], [0, 2]]], np.pad(M, [[1, 0], [0, 2]])),
    (bt.pad, [V, [[1, 2]], "constant", 7], np.pad(V, [[1, 2]], constant_values=7)),
    (bt.pad, [M, np.array([[2, 1], [0, 3]]), "REFLECT"], np.pad(M, [[2, 1], [0, 3]], "reflect")),
    (bt.pad, [V, [[4, 1]], "SYMMETRIC"], np.pad(V, [[4, 1]], "symmetric")),
    (bt.tile, [M, [2, 3]], np.tile(M, [2, 3])),
    (bt.reverse, [X, [0, -1]], X[::-1, :, ::-1]),
    (bt.gather_nd, [X, [[1, 2], [0, 1]]], X[[1, 0], [2, 1]]),
    (bt.scatter_nd, [AT, [1, 2, 4], [3]], np.int32([2, 5, 0])),
    (bt.tensor_scatter_nd_add, [V, AT, [1, 2, 4]], V + np.array([2, 5, 0, 0])),
    (bt.tensor_scatter_nd_update, [V, AT, [1, 2, 4]], np.array([2, 4, *V[2:]])),
    (bt.one_hot, [[2, -1], 3], np.float32([[0, 0, 1], [0, 0, 0]])),
    (bt.one_hot, [[1], 2, 5, -1, 0], np.int32([[-1], [5]])),
    (bt.one_hot, [1, 2, None, None, None, "bool"], np.array([False, True])),
    (bt.range, [3], np.int32([0, 1, 2])),
    (bt.range, [1, 0, -0.5], np.float32([1, 0.5])),
    (bt.range, [0, 0.25, 0.1, "float64"], np.arange(0, 0.25, 0.1)),
    (bt.linalg.band_part, [X, -1, 0], np.tril(X)),
    (bt.linalg.diag, [V], np.diag(V)),
    (bt.linalg.diag_part, [M], np.diag(M)),
]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example[0].__name__)
def test_function(example):
    function, arguments, want = example
    assert_array_equal(np.asarray(function(*arguments)), want, strict=True)


def test_top_k_names_its_results():
    top = bt.math.top_k([1.0, 3.0, 2.0, 3.0], 3)
    assert top.values.numpy().tolist() == [3, 3, 2] and top.indices.numpy().tolist() == [1, 3, 2]


def test_every_slice_of_a_vector():
    x = bt.constant(V)
    bounds = [None, -(10**30), -5, -4, -1, 0, 2, 4, 10**30]
    for key in itertools.starmap(
        slice, itertools.product(bounds, bounds, [None, 3, -1, -2, 2**70])
    ):
        assert_array_equal(x[key].numpy(), V[key], strict=True, err_msg=str(key))


@pytest.mark.parametrize("convert", [np.asarray, bt.constant])
def test_every_mix_of_subscripts(convert):
    arrays = [np.array([1, -2, 1]), np.int32([[-1], [0]])]
    kinds = [-1, slice(None), slice(None, None, -2), None, ..., *arrays]
    x = bt.constant(X)
    for key in itertools.chain(*(itertools.product(kinds, repeat=n) for n in range(5))):
        ours = tuple(convert(item) if isinstance(item, np.ndarray) else item for item in key)
        try:
            want = X[key]
        except IndexError:
            with pytest.raises(IndexError):
                x[ours]
        else:
            assert_array_equal(x[ours].numpy(), want, strict=True, err_msg=str(key))


@pytest.mark.parametrize(
    "key", [np.uint8(1), np.array(1), [], [1, 0], range(2), (0, (2, 1)), np.uint8([1])], ids=repr
)
def test_an_index_may_be(key):
    assert_array_equal(bt.Variable(X)[key].numpy(), X[key], strict=True)


@pytest.mark.parametrize(
    "key",
    [
        (X % 3 == 0,),
        (X > 100,),
        ([False, True],),
        (..., X[0] % 5 == 0),
        (None, slice(None), [True, False, True], slice(1, None)),
        ([True, True], slice(None), [0, 3]),
        (1, X[0, :, 0] > 0),
        (True,),
        (..., False),
        (slice(None), True, [1, 2]),
    ],
)
def test_a_mask_selects_as_in_numpy(key):
    x = bt.Variable(X, dtype="float64")
    with bt.GradientTape() as tape:
        y = x[tuple(bt.constant(item) if isinstance(item, np.ndarray) else item for item in key)]
    assert_array_equal(y.numpy(), X[key].astype(np.float64), strict=True)
    selected = np.zeros(X.shape)
    selected[key] = 1
    assert_array_equal(tape.gradient(y, x).numpy(), selected)


def test_tensors_serve_as_integers():
    one = bt.constant(1)
    assert_array_equal(bt.constant(X)[one, one:, -one].numpy(), X[1, 1:, -1], strict=True)


def test_a_step_at_a_scalar_tensor_copies_only_that_step(monkeypatch):
    strided_slice, shapes = bt.raw_ops.StridedSlice, []

    def spy(*arguments):
        result = strided_slice(*arguments)
        shapes.append(result.shape)
        return result

    monkeypatch.setattr(bt.raw_ops, "StridedSlice", spy)
    assert_array_equal(bt.constant(X)[bt.constant(1), 0, :2].numpy(), X[1, 0, :2], strict=True)
    assert shapes == [(2,)]


@pytest.mark.parametrize(
    ("key", "error", "message"),
    [
        (2, IndexError, "index 2 is out of range for axis 0, of size 2"),
        ((..., -5), IndexError, "index -5 is out of range for axis 2"),
        ((0, [0, -4]), IndexError, "index -4 is out of range for axis 1"),
        (np.uint64([2**64 - 1]), IndexError, "out of range"),
        (bt.constant([0, -3]), bt.errors.InvalidArgumentError, "holds -3"),
        ((0, 0, 0, 0), IndexError, "too many"),
        ((..., ...), IndexError, "one ellipsis"),
        (([0, 1], [0, 1, 2]), IndexError, "do not broadcast"),
        ((0, [True, False]), IndexError, r"mask of shape \(2,\) .* sizes \(3,\)"),
        ((0, X > 1), IndexError, "too many"),
        (0.5, IndexError, "only integers"),
        ("a", IndexError, "only integers"),
        ([0.5], IndexError, "must hold integers"),
        (slice(0, 1, 0), ValueError, "step"),
        (slice(0.5), TypeError, "integer"),
    ],
)
def test_bad_index(key, error, message):
    with pytest.raises(error, match=message):
        bt.constant(X)[key].numpy()


def test_iteration_goes_along_the_first_axis():
    v = bt.Variable(M)
    rows = iter(v)
    v.assign(-M)
    assert_array_equal([row.numpy() for row in rows], M)
    assert list(bt.zeros([0, 2])) == []
    with pytest.raises(TypeError, match="scalar"):
        iter(bt.constant(1))


def test_gradients_flow_through_indexing():
    def function(x):
        first, second = x
        return x[1, ::-2, [0, -1, 0]] * first[[0, 2], [1, 1]] * second[-1, None, 1:3]

    report = bt.check_gradients(function, [X / 7], order=2)
    assert report, report.text
