"""Indexing along an axis, norms, bits, products and the methods of tensors, beside PyTorch's."""

import math

import pytest
import torch
from samples import InexpressibleError, compare, compare_call

import backtape as bt

FLOATS = (torch.float32, torch.float64)
INEXACT = (*FLOATS, torch.complex64, torch.complex128)
INTEGERS = (torch.uint8, torch.int32, torch.int64)
NUMBERS = (torch.float32, torch.float64, torch.complex128, torch.int32)


def name_of(dtype):
    return str(dtype).removeprefix("torch.")


def corner(x, shape, dim=None):
    """PyTorch uses only as much of `x` as an index of `shape` covers, apart from axis `dim`."""
    whole = None if dim is None else dim % x.ndim
    return x[tuple(slice(None if axis == whole else size) for axis, size in enumerate(shape))]


def gather(x, dim, index):
    # PyTorch takes an empty index of any rank and dtype, and a scalar as a vector.
    if index.size == 0 or x.ndim == 0:
        return bt.take_along_axis(x, index.ravel().astype("int64"), None).reshape(index.shape)
    return bt.take_along_axis(corner(x, index.shape, dim), index, dim)


def scatter_with(function):
    def scatter(x, dim, index, source):
        if x.ndim == 0:
            return function(x, index.ravel(), source, None)
        part = function(corner(x, index.shape, dim), index, corner(source, index.shape), dim)
        paddings = [[0, size - used] for size, used in zip(x.shape, part.shape, strict=True)]
        return bt.where(bt.pad(bt.ones(part.shape, "bool"), paddings), bt.pad(part, paddings), x)

    return scatter


def test_gather():
    compare("gather", gather, dtypes=NUMBERS)


def test_take_along_dim():
    def take(x, index, dim=None):
        return bt.take_along_axis(x, index.ravel() if dim is None else index, dim)

    compare("take_along_dim", take, dtypes=NUMBERS)


def test_scatter():
    def scatter(x, dim, index, source, reduce=None):
        function = {None: bt.put_along_axis, "add": bt.add_along_axis}[reduce]
        return scatter_with(function)(x, dim, index, bt.cast(source, x.dtype))

    compare("scatter", scatter, dtypes=NUMBERS)


def test_scatter_add():
    compare("scatter_add", scatter_with(bt.add_along_axis), dtypes=NUMBERS)


def test_eye():
    def eye(n, m=None, *, dtype, **_):
        return bt.eye(n, m, dtype=name_of(dtype))

    compare("eye", eye, dtypes=(*NUMBERS, torch.bool))


@pytest.mark.parametrize("variant", ["", "tensor_overload"])
def test_linspace(variant):
    def linspace(start, end, steps, dtype=torch.float32, device=None):
        return bt.linspace(bt.cast(start, name_of(dtype)), bt.cast(end, name_of(dtype)), steps)

    compare("linspace", linspace, variant=variant, dtypes=INEXACT)


def test_roll():
    compare("roll", bt.roll, dtypes=NUMBERS)


def test_repeat_interleave():
    def repeat(x, repeats, dim=None, output_size=None):
        return bt.repeat(x, repeats, dim)

    compare("repeat_interleave", repeat, dtypes=NUMBERS)


def test_argwhere():
    compare("argwhere", bt.where, dtypes=(*NUMBERS, torch.bool))


def test_nonzero():
    def nonzero(x, as_tuple):
        return (x if x.ndim else x.ravel()).nonzero() if as_tuple else bt.where(x)

    compare("nonzero", nonzero, dtypes=(*NUMBERS, torch.bool))


def norm(x, ord=None, dim=None, keepdim=False):
    # Given an order and no axes, PyTorch takes a matrix as a matrix, and TensorFlow as a vector.
    if dim is None and ord is not None and x.ndim == 2:
        dim = (0, 1)
    try:
        return bt.norm(x, ord, dim, keepdim)
    except bt.errors.UnimplementedError:
        raise InexpressibleError from None


def test_norms():
    # The samples that are left out need singular values.
    compare("linalg.norm", norm, dtypes=INEXACT, inexpressible=20)
    compare("linalg.norm", norm, variant="subgradients_at_zero", dtypes=INEXACT, inexpressible=12)
    compare("linalg.matrix_norm", norm, dtypes=INEXACT, inexpressible=24)


def test_vector_norm():
    def vector_norm(x, ord=2, dim=None, keepdim=False):
        if dim is None or dim == () or x.ndim == 0:
            return bt.norm(x, ord, keepdims=keepdim)
        if isinstance(dim, int):
            return bt.norm(x, ord, dim, keepdim)
        # Several axes become one.
        axes = [axis % x.ndim for axis in dim]
        others = [axis for axis in range(x.ndim) if axis not in axes]
        kept = [x.shape[axis] for axis in others]
        lines = x.transpose(others + axes).reshape(*kept, math.prod(x.shape[a] for a in axes))
        shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
        return bt.norm(lines, ord, -1).reshape(shape if keepdim else kept)

    compare("linalg.vector_norm", vector_norm, dtypes=INEXACT)


@pytest.mark.parametrize(
    ("name", "function"),
    [
        ("bitwise_and", bt.bitwise.bitwise_and),
        ("bitwise_or", bt.bitwise.bitwise_or),
        ("bitwise_xor", bt.bitwise.bitwise_xor),
        ("bitwise_not", bt.bitwise.invert),
        ("bitwise_left_shift", bt.bitwise.left_shift),
        ("bitwise_right_shift", bt.bitwise.right_shift),
    ],
)
def test_bits(name, function):
    compare(name, function, dtypes=INTEGERS if "shift" in name else (*INTEGERS, torch.bool))


@pytest.mark.parametrize("name", ["matmul", "mm", "bmm"])
def test_integer_products(name):
    compare(name, bt.matmul, dtypes=INTEGERS)


def test_einsum():
    def einsum(inputs, equation):
        left, _, output = equation.partition("->")
        if "..." not in left or "..." in output:
            return bt.einsum(equation, *inputs)
        # PyTorch sums over an ellipsis that the output lacks, which NumPy refuses.
        result = bt.einsum(f"{left}->...{output}", *inputs)
        return bt.reduce_sum(result, range(result.ndim - len(output.strip())))

    compare("einsum", einsum, dtypes=(*INEXACT, torch.int64))


def test_einsum_broadcasts():
    inputs = [torch.randn(shape, requires_grad=True) for shape in [(2, 1, 3), (1, 4, 3), (4, 1)]]
    compare_call(torch.einsum, bt.einsum, ("bij,bij,ij->bi", *inputs))


def test_complex_pow():
    compare("pow", bt.pow, dtypes=(torch.complex64, torch.complex128))


@pytest.mark.parametrize("name", ["T", "mT"])
def test_transposes(name):
    compare(name, lambda x: getattr(x, name) if x.ndim > 0 else x, dtypes=NUMBERS)


@pytest.mark.parametrize("name", ["std", "var"])
def test_spread(name):
    def spread(x, dim=None, keepdim=False, unbiased=True, correction=None):
        ddof = int(unbiased) if correction is None else correction
        axis = None if dim in ((), []) or x.ndim == 0 else dim
        return getattr(x, name)(axis, ddof=ddof, keepdims=keepdim)

    compare(name, spread, dtypes=INEXACT)
