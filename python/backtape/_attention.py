"""Attention."""

from __future__ import annotations

import math

from backtape import raw_ops
from backtape._convert import convert_like, convert_to_tensor
from backtape._tensor import Tensor, TensorLike

__all__ = ["scaled_dot_product_attention"]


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
) -> Tensor:
    """softmax(scale * query @ key.T + mask) @ value, in memory that is linear in the lengths.

    The inputs and the result are [..., positions, depth], or [..., positions, heads, depth] with
    `positions_first`. `mask` broadcasts to [..., heads, queries, keys]: a bool one is true where a
    query may see a key, and a floating one is added to the scores. A query that sees no key gives
    zeros. `scale` is 1 / sqrt(depth) by default.

    With `causal`, a query sees no key after its own position. Fewer queries than keys then need a
    `causal_alignment`: "END" if they are the last positions, as with a cache of keys, or "START" if
    they are the first. More queries than keys start together by default.
    """
    query = convert_to_tensor(query)
    if scale is None:
        scale = 1 / math.sqrt(max((1, *query.shape[-1:])))
    if mask is None:
        mask = True
    else:
        # Integers stay integers, and are refused: ones and zeros are not meant to be added.
        plain = convert_to_tensor(mask)
        mask = convert_like(mask, query) if plain.dtype.is_floating else plain
    return raw_ops.ScaledDotProductAttention(
        query, key, value, mask, scale, causal, positions_first, causal_alignment.upper()
    )
