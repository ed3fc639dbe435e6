"""Variables that other threads read, and tensors that they read on the host."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

import backtape as bt
from backtape import autodiff

Refused = bt.errors.FailedPreconditionError
POINT = np.array([0.5, 2.0])


def on_a_worker(function, *args):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function, *args).result()


@pytest.mark.parametrize("wrap", [lambda f: f, bt.function, bt.recompute_grad])
def test_a_model_that_a_pool_runs_needs_a_shared_tape(wrap):
    w = bt.Variable(3.0)
    model = wrap(lambda batch: w * batch)
    batches = [bt.constant(1.0), bt.constant(2.0)]

    def slope(prepare):
        with ThreadPoolExecutor(2) as pool, bt.GradientTape() as tape:
            loss = sum(pool.map(prepare(tape), batches)) + w * w
        return float(tape.gradient(loss, w))

    with pytest.raises(Refused, match=r"share.*StopGradient"):
        slope(lambda tape: model)
    assert slope(lambda tape: tape.share(model)) == 9
    assert slope(lambda tape: lambda batch: bt.stop_gradient(model(batch))) == 6
    with autodiff.ForwardAccumulator(w, 1.0) as accumulator:
        y = on_a_worker(model, batches[0]) + w
    with pytest.raises(Refused, match="share"):
        accumulator.jvp(y)


def test_a_result_from_before_the_with_block_is_a_constant():
    w, tape = bt.Variable(3.0), bt.GradientTape()
    early = on_a_worker(lambda: w * 2.0)
    with tape:
        loss = early * w
    assert float(tape.gradient(loss, w)) == 6


def test_threads_train_shared_variables_at_once():
    w, b = bt.Variable(5.0), bt.Variable(-3.0)

    def train(_):
        for _ in range(200):
            with bt.GradientTape() as tape:
                loss = bt.square(w - 1.0) + bt.square(b - w)
            for variable, gradient in zip([w, b], tape.gradient(loss, [w, b]), strict=True):
                variable.assign_sub(0.02 * gradient)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(train, range(3)))
    assert_allclose([float(w), float(b)], 1, atol=0.01)


def test_numpy_on_a_worker_refuses_what_is_being_recorded():
    w = bt.Variable([1.0, 3.0])
    with bt.GradientTape(persistent=True) as tape:
        h = w * 2.0
        for read in (np.mean, lambda h: np.mean(h * 1.0)):
            with pytest.raises(RuntimeError, match="would cut its derivative"):
                on_a_worker(read, h)
        assert on_a_worker(lambda: h.numpy().mean()) == 4
        assert on_a_worker(np.mean, bt.stop_gradient(h)) == 4
        assert on_a_worker(lambda: np.mean(w) + np.mean(w * 2.0)) == 6
        with tape.stop_recording():
            assert on_a_worker(np.mean, h) == 4
    with bt.GradientTape():
        assert on_a_worker(np.mean, h) == 4
    with autodiff.ForwardAccumulator(h, bt.ones([2])) as accumulator:
        y = h * 2.0
        with pytest.raises(RuntimeError, match="would cut its derivative"):
            on_a_worker(np.mean, y)
    assert on_a_worker(np.mean, y) == 8
    assert_allclose(accumulator.jvp(y), 2)


def delegates_its_input(x):
    return bt.sin(x), lambda g: g * on_a_worker(np.cos, x)


def delegates_its_slope(x):
    slope = on_a_worker(lambda: bt.constant(np.cos(x)))
    return on_a_worker(np.sin, x), lambda g: g * slope


@pytest.mark.parametrize("block", [delegates_its_input, delegates_its_slope])
def test_a_slope_from_a_worker_has_no_derivative(block):
    sin = bt.custom_gradient(block)
    assert_allclose(autodiff.gradient(sin, POINT), np.cos(POINT))
    assert_allclose(autodiff.jvp(sin, POINT, np.ones(2))[1], np.cos(POINT))
    with pytest.raises(Refused, match="read on the host"):
        autodiff.hessian(sin, POINT)


def test_an_upstream_gradient_that_a_worker_reads_gives_no_tangent():
    def clip(g):
        return g / max(1.0, on_a_worker(lambda: float(np.abs(g.numpy()).max())) / 2)

    registered = bt.register_op("TestClipsOnAWorker", np.copy, inputs={"x": ["float64"]})
    bt.RegisterGradient("TestClipsOnAWorker")(lambda op, g: clip(g))
    for clipped in (bt.custom_gradient(lambda x: (x * 1.0, clip)), registered):

        def f(x, clipped=clipped):
            return bt.tile(clipped(x) * 8.0, [2])

        with pytest.raises(Refused, match="reads the upstream gradient on the host"):
            autodiff.jvp(f, POINT, np.ones(2))
        assert_allclose(autodiff.jacobian(f, POINT), np.tile(2 * np.eye(2), [2, 1]))
