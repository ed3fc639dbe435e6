"""Compares a function with PyTorch's on the sample calls that PyTorch tests it with.

    def test_roll():
        compare("roll", lambda x, shifts, dims=None: bt.roll(x, shifts, dims))

Our side takes PyTorch's arguments, with backtape's tensors in the place of PyTorch's, and gives
results in PyTorch's layout. `tools/check_release pytorch_twins` runs this folder.
"""

import functools
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

import backtape as bt

# Relative to the largest element of the expected tensor.
TOLERANCES = {"float32": 2e-5, "complex64": 2e-5, "float64": 1e-11, "complex128": 1e-11}


class InexpressibleError(Exception):
    """Raised by our side for a sample that uses an argument of PyTorch's that has no twin."""


def from_torch(value: Any) -> Any:
    """Our copy of a tensor of PyTorch's. Any other value stays as it is."""
    if isinstance(value, torch.Tensor):
        return bt.constant(value.detach().resolve_conj().numpy())
    return value


def channels_first(function: Callable[[bt.Tensor], bt.Tensor], x: bt.Tensor) -> bt.Tensor:
    """Applies a function of channels-last tensors to one in PyTorch's layout."""
    spatial = range(2, x.ndim)
    y = function(bt.transpose(x, [0, *spatial, 1]))
    return bt.transpose(y, [0, x.ndim - 1, *(axis - 1 for axis in spatial)])


def assert_close(tensor: bt.Tensor, expected: torch.Tensor, what: str) -> None:
    """Compares the dtypes, the shapes and the values."""
    ours, theirs = tensor.numpy(), expected.detach().resolve_conj().numpy()
    assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), what
    tolerance = TOLERANCES.get(theirs.dtype.name)
    if tolerance is None:
        np.testing.assert_array_equal(ours, theirs, err_msg=what)
    else:
        scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * scale, err_msg=what)


def compare_call(
    theirs: Callable[..., Any],
    ours: Callable[..., Any],
    args: Sequence[Any],
    kwargs: dict[str, Any] | None = None,
    what: str = "",
) -> None:
    """Compares one call's results, and its gradients by the tensors that require them."""
    call = (args, kwargs or {})
    our_call = tree_map(from_torch, call)
    sources = [
        (their_leaf, our_leaf)
        for their_leaf, our_leaf in zip(tree_leaves(call), tree_leaves(our_call), strict=True)
        if isinstance(their_leaf, torch.Tensor) and their_leaf.requires_grad
    ]
    with bt.GradientTape() as tape:
        for _, source in sources:
            tape.watch(source)
        results = tree_leaves(ours(*our_call[0], **our_call[1]))
    expected = tree_leaves(theirs(*call[0], **call[1]))
    pairs = list(zip(results, expected, strict=True))
    for i, (result, wanted) in enumerate(pairs):
        assert_close(result, wanted, f"result {i} of {what}")

    pairs = [(result, wanted) for result, wanted in pairs if wanted.requires_grad]
    if not pairs:
        return
    upstream = [torch.randn_like(wanted) for _, wanted in pairs]
    expected = torch.autograd.grad(
        [wanted for _, wanted in pairs],
        [source for source, _ in sources],
        upstream,
        materialize_grads=True,
    )
    gradients = tape.gradient(
        [result for result, _ in pairs],
        [source for _, source in sources],
        output_gradients=[from_torch(g) for g in upstream],
        unconnected_gradients="zero",
    )
    for i, (gradient, wanted) in enumerate(zip(gradients, expected, strict=True)):
        assert_close(gradient, wanted, f"gradient {i} of {what}")


def compare(
    name: str,
    ours: Callable[..., Any],
    *,
    variant: str = "",
    dtypes: Sequence[torch.dtype] = (torch.float32, torch.float64),
    inexpressible: int = 0,
) -> None:
    """Compares every sample of the OpInfo `name`, in each of `dtypes`.

    `inexpressible` is the number of samples per dtype for which `ours` raises `InexpressibleError`.
    """
    (op,) = (op for op in op_db if (op.name, op.variant_test_name) == (name, variant))
    for dtype in dtypes:
        torch.manual_seed(0)
        requires_grad = op.supports_autograd and (dtype.is_floating_point or dtype.is_complex)
        samples = list(op.sample_inputs("cpu", dtype, requires_grad=requires_grad))
        left_out = 0
        for sample in samples:
            check = functools.partial(compare_call, op, ours, (sample.input, *sample.args))
            try:
                with warnings.catch_warnings(action="ignore", category=UserWarning):
                    check(sample.kwargs, f"{name}: {sample.summary()}")
            except InexpressibleError:
                left_out += 1
        assert left_out == inexpressible, f"{name} in {dtype}: {left_out} of {len(samples)}"
        assert left_out < len(samples), f"{name} in {dtype}: no sample was compared"
        print(
            f"{name} {variant} {dtype}: {len(samples) - left_out} of {len(samples)} samples agree"
        )
