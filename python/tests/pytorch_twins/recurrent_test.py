"""`nn.lstm` and `nn.gru` against torch.nn.LSTM and GRU, which have modules but no OpInfo."""

import itertools

import pytest
import torch
from samples import compare_call
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

import backtape as bt

NAMES = ["weight_ih", "weight_hh", "bias_ih", "bias_hh"]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("kind", [torch.nn.LSTM, torch.nn.GRU])
@pytest.mark.parametrize(
    ("batch", "steps", "inputs", "width"), [(1, 9, 3, 5), (4, 1, 2, 16), (7, 12, 10, 70)]
)
def test_both_directions(kind, dtype, batch, steps, inputs, width):
    is_lstm = kind is torch.nn.LSTM
    for time_first, bias, packed in itertools.product([False, True], repeat=3):
        torch.manual_seed(0)
        module = kind(
            inputs, width, bias=bias, batch_first=not time_first, bidirectional=True, dtype=dtype
        )
        x = torch.randn((steps, batch, inputs) if time_first else (batch, steps, inputs))
        lengths = torch.randint(1, steps + 1, (batch,)) if packed else None
        if packed:
            padding = torch.arange(steps) >= lengths[:, None]
            x[padding.T if time_first else padding] = torch.nan
        states = [
            torch.randn(2, batch, width, dtype=dtype, requires_grad=True)
            for _ in range(1 + is_lstm)
        ]
        arguments = (x.to(dtype).requires_grad_(), states, dict(module.named_parameters()), lengths)

        def theirs(x, states, _, lengths, module=module):
            if lengths is not None:
                x = pack_padded_sequence(x, lengths, module.batch_first, enforce_sorted=False)
            y, last = module(x, tuple(states) if is_lstm else states[0])
            if lengths is not None:
                y, _ = pad_packed_sequence(y, module.batch_first, total_length=steps)
            return y, last

        def ours(x, states, weights, lengths, time_first=time_first):
            directions = [
                (bt.nn.lstm if is_lstm else bt.nn.gru)(
                    x,
                    *(weights.get(f"{name}_l0{suffix}") for name in NAMES),
                    **{name: state[i] for name, state in zip(["h0", "c0"], states, strict=False)},
                    lengths=lengths,
                    reverse=i == 1,
                    time_first=time_first,
                )
                for i, suffix in enumerate(["", "_reverse"])
            ]
            y, *last = zip(*directions, strict=True)
            return bt.concat(y, -1), [bt.stack(state) for state in last]

        compare_call(theirs, ours, arguments, what=f"{module}, lengths {lengths}")
