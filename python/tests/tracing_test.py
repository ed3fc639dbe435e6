"""Traced functions."""

import collections
import dataclasses
import gc
import inspect
import statistics
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import backtape as bt

Refused = bt.errors.FailedPreconditionError
Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass(frozen=True)
class Batch:
    x: object
    scale: float


def next_line():
    return f"{__file__}:{inspect.currentframe().f_back.f_lineno + 1}"


def test_tensors_count_by_type_and_python_values_by_equality():
    @bt.function
    def scale(x, factor=2.0):
        """Scales."""
        return x * factor

    assert (scale.__name__, scale.__doc__) == ("scale", "Scales.")
    assert_array_equal(scale(bt.constant([1.0])), [2])
    assert_array_equal(scale(np.float32([2]), 2.0), [4])
    assert_array_equal(scale(factor=2.0, x=bt.constant([3.0])), [6])
    assert scale.experimental_get_tracing_count() == 1
    for factor in (2, 0.0, -0.0, float("nan"), float("nan")):
        assert scale(bt.constant([1.0]), factor).numpy().tobytes() == np.float32(factor).tobytes()
    assert scale(bt.constant([1.0, 2.0])).shape == (2,)
    assert scale(np.float64([1])).dtype is bt.float64
    assert scale.experimental_get_tracing_count() == 7


def test_arguments_and_results_nest():
    @bt.function
    def f(tree, *rest, **named):
        batch = tree["b"].first
        return {"z": Pair(batch.x * batch.scale, None), "a": [tree["a"] + rest[0], named["k"], 3]}

    for value in (1.0, 2.0):
        x = bt.constant(value)
        result = f({"b": Pair(Batch(x, 5.0), "text"), "a": x + 1}, x, k=bt.constant(-value))
        assert list(result) == ["z", "a"]
        assert (float(result["z"].first), result["z"].second) == (5 * value, None)
        assert [item.numpy() for item in result["a"]] == [2 * value + 1, -value, 3]
    assert f.experimental_get_tracing_count() == 1


def test_the_structure_of_the_results_may_depend_on_shapes():
    rows = bt.function(lambda x: list(x))
    for size in (2, 3, 2, 0):
        assert [int(row) for row in rows(np.arange(size))] == list(range(size))


def test_variables_are_live_and_count_by_identity():
    bump = bt.function(lambda v: v.assign_add(1.0))
    a, b = bt.Variable(0.0), bt.Variable(10.0)
    results = [bump(v) for v in (a, b, a)]
    assert [float(result) for result in results] == [1, 11, 2]
    assert bump.experimental_get_tracing_count() == 2


def test_a_method_has_traces_per_instance_and_keeps_none_alive():
    class Model:
        w = None

        @bt.function
        def __call__(self, x):
            if self.w is None:
                self.w = bt.Variable(x * 2)
            return self.w * x

    first, second = Model(), Model()
    assert [float(first(bt.constant(x))) for x in (1.0, 5.0)] == [2, 10]
    assert float(second(x=bt.constant(3.0))) == 18
    assert first.__call__.experimental_get_tracing_count() == 2
    reference = weakref.ref(first)
    del first
    gc.collect()
    assert reference() is None


def test_a_variable_per_call_is_refused():
    with pytest.raises(Refused, match="new variable each time"):
        bt.function(lambda: bt.Variable(1.0).assign_add(1.0))()


def test_the_cache_is_bounded():
    recorded = []

    @bt.function(max_traces=2)
    def f(n):
        recorded.append(n)

    for n in (1, 2, 1, 3, 1, 2):
        assert f(n) is None
    assert recorded == [1, 2, 3, 2]
    with pytest.raises(ValueError, match="max_traces"):
        bt.function(max_traces=0)
    with pytest.raises(TypeError, match="callable"):
        bt.function(3)


def test_an_input_signature_converts_and_checks():
    total = bt.function(bt.reduce_sum, [bt.TensorSpec([None], bt.float64)])
    assert [float(total(x)) for x in ([1, 2], [3, 4], [5])] == [3, 7, 5]
    assert total.experimental_get_tracing_count() == 2
    for bad in ([[1.0]], bt.constant([1.0])):
        with pytest.raises(TypeError, match=r"asks for float64\[None\]"):
            total(bad)


def test_a_training_step_gives_the_eager_weights():
    def train(wrap):
        bt.random.set_seed(4)
        w, b = bt.Variable(bt.random.normal([3, 2])), bt.Variable(bt.zeros([2]))
        adam = bt.optimizers.Adam(bt.optimizers.schedules.CosineDecay(0.1, 100))

        @wrap
        def step(x):
            with bt.GradientTape() as tape:
                loss = bt.reduce_mean(bt.square(bt.nn.dropout(x, 0.25) @ w + b - x[:, :2]))
            adam.apply_gradients(zip(tape.gradient(loss, [w, b]), [w, b], strict=True))
            return loss

        losses = [float(step(bt.random.normal([8, 3]))) for _ in range(100)]
        return losses, w.numpy().tolist(), b.numpy().tolist()

    assert train(bt.function) == train(lambda step: step)


def test_gradients_pass_through_nested_traces():
    w = bt.Variable(2.0)
    cube = bt.function(lambda x: w * x**3)
    f = bt.function(lambda x: cube(x) + cube(-2 * x))
    for value in (1.0, 3.0):
        x = bt.constant(value)
        with bt.GradientTape() as outer:
            outer.watch(x)
            with bt.GradientTape() as inner:
                inner.watch(x)
                y = f(x)
            slope = inner.gradient(y, x)
        assert_allclose(slope, -42 * value**2, rtol=1e-6)
        assert_allclose(outer.gradient(slope, [x, w]), [-84 * value, -21 * value**2], rtol=1e-6)


@pytest.mark.parametrize("read", [bool, float, np.asarray, np.from_dlpack, bt.constant])
@pytest.mark.parametrize("kind", [bt.constant, bt.Variable])
def test_a_read_names_the_line(read, kind):
    places = []

    @bt.function
    def f(x):
        assert "traced" in f"{x}"
        places.append(next_line())
        return read(x)

    with pytest.raises((Refused, BufferError), match="cannot read") as caught:
        f(kind(1.0))
    assert caught.type is BufferError or str(caught.value).startswith(places[0])


def test_a_shape_may_depend_on_shapes_but_not_on_values():
    assert_array_equal(bt.function(lambda x: bt.range(len(x)) + x)(np.int32([5, 5])), [5, 6])
    place = next_line()
    f = bt.function(lambda n: bt.range(n + 1))
    with pytest.raises(Refused, match="Range: the shape") as caught:
        f(bt.constant(3))
    assert place in str(caught.value)


def test_traced_scalars_are_indices():
    x = np.arange(12).reshape(3, 4)
    pick = bt.function(lambda x, i: (x[i, i], x[1:, i], x[i]))
    for i in (0, -1):
        for got, wanted in zip(pick(x, np.int32(i)), (x[i, i], x[1:, i], x[i]), strict=True):
            assert_array_equal(got, wanted)


def test_a_leaked_tensor_says_so():
    leaked = []
    bt.function(lambda x: leaked.append(x + 1))(bt.constant(1.0))
    for use in (float, bt.exp, bt.Variable):
        with pytest.raises(Refused, match="leaked out of its trace"):
            use(leaked[0])


def test_errors_leave_the_function_usable():
    @bt.function
    def f(x, i, fail=False):
        if fail:
            raise KeyError("mine")
        return bt.gather(x, i)

    x = bt.constant([1.0, 2.0])
    with pytest.raises(KeyError, match="mine"):
        f(x, np.int32(0), fail=True)
    with pytest.raises(bt.errors.InvalidArgumentError, match="GatherV2"):
        f(x, np.int32(2)).numpy()
    assert float(f(x, np.int32(1))) == 2


def test_threads_share_one_trace():
    f = bt.function(lambda x: {"y": x * x + 1})
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda i: int(f(np.int32(i))["y"]), range(200)))
    assert results == [i * i + 1 for i in range(200)]
    assert f.experimental_get_tracing_count() == 1


def test_other_transforms_keep_their_meaning():
    w = bt.Variable(3.0)

    @bt.custom_gradient
    def rounded(x):
        slope = x * x
        return bt.round(x), lambda upstream: upstream * slope

    inside = bt.function(bt.recompute_grad(lambda x: rounded(x) * w))
    around = bt.recompute_grad(bt.function(lambda x: rounded(x) * w))
    for f in (inside, around):
        for x in map(bt.constant, (1.25, 2.25)):
            with bt.GradientTape() as tape:
                tape.watch(x)
                with bt.autodiff.ForwardAccumulator(x, bt.constant(1.0)) as accumulator:
                    y = f(x)
            assert_allclose(tape.gradient(y, [x, w]), [3 * x * x, bt.round(x)])
            assert_allclose(accumulator.jvp(y), 3 * x * x)
            assert_allclose(bt.autodiff.hessian(f, x), 6 * x)


def test_the_order_of_a_dictionary_is_part_of_the_signature():
    stack = bt.function(lambda parts, **named: bt.stack([*parts.values(), *named.values()]))
    a, b = bt.constant(1.0), bt.constant(2.0)
    assert_array_equal(stack({"a": a, 0: b}, x=a, y=b), [1, 2, 1, 2])
    assert_array_equal(stack({0: b, "a": a}, x=a, y=b), [2, 1, 1, 2])
    assert_array_equal(stack({0: b, "a": a}, y=b, x=a), [2, 1, 2, 1])


def test_a_read_inside_the_standard_library_names_the_users_line():
    place = next_line()
    f = bt.function(lambda x: statistics.fmean([x]))
    with pytest.raises(Refused) as caught:
        f(bt.constant(1.0))
    assert str(caught.value).startswith(place)


@pytest.mark.parametrize(
    "use",
    [
        lambda tape, accumulator, x: tape.watch(x),
        lambda tape, accumulator, x: tape.__enter__(),
        lambda tape, accumulator, x: tape.stop_recording().__enter__(),
        lambda tape, accumulator, x: tape.gradient(x * x, x),
        lambda tape, accumulator, x: tape.jacobian(x * x, x),
        lambda tape, accumulator, x: accumulator.jvp(x * x),
    ],
)
def test_a_tape_or_an_accumulator_from_outside_is_refused(use):
    x = bt.constant(2.0)
    with bt.GradientTape() as tape, bt.autodiff.ForwardAccumulator(x, 1.0) as accumulator:
        tape.watch(x)
        with pytest.raises(Refused, match="made outside the traced function"):
            bt.function(use)(tape, accumulator, x)


def test_a_backward_pass_over_an_earlier_tape_can_be_traced():
    w = bt.Variable(3.0)
    with bt.GradientTape(persistent=True) as tape:
        y = w * w
    pull_back = bt.function(lambda weight: tape.gradient(y, w, weight))
    assert [float(pull_back(bt.constant(weight))) for weight in (1.0, 2.0)] == [6, 12]


def test_a_custom_gradient_may_keep_a_tape():
    @bt.function
    @bt.custom_gradient
    def cube(x):
        with bt.GradientTape(persistent=True) as tape:
            tape.watch(x)
            y = x**3
        return y, lambda upstream: 2 * tape.gradient(y, x, upstream)

    slope = bt.function(lambda x: bt.autodiff.gradient(cube, x))
    assert_allclose([slope(bt.constant(x)) for x in (1.0, 2.0)], [6, 24], rtol=1e-6)


def test_the_check_for_nan_names_lines_inside_a_trace():
    root = next_line()
    forward = bt.function(lambda x: bt.sqrt(x) * 0)
    backward = bt.function(lambda x: bt.autodiff.gradient(forward, x))
    assert np.isnan(backward(bt.constant(0.0)))
    bt.debugging.enable_check_numerics()
    try:
        assert float(backward(bt.constant(1.0))) == 0
        for x, start in ((-1.0, "Sqrt: the result"), (0.0, "gradient of Sqrt: ")):
            with pytest.raises(bt.errors.InvalidArgumentError) as caught:
                backward(bt.constant(x))
            assert caught.value.message.startswith(start)
            assert caught.value.message.endswith(f"Sqrt ran at {root}")
    finally:
        bt.debugging.disable_check_numerics()


def test_a_profile_tells_the_passes_of_a_trace_apart():
    def passes(f):
        with bt.profiler.Profile() as profile:
            f(bt.constant(1.0))
        return [line.split()[:-4] for line in profile.table().splitlines() if "TanhGrad" in line]

    def slope(x):
        return bt.autodiff.gradient(bt.tanh, x)

    assert passes(bt.function(slope)) == passes(slope) != []


def test_a_diagnosis_cannot_begin_inside_a_trace():
    for begin in (bt.debugging.enable_check_numerics, bt.profiler.Profile().__enter__):
        with pytest.raises(Refused, match="around the call"):
            bt.function(begin)()


def test_weights_cannot_be_loaded_inside_a_trace(tmp_path):
    model = {"w": bt.Variable(1.0)}
    bt.io.save_checkpoint(tmp_path / "run", model)
    model["w"].assign(5.0)
    for load in (
        lambda: bt.io.load_checkpoint(tmp_path / "run", model),
        lambda: bt.io.assign_weights(model, {"w": 2.0}),
    ):
        with pytest.raises(Refused, match="cannot load weights while tracing"):
            bt.function(load)()
    assert float(model["w"]) == 5
