"""LSTMs and GRUs over whole sequences, with PyTorch's weights."""

from __future__ import annotations

from typing import ClassVar

from backtape._dtypes import DTypeLike
from backtape._initializers import Initializer
from backtape._layer import Layer, as_options, like
from backtape._layers import integers_beside
from backtape._tensor import Tensor, TensorLike, Variable

__all__ = ["Gru", "Lstm"]


class _Recurrent(Layer):
    _kind: ClassVar[str]
    weight_ih_l0: Variable
    weight_hh_l0: Variable

    def __init__(
        self,
        inputs: int,
        width: int,
        *,
        layers: int = 1,
        bidirectional: bool = False,
        dropout: float = 0.0,
        time_first: bool = False,
        bias: bool = True,
        initializer: Initializer | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        """Makes `layers` layers, between which `dropout` acts while training.

        Without an `initializer`, weights and biases are uniform within 1 / sqrt(width) of 0. With
        one, biases start at 0.
        """
        options = as_options(
            inputs=inputs,
            width=width,
            layers=layers,
            bidirectional=bidirectional,
            dropout=dropout,
            time_first=time_first,
            bias=bias,
            dtype=dtype,
        )
        self._make(self._kind, options, initializer, is_random=True)

    def _unroll(
        self,
        x: TensorLike,
        states: tuple[TensorLike | None, ...],
        lengths: TensorLike | None,
        training: bool | None,
    ) -> list[Tensor]:
        weight = self.weight_ih_l0
        return self._run(
            like(x, weight),
            None if lengths is None else integers_beside(lengths, weight),
            *(like(state, weight) for state in states),
            options=as_options(training=training),
            num_outputs=1 + len(states),
        )


class Lstm(_Recurrent):
    """A stack of LSTMs, whose variables are `weight_ih_l0`, `bias_hh_l1_reverse` and so on."""

    _kind = "Lstm"

    def __call__(
        self,
        x: TensorLike,
        *,
        h0: TensorLike | None = None,
        c0: TensorLike | None = None,
        lengths: TensorLike | None = None,
        training: bool | None = None,
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Gives `y`, which is the last layer's h after each step, and the final h and c.

        `x` is [batch, steps, inputs] and `y` is [batch, steps, directions * width], with the steps
        first if the layer is `time_first`. States are [layers * directions, batch, width], and
        start at zeros by default.

        `lengths` says how many steps each row has. After those `y` is 0, the final states are those
        at the row's own end, and the reverse direction starts there. A layer that has dropout must
        be told whether it is `training`.
        """
        y, h, c = self._unroll(x, (h0, c0), lengths, training)
        return y, h, c


class Gru(_Recurrent):
    """A stack of GRUs, whose variables are `weight_ih_l0`, `bias_hh_l1_reverse` and so on."""

    _kind = "Gru"

    def __call__(
        self,
        x: TensorLike,
        *,
        h0: TensorLike | None = None,
        lengths: TensorLike | None = None,
        training: bool | None = None,
    ) -> tuple[Tensor, Tensor]:
        """Gives `y` and the final h, as an `Lstm` does."""
        y, h = self._unroll(x, (h0,), lengths, training)
        return y, h
