"""Groups, freezing, the average of the weights, row-sparse gradients, and copies of optimizers."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import backtape as bt
from backtape.optimizers import SGD, Adam, AdamW, ExponentialMovingAverage, RMSprop, schedules

COPIERS = pytest.mark.parametrize(
    "copier", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)


def test_groups_have_their_own_rates_under_one_norm():
    a, b, c = variables = [bt.Variable(8.0) for _ in range(3)]
    sgd = SGD(1.0, weight_decay=0.25, global_clipnorm=3.0)
    following = sgd.add_group([b, b], weight_decay=0)
    own = sgd.add_group([c], 2.0, momentum=0.5, nesterov=1)
    own.learning_rate = 0.5
    sgd.apply_gradients(zip([4.0, 2.0, 4.0], [c, a, b], strict=True))
    assert variables == [5, 6, 5]
    sgd.learning_rate, own.learning_rate = 2.0, 0.0
    late = bt.Variable(8.0)
    sgd.add_group([late], weight_decay=0.5)
    sgd.apply_gradients([(1.0, b), (1.0, c), (1.0, late)])
    assert [*variables, late] == [5, 4, 5, -2]
    assert (following.learning_rate, len(following.variables)) == (2, 1)
    with pytest.raises(TypeError, match="follows the optimizer's"):
        following.learning_rate = 1.0


def test_a_groups_rate_takes_the_place_of_a_schedule():
    variables = [bt.Variable(0.0) for _ in range(3)]
    sgd = SGD(lambda step: step + 1)
    constant = sgd.add_group(variables[1:2], 5.0)
    own = sgd.add_group(variables[2:], lambda step: 10 * step)
    for _ in range(2):
        sgd.apply_gradients((-1.0, variable) for variable in variables)
    assert variables == [3, 10, 10]
    assert (sgd.learning_rate, constant.learning_rate, own.learning_rate) == (3, 5, 20)


def test_a_bad_group_is_refused():
    w, b = bt.Variable(1.0), bt.Variable(1.0)
    adam = Adam()
    adam.build([w])
    for name in ("momentum", "beta1", "global_clipnorm", "max_gradient_norm"):
        with pytest.raises(TypeError, match=f"no option `{name}`"):
            adam.add_group([b], **{name: 0.5})
    with pytest.raises(ValueError, match="already"):
        adam.add_group([b, w])
    with pytest.raises(bt.errors.InvalidArgumentError, match="`beta1` is 2"):
        adam.add_group([b], beta_1=2)
    assert adam.add_group([b], beta_1=0.5).variables[0] is b


def test_a_traced_step_follows_freezing():
    w, b = variables = [bt.Variable(8.0), bt.Variable(8.0)]
    sgd = SGD(1.0, weight_decay=0.5)
    sgd.build(variables)

    @bt.function
    def step():
        with bt.GradientTape() as tape:
            loss = 2 * w + b * 0
        gradients = tape.gradient(loss, variables)
        sgd.apply_gradients(zip([2.0, 0.0], variables, strict=True))
        return gradients

    for trains in (True, False, True, False):
        w.trainable = trains
        assert step() == [2 if trains else None, 0]
    assert variables == [-1, 0.5]
    assert step.experimental_get_tracing_count() == 2
    with pytest.raises(bt.errors.InvalidArgumentError, match="cannot be trainable"):
        bt.Variable(1).trainable = True


def make_run(optimizer):
    model = {
        "table": bt.Variable(np.linspace(-1, 1, 12).reshape(6, 2)),
        "bias": bt.Variable([0.5, 2.0], dtype="float64"),
    }
    optimizer.add_group([model["bias"]], 0.05, weight_decay=0.0)
    return model, optimizer, ExponentialMovingAverage(model.values(), 0.9, warm_up=True)


def train(model, optimizer, average, batches=([0, 3, 3], [5, 3, 1])):
    for ids in batches:
        with bt.GradientTape() as tape:
            loss = bt.sin(bt.gather(model["table"], ids) * model["bias"])
        gradients = tape.gradient(loss, model, unconnected_gradients="zero")
        optimizer.apply_gradients((gradients[name], model[name]) for name in model)
        average.update()


def state_of(model, optimizer, average):
    return optimizer.state() | {f"average.{name}": v for name, v in average.state().items()}


def assert_same_runs(first, second):
    actual, expected = (run[0] | state_of(*run) for run in (first, second))
    assert list(actual) == list(expected)
    for name in actual:
        assert actual[name].numpy().tobytes() == expected[name].numpy().tobytes(), name


@COPIERS
@pytest.mark.parametrize("steps_before", [0, 1])
@pytest.mark.parametrize(
    "make",
    [
        lambda: SGD(0.1, global_clipnorm=1.0),
        lambda: AdamW(schedules.WarmUp(2, schedules.CosineDecay(0.1, 8)), lazy=True),
        lambda: RMSprop(momentum=0.5, centered=True),
    ],
)
def test_a_copy_trains_its_own_model_bit_for_bit(copier, steps_before, make):
    run = make_run(make())
    for _ in range(steps_before):
        train(*run)
    copied = copier(run)
    before = copied[0]["table"].numpy()
    train(*run)
    assert_array_equal(copied[0]["table"], before)
    train(*copied)
    assert_same_runs(copied, run)


@COPIERS
def test_a_copy_keeps_a_set_rate_what_is_frozen_and_the_history_of_lbfgs(copier):
    w, b = bt.Variable(1.0), bt.Variable(1.0)
    sgd = SGD(weight_decay=1.0)
    sgd.build([w, b])
    sgd.learning_rate, w.trainable = 0.5, False
    sgd, w, b = copier((sgd, w, b))
    sgd.apply_gradients([(0.0, w), (0.0, b)])
    assert (w, b) == (1, 0.5)

    x = bt.Variable([3.0, -2.0], dtype="float64")
    lbfgs = bt.optimizers.LBFGS([x], max_iterations=2)
    lbfgs.step(lambda: bt.reduce_sum(x**4))
    y, copied = copier((x, lbfgs))
    assert lbfgs.step(lambda: bt.reduce_sum(x**4)) == copied.step(lambda: bt.reduce_sum(y**4))
    assert_array_equal(x, y)


def test_a_checkpoint_holds_groups_and_an_average_that_is_swapped_in(tmp_path):
    run, resumed = make_run(Adam(0.1)), make_run(Adam(0.1))
    train(*run)
    model, _, average = run
    averaged = average.average(model["bias"]).numpy()
    with average.swapped():
        assert_array_equal(model["bias"], averaged)
        bt.io.save_checkpoint(tmp_path / "run", model, state_of(*run))
    resumed[1].build(resumed[0].values())
    bt.io.load_checkpoint(tmp_path / "run", resumed[0], state_of(*resumed))
    resumed[2].swap()
    train(*run)
    train(*resumed)
    assert_same_runs(resumed, run)


def test_a_row_sparse_gradient_is_a_tensor_like_any_other(tmp_path):
    table = bt.Variable(np.arange(8.0).reshape(4, 2))
    expected = np.array([[0, 2], [0, 0], [0, 0], [24, 28.0]])

    def gradient():
        with bt.GradientTape() as tape:
            loss = table[np.array([3, 0, -1])] ** 2
        return tape.gradient(loss, table)

    bt.io.save_npy(tmp_path / "g.npy", gradient())
    captured = gradient()
    for value in (
        gradient().numpy(),
        np.from_dlpack(bt.identity(gradient()), device="cpu"),
        np.load(tmp_path / "g.npy"),
        pickle.loads(pickle.dumps(gradient())),
        bt.Variable(gradient()),
        sum(gradient() for _ in range(4)) / 4,
        bt.function(bt.abs)(gradient()),
        bt.function(lambda: bt.abs(captured + gradient()) - (captured * 1).numpy())(),
        bt.recompute_grad(bt.abs)(gradient()),
        bt.custom_gradient(lambda x: (x, lambda g: g))(gradient()),
    ):
        assert_array_equal(value, expected)

    with bt.autodiff.ForwardAccumulator(table, bt.ones_like(table)) as accumulator:
        followed = gradient()
    assert_allclose(accumulator.jvp(followed), [[2, 2], [0, 0], [0, 0], [4, 4]])
