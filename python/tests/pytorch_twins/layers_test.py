"""Each layer, with the weights of its twin in PyTorch, gives that twin's results and gradients."""

import pytest
import safetensors.torch
import torch
from samples import assert_close, from_torch
from torch.utils._pytree import tree_leaves

import backtape as bt
from backtape import nn

pytestmark = pytest.mark.parametrize("dtype", ["float32", "float64"])


@pytest.fixture
def check(tmp_path, dtype):
    def compare(layer, twin, shape, ours=None, theirs=None):
        """`shape` is the input's, or the input. `ours` and `theirs` call the two with it."""
        torch.manual_seed(0)
        twin.to(getattr(torch, dtype))
        for parameter in twin.parameters():
            torch.nn.init.normal_(parameter, std=0.5)
        safetensors.torch.save_file(twin.state_dict(), tmp_path / "twin.safetensors")
        bt.io.load_weights(tmp_path / "twin.safetensors", layer.state())

        is_ids = isinstance(shape, torch.Tensor)
        x = shape if is_ids else torch.randn(shape, dtype=getattr(torch, dtype), requires_grad=True)
        our_sources = {name: layer.state()[name] for name, _ in twin.named_parameters()}
        their_sources = dict(twin.named_parameters())
        our_x = from_torch(x)
        with bt.GradientTape() as tape:
            if not is_ids:
                tape.watch(our_x)
                our_sources["input"], their_sources["input"] = our_x, x
            results = tree_leaves((ours or layer)(our_x))
        expected = tree_leaves((theirs or twin)(x))
        for i, (result, wanted) in enumerate(zip(results, expected, strict=True)):
            assert_close(result, wanted, f"result {i}")

        upstream = [torch.randn_like(wanted) for wanted in expected]
        gradients = tape.gradient(results, our_sources, [from_torch(g) for g in upstream])
        wanted = torch.autograd.grad(expected, list(their_sources.values()), upstream)
        for name, gradient in zip(their_sources, wanted, strict=True):
            assert_close(gradients[name], gradient, f"the gradient of {name}")
        for name, value in twin.state_dict().items():
            assert_close(layer.state()[name], value, name)

    return compare


def channels_last(twin):
    return lambda x: twin(x.movedim(-1, 1)).movedim(1, -1)


@pytest.mark.parametrize("bias", [True, False])
def test_dense(check, dtype, bias):
    check(nn.Dense(5, 7, bias=bias, dtype=dtype), torch.nn.Linear(5, 7, bias), (2, 3, 5))


def test_embedding(check, dtype):
    check(nn.Embedding(9, 4, dtype=dtype), torch.nn.Embedding(9, 4), torch.tensor([[8, 0], [3, 8]]))


def test_norms_of_the_last_axes(check, dtype):
    check(nn.LayerNorm([3, 5], dtype=dtype), torch.nn.LayerNorm([3, 5]), (4, 3, 5))
    check(nn.RmsNorm([3, 5], dtype=dtype), torch.nn.RMSNorm([3, 5], eps=1e-6), (4, 3, 5))


def test_norms_of_groups(check, dtype):
    twin = torch.nn.GroupNorm(2, 6)
    check(nn.GroupNorm(2, 6, dtype=dtype), twin, (3, 4, 5, 6), theirs=channels_last(twin))
    twin = torch.nn.InstanceNorm2d(6, affine=True)
    check(nn.GroupNorm(6, 6, dtype=dtype), twin, (3, 4, 5, 6), theirs=channels_last(twin))


@pytest.mark.parametrize("training", [True, False])
def test_batch_norm(check, dtype, training):
    layer, twin = nn.BatchNorm(6, dtype=dtype), torch.nn.BatchNorm2d(6)
    twin(torch.randn(2, 6, 3, 3) * 3 + 1)
    check(
        layer, twin.train(training), (3, 4, 5, 6), lambda x: layer(x, training), channels_last(twin)
    )


@pytest.mark.parametrize("rank", [1, 2, 3])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(
    ("stride", "padding", "dilation", "groups"),
    [(1, 0, 1, 1), (2, 1, 1, 2), (3, 2, 2, 1), (2, 1, 1, 4)],
)
def test_convolution(check, dtype, rank, transposed, stride, padding, dilation, groups):
    window = (3, 2, 4)[:rank]
    shared = {"padding": padding, "groups": groups} | (
        {"output_padding": stride - 1} if transposed else {}
    )
    suffix = "Transpose" if transposed else ""
    layer = getattr(nn, f"Conv{rank}D{suffix}")(
        4, 8, window, strides=stride, dilations=dilation, dtype=dtype, **shared
    )
    twin = getattr(torch.nn, f"Conv{suffix}{rank}d")(
        4, 8, window, stride=stride, dilation=dilation, **shared
    )
    check(layer, twin, (2, *(7, 6, 8)[:rank], 4), theirs=channels_last(twin))


@pytest.mark.parametrize("bias", [True, False])
def test_attention(check, dtype, bias):
    layer = nn.MultiHeadAttention(6, 3, bias=bias, dtype=dtype)
    twin = torch.nn.MultiheadAttention(6, 3, bias=bias, batch_first=True)
    hidden = torch.ones(5, 5, dtype=torch.bool).triu(1)
    check(
        layer,
        twin,
        (2, 5, 6),
        lambda x: layer(x, causal=True),
        lambda x: twin(x, x, x, attn_mask=hidden)[0],
    )
    padded = torch.tensor([[False] * 5, [False] * 3 + [True] * 2])
    check(
        layer,
        twin,
        (2, 5, 6),
        lambda x: layer(x[:, :2], x, x * 2, mask=~padded.numpy()[:, None, None, :]),
        lambda x: twin(x[:, :2], x, x * 2, key_padding_mask=padded)[0],
    )


@pytest.mark.parametrize(("name", "twin_name"), [("Lstm", "LSTM"), ("Gru", "GRU")])
@pytest.mark.parametrize(("layers", "bidirectional", "bias"), [(1, False, False), (3, True, True)])
@pytest.mark.parametrize("time_first", [False, True])
def test_recurrent(check, dtype, name, twin_name, layers, bidirectional, bias, time_first):
    shared = {"bidirectional": bidirectional, "bias": bias}
    layer = getattr(nn, name)(4, 5, layers=layers, time_first=time_first, dtype=dtype, **shared)
    twin = getattr(torch.nn, twin_name)(4, 5, layers, batch_first=not time_first, **shared)
    shape = (6, 3, 4) if time_first else (3, 6, 4)
    check(layer, twin, shape)

    lengths = [4, 6, 1]
    first = torch.randn(2, layers * (1 + bidirectional), 3, 5, dtype=getattr(torch, dtype))
    states = {"h0": first[0]} | ({"c0": first[1]} if name == "Lstm" else {})

    def packed(x):
        rnn = torch.nn.utils.rnn
        rows = rnn.pack_padded_sequence(x, lengths, not time_first, enforce_sorted=False)
        y, last = twin(rows, tuple(first) if name == "Lstm" else first[0])
        return rnn.pad_packed_sequence(y, not time_first)[0], last

    given = {key: from_torch(state) for key, state in states.items()}
    check(layer, twin, shape, lambda x: layer(x, lengths=lengths, **given), packed)
