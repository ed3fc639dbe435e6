"""NumPy, SciPy, copies and exports on a tensor that a tape or an accumulator follows."""

import collections
import contextlib
import copy
import pickle

import numpy as np
import pytest
import scipy.integrate
import scipy.linalg
import scipy.special
from numpy.testing import assert_allclose

import backtape as bt

CUTS = {
    "ufunc": np.exp,
    "function": lambda x: np.sum(x),
    "concatenation": lambda x: np.stack([x, x]),
    "list": lambda x: np.array([x, 1.0]),
    "list with a dtype": lambda x: np.array([[x]], dtype=np.float64),
    "list of objects": lambda x: np.array([x], dtype=object),
    "scipy ufunc": scipy.special.erf,
    "scipy function": lambda x: scipy.linalg.inv([[x]]),
    "scipy number": lambda x: scipy.integrate.quad(np.cos, 0, x),
    "pickle": pickle.dumps,
    "dlpack": lambda x: x.__dlpack__(),
    "our dlpack": bt.from_dlpack,
    "other sequence": lambda x: bt.exp(collections.deque([x])),
    "attribute": lambda x: bt.nn.scaled_dot_product_attention(*[bt.ones([1, 1])] * 3, scale=x),
}


def cut_is_refused():
    return pytest.raises((RuntimeError, BufferError), match="would cut its derivative")


@contextlib.contextmanager
def intermediate():
    x = bt.constant(0.5)
    with bt.GradientTape() as tape:
        tape.watch(x)
        yield x * 1.0


@contextlib.contextmanager
def unread_variable():
    with bt.GradientTape(), bt.GradientTape(watch_accessed_variables=False):
        yield bt.Variable(0.5)


@contextlib.contextmanager
def with_tangent():
    x = bt.constant(0.5)
    with bt.autodiff.ForwardAccumulator(x, 1.0):
        yield x * 1.0


@pytest.mark.parametrize("cut", CUTS.values(), ids=CUTS)
@pytest.mark.parametrize("follow", [intermediate, unread_variable, with_tangent])
def test_a_cut_is_refused_until_the_recording_ends(follow, cut):
    with follow() as x:
        with cut_is_refused():
            cut(x)
        cut(bt.stop_gradient(x))
    cut(x)


@pytest.mark.parametrize("follow", [intermediate, unread_variable, with_tangent])
def test_the_explicit_ways_out_stay(follow):
    with follow() as x:
        assert (x.numpy(), float(x), complex(x), f"{x:.1f}", bool(x)) == (
            0.5,
            0.5,
            0.5,
            "0.5",
            True,
        )
        assert "0.5" in repr(x)
        assert np.asarray(bt.constant(x)) == 0.5


def test_an_arrays_item_takes_only_an_explicit_number():
    array = np.zeros(1)
    with intermediate() as x:
        # NumPy reports any failure of an item's conversion in these words.
        with pytest.raises(ValueError, match="setting an array element") as caught:
            array[0] = x
        assert "would cut its derivative" in str(caught.value.__cause__)
        array[0] = float(x)
    assert array == [0.5]


def test_what_has_no_derivative_may_be_read():
    w, frozen = bt.Variable([1.0, 3.0]), bt.Variable(2.0, trainable=False)
    with bt.GradientTape() as tape:
        y = w * w
        assert np.argmax(y) == 1 and np.allclose(y, [1, 9]) and np.array_equal(y, [1, 9])
        assert np.shape(y) == np.zeros_like(y).shape == (2,) and np.size(y) == 2
        assert np.sum(y > 2) == 1 and np.square(frozen) == 4
        with tape.stop_recording():
            assert np.sum(y) == 10
        gradient = tape.gradient(y, w)
        assert np.sum(w) + np.sum(gradient) == 12


def test_operators_lists_and_copies_keep_the_derivative():
    def f(x):
        parts = [np.float32([3]) * x, copy.copy(x), copy.deepcopy({"x": x})["x"] * x]
        return bt.reduce_sum(parts) + bt.reduce_sum(bt.divide([x, x], 2))

    assert_allclose(bt.autodiff.gradient(f, [2.0]), [9])
    assert_allclose(bt.autodiff.jvp(f, [2.0], [1.0])[1], 9)
    assert_allclose(bt.autodiff.gradient(bt.function(f), [2.0]), [9])


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_followed_variable_cannot_be_copied(duplicate):
    with unread_variable() as w, cut_is_refused():
        duplicate(w)


def test_a_recomputed_block_is_followed():
    weights = bt.constant(2.0)
    with intermediate() as x:
        for read in (lambda h: h, lambda h: h * weights):
            with cut_is_refused():
                bt.recompute_grad(lambda h, read=read: h + np.exp(read(h)))(x)
        assert float(bt.recompute_grad(lambda h: h * np.square(weights * 1.0))(x)) == 2


def test_what_a_trace_takes_from_outside_is_followed():
    with intermediate() as x:
        for read in (lambda: x, lambda: x * 2.0):
            with cut_is_refused():
                bt.function(lambda read=read: np.exp(read()))()


def test_a_custom_gradient_covers_its_inputs_and_nothing_else():
    w = bt.Variable(2.0)

    @bt.custom_gradient
    def exp(x):
        return np.exp(x), lambda upstream: np.asarray(upstream) * np.exp(x)

    @bt.custom_gradient
    def scale(x):
        return np.multiply(x, w), lambda upstream: upstream

    with bt.GradientTape(persistent=True) as tape:
        assert_allclose(tape.gradient(exp(w), w).numpy(), np.exp(2), rtol=1e-6)
        with cut_is_refused():
            scale(bt.constant(1.0))


def test_a_registered_gradient_may_read_but_not_under_its_own_tape():
    square = bt.register_op("ReadingSquare", np.square, inputs={"x": ["float32"]})

    @bt.RegisterGradient("ReadingSquare")
    def _(op, upstream):
        with cut_is_refused():
            bt.autodiff.gradient(np.square, op.inputs[0])
        return upstream * np.multiply(2, op.inputs[0])

    w = bt.Variable(3.0)
    with bt.GradientTape(persistent=True) as tape:
        assert float(tape.gradient(square(w), w)) == 6
