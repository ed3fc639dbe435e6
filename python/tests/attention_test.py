"""Rotary embeddings, and attention with groups of heads and with dropout."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import backtape as bt
from backtape.autodiff import gradient, jvp

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(2, 4, 3, 8))
attend = bt.nn.scaled_dot_product_attention
rotate = bt.nn.rotary_embedding


def turned(x, positions, frequencies):
    """Half-split pairs as complex numbers."""
    n = len(frequencies)
    z = (x[..., :n] + 1j * x[..., n : 2 * n]) * np.exp(1j * positions[..., None] * frequencies)
    return np.concatenate([z.real, z.imag, x[..., 2 * n :]], -1)


def test_rotary_embedding_counts_from_an_offset_or_takes_positions():
    frequencies = 10000 ** (-np.arange(4) / 4)
    assert_allclose(rotate(X), turned(X, np.arange(3), frequencies))
    assert_allclose(rotate(X, 5), turned(X, np.arange(5, 8), frequencies))
    positions = np.array([[4, 0, 9], [1, 1, 2]])
    expected = turned(X, positions[:, None], frequencies)
    assert_allclose(rotate(X, positions), expected)
    assert_allclose(
        rotate(X.swapaxes(1, 2), positions, positions_first=True), expected.swapaxes(1, 2)
    )


def test_rotary_embedding_of_some_features():
    assert_allclose(rotate(X, base=4, width=4), turned(X, np.arange(3), np.array([1, 0.5])))
    order = [0, 2, 1, 3, 4, 5, 6, 7]
    assert_allclose(
        rotate(X[..., order], width=4, interleaved=True), rotate(X, width=4).numpy()[..., order]
    )


@pytest.mark.parametrize("start", [10**7, 2**32])
def test_float32_keeps_the_angles_of_large_positions(start):
    frequencies = [0.1, 0.7]
    expected = turned(X, np.arange(start, start + 3), np.array(frequencies))
    assert_allclose(
        rotate(X.astype(np.float32), start, frequencies=frequencies), expected, atol=5e-6
    )


def test_frequencies_can_be_trained():
    frequencies = bt.Variable(np.array([0.3], np.float32))
    with bt.GradientTape() as tape:
        sine = rotate(np.array([[1.0, 0.0]]), 2, frequencies=frequencies)[0, 1]
    assert_allclose(tape.gradient(sine, frequencies), [2 * np.cos(0.6)], rtol=1e-6)


def test_rotary_embedding_refuses_what_it_cannot_mean():
    with pytest.raises(bt.errors.InvalidArgumentError, match="must be even"):
        rotate(X[..., :7])
    with pytest.raises(bt.errors.InvalidArgumentError, match="`positions` is float"):
        rotate(X, np.arange(3.0))


@pytest.mark.parametrize("key_heads", [1, 2])
def test_heads_share_keys_with_their_neighbours(key_heads):
    key, value = RANDOM.normal(size=(2, 2, key_heads, 5, 8))
    repeated = [np.repeat(x, 4 // key_heads, 1) for x in (key, value)]
    assert_allclose(attend(X, key, value), attend(X, *repeated))


def test_dropout_is_that_of_the_weights():
    bt.random.set_seed(3)
    weights = bt.nn.dropout(bt.nn.softmax(X @ X.swapaxes(-1, -2)), 0.4).numpy()
    following = bt.random.uniform([4])
    bt.random.set_seed(3)
    attend(X, X, X, dropout=0)
    assert_allclose(attend(X, X, X, scale=1, dropout=0.4), weights @ X)
    assert_array_equal(bt.random.uniform([4]), following)


def test_a_trace_draws_anew():
    traced = bt.function(lambda x: attend(x, x, x, dropout=0.5))
    x = bt.constant(X)
    assert not np.array_equal(traced(x), traced(x))


def derivatives_of_attention(inputs, **options):
    """The first, the tangent of the first, and the gradient of that, by each input."""

    def first(x):
        return gradient(lambda y: bt.reduce_sum(attend(*y, **options) ** 2), x)

    def second(x):
        return jvp(first, x, [np.ones_like(each) for each in inputs])[1]

    third = gradient(lambda x: sum(bt.reduce_sum(d**2) for d in second(x)), inputs)
    return [*first(inputs), *second(inputs), *third]


@pytest.mark.parametrize("junk", [np.nan, np.inf])
def test_padding_reaches_no_derivative(junk):
    mask = np.zeros((3, 3))
    mask[0] = mask[:, 2] = -np.inf
    clean = [X[0, 0], X[0, 1], X[0, 2], mask]
    padded = [each.copy() for each in clean]
    padded[0][0] = padded[1][2] = padded[2][2] = junk
    for got, expected in zip(*map(derivatives_of_attention, (padded, clean)), strict=True):
        assert_allclose(got, expected, atol=1e-12, equal_nan=False)


def test_a_query_before_all_keys_reaches_no_derivative():
    clean = [X[0, 0], X[0, 1, :2], X[0, 2, :2]]
    padded = [each.copy() for each in clean]
    padded[0][0] = np.nan
    both = [
        derivatives_of_attention(x, causal=True, causal_alignment="END") for x in (padded, clean)
    ]
    for got, expected in zip(*both, strict=True):
        assert_allclose(got, expected, atol=1e-12, equal_nan=False)
