"""A model's variables are found by name, and it survives being copied with its optimizer."""

import collections
import copy
import dataclasses
import functools
import operator
import pickle
import types

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import backtape as bt
from backtape import nn

IDS = np.array([[1, 2, 0], [3, 3, 1]])


class LanguageModel(nn.Module):
    def __init__(self):
        self.tokens = nn.Embedding(4, 3)
        self.blocks = [nn.Dense(3, 3) for _ in range(2)]
        self.norm = nn.BatchNorm(3)
        self.head = nn.Dense(3, 4, bias=False)
        self.head.weight = self.tokens.weight
        self.predict = bt.function(self.logits)

    def logits(self, ids, training=False):
        x = self.tokens(ids)
        for block in self.blocks:
            x = bt.tanh(block(x))
        return self.head(self.norm(x, training))

    @bt.function
    def train(self, optimizer, ids):
        with bt.GradientTape() as tape:
            losses = nn.sparse_softmax_cross_entropy_with_logits(ids, self.logits(ids, True))
            loss = bt.reduce_mean(losses)
        variables = self.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))
        return loss


def holding(**attributes):
    model = nn.Module()
    vars(model).update(attributes)
    return model


def test_names_follow_the_attributes():
    model = LanguageModel()
    assert " ".join(model.state()) == (
        "tokens.weight blocks.0.weight blocks.0.bias blocks.1.weight blocks.1.bias norm.weight "
        "norm.bias norm.running_mean norm.running_var norm.num_batches_tracked head.weight"
    )
    assert model.state()["head.weight"] is model.tokens.weight
    assert len(model.trainable_variables) == 7


@dataclasses.dataclass(slots=True)
class Pair:
    scale: bt.Variable
    owner: object = None


def test_variables_are_found_wherever_users_put_them():
    def layer():
        return nn.RmsNorm(1)

    model = holding(
        _private=bt.Variable(1.0),
        by_key={"a": layer(), 3: (layer(),)},
        pair=Pair(bt.Variable(1.0)),
        space=types.SimpleNamespace(x=layer()),
        listed=collections.UserList([np.array([layer()]), {"a": layer()}.values()]),
        traced=bt.function(layer()),
        recomputed=bt.recompute_grad(layer()),
        partial=functools.partial(nn.BatchNorm(1).__call__, training=False),
        cache=nn.KeyValueCache(1, 1, 1, 1),
        optimizer=bt.optimizers.SGD(),
        words={"a", "b"},
    )
    model.pair.owner = model
    model.again = bt.function(model.space.x)
    model.optimizer.build([bt.Variable(1.0)])
    assert " ".join(name for name in model.state() if "partial" not in name) == (
        "_private by_key.a.weight by_key.3.0.weight pair.scale space.x.weight "
        "listed.0.0.weight listed.1.0.weight "
        "traced.weight recomputed.weight"
    )
    assert "partial.running_mean" in model.state()


def test_a_variable_without_a_name_of_its_own_is_refused():
    class WithClassAttribute(nn.Module):
        norm = nn.RmsNorm(1)

    with pytest.raises(TypeError, match="make that in `__init__`"):
        WithClassAttribute().state()
    with pytest.raises(TypeError, match="a set gives"):
        holding(layers={nn.RmsNorm(1)}).state()
    with pytest.raises(TypeError, match="gives it no name"):
        holding(layers={(0, 1): nn.RmsNorm(1)}).state()
    with pytest.raises(ValueError, match=r"have the name 'layers\.1\.weight'"):
        holding(layers={1: nn.RmsNorm(1), "1": nn.RmsNorm(1)}).state()


def test_a_subclass_of_a_layer_may_add_variables():
    class Scaled(nn.Dense):
        def __init__(self):
            super().__init__(2, 1)
            self.gain = bt.Variable(2.0)

    assert list(Scaled().state()) == ["weight", "bias", "gain"]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_duplicate_trains_on_bit_for_bit_and_apart(duplicate):
    model, optimizer = LanguageModel(), bt.optimizers.Adam(0.05)
    first = [float(model.train(optimizer, IDS)) for _ in range(3)]
    before = model.predict(IDS).numpy()
    twin, twin_optimizer = duplicate((model, optimizer))
    assert twin.head.weight is twin.tokens.weight

    later = [float(model.train(optimizer, IDS)) for _ in range(3)]
    assert later[-1] < first[0]
    assert_array_equal(twin.predict(IDS).numpy(), before)
    assert [float(twin.train(twin_optimizer, IDS)) for _ in range(3)] == later


def test_a_trace_follows_a_new_head_and_a_tied_weight():
    model = LanguageModel()
    model.predict(IDS)
    model.head = nn.Dense(3, 2)
    assert model.predict(IDS).shape == (2, 3, 2)
    model.head.weight = bt.Variable(bt.zeros([2, 3]))
    assert not np.any(model.predict(IDS).numpy())


def test_the_state_is_what_files_take(tmp_path):
    model, other = LanguageModel(), LanguageModel()
    bt.io.save_safetensors(tmp_path / "weights", model.state())
    bt.io.load_weights(tmp_path / "weights", other.state())
    assert_array_equal(other.logits(IDS).numpy(), model.logits(IDS).numpy())


class Recomputing(nn.Module):
    def __init__(self):
        self.first = bt.recompute_grad(nn.Dense(1, 1))
        self.dense = nn.Dense(1, 1)
        self.second = bt.recompute_grad(self.block)

    def block(self, x):
        return self.dense(x)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_recomputed_blocks_go_with_a_duplicate(duplicate):
    model = Recomputing()
    twin = duplicate(model)
    assert list(twin.state()) == ["first.weight", "first.bias", "dense.weight", "dense.bias"]
    for variable in twin.trainable_variables:
        variable.assign(bt.ones(variable.shape))
    assert twin.second(twin.first([1.0])).item() == 3
    assert model.second(model.first([0.0])).item() == 0


@pytest.mark.parametrize("wrap", [lambda f: f, bt.function, bt.recompute_grad])
def test_a_copy_that_would_compute_with_the_original_is_refused(wrap):
    teacher = nn.Dense(1, 1)
    model = holding(dense=nn.Dense(1, 1), teach=wrap(lambda x: teacher(x)))
    assert copy.deepcopy(model).dense is not model.dense
    model.block = wrap(lambda x: model.dense(x))
    with pytest.raises(TypeError, match="use a method instead"):
        copy.deepcopy(model)


def test_unfreezing_undoes_freezing():
    model = holding(norm=nn.BatchNorm(1), buffer=bt.Variable(1.0, trainable=False))
    model.freeze()
    assert model.trainable_variables == []
    for variable in model.state().values():
        variable.trainable = False
    model = copy.deepcopy(model)
    model.unfreeze()
    assert [variable.name for variable in model.trainable_variables] == ["weight", "bias"]


def test_an_attribute_that_nothing_would_read_is_refused():
    dense = nn.Dense(1, 1)
    for name, value in {"requires_grad": False, "data": bt.zeros([1, 1])}.items():
        with pytest.raises(AttributeError, match=f"has no `{name}`"):
            setattr(dense.weight, name, value)
    for wrapper in (bt.function(dense), bt.recompute_grad(dense)):
        with pytest.raises(AttributeError, match="no effect on the Dense"):
            wrapper.weight = dense.weight
        assert wrapper.__wrapped__ is dense


def test_groups_may_be_added_in_another_order_before_a_load(tmp_path):
    def start(rates):
        model, optimizer = holding(a=nn.Dense(1, 1), b=nn.Dense(1, 1)), bt.optimizers.SGD(0.1)
        groups = {
            name: optimizer.add_group(getattr(model, name).trainable_variables, rate)
            for name, rate in rates.items()
        }
        optimizer.build(model.trainable_variables)
        return (tmp_path / "run", model.state(), optimizer.state()), groups

    bt.io.save_checkpoint(*start({"a": 0.25, "b": 0.5})[0])
    arguments, groups = start({"b": 1.0, "a": 1.0})
    bt.io.load_checkpoint(*arguments)
    assert (groups["a"].learning_rate, groups["b"].learning_rate) == (0.25, 0.5)


def test_merging_states_drops_no_variable():
    first, second = bt.Variable(1.0), bt.Variable(2.0)
    adam = bt.optimizers.Adam()
    adam.build([first, second])
    agreeing = bt.optimizers.ExponentialMovingAverage([first, second]).state()
    assert "variable.1.average" in adam.state() | agreeing
    reordered = bt.optimizers.ExponentialMovingAverage([second, first]).state()
    for merge in (operator.or_, operator.ior, lambda a, b: dict(a) | b):
        with pytest.raises(ValueError, match="a prefix"):
            merge(adam.state(), reordered)


def test_blocks_with_the_averages_nest():
    weight = bt.Variable(1.0)
    average = bt.optimizers.ExponentialMovingAverage([weight])
    weight.assign(5.0)
    with average.swapped():
        with average.swapped():
            assert weight.item() == 1
        assert weight.item() == 1
    assert weight.item() == 5


def test_a_block_never_swaps_the_averages_out():
    weight = bt.Variable(1.0)
    average = bt.optimizers.ExponentialMovingAverage([weight])
    weight.assign(5.0)

    @bt.function
    def evaluate():
        with average.swapped():
            return weight.read_value()

    assert evaluate().item() == 1
    with average.swapped():
        copied_weight, copied = copy.deepcopy((weight, average))
        with pytest.raises(bt.errors.OpError, match="swap them back"):
            evaluate().item()
    assert (evaluate().item(), weight.item()) == (1, 5)
    for outside in 1, 5:
        with copied.swapped():
            assert copied_weight.item() == 1
        assert copied_weight.item() == outside
        copied.swap()
