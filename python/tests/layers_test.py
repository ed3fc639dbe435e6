"""Each layer computes its function with the variables in its attributes."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import backtape as bt
from backtape import nn

SEQUENCES = np.random.default_rng(0).standard_normal((2, 5, 4), dtype=np.float32)
IMAGES = SEQUENCES.reshape(2, 5, 2, 2)
VOLUMES = SEQUENCES.reshape(1, 2, 5, 2, 2)

# How to make each layer, its arguments, and the shape of its first result.
LAYERS = {
    "Dense": (lambda: nn.Dense(4, 3), [SEQUENCES], (2, 5, 3)),
    "Dense without a bias": (lambda: nn.Dense(4, 3, bias=False), [SEQUENCES], (2, 5, 3)),
    "Embedding": (lambda: nn.Embedding(5, 3), [[[4, 0]]], (1, 2, 3)),
    "LayerNorm": (lambda: nn.LayerNorm([5, 4]), [SEQUENCES], (2, 5, 4)),
    "RmsNorm": (lambda: nn.RmsNorm(4), [SEQUENCES], (2, 5, 4)),
    "GroupNorm": (lambda: nn.GroupNorm(2, 4), [SEQUENCES], (2, 5, 4)),
    "BatchNorm": (lambda: nn.BatchNorm(4), [SEQUENCES, True], (2, 5, 4)),
    "MultiHeadAttention": (lambda: nn.MultiHeadAttention(4, 2), [SEQUENCES], (2, 5, 4)),
    "Lstm": (lambda: nn.Lstm(4, 3, layers=2, bidirectional=True), [SEQUENCES], (2, 5, 6)),
    "Gru": (lambda: nn.Gru(4, 3, bias=False), [SEQUENCES], (2, 5, 3)),
    "Conv1D": (lambda: nn.Conv1D(4, 6, 3, padding=[(2, 0)], groups=2), [SEQUENCES], (2, 5, 6)),
    "Conv2D": (lambda: nn.Conv2D(2, 3, 3, strides=2, padding=1), [IMAGES], (2, 3, 1, 3)),
    "Conv3D": (lambda: nn.Conv3D(2, 3, (1, 3, 2), padding="same"), [VOLUMES], (1, 2, 5, 2, 3)),
    "Conv1DTranspose": (
        lambda: nn.Conv1DTranspose(4, 2, 3, strides=2, output_padding=1),
        [SEQUENCES],
        (2, 12, 2),
    ),
    "Conv2DTranspose": (lambda: nn.Conv2DTranspose(2, 3, 2, strides=2), [IMAGES], (2, 10, 4, 3)),
    "Conv3DTranspose": (lambda: nn.Conv3DTranspose(2, 1, 2), [VOLUMES], (1, 3, 6, 3, 1)),
}
every_layer = pytest.mark.parametrize(("make", "args", "shape"), LAYERS.values(), ids=LAYERS)


def first_result(layer, args):
    result = layer(*args)
    return result[0] if isinstance(result, tuple) else result


@every_layer
def test_every_weight_gets_a_gradient_traced_or_not(make, args, shape):
    layer = make()

    def step():
        with bt.GradientTape() as tape:
            y = first_result(layer, args)
            loss = bt.reduce_sum(bt.sin(y))
        return y, tape.gradient(loss, layer.trainable_variables)

    y, gradients = step()
    assert y.shape == shape
    assert gradients and all(np.any(gradient.numpy()) for gradient in gradients)
    for traced, gradient in zip(bt.function(step)()[1], gradients, strict=True):
        assert_array_equal(traced.numpy(), gradient.numpy())


@every_layer
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_duplicate_has_variables_of_its_own_and_draws_nothing(make, args, shape, duplicate):
    layer = make()
    expected = first_result(layer, args).numpy()
    bt.random.set_seed(1)
    twin = duplicate(layer)
    drawn = bt.random.normal([])
    bt.random.set_seed(1)
    assert drawn == bt.random.normal([])

    assert list(twin.state()) == list(layer.state())
    for variable in layer.trainable_variables:
        variable.assign(bt.zeros(variable.shape))
    assert_array_equal(first_result(twin, args).numpy(), expected)
    assert not np.any(first_result(layer, args).numpy())


@every_layer
def test_each_variable_can_be_replaced(make, args, shape):
    layer, assigned = make(), make()
    for i, (name, variable) in enumerate(assigned.state().items()):
        variable.assign(variable + (i + 1))
        *path, attribute = name.split(".")
        setattr(getattr(layer, path[0]) if path else layer, attribute, copy.copy(variable))
    assert_array_equal(first_result(layer, args).numpy(), first_result(assigned, args).numpy())


def test_layers_compute_their_functions():
    x = SEQUENCES
    dense = nn.Dense(4, 3)
    dense.bias.assign([1, 2, 3])
    assert_allclose(dense(x).numpy(), x @ dense.weight.numpy().T + [1, 2, 3], atol=1e-6)
    ones, zeros = np.ones(4, np.float32), np.zeros(4, np.float32)
    assert_array_equal(nn.RmsNorm(4, epsilon=2)(x).numpy(), nn.rms_norm(x, ones, 2).numpy())
    assert_array_equal(
        nn.GroupNorm(2, 4, epsilon=2)(x).numpy(), nn.group_norm(x, 2, ones, zeros, 2).numpy()
    )
    norm = nn.BatchNorm(4, momentum=1)
    norm(x, training=True)
    assert_allclose(norm.running_var.numpy(), x.var((0, 1), ddof=1), rtol=1e-6)
    norm(x + 1, training=False)
    assert int(norm.num_batches_tracked) == 1

    lstm = nn.Lstm(4, 3)
    h0, c0 = x[None, :, 0, :3], x[None, :, 1, :3]
    ours = lstm(x, h0=h0, c0=c0, lengths=[5, 2])
    plain = nn.lstm(x, *lstm.state().values(), h0=h0[0], c0=c0[0], lengths=[5, 2])
    for result, expected in zip(ours, plain, strict=True):
        assert_array_equal(result.numpy().ravel(), expected.numpy().ravel())


def test_attention_takes_masks_and_other_keys():
    attention = nn.MultiHeadAttention(4, 2)
    x = SEQUENCES
    causal = attention(x, causal=True).numpy()
    sees = np.tri(5, dtype=bool)
    assert_allclose(attention(x, mask=sees).numpy(), causal, atol=1e-6)
    assert_allclose(attention(x, mask=np.where(sees, 0, -np.inf)).numpy(), causal, atol=1e-6)
    last = attention(x[:, 3:], x, x, causal=True, causal_alignment="end")
    assert_allclose(last.numpy(), causal[:, 3:], atol=1e-6)


def test_one_trace_of_a_cache_serves_every_length():
    x = bt.constant(SEQUENCES[:, None])
    cache = nn.KeyValueCache(2, 1, 8, 4)
    step = bt.function(lambda cache, row: cache.attend(row, row, row, causal=True))
    rows = [step(cache, x[:, :, i : i + 1]) for i in range(5)]
    expected = nn.scaled_dot_product_attention(x, x, x, causal=True).numpy()
    assert_allclose(bt.concat(rows, 2).numpy(), expected, atol=1e-6)
    assert step.experimental_get_tracing_count() == 1

    branch = copy.deepcopy(cache)
    branch.truncate(4)
    assert (int(cache.length), int(branch.state()["length"])) == (5, 4)
    assert_array_equal(step(branch, x[:, :, 4:]).numpy(), rows[4].numpy())


def test_initializers_are_those_of_layers():
    for initializer in (nn.HeNormal, nn.LeCunUniform, nn.Uniform(3), nn.Normal(0.5)):
        bt.random.set_seed(3)
        weight = nn.Dense(4, 2, initializer=initializer, dtype=bt.float64).weight
        bt.random.set_seed(3)
        assert_array_equal(weight.numpy(), initializer([2, 4], bt.float64).numpy())
    assert_array_equal(nn.Dense(2, 2, initializer=lambda s, _: np.eye(*s)).weight, np.eye(2))
    with pytest.raises(ZeroDivisionError):
        nn.Dense(2, 2, initializer=lambda *_: 1 / 0)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: nn.Dense(2, -1), bt.errors.InvalidArgumentError, "Dense: "),
        (lambda: nn.Dense(2.5, 1), TypeError, "`inputs` must be an integer"),
        (lambda: nn.Dense(2, 1, initializer="he"), TypeError, "such as nn.HeNormal"),
        (lambda: nn.Dense(2, 1, initializer=lambda *_: 0), bt.errors.OpError, r"gave float32\[\]"),
        (lambda: nn.Dense(2, 1)(SEQUENCES), bt.errors.OpError, r"must be float32\[..., 2\]"),
        (lambda: nn.GroupNorm(3, 4), bt.errors.InvalidArgumentError, "divide 4 channels"),
        (lambda: nn.Conv2D(2, 2, 3, padding=[1, 1, 1, 1]), ValueError, "each of the 2 axes"),
        (lambda: nn.Conv2D(2, 2, 3, padding="full"), bt.errors.OpError, '"VALID"'),
        (lambda: nn.BatchNorm(4)(SEQUENCES, None), bt.errors.OpError, "`training` is missing"),
        (lambda: nn.Gru(4, 2, layers=2, dropout=0.5)(SEQUENCES), bt.errors.OpError, "training"),
        (lambda: nn.Dense(1, 1, bias=None), TypeError, "`bias` cannot be None"),
        (lambda: nn.gelu(1.0, approximate="none"), TypeError, "`approximate` must be a bool"),
        (lambda: bt.optimizers.SGD(0.1, 0.9, 0.5), TypeError, "`nesterov` must be a bool"),
        (
            lambda: nn.MultiHeadAttention(4, 2)(SEQUENCES, mask=np.ones((2, 5, 5), bool)),
            ValueError,
            "the batch or the heads",
        ),
        (lambda: nn.LayerNorm(2, epsilon=bt.Variable(1.0)), TypeError, "is a variable"),
    ],
)
def test_bad_call(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_change_that_would_have_no_effect_is_refused():
    dense = nn.Dense(2, 1, bias=False)
    weight = dense.weight
    with pytest.raises(TypeError, match="use `assign`"):
        dense.weight = weight * 2
    with pytest.raises(bt.errors.InvalidArgumentError, match="make a new layer"):
        dense.weight = bt.Variable(bt.zeros([3, 2]))
    assert dense.weight is weight
    with pytest.raises(AttributeError, match="made without a `bias`"):
        dense.bias = bt.Variable([0.0])
    with pytest.raises(AttributeError, match="use `freeze`"):
        dense.trainable = False
    with pytest.raises(AttributeError, match="options are fixed"):
        nn.BatchNorm(2).momentum = 0
    with pytest.raises(AttributeError, match="cannot be replaced"):
        nn.MultiHeadAttention(2, 1).out_proj = nn.Dense(2, 2)
