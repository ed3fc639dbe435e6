"""Attention beside PyTorch's, and rotary embeddings beside the same in PyTorch's ops."""

import math

import pytest
import torch
from samples import compare, compare_call

import backtape as bt

NAME = "nn.functional.scaled_dot_product_attention"
SEED = 5


def attend(query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, **options):
    """PyTorch broadcasts the batch axes, and lines a causal mask up at the start."""
    if query.ndim < key.ndim:
        query = bt.broadcast_to(query, key.shape[: -query.ndim] + query.shape)
    bt.random.set_seed(SEED)
    return bt.nn.scaled_dot_product_attention(
        query,
        key,
        value,
        attn_mask,
        causal=is_causal,
        scale=options.get("scale"),
        causal_alignment="START",
        dropout=dropout_p,
    )


@pytest.fixture(autouse=True)
def _drop_the_same_weights(monkeypatch):
    """PyTorch's draws are its own, so where it drops weights it is told which."""
    original = torch.nn.functional.scaled_dot_product_attention

    def with_our_draw(query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, **options):
        if dropout_p == 0:
            return original(query, key, value, attn_mask, 0.0, is_causal, **options)
        shape = (*key.shape[:-3], *query.shape[-3:-1], key.shape[-2])
        bt.random.set_seed(SEED)
        kept = torch.tensor(bt.random.uniform(shape).numpy() >= dropout_p)
        return torch.ops.aten._scaled_dot_product_attention_math(
            query, key, value, attn_mask, dropout_p, is_causal, kept, **options
        )[0]

    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", with_our_draw)


def test_samples():
    compare(NAME, attend)


@pytest.mark.parametrize("dropout_p", [0.0, 0.3])
@pytest.mark.parametrize("queries", [1, 45])
@pytest.mark.parametrize("key_heads", [1, 3])
def test_groups_of_heads(key_heads, queries, dropout_p):
    shapes = (2, 9, queries, 8), (2, key_heads, 50, 8), (2, key_heads, 50, 5), (9, queries, 50)
    arguments = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    options = {"dropout_p": dropout_p, "enable_gqa": True}
    compare_call(torch.nn.functional.scaled_dot_product_attention, attend, arguments, options)


@pytest.mark.parametrize("interleaved", [False, True])
def test_rotary_embedding(interleaved):
    def theirs(x, positions, frequencies):
        turns = torch.polar(torch.tensor(1.0).double(), positions[:, None, :, None] * frequencies)
        if interleaved:
            z = torch.complex(x[..., 0:6:2], x[..., 1:6:2]) * turns
            return torch.cat([torch.view_as_real(z).flatten(-2), x[..., 6:]], -1)
        z = torch.complex(x[..., :3], x[..., 3:6]) * turns
        return torch.cat([z.real, z.imag, x[..., 6:]], -1)

    def ours(x, positions, frequencies):
        return bt.nn.rotary_embedding(
            x, positions, frequencies=frequencies, interleaved=interleaved
        )

    x = torch.randn(2, 3, 20, 8, dtype=torch.float64, requires_grad=True)
    frequencies = torch.tensor([1, 1 / math.e, 0.01], dtype=torch.float64, requires_grad=True)
    compare_call(theirs, ours, (x, torch.randint(500, (2, 20)), frequencies))
