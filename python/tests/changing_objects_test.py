"""Python objects that change, or are copied, after the library has seen them."""

import copy

import numpy as np
import pytest

import backtape as bt


def test_a_method_that_changes_its_object_does_so_on_every_call():
    class Decoder:
        position = 0

        @bt.function
        def step(self, x):
            self.position += 1
            return x * self.position

    decoder = Decoder()
    for _ in range(2):
        decoder.position = 0
        assert [float(decoder.step(bt.constant(1.0))) for _ in range(3)] == [1, 2, 3]


def test_a_method_that_builds_its_object_once_is_replayed_afterwards():
    class Lazy:
        scale = None

        @bt.function
        def __call__(self, x):
            self.scale = self.scale or 3.0
            return x * self.scale

    lazy = Lazy()
    assert [float(lazy(bt.constant(float(i)))) for i in range(5)] == [0, 3, 6, 9, 12]
    assert lazy.__call__.experimental_get_tracing_count() == 2


@pytest.mark.parametrize(
    "change",
    [
        lambda state, x: state["keys"].append(x),
        lambda state, x: state.update(h=state["h"] + x),
        lambda state, _: state.pop("h"),
    ],
)
def test_a_change_to_an_arguments_container_is_refused(change):
    with pytest.raises(ValueError, match="return the new values"):
        bt.function(change)({"keys": [], "h": bt.constant(0.0)}, bt.constant(1.0))


def test_a_custom_gradient_keeps_the_array_that_it_was_given():
    @bt.custom_gradient
    def times(x, factors):
        return x * factors, lambda upstream: (upstream * factors, None)

    x, buffer = bt.Variable([1.0]), np.zeros(1, np.float32)
    with bt.GradientTape() as tape:
        total = 0.0
        for factor in (1, 2, 3):
            buffer[:] = factor
            total += times(x, buffer)
    assert tape.gradient(total, x).numpy() == 6


class Scale:
    def __init__(self, wrap):
        self.w = bt.Variable(1.0)
        self.wrapped_method = wrap(self.forward)
        self.wrapped_layer = wrap(self)

    def forward(self, x):
        return x * self.w

    __call__ = forward


@pytest.mark.parametrize("wrap", [bt.recompute_grad, bt.function])
@pytest.mark.parametrize("name", ["wrapped_method", "wrapped_layer"])
def test_a_deep_copy_uses_its_own_weights(wrap, name):
    original, x = Scale(wrap), bt.constant(3.0)
    assert float(getattr(original, name)(x)) == 3
    twin = copy.deepcopy(original)
    twin.w.assign(2.0)
    assert [float(getattr(model, name)(x)) for model in (original, twin)] == [3, 6]


def test_masked_elements_are_refused():
    data = np.float32([1, -999])
    with pytest.raises(TypeError, match="masked elements"):
        bt.ones([2]) * np.ma.masked_equal(data, -999)
    assert bt.constant(np.ma.masked_equal(data, 5)).numpy().tolist() == [1, -999]


@pytest.mark.parametrize(
    "use",
    [
        bt.optimizers.SGD,
        lambda rate: bt.optimizers.SGD(0.1, momentum=rate),
        lambda rate: setattr(bt.optimizers.SGD(0.1), "learning_rate", rate),
        lambda rate: bt.optimizers.schedules.CosineDecay(rate, 10),
        lambda limit: bt.clip_by_global_norm([bt.ones([2])], limit),
    ],
)
def test_a_followed_tensor_is_no_option(use):
    value = bt.constant(0.5)
    use(value)
    with bt.GradientTape() as tape, pytest.raises(RuntimeError, match="cut its derivative"):
        tape.watch(value)
        use(value)
