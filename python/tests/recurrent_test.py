"""`nn.lstm` and `nn.gru`, against cells that are written by hand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import backtape as bt


def lstm_by_hand(x, weight_ih, weight_hh, bias_ih, bias_hh):
    h = c = np.zeros((x.shape[0], weight_hh.shape[1]))
    y = []
    for step in bt.unstack(x, axis=1):
        of_x = bt.matmul(step, weight_ih, transpose_b=True) + bias_ih
        i, f, g, o = bt.split(of_x + bt.matmul(h, weight_hh, transpose_b=True) + bias_hh, 4, 1)
        c = bt.sigmoid(f) * c + bt.sigmoid(i) * bt.tanh(g)
        h = bt.sigmoid(o) * bt.tanh(c)
        y.append(h)
    return bt.stack(y, 1), h, c


def gru_by_hand(x, weight_ih, weight_hh, bias_ih, bias_hh):
    h = np.zeros((x.shape[0], weight_hh.shape[1]))
    y = []
    for step in bt.unstack(x, axis=1):
        rx, zx, nx = bt.split(bt.matmul(step, weight_ih, transpose_b=True) + bias_ih, 3, 1)
        rh, zh, nh = bt.split(bt.matmul(h, weight_hh, transpose_b=True) + bias_hh, 3, 1)
        z = bt.sigmoid(zx + zh)
        h = (1 - z) * bt.tanh(nx + bt.sigmoid(rx + rh) * nh) + z * h
        y.append(h)
    return bt.stack(y, 1), h


BY_HAND = {bt.nn.lstm: lstm_by_hand, bt.nn.gru: gru_by_hand}
both_cells = pytest.mark.parametrize("cell", BY_HAND)


def arguments(cell, batch=2, steps=3, inputs=2, width=3):
    rows = (4 if cell is bt.nn.lstm else 3) * width
    random = np.random.default_rng(0)
    shapes = [(batch, steps, inputs), (rows, inputs), (rows, width), (rows,), (rows,)]
    return [bt.constant(random.normal(size=shape) / np.sqrt(shape[-1])) for shape in shapes]


def derivatives(function, inputs, order):
    """The results, and then the gradients of the sum of the squares of the order below."""
    if order == 0:
        return function(*inputs)
    with bt.GradientTape() as tape:
        tape.watch(inputs)
        total = sum(bt.reduce_sum(x * x) for x in derivatives(function, inputs, order - 1))
    return tape.gradient(total, inputs)


@both_cells
@pytest.mark.parametrize("order", range(4))
def test_values_and_derivatives(cell, order):
    inputs = arguments(cell)
    expected = derivatives(BY_HAND[cell], inputs, order)
    for ours, wanted in zip(derivatives(cell, inputs, order), expected, strict=True):
        assert_allclose(ours, wanted, rtol=1e-10)


@both_cells
def test_saturated_gates_keep_the_digits_of_their_gradients(cell):
    x, weight_ih, weight_hh, bias_ih, bias_hh = arguments(cell, steps=1)
    # A GRU's update gate is left alone, since 1 - z by hand would lose its digits.
    shift = 45.0 if cell is bt.nn.lstm else np.repeat([45.0, 0.0, 45.0], 3)
    inputs = [x, weight_ih, weight_hh, bias_ih + shift, bias_hh]
    expected = derivatives(BY_HAND[cell], inputs, 1)[3].numpy()
    assert 0 < np.abs(expected[-1]) < 1e-15
    assert_allclose(derivatives(cell, inputs, 1)[3], expected, rtol=1e-10)


@both_cells
def test_what_is_left_out_is_zero(cell):
    x, weight_ih, weight_hh, bias, _ = arguments(cell)
    zeros = np.zeros(bias.shape)
    given = cell(x, weight_ih, weight_hh, zeros, zeros, h0=np.zeros((2, 3)), lengths=[3, 3])
    for ours, wanted in zip(cell(x, weight_ih, weight_hh), given, strict=True):
        assert_array_equal(ours, wanted)


@both_cells
def test_a_reversed_row_starts_at_its_own_end(cell):
    x, *weights = arguments(cell)
    padded = x.numpy().copy()
    padded[0, 2] = np.nan
    y, h, *_ = cell(padded.swapaxes(0, 1), *weights, lengths=[2, 3], reverse=True, time_first=True)
    expected_y, expected_h, *_ = BY_HAND[cell](x[:1, 1::-1], *weights)
    assert_allclose(y[:2, 0], expected_y[0, ::-1])
    assert_array_equal(y[2, 0], 0)
    assert_allclose(h[0], expected_h[0])


def test_states_continue_a_sequence():
    x, *weights = arguments(bt.nn.lstm)
    _, h, c = bt.nn.lstm(x[:, :2], *weights)
    rest = bt.nn.lstm(x[:, 2:], *weights, h0=h, c0=c)[0]
    assert_allclose(rest, bt.nn.lstm(x, *weights)[0][:, 2:])


@both_cells
def test_a_trace_takes_other_lengths(cell):
    inputs = arguments(cell)

    def gradients(lengths):
        return derivatives(lambda *x: cell(*x, lengths=lengths), inputs, 1)

    traced = bt.function(gradients)
    for lengths in bt.constant([3, 1]), bt.constant([0, 2]):
        for ours, wanted in zip(traced(lengths), gradients(lengths), strict=True):
            assert_allclose(ours, wanted)


@both_cells
def test_threads_that_share_each_step_change_no_bits(cell):
    inputs = arguments(cell, batch=11, steps=2, width=420)
    results = []
    try:
        for threads in 1, 3:
            bt.config.set_num_threads(threads)
            results.append(derivatives(cell, inputs, 1))
    finally:
        bt.config.set_num_threads(0)
    for one, several, wanted in zip(*results, derivatives(BY_HAND[cell], inputs, 1), strict=True):
        assert_array_equal(several, one)
        assert_allclose(one, wanted, atol=1e-12)


def test_bad_lengths_are_refused():
    inputs = arguments(bt.nn.gru)
    for lengths, message in ([3, 4], r"holds 4 at \[1\]"), (2, "an element for each row"):
        with pytest.raises(bt.errors.InvalidArgumentError, match=message):
            bt.nn.gru(*inputs, lengths=lengths)[0].numpy()
