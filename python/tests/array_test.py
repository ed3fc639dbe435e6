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


@pytest.mark.parametrize("wrap", [lambda function: function, bt.function], ids=["eager", "traced"])
@pytest.mark.parametrize(
    "pick",
    [
        lambda x, i: x[i, :, :30],
        lambda x, i: x[:, i, i],
        lambda x, i: x[:2, :2, i],
        lambda x, i: x[i, i, i],
    ],
)
def test_a_scalar_tensor_beside_other_indices_copies_little(wrap, pick):
    array = np.arange(64.0**3).reshape(64, 64, 64)
    x, i = bt.constant(array), bt.constant(-3)
    bt.config.reset_memory_stats(x.device)
    before = bt.config.get_memory_info(x.device)["current"]
    assert_array_equal(wrap(pick)(x, i).numpy(), pick(array, -3), strict=True)
    assert bt.config.get_memory_info(x.device)["peak"] - before < array.nbytes / 16


def random_subscript(rng, sizes):
    """A subscript for axes that start with these sizes, and how many of them it takes."""
    size = sizes[0] if sizes else 2

    def positions(shape):
        values = rng.integers(-size, max(size, 1), shape)
        values = values + size * (rng.random() < 0.03)
        dtype = rng.choice(["int64", "int32", "uint8"])
        return np.asarray(abs(values) if dtype == "uint8" else values, dtype)

    match rng.integers(9):
        case 0:
            return int(positions(())), 1
        case 1 | 2:
            start, stop = (rng.choice([None, None, None, *range(-5, 6)]) for _ in range(2))
            return slice(start, stop, rng.choice([None, None, 1, 2, -1, -3])), 1
        case 3:
            return None, 0
        case 4:
            return ..., int(rng.integers(len(sizes) + 1))
        case 5:
            rank = int(rng.integers(min(len(sizes), 3) + 1))
            return np.asarray(rng.random(sizes[:rank]) < 0.6), rank
        case 6:
            return positions(()), 1
    return positions([(2,), (2,), (1,), (3, 1), (1, 2), (2, 1, 1)][rng.integers(6)]), 1


def random_cases(seed, count):
    """Arrays in which each element is its own offset, each with a key."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        shape = tuple(rng.choice(5, rng.integers(6), p=[0.02, 0.18, 0.3, 0.3, 0.2]))
        key, axis = [], 0
        for _ in range(rng.integers(len(shape) + 2)):
            subscript, taken = random_subscript(rng, shape[axis:])
            key.append(subscript)
            axis += taken
        yield np.arange(float(np.prod(shape))).reshape(shape), tuple(key)


def is_positions(item):
    return isinstance(item, np.ndarray) and item.dtype != bool


def numpy_result(array, key):
    """`array[key]`, or None if that fails."""
    try:
        return np.asarray(array[key])
    except (IndexError, DeprecationWarning):
        return None


@pytest.mark.filterwarnings("error::DeprecationWarning")
@pytest.mark.parametrize("convert", [np.asarray, np.ndarray.tolist, bt.constant])
def test_random_keys_and_their_gradients(convert):
    compared = 0
    for array, key in random_cases(seed=1, count=2000):
        want = numpy_result(array, key)
        if convert is np.ndarray.tolist and any(np.size(item) == 0 for item in key):
            continue  # An empty list does not keep the shape of an empty mask.
        ours = tuple(convert(item) if isinstance(item, np.ndarray) else item for item in key)
        x = bt.constant(array)
        if want is None:
            in_tensor = (bt.errors.InvalidArgumentError,) if convert is bt.constant else ()
            with pytest.raises((IndexError, *in_tensor)):
                x[ours].numpy()
            continue
        try:
            with bt.GradientTape() as tape:
                tape.watch(x)
                y = x[ours]
        except IndexError as error:
            # NumPy does not check positions that broadcast to nothing.
            assert want.size == 0 and "out of range" in str(error), key
            continue
        assert_array_equal(y.numpy(), want, strict=True, err_msg=str(key))
        weights = 1 + np.arange(float(want.size)).reshape(want.shape)
        sums = np.bincount(want.ravel().astype(int), weights.ravel(), array.size)
        gradient = tape.gradient(y, x, weights)
        assert_array_equal(gradient.numpy(), sums.reshape(array.shape), err_msg=str(key))
        compared += 1
    assert compared > 1400


def index_in_a_trace(x, key):
    """`x[key]`, where the key's positions are arguments of a traced function."""

    @bt.function
    def pick(x, positions):
        traced = iter(positions)
        return x[tuple(next(traced) if is_positions(item) else item for item in key)]

    return pick(x, [bt.constant(item) for item in key if is_positions(item)])


@pytest.mark.filterwarnings("error::DeprecationWarning")
def test_random_keys_with_traced_positions():
    compared = 0
    for array, key in random_cases(seed=2, count=1500):
        want = numpy_result(array, key)
        if want is None or want.size == 0 or not any(map(is_positions, key)):
            continue
        x = bt.constant(array)
        with bt.GradientTape() as tape:
            tape.watch(x)
            y = index_in_a_trace(x, key)
        assert_array_equal(y.numpy(), want, strict=True, err_msg=str(key))
        counts = np.bincount(want.ravel().astype(int), minlength=array.size)
        assert_array_equal(tape.gradient(y, x).numpy().ravel(), counts, err_msg=str(key))
        compared += 1
    assert compared > 250


def test_a_traced_mask_is_refused():
    with pytest.raises(bt.errors.FailedPreconditionError, match=r"array_test.py.*read a mask"):
        bt.function(lambda x: x[x > 0])(bt.constant(V))


def test_only_an_index_that_selects_nothing_gives_the_tensor_itself():
    x = bt.constant(M)
    assert x[:] is x and x[..., :] is x and x[()] is x
    assert x[::1] is not x and x[0:] is not x
    assert type(bt.Variable(M)[:]) is bt.Tensor


@pytest.mark.parametrize(
    ("key", "error", "message"),
    [
        (2, IndexError, "position 2 is out of range for axis 0"),
        ((..., -5), IndexError, "position -5 is out of range for axis 2"),
        ((0, [0, -4]), IndexError, "position -4 is out of range for axis 1"),
        (np.uint64([2**64 - 1]), IndexError, "out of range"),
        (bt.constant([0, -3]), bt.errors.InvalidArgumentError, "holds -3"),
        ((0, 0, 0, 0), IndexError, "too many"),
        ((..., ...), IndexError, "one ellipsis"),
        (([0, 1], [0, 1, 2]), IndexError, "do not broadcast"),
        ((0, [True, False]), IndexError, r"mask of shape \[2\] .* sizes \[3\]"),
        ((0, X > 1), IndexError, "too many"),
        (0.5, IndexError, "only integers"),
        ("a", IndexError, "only integers"),
        ([0.5], IndexError, "must hold integers"),
        (np.array([]), IndexError, "must hold integers"),
        (bt.constant([0.5]), IndexError, "must hold integers"),
        (-(2**70), IndexError, "out of range"),
        ((bt.constant(2), 0), IndexError, "position 2 is out of range"),
        ((None,) * 70, bt.errors.InvalidArgumentError, "16 new axes"),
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
