"""A trace serves a call only if the content of the arguments is the same."""

import array
import collections
import copy
import dataclasses
import fractions
import functools
import logging
import pathlib
import pickle
import threading
import types
import warnings

import numpy as np
import pytest

import backtape as bt

ONE = bt.constant(1.0)


class Box:
    def __init__(self, item):
        self.item = item

    @bt.function
    def times(self, x):
        return x * self.item


class Slotted:
    __slots__ = ("__item",)

    def get(self):
        return self.__item

    def put(self, item):
        self.__item = item
        return self


@dataclasses.dataclass
class Record:
    x: object = None


class Tagged(list):
    pass


def attribute_of(holder):
    return holder, lambda h: h.item, lambda value: setattr(holder, "item", value)


def item_of(holder, wrap=lambda holder: holder, read=lambda h: h[0]):
    return Box(wrap(holder)), lambda box: read(box.item), lambda v: holder.__setitem__(0, v)


def class_attribute():
    base = type("Base", (), {})
    return type("Derived", (base,), {})(), lambda h: h.item, lambda v: setattr(base, "item", v)


def nested_class():
    settings = type("Settings", (), {})
    holder = type("Model", (), {"Settings": settings})()
    return holder, lambda h: h.Settings.item, attribute_of(settings)[2]


def closure():
    item = None

    def put(value):
        nonlocal item
        item = value

    return lambda: item, lambda get: get(), put


def slot():
    holder = Slotted()
    return holder.get, lambda get: get(), holder.put


def replaced_tensor():
    box = Box(None)
    return box, lambda box: box.item, lambda value: setattr(box, "item", bt.constant(float(value)))


def cycle():
    box = Box(None)
    box.parent = Box([box])
    return attribute_of(box)


# Each gives an argument, how the function reads a number from it, and how to change that number.
HOLDERS = {
    "object": lambda: attribute_of(Box(None)),
    "namespace": lambda: attribute_of(types.SimpleNamespace()),
    "module": lambda: attribute_of(types.ModuleType("settings")),
    "class": lambda: attribute_of(type("Settings", (), {})),
    "thread-local": lambda: attribute_of(threading.local()),
    "no field": lambda: attribute_of(Record()),
    "list subclass": lambda: attribute_of(Tagged()),
    "list": lambda: item_of([0]),
    "dictionary": lambda: item_of({}),
    "view": lambda: item_of({}, dict.values, lambda view: next(iter(view))),
    "array": lambda: item_of(np.zeros(4, np.float32)[::2]),
    "deque": lambda: item_of(collections.deque([0])),
    "bytearray": lambda: item_of(bytearray(1)),
    "array.array": lambda: item_of(array.array("i", [0])),
    "partial": lambda: item_of([0], lambda h: functools.partial(sum, h), lambda f: f()),
    "builtin method": lambda: item_of({}, lambda h: h.get, lambda get: get(0)),
    "class attribute": class_attribute,
    "nested class": nested_class,
    "closure": closure,
    "slot": slot,
    "tensor": replaced_tensor,
    "cycle": cycle,
}


@pytest.mark.parametrize("make", HOLDERS.values(), ids=HOLDERS)
def test_a_change_inside_an_argument_counts(make):
    argument, read, change = make()
    f = bt.function(lambda holder, x: x * read(holder))
    for value in (2, 3):
        change(value)
        assert [float(f(argument, ONE)) for _ in range(2)] == [value, value]
    assert f.experimental_get_tracing_count() == 2


class Scale:
    factor = 2.0

    def __call__(self, x):
        return x * self.factor


@pytest.mark.parametrize(
    "bind",
    [
        lambda model: model,
        lambda model: model.__call__,
        lambda model: functools.partial(Scale.__call__, model),
        lambda model: bt.recompute_grad(model.__call__),
    ],
)
def test_what_a_callable_is_bound_to_counts(bind):
    model = Scale()
    f = bt.function(bind(model))
    assert float(f(ONE)) == 2
    model.factor = 3.0
    assert float(f(ONE)) == 3


def test_going_back_to_a_former_state_finds_its_trace():
    box = Box(None)
    for item in (2.0, 3.0, 2.0, 3.0):
        box.item = item
        assert float(box.times(ONE)) == item
    assert box.times.experimental_get_tracing_count() == 2
    assert list(vars(box)) == ["item"]
    assert float(pickle.loads(pickle.dumps(copy.deepcopy(box))).times(ONE)) == 3


def test_what_a_trainer_holds_does_not_disturb_its_trace(tmp_path):
    class Trainer:
        def __init__(self, file):
            self.w = bt.Variable(0.0)
            self.optimizer = bt.optimizers.SGD(bt.optimizers.schedules.ExponentialDecay(1, 1, 0.5))
            self.tools = [file, threading.Lock(), logging.getLogger("trainer"), np, bt.nn.relu]
            self.values = [
                pathlib.Path("a"),
                fractions.Fraction(1, 3),
                bt.float32,
                slice(1),
                np.exp,
            ]
            self.step = bt.function(self.unbound_step)

        def unbound_step(self, gradient):
            self.optimizer.apply_gradients([(gradient, self.w)])

    with (tmp_path / "log").open("w") as file:
        trainer = Trainer(file)
        for i in range(3):
            trainer.step(ONE)
            print(trainer.values, file=file)
            logging.getLogger(f"other{i}").debug("step")
    assert float(trainer.w) == -1.75
    assert trainer.step.experimental_get_tracing_count() == 2


def test_a_model_that_is_reset_is_built_again():
    class Lazy:
        w = None

        @bt.function
        def __call__(self, x):
            if self.w is None:
                self.w = bt.Variable(x)
            return self.w * 1.0

    model = Lazy()
    for value in (1.0, 2.0):
        model.w = None
        assert float(model(bt.constant(value))) == value == float(model.w)


def test_what_cannot_be_seen_is_never_replayed():
    f = bt.function(lambda source: ONE * next(source))
    source = (float(i) for i in range(9))
    assert [float(f(source)) for _ in range(3)] == [0, 1, 2]
    draw = bt.function(lambda generator: ONE * int(generator.integers(1000)))
    mine, twin = np.random.default_rng(1), np.random.default_rng(1)
    assert [int(draw(mine)) for _ in range(3)] == [twin.integers(1000) for _ in range(3)]


def test_equal_values_that_a_function_can_tell_apart_count_apart():
    describe = bt.function(lambda value: repr(value))
    values = [{1: 0}, {True: 0}, {1.0: 0}, {1}, {True}, frozenset([0.0]), frozenset([-0.0])]
    assert [describe(value) for value in values] == list(map(repr, values))
    first, second = Box(0), Box(0)
    is_first = bt.function(lambda box: str(box is first))
    assert [is_first(first), is_first(second)] == ["True", "False"]


def slope_in_first(a, b):
    with bt.GradientTape() as tape:
        tape.watch(a)
        y = a * a * b
    return tape.gradient(y, a)


def test_one_tensor_in_two_places_is_one_tensor():
    x, twin = bt.constant(2.0), bt.constant(2.0)
    nested = bt.function(lambda a, rest: slope_in_first(a, rest["b"][0]))
    held = bt.function(lambda a, box: slope_in_first(a, box.item))
    captured = bt.function(lambda a: slope_in_first(a, x))
    inner = bt.function(lambda a: bt.function(lambda b: slope_in_first(b, a))(a))
    box = Box(x)
    for a, slope in [(twin, 8), (x, 12)] * 2:
        assert [float(y) for y in (nested(a, {"b": [x]}), held(a, box), captured(a))] == [slope] * 3
        assert float(inner(a)) == 12
    same = bt.function(lambda a, b: str(a is b))
    assert [same(x, x), same(x, twin)] == ["True", "False"]


def test_recording_on_nearly_every_call_is_told_once():
    class Counter:
        @bt.function
        def __call__(self, x):
            return x * self.stats["steps"]

    def complaints(period):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            counter = Counter()
            for i in range(80):
                counter.stats = {"steps": i % period}
                assert float(counter(ONE)) == i % period
        return caught

    assert complaints(10) == []
    [warning] = complaints(80)
    assert (warning.category, warning.filename) == (RuntimeWarning, __file__)
    assert "Counter.__call__ has been recorded anew" in str(warning.message)
    assert "`self.stats.steps` differs" in str(warning.message)


def test_a_captured_argument_need_not_enter_an_op():
    outside = bt.constant(3.0)

    @bt.function
    def slope(x):
        with bt.GradientTape() as tape:
            tape.watch(outside)
            y = x * x
        return tape.gradient(y, outside, unconnected_gradients="zero")

    assert [float(slope(x)) for x in (bt.constant(3.0), outside, bt.constant(3.0))] == [0, 6, 0]
