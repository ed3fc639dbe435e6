"""The fused functions of `nn`, against NumPy."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import backtape as bt

X = np.random.default_rng(0).normal(size=(2, 3, 4))
SCALE, OFFSET = np.array([0.5, 1.0, -2.0, 3.0]), np.array([1.0, 0.0, 2.0, -1.0])


def standardized(axis):
    return (X - X.mean(axis, keepdims=True)) / np.sqrt(X.var(axis, keepdims=True) + 1e-5)


def attention(query, key, value, bias, scale):
    weights = np.exp(query @ key.swapaxes(-1, -2) * scale + bias)
    return weights / weights.sum(-1, keepdims=True) @ value


def test_activations():
    erf = np.vectorize(math.erf)
    assert_allclose(bt.nn.gelu(X), X * (1 + erf(X / math.sqrt(2))) / 2)
    inner = math.sqrt(2 / math.pi) * (X + 0.044715 * X**3)
    assert_allclose(bt.nn.gelu(X, approximate=True), X * (1 + np.tanh(inner)) / 2)
    assert_allclose(bt.nn.silu(X), X / (1 + np.exp(-X)))


def test_layer_norm():
    assert_allclose(bt.nn.layer_norm(X), standardized(-1))
    assert_allclose(bt.nn.layer_norm(X, SCALE, OFFSET), standardized(-1) * SCALE + OFFSET)
    assert_allclose(bt.nn.layer_norm(X, offset=X[0]), standardized((1, 2)) + X[0])
    with pytest.raises(bt.errors.InvalidArgumentError, match=r"LayerNorm: `scale`"):
        bt.nn.layer_norm(X, [1, 2])


def test_rms_norm():
    def normalized(axis):
        return X / np.sqrt((X * X).mean(axis, keepdims=True) + 1e-6)

    assert_allclose(bt.nn.rms_norm(X), normalized(-1))
    assert_allclose(bt.nn.rms_norm(X, SCALE), normalized(-1) * SCALE)
    assert_allclose(bt.nn.rms_norm(X, X[0]), normalized((1, 2)) * X[0])


def test_group_norm():
    assert_allclose(bt.nn.group_norm(X, 1), standardized((1, 2)))
    assert_allclose(bt.nn.group_norm(X, 4, SCALE, OFFSET), standardized(1) * SCALE + OFFSET)
    halves = [bt.nn.group_norm(half, 1) for half in np.split(X, 2, axis=-1)]
    assert_allclose(bt.nn.group_norm(X, 2, offset=OFFSET), np.concatenate(halves, -1) + OFFSET)
    with pytest.raises(bt.errors.InvalidArgumentError, match="`groups` is 3"):
        bt.nn.group_norm(X, 3)


@pytest.mark.parametrize("unit", [1e-200, 1e200])
@pytest.mark.parametrize(
    "normalize",
    [lambda x: bt.nn.rms_norm(x, SCALE, 0), lambda x: bt.nn.group_norm(x, 2, SCALE, OFFSET, 0)],
)
def test_second_derivatives_hold_where_squares_are_out_of_range(normalize, unit):
    def curvature(factor):
        x = bt.constant(X)
        with bt.GradientTape() as outer:
            outer.watch(x)
            with bt.GradientTape() as inner:
                inner.watch(x)
                y = bt.sin(normalize(x * factor))
            slope = bt.cos(inner.gradient(y, x))
        return outer.gradient(slope, x)

    assert_allclose(curvature(unit), curvature(1.0), rtol=1e-9, equal_nan=False)


def test_batch_norm():
    y, mean, variance = bt.nn.batch_norm(X, SCALE, OFFSET)
    assert_allclose(y, standardized((0, 1)) * SCALE + OFFSET)
    assert_allclose(mean, X.mean((0, 1)))
    assert_allclose(variance, X.var((0, 1)))
    assert_allclose(bt.nn.batch_norm_inference(X, SCALE, OFFSET, mean, variance), y)


def test_dropout_follows_the_seed_and_so_does_its_gradient():
    x = bt.Variable(np.ones(1000))
    bt.random.set_seed(5)
    with bt.GradientTape() as tape:
        y = bt.nn.dropout(x, 0.75)
    assert_array_equal(tape.gradient(y, x), y)
    bt.random.set_seed(5)
    assert_array_equal(y, 4 * (bt.random.uniform([1000]).numpy() >= 0.75))
    with pytest.raises(bt.errors.InvalidArgumentError, match="`rate` is 2"):
        bt.nn.dropout(x, 2)


def test_attention():
    attend = bt.nn.scaled_dot_product_attention
    key, value = X[:, :2] + 1, X[:, 1:, :3]
    assert_allclose(attend(X, key, value), attention(X, key, value, 0, 0.5))
    assert_allclose(attend(X, key, value, [0.0, 2.0], scale=1), attention(X, key, value, [0, 2], 1))

    seen = np.tri(3, 2, dtype=bool)
    expected = attention(X, key, value, np.where(seen, 0, -np.inf), 0.5)
    assert_allclose(attend(X, key, value, seen), expected)
    assert_allclose(attend(X, key, value, seen.tolist()), expected)
    swapped = [x.swapaxes(0, 1) for x in (X, key, value)]
    assert_allclose(attend(*swapped, causal=True, positions_first=True), expected.swapaxes(0, 1))


def test_causal_attention_with_fewer_queries_is_told_their_end():
    attend = bt.nn.scaled_dot_product_attention
    whole = attend(X, X, X, causal=True).numpy()
    assert_allclose(attend(X[:, 1:], X, X, causal=True, causal_alignment="END"), whole[:, 1:])
    assert_allclose(attend(X[:, :2], X, X, causal=True, causal_alignment="start"), whole[:, :2])
    with pytest.raises(bt.errors.InvalidArgumentError, match="needs a `causal_alignment`"):
        attend(X[:, 2:], X, X, causal=True)


@pytest.mark.parametrize("mask", [np.tri(3, dtype=np.int32), [1, 1, 0], 1])
def test_attention_refuses_a_mask_of_integers(mask):
    with pytest.raises(bt.errors.InvalidArgumentError, match="`mask` is int"):
        bt.nn.scaled_dot_product_attention(X, X, X, mask)
