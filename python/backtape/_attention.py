"""Attention, and the rotary embedding of its queries and keys."""

from __future__ import annotations

import math

from backtape import _dtypes, raw_ops
from backtape._convert import convert_like, convert_to_tensor, convert_unchanged, to_device
from backtape._tensor import Tensor, TensorBase, TensorLike
from backtape.random import _next_key

__all__ = ["rotary_embedding", "scaled_dot_product_attention"]


def as_mask(mask: TensorLike, like: TensorBase) -> Tensor:
    """A mask as a tensor. A new one is beside `like`, and has its dtype if it is floating."""
    if isinstance(mask, TensorBase):
        return convert_to_tensor(mask)
    # Integers stay integers, and are refused: ones and zeros are not meant to be added.
    plain = convert_to_tensor(mask)
    return convert_like(mask, like) if plain.dtype.is_floating else to_device(plain, like.device)


def scaled_dot_product_attention(
    query: TensorLike,
    key: TensorLike,
    value: TensorLike,
    mask: TensorLike | None = None,
    *,
    causal: bool = False,
    scale: float | None = None,
    positions_first: bool = False,
    causal_alignment: str = "",
    dropout: float = 0.0,
) -> Tensor:
    """softmax(scale * query @ key.T + mask) @ value, in memory that is linear in the lengths.

    The inputs and the result are [..., positions, depth], or [..., positions, heads, depth] with
    `positions_first`. `mask` broadcasts to [..., heads, queries, keys]: a bool one is true where a
    query may see a key, and a floating one is added to the scores. A query that sees no key gives
    zeros. `scale` is 1 / sqrt(depth) by default.

    With `causal`, a query sees no key after its own position. Fewer queries than keys then need a
    `causal_alignment`: "END" if they are the last positions, as with a cache of keys, or "START" if
    they are the first. More queries than keys start together by default.

    `key` and `value` may have fewer heads than `query`: with 9 and 3, the first three heads of
    queries share the first of keys. A `dropout` other than 0 drops what `nn.dropout` would of all
    the weights, with one draw from the stream of `backtape.random`.
    """
    query = convert_to_tensor(query)
    if scale is None:
        scale = 1 / math.sqrt(max((1, *query.shape[-1:])))
    mask = True if mask is None else as_mask(mask, query)
    attributes = scale, causal, positions_first, causal_alignment.upper()
    if dropout == 0:
        return raw_ops.ScaledDotProductAttention(query, key, value, mask, *attributes)
    return raw_ops.KeyedDropoutAttention(query, key, value, mask, _next_key(), *attributes, dropout)


def rotary_embedding(
    x: TensorLike,
    positions: TensorLike = 0,
    *,
    base: float = 10000.0,
    frequencies: TensorLike | None = None,
    width: int | None = None,
    interleaved: bool = False,
    positions_first: bool = False,
) -> Tensor:
    """Turns pairs of the features of `x` by angles in proportion to their position.

    `x` is [..., positions, depth], or [..., positions, heads, depth] with `positions_first`.
    `positions` holds integers. A scalar is the first position, from which the others count up.
    Otherwise it is [positions], or [batch, positions] with any number of the first axes of `x`.

    The first `width` features turn: by default all, or two for each of `frequencies`. Pair i is the
    features i and i + width / 2, or 2i and 2i + 1 if `interleaved`. For each position it turns by
    frequencies[i] radians, or else by base ** (-2 * i / width), in double precision.
    """
    x = convert_to_tensor(x)
    factors: TensorLike = 1.0
    if frequencies is not None:
        base, factors = 1.0, frequencies
        if not isinstance(factors, TensorBase):
            factors = to_device(convert_unchanged(factors, _dtypes.float64), x.device)
    return raw_ops.RotaryEmbedding(
        x, positions, factors, base, -1 if width is None else width, interleaved, positions_first
    )
