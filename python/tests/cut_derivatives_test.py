"""Followed tensors that come back from another thread, a variable or a recomputed function."""

import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

import backtape as bt
from backtape import autodiff


def on_another_thread(h):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(lambda: h * 1.0).result()


def through_a_variable(h):
    v = bt.Variable(0.0, trainable=False)
    v.assign_add(h)
    return v * 1.0


def out_of_a_block(h):
    extras = []
    bt.recompute_grad(lambda: extras.append(h * 1.0))()
    return extras[0]


@pytest.mark.parametrize(
    "detour", [on_another_thread, through_a_variable, out_of_a_block, bt.function(out_of_a_block)]
)
@pytest.mark.parametrize(
    "slope", [autodiff.gradient, autodiff.jacobian, lambda f, x: autodiff.jvp(f, x, 1.0)[1]]
)
def test_a_derivative_through_a_detour_fails_unless_it_is_stopped(detour, slope):
    with pytest.raises(bt.errors.FailedPreconditionError, match="StopGradient"):
        slope(lambda x: detour(x * 2.0) * x, 3.0)
    assert float(slope(lambda x: detour(bt.stop_gradient(x * 2.0)) * x, 3.0)) == 6
    assert float(slope(lambda x: bt.stop_gradient(detour(x * 2.0)) * x, 3.0)) == 6


def test_metrics_running_statistics_and_logging_threads_leave_training_alone():
    w, logged = bt.Variable(8.0), []
    total, mean = bt.Variable(0.0, trainable=False), bt.Variable(0.0, trainable=False)
    sgd = bt.optimizers.SGD(0.25)
    with ThreadPoolExecutor(1) as logger:
        for _ in range(3):
            with bt.GradientTape() as tape:
                loss = w * w + 0.0 * mean * w
                mean.assign(0.5 * mean + 0.5 * w)
                total.assign_add(loss)
                logged.append(logger.submit(lambda y: float(bt.sqrt(y)), loss).result())
                assert float(total / 2) > 0
            sgd.apply_gradients([(tape.gradient(loss, w), w)])
    assert (logged, float(w), float(total), float(mean)) == ([8, 4, 2], 1, 84, 3)


def test_workers_record_on_a_shared_tape():
    w, scale = bt.Variable(bt.ones([4096])), bt.constant(2.0)
    with ThreadPoolExecutor(4) as pool, bt.GradientTape() as tape:
        h = w * 3.0

        def branch(k):
            tape.watch(scale)
            return bt.reduce_sum(h * float(k)) * scale

        shared = tape.share(branch)
        loss = sum(pool.map(shared, range(40))) + shared(20)
    of_w, of_scale = tape.gradient(loss, [w, scale])
    assert set(of_w.numpy()) == {3 * 2 * 800}
    assert float(of_scale) == 3 * 4096 * 800


def test_a_gradient_does_not_begin_while_a_worker_runs():
    w, started, finish = bt.Variable(3.0), threading.Event(), threading.Event()

    def slow():
        started.set()
        finish.wait()
        return w * w

    with ThreadPoolExecutor(1) as pool:
        with bt.GradientTape() as tape:
            future = pool.submit(tape.share(slow))
        started.wait()
        try:
            with pytest.raises(RuntimeError, match="still running"):
                tape.gradient(w, w)
        finally:
            finish.set()
        assert float(tape.gradient(future.result(), w)) == 6


def test_a_tape_keeps_neither_a_recomputed_function_nor_its_arguments():
    class Layer:
        def __init__(self):
            self.w = bt.Variable(3.0)

        @bt.recompute_grad
        def __call__(self, x):
            return x * self.w * self.w

    layer = Layer()
    w, alive = layer.w, weakref.ref(layer)
    with bt.GradientTape() as tape:
        y = layer(bt.constant(2.0))
    del layer
    gc.collect()
    assert alive() is None
    assert float(tape.gradient(y, w)) == 12
