"""What the garbage collector frees, and who shares or keeps memory."""

import copy
import gc
import mmap
import pathlib
import weakref

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import backtape as bt

ONE = bt.constant(1.0)


class Model:
    def __init__(self):
        self.slope = 3.0
        self.w = bt.Variable(2.0)

    def block(self, x):
        return bt.custom_gradient(lambda x: (x * 1.0, lambda upstream: upstream * self.slope))(x)

    @bt.function
    def traced(self, x):
        return self.block(x)


def with_schedule(model):
    model.optimizer = bt.optimizers.SGD(lambda step: model.slope)
    model.optimizer.apply_gradients([(1.0, model.w)])


def with_tape(model):
    with bt.GradientTape() as model.tape:
        model.block(model.w)


def with_nested_tapes(model):
    with bt.GradientTape() as model.outer, bt.GradientTape(persistent=True) as model.inner:
        model.inner.gradient(model.block(model.w), model.w)


def with_trace_under_tape(model):
    model.traced(ONE)
    with bt.GradientTape() as model.tape:
        model.traced(model.w * 1.0)


def with_own_function(model):
    model.function = bt.function(model.block)
    model.function(ONE)


def with_traced_step(model):
    with_schedule(model)
    model.step = bt.function(lambda: model.optimizer.apply_gradients([(1.0, model.w)]))
    model.step()


READ_SLOPE = bt.function(lambda model: model.w * model.slope)


@pytest.mark.parametrize(
    "use",
    [
        with_schedule,
        with_tape,
        with_nested_tapes,
        lambda model: model.traced(ONE),
        with_trace_under_tape,
        with_own_function,
        with_traced_step,
        READ_SLOPE,
    ],
)
def test_a_model_is_freed_with_all_that_it_holds(use):
    gc.collect()
    before = bt.config.get_memory_info()["current"]
    model = Model()
    use(model)
    del model
    gc.collect()
    # A weak reference would not do, since the collector clears it even if it then spares the model.
    assert not any(isinstance(each, Model) for each in gc.get_objects())
    assert bt.config.get_memory_info()["current"] <= before


def test_a_gradient_function_lives_as_long_as_anything_can_call_it():
    x = bt.constant(2.0)
    with bt.GradientTape() as outer:
        outer.watch(x)
        with bt.GradientTape() as inner:
            inner.watch(x)
            y = Model().block(x) + Model().traced(x)
    del inner
    gc.collect()
    assert float(outer.gradient(y, x)) == 6

    def loss():
        # The optimizer's own tape has no Python object.
        with bt.GradientTape():
            y = bt.custom_gradient(lambda x: (x * 1.0, lambda upstream: upstream))(w)
        gc.collect()
        return (y - 5.0) ** 2

    w = bt.Variable(0.0)
    bt.optimizers.LBFGS([w]).step(loss)
    assert float(w) == pytest.approx(5)


def test_a_tape_that_is_used_up_lets_its_gradient_functions_go():
    model = Model()
    w, alive = model.w, weakref.ref(model)
    with bt.GradientTape() as tape:
        y = model.block(w)
    del model
    assert alive() is not None
    assert float(tape.gradient(y, w)) == 3
    gc.collect()
    assert alive() is None


def test_a_model_that_holds_its_own_traces_can_be_copied():
    model = Model()
    assert float(bt.autodiff.gradient(model.traced, ONE)) == 3
    for twin in (copy.copy(model), copy.deepcopy(model)):
        twin.slope = 4.0
        assert float(bt.autodiff.gradient(twin.traced, ONE)) == 4
    assert float(bt.autodiff.gradient(model.traced, ONE)) == 3
    assert model.traced.experimental_get_tracing_count() == 1


@pytest.mark.parametrize(
    "take",
    [
        lambda v, x: bt.Variable(bt.reshape(x, [2])),
        lambda v, x: v.assign(x),
        lambda v, x: (bt.function(v.assign)(x), v)[1],
        lambda v, x: (bt.io.assign_weights({"v": v}, {"v": x}), v)[1],
    ],
)
def test_a_variable_does_not_keep_borrowed_memory(take):
    array = np.array([1.0, 2.0])
    variable = take(bt.Variable(np.zeros(2)), bt.from_dlpack(array))
    array[:] = 7
    assert_array_equal(variable, [1, 2])


def test_a_variable_lends_its_memory_only_for_reading():
    first_value = bt.constant([1.0, 2.0])
    variable = bt.Variable(first_value)
    lent = np.from_dlpack(variable, copy=False)
    assert not lent.flags.writeable
    assert np.shares_memory(lent, np.from_dlpack(variable, copy=False))
    for source in (variable, variable.read_value(), bt.reshape(variable, [2, 1]), first_value):
        assert not np.shares_memory(np.from_dlpack(source), lent)
        legacy = bt.from_dlpack(source.__dlpack__())
        assert not np.shares_memory(np.from_dlpack(legacy), lent)
        with pytest.raises(BufferError, match="a variable's"):
            source.__dlpack__(copy=False)
    variable.assign_add([1.0, 1.0])
    assert_array_equal(lent, [1, 2])


def test_copy_false_shares_or_refuses():
    array = np.arange(6.0).reshape(2, 3)
    assert np.shares_memory(np.from_dlpack(bt.from_dlpack(array, copy=False), copy=False), array)
    assert bt.from_dlpack(array[:0, ::2], copy=False).shape == (0, 2)
    for source, reason in [
        (array.T, "strided"),
        (np.zeros(17, np.uint8)[1:].view(np.float64), "aligned"),
        (np.uint8([0, 2]).view(bool), "bools"),
        (array.__dlpack__(max_version=(1, 0), copy=True), "producer"),
    ]:
        with pytest.raises(BufferError, match=reason):
            bt.from_dlpack(source, copy=False)
    with pytest.raises(ValueError, match="copies"):
        np.asarray(ONE, copy=False)


def test_pooled_memory_can_be_returned_at_once():
    def resident_megabytes():
        return int(pathlib.Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / 1e6

    tensors = [bt.ones([250_000]) for _ in range(100)]
    del tensors
    pooled = resident_megabytes()
    bt.config.release_pooled_memory()
    assert resident_megabytes() < pooled - 90
