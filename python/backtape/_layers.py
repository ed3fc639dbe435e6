"""Dense layers, embeddings and normalisations. Channels are the last axis of every input."""

from __future__ import annotations

from backtape._convert import convert_to_tensor, to_device, to_ints
from backtape._dtypes import DTypeLike
from backtape._initializers import GlorotUniform, Initializer
from backtape._layer import Layer, as_options, like
from backtape._tensor import IntsLike, Tensor, TensorBase, TensorLike, Variable

__all__ = ["BatchNorm", "Dense", "Embedding", "GroupNorm", "LayerNorm", "RmsNorm"]


def integers_beside(value: TensorLike, variable: Variable) -> TensorBase:
    """Ids or lengths. Those that are not yet a tensor go to the variable's device."""
    if isinstance(value, TensorBase):
        return value
    return to_device(convert_to_tensor(value), variable.device)


class Dense(Layer):
    """[..., inputs] to [..., outputs]. `weight` is [outputs, inputs], and `bias` starts at 0."""

    _optional = ("bias",)
    weight: Variable
    bias: Variable | None

    def __init__(
        self,
        inputs: int,
        outputs: int,
        *,
        bias: bool = True,
        initializer: Initializer = GlorotUniform,
        dtype: DTypeLike = "float32",
    ) -> None:
        options = as_options(inputs=inputs, outputs=outputs, bias=bias, dtype=dtype)
        self._make("Dense", options, initializer, is_random=True)

    def __call__(self, x: TensorLike) -> Tensor:
        """Computes `x @ weight.T + bias`."""
        return self._run(like(x, self.weight))[0]


class Embedding(Layer):
    """A table of `count` rows, which start as standard normal numbers by default."""

    weight: Variable

    def __init__(
        self,
        count: int,
        width: int,
        *,
        initializer: Initializer | None = None,
        dtype: DTypeLike = "float32",
    ) -> None:
        options = as_options(count=count, width=width, dtype=dtype)
        self._make("Embedding", options, initializer, is_random=True)

    def __call__(self, ids: TensorLike) -> Tensor:
        """The rows of `ids`, as [..., width]. An id outside [0, count) is an error."""
        return self._run(integers_beside(ids, self.weight))[0]


class LayerNorm(Layer):
    """Normalises each example over its last axes, which have `shape`."""

    weight: Variable
    bias: Variable

    def __init__(
        self, shape: IntsLike, *, epsilon: float = 1e-5, dtype: DTypeLike = "float32"
    ) -> None:
        options = as_options(shape=to_ints(shape), epsilon=epsilon, dtype=dtype)
        self._make("LayerNorm", options, is_random=False)

    def __call__(self, x: TensorLike) -> Tensor:
        """As `nn.layer_norm`."""
        return self._run(like(x, self.weight))[0]


class RmsNorm(Layer):
    """Divides each example by its root mean square over its last axes, which have `shape`."""

    weight: Variable

    def __init__(
        self, shape: IntsLike, *, epsilon: float = 1e-6, dtype: DTypeLike = "float32"
    ) -> None:
        options = as_options(shape=to_ints(shape), epsilon=epsilon, dtype=dtype)
        self._make("RmsNorm", options, is_random=False)

    def __call__(self, x: TensorLike) -> Tensor:
        """As `nn.rms_norm`."""
        return self._run(like(x, self.weight))[0]


class GroupNorm(Layer):
    """Normalises each example of [batch, ..., channels] over each group of consecutive channels.

    With as many groups as channels, this is instance normalisation.
    """

    weight: Variable
    bias: Variable

    def __init__(
        self, groups: int, channels: int, *, epsilon: float = 1e-5, dtype: DTypeLike = "float32"
    ) -> None:
        options = as_options(groups=groups, channels=channels, epsilon=epsilon, dtype=dtype)
        self._make("GroupNorm", options, is_random=False)

    def __call__(self, x: TensorLike) -> Tensor:
        """As `nn.group_norm`."""
        return self._run(like(x, self.weight))[0]


class BatchNorm(Layer):
    """Normalises each channel over all other axes.

    `momentum` is the share of each batch in the running statistics, which are not trainable.
    """

    weight: Variable
    bias: Variable
    running_mean: Variable
    running_var: Variable
    num_batches_tracked: Variable

    def __init__(
        self,
        channels: int,
        *,
        momentum: float = 0.1,
        epsilon: float = 1e-5,
        dtype: DTypeLike = "float32",
    ) -> None:
        options = as_options(channels=channels, momentum=momentum, epsilon=epsilon, dtype=dtype)
        self._make("BatchNorm", options, is_random=False)

    def __call__(self, x: TensorLike, training: bool) -> Tensor:
        """While `training`, it uses the batch's statistics and moves the running ones toward them.

        Otherwise it uses the running statistics.
        """
        return self._run(like(x, self.weight), options=as_options(training=training))[0]
