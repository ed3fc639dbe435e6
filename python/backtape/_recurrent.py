"""Recurrent networks over whole sequences."""

from __future__ import annotations

from backtape import raw_ops
from backtape._tensor import Tensor, TensorLike

__all__ = ["gru", "lstm"]

# What the ops take in the place of `lengths` when no row is padded.
_NO_LENGTHS = -1


def _given_or(value: TensorLike | None, otherwise: int) -> TensorLike:
    return otherwise if value is None else value


def lstm(
    x: TensorLike,
    weight_ih: TensorLike,
    weight_hh: TensorLike,
    bias_ih: TensorLike | None = None,
    bias_hh: TensorLike | None = None,
    *,
    h0: TensorLike | None = None,
    c0: TensorLike | None = None,
    lengths: TensorLike | None = None,
    reverse: bool = False,
    time_first: bool = False,
) -> tuple[Tensor, Tensor, Tensor]:
    """One layer and one direction of an LSTM, with PyTorch's weights and order of gates.

    `x` is [batch, steps, inputs], or [steps, batch, inputs] with `time_first`. `weight_ih` is
    [4 * width, inputs], `weight_hh` is [4 * width, width], and the states are [batch, width].
    Biases and first states that are left out are zeros. Each step computes:

        i, f, g, o = split(weight_ih @ x + bias_ih + weight_hh @ h + bias_hh, 4)
        c = sigmoid(f) * c + sigmoid(i) * tanh(g)
        h = sigmoid(o) * tanh(c)

    Returns `y`, which holds h after each step in the order of `x`, and the last h and c.

    `lengths` says how many steps each row has, from 0 to all. The rest of the row is padding, which
    may hold anything: there `y` is 0, and the states stay as they are. With `reverse`, each row is
    read from its last step, by its length, to its first.
    """
    biases = _given_or(bias_ih, 0), _given_or(bias_hh, 0)
    states = _given_or(h0, 0), _given_or(c0, 0)
    lengths = _given_or(lengths, _NO_LENGTHS)
    return raw_ops.Lstm(x, weight_ih, weight_hh, *biases, lengths, *states, reverse, time_first)[:3]


def gru(
    x: TensorLike,
    weight_ih: TensorLike,
    weight_hh: TensorLike,
    bias_ih: TensorLike | None = None,
    bias_hh: TensorLike | None = None,
    *,
    h0: TensorLike | None = None,
    lengths: TensorLike | None = None,
    reverse: bool = False,
    time_first: bool = False,
) -> tuple[Tensor, Tensor]:
    """One layer and one direction of a GRU, with PyTorch's weights and order of gates.

    The arguments are those of `lstm`, but the weights have 3 * width rows. Each step computes:

        rx, zx, nx = split(weight_ih @ x + bias_ih, 3)
        rh, zh, nh = split(weight_hh @ h + bias_hh, 3)
        z = sigmoid(zx + zh)
        h = (1 - z) * tanh(nx + sigmoid(rx + rh) * nh) + z * h

    Returns `y`, which holds h after each step, and the last h.
    """
    biases = _given_or(bias_ih, 0), _given_or(bias_hh, 0)
    lengths = _given_or(lengths, _NO_LENGTHS)
    h0 = _given_or(h0, 0)
    return raw_ops.Gru(x, weight_ih, weight_hh, *biases, lengths, h0, reverse, time_first)[:2]
