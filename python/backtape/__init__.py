"""Tape-based automatic differentiation, with the names of TensorFlow's eager interface.

>>> x = backtape.Variable(3.0)
>>> with backtape.GradientTape() as tape:
...     y = x * x
>>> float(tape.gradient(y, x))
6.0
"""

from backtape import (
    _array,
    _convert,
    _cublas,
    _host_values,
    _native,
    autodiff,
    bitwise,
    config,
    debugging,
    distributed,
    errors,
    image,
    io,
    linalg,
    math,
    nn,
    optimizers,
    profiler,
    random,
    raw_ops,
)
from backtape._array import *  # noqa: F403
from backtape._blocks import custom_gradient, recompute_grad
from backtape._checker import GradientCheckReport, check_gradients
from backtape._clipping import clip_by_global_norm
from backtape._complex import complex
from backtape._convert import constant, convert_to_tensor, from_dlpack, is_tensor
from backtape._custom import Operation, RegisterGradient, TensorSpec, no_gradient, register_op
from backtape._dtypes import (
    DType,
    as_dtype,
    bfloat16,
    bool,
    complex64,
    complex128,
    float16,
    float32,
    float64,
    int32,
    int64,
    uint8,
)
from backtape._function import Function, function
from backtape._tape import GradientTape, UnconnectedGradients
from backtape._tensor import Tensor, TensorLike, TensorShape, Variable
from backtape.config import device
from backtape.linalg import einsum, matmul, norm
from backtape.math import *  # noqa: F403

_cublas.add_pip_folders()

__version__ = _native.version()

__all__ = [
    "DType",
    "Function",
    "GradientCheckReport",
    "GradientTape",
    "Operation",
    "RegisterGradient",
    "Tensor",
    "TensorLike",
    "TensorShape",
    "TensorSpec",
    "UnconnectedGradients",
    "Variable",
    "as_dtype",
    "autodiff",
    "bfloat16",
    "bitwise",
    "bool",
    "check_gradients",
    "clip_by_global_norm",
    "complex",
    "complex64",
    "complex128",
    "config",
    "constant",
    "convert_to_tensor",
    "custom_gradient",
    "debugging",
    "device",
    "distributed",
    "einsum",
    "errors",
    "float16",
    "float32",
    "float64",
    "from_dlpack",
    "function",
    "image",
    "int32",
    "int64",
    "io",
    "is_tensor",
    "linalg",
    "math",
    "matmul",
    "nn",
    "no_gradient",
    "norm",
    "optimizers",
    "profiler",
    "random",
    "raw_ops",
    "recompute_grad",
    "register_op",
    "uint8",
]
__all__ += _array.__all__
__all__ += math.__all__  # type: ignore[attr-defined]

_native.set_hooks(
    Tensor,
    _convert.convert_inputs,
    _convert.convert_attribute,
    _convert.convert_subscript,
    errors._from_status,
    _host_values.NotNumericError,
)
