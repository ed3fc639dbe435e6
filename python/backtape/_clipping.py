"""The global norm of a list of gradients, and clipping by it."""

from __future__ import annotations

import math
from collections.abc import Iterable

from backtape import _dtypes, _native, raw_ops
from backtape._convert import convert_to_tensor
from backtape._tensor import FloatLike, Tensor, TensorBase, TensorLike


def clip_by_global_norm(
    t_list: Iterable[TensorLike | None], clip_norm: FloatLike
) -> tuple[list[Tensor | None], Tensor]:
    """The tensors times `clip_norm / max(norm, clip_norm)`, and their `global_norm`.

    None stays None. Every entry counts, so list a tied weight's gradient once, or leave the
    clipping to an optimizer's `global_clipnorm`. If the norm is not finite the factor is 0, so
    that a NaN spreads to no other element: skip the step then.
    """
    if isinstance(clip_norm, TensorBase):
        clip_norm._refuse_if_followed("`clip_norm`")
    tensors = tuple(None if t is None else convert_to_tensor(t) for t in t_list)
    clipped, norm = _native.clip_by_global_norm(tensors, float(clip_norm))
    if all(t is None or t.dtype in (_dtypes.float32, _dtypes.complex64) for t in tensors):
        norm = raw_ops.Cast(norm, _dtypes.float32)
    return clipped, norm


def global_norm(t_list: Iterable[TensorLike | None]) -> Tensor:
    """The Euclidean norm of all elements, in the widest precision among them. None is skipped."""
    return clip_by_global_norm(t_list, math.inf)[1]
