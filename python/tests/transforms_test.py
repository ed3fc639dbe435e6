"""Forward mode, Jacobians, custom gradients and recomputation."""

import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import backtape as bt
from backtape import autodiff


def test_forward_mode_over_a_structure():
    x, w = bt.constant([1.0, 2.0]), bt.Variable(3.0)
    with autodiff.ForwardAccumulator({"x": x, "w": w}, {"x": [1.0, 0.0], "w": 10.0}) as acc:
        y, constant = x * x * w, bt.constant(1.0)
        with pytest.raises(ValueError, match="already recording"):
            acc.__enter__()
    tangents = acc.jvp([y, constant])
    assert_array_equal(tangents[0], [16, 40])
    assert tangents[1] is None
    assert float(acc.jvp(constant, unconnected_gradients="zero")) == 0
    assert acc.jvp(x * 2) is None


def test_forward_mode_refuses_bad_primals():
    x = bt.constant([1.0, 2.0])
    with pytest.raises(ValueError, match="more than once"):
        autodiff.ForwardAccumulator([x, x], [x, x])
    with pytest.raises(ValueError, match="structure"):
        autodiff.ForwardAccumulator([x], [x, x])
    with pytest.raises(bt.errors.InvalidArgumentError, match=r"its tangent is float32\[3\]"):
        autodiff.ForwardAccumulator(x, [1.0, 2.0, 3.0])


def test_accumulators_and_tapes_nest():
    x = bt.Variable(2.0)
    with autodiff.ForwardAccumulator(x, 1.0) as outer, autodiff.ForwardAccumulator(x, 1.0) as inner:
        with bt.GradientTape() as tape:
            y = x**4
        gradient = tape.gradient(y, x)
    assert float(outer.jvp(inner.jvp(gradient))) == pytest.approx(48)
    assert inner.jvp(outer.jvp(gradient)) is None


def test_jacobians_on_one_shot_tapes():
    x, unused = bt.Variable([[1.0, 2.0], [3.0, 4.0]]), bt.Variable([1.0])
    with bt.GradientTape() as tape, bt.GradientTape() as other:
        y = x * x
    jacobians = tape.jacobian(y, {"x": x, "unused": unused})
    assert_array_equal(jacobians["x"], np.diag([2, 4, 6, 8]).reshape(2, 2, 2, 2))
    assert jacobians["unused"] is None
    with pytest.raises(RuntimeError, match="persistent"):
        tape.jacobian(y, x)
    with pytest.raises(ValueError, match="first"):
        other.batch_jacobian(y, unused)
    assert_array_equal(other.batch_jacobian(y, x), [np.diag([2, 4]), np.diag([6, 8])])


def test_function_forms():
    def f(p):
        return p["a"] ** 2 * p["b"]

    point = {"a": np.array([1.0, 2.0]), "b": np.float64(3)}
    value, gradient = autodiff.value_and_gradient(f, point)
    assert_array_equal(value, [3, 12])
    assert_array_equal(gradient["a"], [6, 12])
    assert float(autodiff.vjp(f, point, [1.0, -1.0])[1]["b"]) == -3
    assert_array_equal(autodiff.jvp(f, point, {"a": [1.0, 0.0], "b": 1.0})[1], [7, 4])
    hessian = autodiff.hessian(f, point)
    assert_array_equal(hessian["a"]["a"], 6 * np.eye(2))
    assert_array_equal(hessian["b"]["a"], [2, 4])
    assert float(hessian["b"]["b"]) == 0
    assert_array_equal(autodiff.gradient(lambda x: x * x, [1.0, 2.0]), [2, 4])


@pytest.mark.parametrize("shape", [(2, 5), (5, 2)])
def test_the_jacobian_is_the_same_in_both_modes(shape):
    rng = np.random.default_rng(0)
    a, x = rng.normal(size=shape), rng.normal(size=shape[1])
    jacobian = autodiff.jacobian(lambda x: bt.sin(bt.reduce_sum(a * x, axis=1)), x)
    assert_allclose(jacobian, np.cos(a @ x)[:, None] * a)


@bt.custom_gradient
def softplus(x):
    e = bt.exp(x)
    return bt.math.log(1 + e), lambda upstream: upstream * (1 - 1 / (1 + e))


def test_a_custom_gradient_is_differentiable_in_both_modes():
    assert_array_equal(autodiff.gradient(softplus, [0.0, 100.0]), [0.5, 1])
    assert_array_equal(autodiff.jvp(softplus, [0.0, 100.0], [2.0, 3.0])[1], [1, 3])
    assert float(autodiff.hessian(softplus, 0.0)) == 0.25


def test_a_custom_gradient_of_a_method_with_other_arguments():
    class Model:
        @bt.custom_gradient
        def apply(self, x, times, *, offset):
            return [x * times + offset, None], lambda g, _: g * 7

    assert float(autodiff.gradient(lambda x: Model().apply(x, 2, offset=1)[0], 1.0)) == 7


def test_a_custom_gradient_must_cover_the_variables():
    w = bt.Variable(3.0)

    def gradient_of_w(gradient):
        with bt.GradientTape() as tape:
            y = bt.custom_gradient(lambda x: (x * w, gradient))(bt.constant(2.0))
        return tape.gradient(y, w)

    def complete(upstream, variables):
        assert len(variables) == 1
        assert variables[0] is w
        return None, [upstream * 5]

    assert float(gradient_of_w(complete)) == 5
    with pytest.raises(TypeError, match="keyword argument `variables`"):
        gradient_of_w(lambda upstream: upstream)
    with pytest.raises(ValueError, match="0 gradients for 1 variables"):
        gradient_of_w(lambda upstream, variables: (upstream, []))
    with pytest.raises(bt.errors.InvalidArgumentError, match="none for variable 0"):
        gradient_of_w(lambda upstream, variables: (upstream, [None]))


def test_a_gradient_in_numpy_serves_reverse_mode_only():
    @bt.custom_gradient
    def square(x):
        return x.numpy() ** 2, lambda upstream: 2 * x.numpy() * upstream.numpy()

    assert float(autodiff.gradient(square, 3.0)) == 6
    assert_array_equal(autodiff.jacobian(lambda x: square(x) * [1.0, 2.0], 3.0), [6, 12])
    with pytest.raises(bt.errors.FailedPreconditionError, match="differentiable ops"):
        autodiff.jvp(square, 3.0, 1.0)


def test_exceptions_pass_through_and_closures_are_released():
    class Gradient:
        def __call__(self, upstream):
            raise KeyError("mine")

    gradient = Gradient()
    alive = weakref.ref(gradient)
    block = bt.custom_gradient(lambda x, *, gradient: (x, gradient))
    x = bt.Variable(1.0)
    block(x, gradient=gradient)
    del gradient
    assert alive() is None
    with pytest.raises(KeyError, match="mine"):
        autodiff.gradient(lambda x: block(x, gradient=Gradient()), x)
    with pytest.raises(ZeroDivisionError):
        bt.recompute_grad(lambda: 1 / 0)()
    with pytest.raises(TypeError, match="must return tensors"):
        bt.recompute_grad(lambda: iter([x * 2]))()


def test_recomputation_repeats_draws_and_captures_but_not_updates():
    def gradients(wrap):
        bt.random.set_seed(1)
        w, count, x = bt.Variable([1.0, 2.0]), bt.Variable(0), bt.constant([0.5, 1.0])
        runs = []

        def block(h, *, shift):
            runs.append(None)
            count.assign_add(1)
            return {"h": bt.nn.dropout(softplus(h * w * scale + shift), 0.25), "name": "block"}

        with bt.GradientTape() as tape:
            tape.watch(x)
            h = x
            for i in range(3):
                scale = x * (i + 1)
                h = wrap(block)(h, shift=i)["h"]
        w.assign([0.0, 0.0])
        return np.array(tape.gradient(h, [x, w])), int(count), len(runs)

    plain, recomputed = gradients(lambda f: f), gradients(bt.recompute_grad)
    assert_array_equal(recomputed[0], plain[0])
    assert (plain[1:], recomputed[1:]) == ((3, 3), (3, 3))


def test_a_gradient_that_requires_variables_gets_none_from_a_frozen_block():
    w = bt.Variable(3.0, trainable=False)

    @bt.custom_gradient
    def scale(x):
        return x * w, lambda upstream, variables: (upstream * w, [upstream * x for _ in variables])

    assert float(bt.autodiff.gradient(scale, 1.0)) == 3
