"""Attention as a layer, and the cache of its keys and values."""

from __future__ import annotations

from backtape._attention import as_mask
from backtape._convert import convert_to_tensor, rank_of
from backtape._dtypes import DTypeLike
from backtape._initializers import GlorotUniform, Initializer
from backtape._layer import Bound, Layer, as_options, bind, like
from backtape._layers import Dense
from backtape._tensor import Tensor, TensorLike, Variable

__all__ = ["KeyValueCache", "MultiHeadAttention"]


class MultiHeadAttention(Layer):
    """Attention with `heads` heads, which divide `width`. Inputs are [..., positions, width]."""

    _optional = ("in_proj_bias",)
    in_proj_weight: Variable
    in_proj_bias: Variable | None
    out_proj: Dense

    def __init__(
        self,
        width: int,
        heads: int,
        *,
        bias: bool = True,
        initializer: Initializer = GlorotUniform,
        dtype: DTypeLike = "float32",
    ) -> None:
        options = as_options(width=width, heads=heads, bias=bias, dtype=dtype)
        self._make("MultiHeadAttention", options, initializer, is_random=True)
        projection = {
            name.removeprefix("out_proj."): variable
            for name, variable in self._binding.variables.items()
            if name.startswith("out_proj.")
        }
        options = as_options(inputs=width, outputs=width, bias=bias, dtype=dtype)
        vars(self)["out_proj"] = Dense.__new__(Dense)
        self.out_proj._adopt(bind("Dense", options, True, projection))

    def __setattr__(self, name: str, value: object) -> None:
        if name == "out_proj":
            # The library reads its variables, and would never call another object.
            raise AttributeError("`out_proj` cannot be replaced, but its `weight` and `bias` can")
        super().__setattr__(name, value)

    def __call__(
        self,
        query: TensorLike,
        key: TensorLike | None = None,
        value: TensorLike | None = None,
        *,
        mask: TensorLike | None = None,
        causal: bool = False,
        scale: float | None = None,
        causal_alignment: str = "",
        dropout: float = 0.0,
    ) -> Tensor:
        """One tensor, of the shape of `query`. Without a key and a value, it is self-attention.

        The options are those of `nn.scaled_dot_product_attention`: a bool mask is true where a
        query may see a key, and broadcasts to [..., heads, queries, keys].
        """
        weight = self.in_proj_weight
        options = as_options(
            causal=causal, scale=scale, causal_alignment=causal_alignment.upper(), dropout=dropout
        )
        inputs = [like(x, weight) for x in (query, key, value)]
        seen = None if mask is None else as_mask(mask, weight)
        if seen is not None and seen.ndim == 3 == rank_of(query) and seen.shape[0] != 1:
            raise ValueError(
                f"the first axis of a `mask` of shape {seen.shape} may be the batch or the heads; "
                "pass `mask[:, None]` for the batch, or `mask[None]` for the heads"
            )
        return self._run(*inputs, seen, options=options)[0]


class KeyValueCache(Bound):
    """The keys and values that one attention layer has seen, with room for `capacity` positions.

    All its state is in variables, so one trace of a step serves every length. `length` says how
    many positions it holds. A derivative that would pass through the cache is refused. Calls on one
    cache must not overlap. It holds no weights, and is no part of a model's `state()`.
    """

    keys: Variable
    values: Variable
    length: Variable

    def __init__(
        self,
        batch: int,
        heads: int,
        capacity: int,
        depth: int,
        *,
        value_depth: int | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        sizes = {"batch": batch, "heads": heads, "capacity": capacity, "depth": depth}
        options = as_options(**sizes, value_depth=value_depth, dtype=dtype)
        self._make("KeyValueCache", options, is_random=False)

    def attend(
        self,
        query: TensorLike,
        key: TensorLike,
        value: TensorLike,
        *,
        mask: TensorLike | None = None,
        causal: bool = False,
        scale: float | None = None,
        positions_first: bool = False,
        causal_alignment: str = "",
    ) -> Tensor:
        """Appends `key` and `value` in place, and has `query` attend to all that it then holds.

        The arguments are those of `nn.scaled_dot_product_attention`, with one axis of batch. Under
        `causal` the queries are by default the last positions. A mask's last axis has size 1, or
        any from the new length to the capacity. After an error the cache holds what it did before.
        """
        options = as_options(
            causal=causal,
            scale=scale,
            positions_first=positions_first,
            causal_alignment=causal_alignment.upper(),
        )
        inputs = (like(x, self.keys) for x in (query, key, value))
        seen = None if mask is None else as_mask(mask, self.keys)
        return self._run(*inputs, seen, options=options)[0]

    def truncate(self, length: TensorLike) -> None:
        """Forgets all but the first `length` positions. So 0 empties it."""
        self._current().truncate(convert_to_tensor(length))

    def state(self) -> dict[str, Variable]:
        """Its three variables by name."""
        return {name: getattr(self, name) for name in self._binding.variables}
