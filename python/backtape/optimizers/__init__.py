"""Optimizers, which update variables from their gradients.

The arguments have Keras's names, and the formulas and defaults are PyTorch's. With a
`global_clipnorm`, a step first clips its gradients to that global norm, and fails if their norm
is not finite. `learning_rate` may be set between steps; setting any other option is an error.

All of these can be pickled and copied. A copy that is made together with a model, as by
`copy.deepcopy((model, optimizer))`, serves the copied variables.
"""

from __future__ import annotations

from backtape._convert import as_flag
from backtape.optimizers import schedules
from backtape.optimizers._average import ExponentialMovingAverage
from backtape.optimizers._lbfgs import LBFGS, LBFGSResult
from backtape.optimizers._optimizer import Optimizer, ParameterGroup, Rate

__all__ = [
    "LBFGS",
    "SGD",
    "Adam",
    "AdamW",
    "ExponentialMovingAverage",
    "LBFGSResult",
    "Optimizer",
    "ParameterGroup",
    "RMSprop",
    "schedules",
]


class SGD(Optimizer):
    """Gradient descent, with or without momentum."""

    def __init__(
        self,
        learning_rate: Rate = 0.01,
        momentum: float = 0.0,
        nesterov: bool = False,
        *,
        weight_decay: float = 0.0,
        global_clipnorm: float | None = None,
    ) -> None:
        """`weight_decay` times a variable is added to its gradient."""
        super().__init__(
            "Sgd",
            learning_rate,
            momentum=momentum,
            nesterov=as_flag("nesterov", nesterov),
            weight_decay=weight_decay,
            max_gradient_norm=global_clipnorm,
        )


class Adam(Optimizer):
    """Adam (Kingma and Ba, 2015)."""

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        *,
        weight_decay: float = 0.0,
        global_clipnorm: float | None = None,
        lazy: bool = False,
    ) -> None:
        """`epsilon` is added to the root of the bias-corrected second moment.

        `weight_decay` times a variable is added to its gradient; `AdamW` keeps the two apart.

        With `lazy`, a step changes only the rows of a variable that were looked up, as PyTorch's
        SparseAdam does. Of a dense gradient, it takes the rows that are not all zeros.
        """
        super().__init__(
            "Adam",
            learning_rate,
            beta1=beta_1,
            beta2=beta_2,
            epsilon=epsilon,
            weight_decay=weight_decay,
            max_gradient_norm=global_clipnorm,
            lazy=as_flag("lazy", lazy),
        )


class AdamW(Optimizer):
    """Adam with decoupled weight decay (Loshchilov and Hutter, 2019)."""

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        weight_decay: float = 0.01,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-8,
        *,
        global_clipnorm: float | None = None,
        lazy: bool = False,
    ) -> None:
        """A step first multiplies each variable by `1 - learning_rate * weight_decay`.

        `lazy` is as for `Adam`, and the rows that a step leaves alone do not decay.
        """
        super().__init__(
            "AdamW",
            learning_rate,
            beta1=beta_1,
            beta2=beta_2,
            epsilon=epsilon,
            weight_decay=weight_decay,
            max_gradient_norm=global_clipnorm,
            lazy=as_flag("lazy", lazy),
        )


class RMSprop(Optimizer):
    """RMSprop (Tieleman and Hinton, 2012)."""

    def __init__(
        self,
        learning_rate: Rate = 0.01,
        rho: float = 0.99,
        momentum: float = 0.0,
        epsilon: float = 1e-8,
        centered: bool = False,
        *,
        weight_decay: float = 0.0,
        global_clipnorm: float | None = None,
    ) -> None:
        """`rho` is PyTorch's `alpha`: the share of the mean square that a step keeps.

        `epsilon` is added to the root of that mean, or of the variance if `centered`.
        """
        super().__init__(
            "RmsProp",
            learning_rate,
            alpha=rho,
            momentum=momentum,
            epsilon=epsilon,
            centered=as_flag("centered", centered),
            weight_decay=weight_decay,
            max_gradient_norm=global_clipnorm,
        )
