"""Layers, and the functions that they are made of."""

from __future__ import annotations

from collections.abc import Callable

from backtape import (
    _attention,
    _attention_layers,
    _convolution,
    _convolution_layers,
    _fused,
    _initializers,
    _layers,
    _losses,
    _module,
    _pooling,
    _recurrent,
    _recurrent_layers,
    errors,
    raw_ops,
)
from backtape._attention import *  # noqa: F403
from backtape._attention_layers import *  # noqa: F403
from backtape._convert import convert_to_tensor
from backtape._convolution import *  # noqa: F403
from backtape._convolution_layers import *  # noqa: F403
from backtape._fused import *  # noqa: F403
from backtape._initializers import *  # noqa: F403
from backtape._layers import *  # noqa: F403
from backtape._losses import *  # noqa: F403
from backtape._module import *  # noqa: F403
from backtape._pooling import *  # noqa: F403
from backtape._recurrent import *  # noqa: F403
from backtape._recurrent_layers import *  # noqa: F403
from backtape._tensor import Tensor, TensorLike
from backtape.math import sigmoid, softplus, softsign, tanh

__all__ = [
    "bias_add",
    "elu",
    "leaky_relu",
    "log_softmax",
    "relu",
    "relu6",
    "selu",
    "sigmoid",
    "softmax",
    "softplus",
    "softsign",
    "tanh",
]
__all__ += _attention.__all__
__all__ += _attention_layers.__all__
__all__ += _convolution.__all__
__all__ += _convolution_layers.__all__
__all__ += _fused.__all__
__all__ += _initializers.__all__
__all__ += _layers.__all__
__all__ += _losses.__all__
__all__ += _module.__all__
__all__ += _pooling.__all__
__all__ += _recurrent.__all__
__all__ += _recurrent_layers.__all__


def _along(op: Callable[[TensorLike], Tensor], x: TensorLike, axis: int | None) -> Tensor:
    """Applies an op that works along the last axis along `axis`."""
    if axis is None or axis == -1:
        return op(x)
    x = convert_to_tensor(x)
    if not -x.ndim <= axis < x.ndim:
        raise errors.InvalidArgumentError(f"`axis` {axis} is out of range for shape {x.shape}")
    swap = list(range(x.ndim))
    swap[axis], swap[-1] = swap[-1], swap[axis]
    return raw_ops.Transpose(op(raw_ops.Transpose(x, swap)), swap)


def relu(features: TensorLike) -> Tensor:
    """`features` where positive or NaN, else 0."""
    return raw_ops.Relu(features)


def relu6(features: TensorLike) -> Tensor:
    """`relu`, but at most 6."""
    return raw_ops.Relu6(features)


def leaky_relu(features: TensorLike, alpha: TensorLike = 0.2) -> Tensor:
    """`features` where positive, else `alpha` times it. `alpha` broadcasts, and may be trained."""
    return raw_ops.LeakyRelu(features, alpha)


def elu(features: TensorLike) -> Tensor:
    """`features` where positive, else exp(features) - 1."""
    return raw_ops.Elu(features)


def selu(features: TensorLike) -> Tensor:
    """`elu`, times 1.0507 where positive and 1.7581 where negative."""
    return raw_ops.Selu(features)


def bias_add(value: TensorLike, bias: TensorLike) -> Tensor:
    """`value` plus the vector `bias` along its last axis."""
    return raw_ops.BiasAdd(value, bias)


def softmax(logits: TensorLike, axis: int | None = None) -> Tensor:
    """exp(logits), scaled to sum to 1 along `axis`, by default the last."""
    return _along(raw_ops.Softmax, logits, axis)


def log_softmax(logits: TensorLike, axis: int | None = None) -> Tensor:
    """The logarithm of `softmax`."""
    return _along(raw_ops.LogSoftmax, logits, axis)
