"""Optimizers' options and state, schedules, clipping and L-BFGS."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import backtape as bt
from backtape.optimizers import schedules


def test_options_reach_the_update():
    w = bt.Variable(1.0)
    sgd = bt.optimizers.SGD(1.0, 0.5, nesterov=True, weight_decay=2, global_clipnorm=1)
    sgd.apply_gradients([(4.0, w), (4.0, w)])
    assert (w, sgd.state()["variable.0.velocity"]) == (1 - 1.5 * 3, 3)

    coupled, decoupled = bt.Variable(8.0), bt.Variable(8.0)
    bt.optimizers.Adam(0.5, weight_decay=0.5).apply_gradients([(0.0, coupled)])
    bt.optimizers.AdamW(0.5, weight_decay=0.5).apply_gradients([(0.0, decoupled)])
    assert_allclose([float(coupled), float(decoupled)], [7.5, 6], rtol=1e-6)


def test_the_state_resumes_a_run_bit_for_bit():
    def start():
        w = bt.Variable([1.0, -2.0])
        optimizer = bt.optimizers.AdamW(schedules.WarmUp(2, schedules.CosineDecay(0.1, 8)))
        with pytest.raises(RuntimeError, match="no state yet"):
            optimizer.state()
        optimizer.build([w])
        return w, optimizer, {"w": w, **optimizer.state()}

    def train(w, optimizer):
        for _ in range(4):
            optimizer.apply_gradients([(bt.sin(w), w)])

    w, optimizer, state = start()
    train(w, optimizer)
    resumed_w, resumed, resumed_state = start()
    for name, variable in state.items():
        resumed_state[name].assign(variable)
    assert resumed.learning_rate == optimizer.learning_rate > 0
    train(w, optimizer)
    train(resumed_w, resumed)
    assert_array_equal(resumed_w, w)
    assert state["variable.0.step"].name == "variable.0.step"


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        (schedules.PolynomialDecay(2, 4, 1), [2, 1.5, 1, 1]),
        (schedules.PolynomialDecay(2, 4, 1, power=2), [2, 1.25, 1, 1]),
        (schedules.CosineDecay(2, 4, alpha=0.5), [2, 1.5, 1, 1]),
        (schedules.CosineDecay(1, 4, warmup_target=3, warmup_steps=4), [1, 2, 3, 1.5]),
        (schedules.ExponentialDecay(8, 4, 0.25), [8, 4, 2, 1]),
        (schedules.ExponentialDecay(8, 4, 0.25, staircase=True), [8, 8, 2, 2]),
        (schedules.PiecewiseConstantDecay([2, 5], [0.3, 0.2, 0.1]), [0.3, 0.3, 0.2, 0.1]),
        (schedules.WarmUp(4, 0.1), [0, 0.05, 0.1, 0.1]),
        (schedules.WarmUp(4, schedules.PolynomialDecay(2, 4, 0)), [0, 1, 2, 1]),
    ],
)
def test_a_schedule_gives_the_rate_of_each_step(schedule, rates):
    assert_allclose(schedule([0, 2, 4, 6]), rates, rtol=1e-14)
    w = bt.Variable(0.0, dtype="float64")
    sgd = bt.optimizers.SGD(schedule)
    for step in range(7):
        sgd.apply_gradients([(0.0 if step % 2 else -1.0, w)])
    assert_allclose(w, sum(rates), rtol=1e-14)


def test_a_failed_step_does_not_advance_the_schedule():
    w = bt.Variable(0.0)
    sgd = bt.optimizers.SGD(lambda step: step + 1)
    with pytest.raises(bt.errors.InvalidArgumentError, match="shape"):
        sgd.apply_gradients([([1.0, 2.0], w)])
    assert sgd.learning_rate == 1
    with pytest.raises(TypeError, match="follows a schedule"):
        sgd.learning_rate = 0.5
    with pytest.raises(ZeroDivisionError):
        bt.optimizers.SGD(lambda _: 1 / 0).apply_gradients([(1.0, w)])
    with pytest.raises(ValueError, match="decay_steps"):
        schedules.CosineDecay(0.1, 0)
    assert w == 0


def test_clipping_by_global_norm():
    clipped, norm = bt.clip_by_global_norm([[6e30], None, bt.Variable(8e30)], 5)
    assert norm.dtype == bt.float32
    assert clipped[1] is None
    assert_allclose([float(clipped[0]), float(clipped[2]), float(norm)], [3, 4, 1e31], rtol=1e-6)
    assert bt.linalg.global_norm([np.array([3.0]), 4.0]).numpy() == np.float64(5)
    with pytest.raises(bt.errors.InvalidArgumentError, match="must be positive"):
        bt.clip_by_global_norm([1.0], -1)


def test_lbfgs_finds_the_minimum_and_undoes_a_step_that_raises():
    x, y = bt.Variable(-1.2, dtype="float64"), bt.Variable(1.0, dtype="float64")
    lbfgs = bt.optimizers.LBFGS([x, y], history_size=5, max_iterations=100)

    def rosenbrock():
        return (1 - x) ** 2 + 100 * (y - x * x) ** 2

    def interrupted():
        if x > 0:
            raise KeyboardInterrupt
        return rosenbrock()

    with pytest.raises(KeyboardInterrupt):
        lbfgs.step(interrupted)
    assert (x, y, lbfgs.state()["count"]) == (-1.2, 1, 0)
    result = lbfgs.step(rosenbrock)
    assert result.converged
    assert result.loss == float(rosenbrock())
    assert_allclose([float(x), float(y)], 1, rtol=1e-6)


def test_a_step_needs_some_gradient():
    w, sgd = bt.Variable(1.0), bt.optimizers.SGD(1.0)
    pairs = zip([2.0], [w], strict=True)
    sgd.apply_gradients(pairs)
    with pytest.raises(ValueError, match="used up"):
        sgd.apply_gradients(pairs)
    with pytest.raises(bt.errors.InvalidArgumentError, match="no gradient"):
        sgd.apply_gradients([(None, w)])
    assert w == -1


@pytest.mark.parametrize(
    ("gradients", "message"),
    [([1.0, 2.0], "listed twice"), ([np.inf, None], "not finite"), ([np.nan] * 2, "not finite")],
)
def test_a_harmful_step_changes_nothing(gradients, message):
    w, b = bt.Variable(1.0), bt.Variable(1.0)
    sgd = bt.optimizers.SGD(1.0, global_clipnorm=1.0)

    def step():
        sgd.apply_gradients(zip([1.0, *gradients], [b, w, w], strict=True))
        bt.config.synchronize()

    with pytest.raises(bt.errors.InvalidArgumentError, match=message):
        step()
    assert (w, b) == (1, 1)


def test_an_option_cannot_be_set_to_no_effect():
    class Named(bt.optimizers.Adam):
        pass

    w = bt.Variable(1.0)
    for owner, name in [
        (bt.optimizers.SGD(), "momentum"),
        (bt.optimizers.AdamW(), "lr"),
        (Named(), "beta_1"),
        (bt.optimizers.LBFGS([w]), "max_iterations"),
        (schedules.CosineDecay(0.1, 10), "decay_steps"),
    ]:
        with pytest.raises(AttributeError, match=f"`{name}` would have no effect"):
            setattr(owner, name, 0)
    for make in (
        lambda: bt.optimizers.SGD(w),
        lambda: bt.optimizers.SGD(momentum=w),
        lambda: schedules.CosineDecay(w, 10),
    ):
        with pytest.raises(TypeError, match="is a variable"):
            make()

    rate = bt.Variable(1.0)
    following = Named(lambda _: rate)
    following.label = "mine"
    rate.assign(0.25)
    following.apply_gradients([(1.0, w)])
    assert_allclose(w, 0.75, rtol=1e-6)


def test_lbfgs_backs_away_from_failed_factorisations_alone():
    a = bt.Variable(np.array([[0.25]]))
    lbfgs = bt.optimizers.LBFGS([a])

    def likelihood():
        return bt.reduce_sum(40 * a - 2 * bt.log(bt.linalg.cholesky(a)))

    def faulty():
        return likelihood() if a[0, 0] > 0 else {}["key"]

    with pytest.raises(KeyError):
        lbfgs.step(faulty)
    assert lbfgs.step(likelihood).converged
    assert_allclose(a, [[0.025]], rtol=1e-7)
    a.assign([[-1.0]])
    with pytest.raises(bt.errors.InvalidArgumentError, match="not positive definite"):
        lbfgs.step(likelihood)


def test_lbfgs_is_stuck_at_a_kink():
    x = bt.Variable(1.0)
    result = bt.optimizers.LBFGS([x], max_iterations=200).step(lambda: bt.maximum(x, -3 * x) + 1)
    assert (result.converged, result.stuck) == (False, True)
