"""A model's variables are found by name, and it survives being copied with its optimizer."""

import copy
import dataclasses
import functools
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
    class WithClassAttribute(nn.Module):
        norm = nn.RmsNorm(1)

    def layer():
        return nn.RmsNorm(1)

    model = holding(
        _private=bt.Variable(1.0),
        by_key={"a": layer(), 3: (layer(),)},
        pair=Pair(bt.Variable(1.0)),
        space=types.SimpleNamespace(x=layer()),
        shared=WithClassAttribute(),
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
        "_private by_key.a.weight by_key.3.0.weight pair.scale space.x.weight shared.norm.weight "
        "traced.weight recomputed.weight"
    )
    assert "partial.running_mean" in model.state()


def test_a_variable_without_a_name_of_its_own_is_refused():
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
