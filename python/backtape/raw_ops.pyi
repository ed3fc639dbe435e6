# Generated from the ops' schemas by: tools/bazel run //python/tests:stubs_test
# fmt: off
# ruff: noqa
from collections.abc import Callable, Sequence
from typing import Any as _Any, NamedTuple, overload as _overload

from backtape._dtypes import DTypeLike
from backtape._tensor import FloatLike, IntLike, IntsLike, Tensor, TensorLike, Variable

def __getattr__(name: str) -> Callable[..., _Any]: ...

def Abs(x: TensorLike, *, name: str | None = None) -> Tensor:
    'The absolute value of `x`.'

def Acos(x: TensorLike, *, name: str | None = None) -> Tensor:
    'The inverse cosine of `x`.'

def Acosh(x: TensorLike, *, name: str | None = None) -> Tensor:
    'The inverse hyperbolic cosine of `x`.'

def AdamUpdate(learning_rate: TensorLike, variables: Sequence[Variable], gradients: Sequence[TensorLike], first_moments: Sequence[Variable], second_moments: Sequence[Variable], steps: Sequence[Variable], beta1: FloatLike = ..., beta2: FloatLike = ..., epsilon: FloatLike = ..., weight_decay: FloatLike = ..., decoupled: bool = ..., *, name: str | None = None) -> None:
    'One step of Adam, or of AdamW if `decoupled`, for each variable and its state.'

def AdaptiveAvgPool(value: TensorLike, output_size: IntsLike, *, name: str | None = None) -> Tensor:
    'The mean of each window, with windows that follow from `output_size`.'

def AdaptiveAvgPoolGrad(grad: TensorLike, orig_input_shape: IntsLike, output_size: IntsLike, *, name: str | None = None) -> Tensor:
    'Spreads each element of `grad` evenly over its window, with windows that follow from `output_size`.'

def AdaptiveMaxPool(input: TensorLike, output_size: IntsLike, *, name: str | None = None) -> Tensor:
    'The greatest element of each window, with windows that follow from `output_size`.'

def AdaptiveMaxPoolGrad(orig_input: TensorLike, orig_output: TensorLike, grad: TensorLike, output_size: IntsLike, *, name: str | None = None) -> Tensor:
    'Adds each element of `grad` where its window of `orig_input` is greatest, with windows that follow from `output_size`.'

def AdaptiveMaxPoolGradGrad(orig_input: TensorLike, orig_output: TensorLike, grad: TensorLike, output_size: IntsLike, *, name: str | None = None) -> Tensor:
    'The element of `grad` where each window of `orig_input` is greatest, with windows that follow from `output_size`.'

def Add(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    'x + y.'

def AddAlongAxis(tensor: TensorLike, indices: TensorLike, values: TensorLike, axis: IntLike = ..., *, name: str | None = None) -> Tensor:
    '`tensor` with `values` added at the places that TakeAlongAxis would read.'

def AddN(inputs: Sequence[TensorLike], *, name: str | None = None) -> Tensor:
    'The sum of tensors of the same shape.'

def AddV2(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    'x + y.'

def All(input: TensorLike, axis: IntsLike, keep_dims: bool = ..., *, name: str | None = None) -> Tensor:
    'Whether all are true along `axis`.'

def Angle(input: TensorLike, Tout: DTypeLike = ..., *, name: str | None = None) -> Tensor:
    'The argument of `input`, from -pi to pi.'

def Any(input: TensorLike, axis: IntsLike, keep_dims: bool = ..., *, name: str | None = None) -> Tensor:
    'Whether any is true along `axis`.'

def ArgMax(input: TensorLike, dimension: IntLike, output_type: DTypeLike = ..., *, name: str | None = None) -> Tensor:
    'The position of the first maximum along `dimension`.'

def ArgMin(input: TensorLike, dimension: IntLike, output_type: DTypeLike = ..., *, name: str | None = None) -> Tensor:
    'The position of the first minimum along `dimension`.'

def Asin(x: TensorLike, *, name: str | None = None) -> Tensor:
    'The inverse sine of `x`.'

def Asinh(x: TensorLike, *, name: str | None = None) -> Tensor:
    'The inverse hyperbolic sine of `x`.'

def AssignAddVariableOp(resource: Variable, value: TensorLike, *, name: str | None = None) -> None:
    'Adds to a variable.'

def AssignSubVariableOp(resource: Variable, value: TensorLike, *, name: str | None = None) -> None:
    'Subtracts from a variable.'

def AssignVariableOp(resource: Variable, value: TensorLike, *, name: str | None = None) -> None:
    'Gives a variable a new value of the same type.'

def Atan(x: TensorLike, *, name: str | None = None) -> Tensor:
    'The inverse tangent of `x`.'

def Atan2(y: TensorLike, x: TensorLike, *, name: str | None = None) -> Tensor:
    'The angle of the point (x, y), from -pi to pi.'

def Atanh(x: TensorLike, *, name: str | None = None) -> Tensor:
    'The inverse hyperbolic tangent of `x`.'

def AverageUpdate(rate: TensorLike, averages: Sequence[Variable], values: Sequence[TensorLike], *, name: str | None = None) -> None:
    'Adds `rate * (value - average)` to each average.'

def AvgPool(value: TensorLike, ksize: IntsLike, strides: IntsLike, padding: str, explicit_paddings: IntsLike = ..., data_format: str = ..., dilations: IntsLike = ..., ceil_mode: bool = ..., count_include_pad: bool = ..., *, name: str | None = None) -> Tensor:
    'The mean of each window.'

def AvgPoolGrad(grad: TensorLike, orig_input_shape: IntsLike, ksize: IntsLike, strides: IntsLike, padding: str, explicit_paddings: IntsLike = ..., data_format: str = ..., dilations: IntsLike = ..., ceil_mode: bool = ..., count_include_pad: bool = ..., *, name: str | None = None) -> Tensor:
    'Spreads each element of `grad` evenly over its window.'

def AxisScatterAdd(tensor: TensorLike, indices: TensorLike, updates: TensorLike, axis: IntLike = ..., batch_dims: IntLike = ..., *, name: str | None = None) -> Tensor:
    '`tensor` with `updates` added at the places that GatherV2 would read.'

def BalanceRows(values: TensorLike, weights: TensorLike, *, name: str | None = None) -> Tensor:
    'values * Sum(weights) - weights * Sum(values), along the last axis.'

def BatchMatMulV2(x: TensorLike, y: TensorLike, adj_x: bool = ..., adj_y: bool = ..., *, name: str | None = None) -> Tensor:
    'The products of two batches of matrices, or of their adjoints; batches broadcast.'

class _BatchNormOutputs(NamedTuple):
    y: Tensor
    mean: Tensor
    variance: Tensor

def BatchNorm(x: TensorLike, scale: TensorLike, offset: TensorLike, epsilon: FloatLike = ..., *, name: str | None = None) -> _BatchNormOutputs:
    '`x` standardised over all axes but the last, times `scale`, plus `offset`.'

class _BatchNormGradOutputs(NamedTuple):
    dx: Tensor
    dscale: Tensor
    doffset: Tensor

def BatchNormGrad(x: TensorLike, scale: TensorLike, dy: TensorLike, epsilon: FloatLike = ..., *, name: str | None = None) -> _BatchNormGradOutputs:
    "The gradients of BatchNorm's `y`."

def BatchNormInference(x: TensorLike, scale: TensorLike, offset: TensorLike, mean: TensorLike, variance: TensorLike, epsilon: FloatLike = ..., *, name: str | None = None) -> Tensor:
    '(x - mean) / sqrt(variance + epsilon) * scale + offset, along the last axis.'

def BiasAdd(value: TensorLike, bias: TensorLike, *, name: str | None = None) -> Tensor:
    '`value` plus the vector `bias` along its last axis.'

def BitwiseAnd(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    'The bits that are set in both `x` and `y`.'

def BitwiseOr(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    'The bits that are set in `x` or in `y`.'

def BitwiseXor(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    'The bits in which `x` and `y` differ.'

def BroadcastTo(input: TensorLike, shape: IntsLike, *, name: str | None = None) -> Tensor:
    '`input` repeated along new leading axes and along those of size 1.'

def Cast(x: TensorLike, DstT: DTypeLike, *, name: str | None = None) -> Tensor:
    '`x` as another dtype; to an integer, floats truncate and saturate, and integers wrap.'

def Ceil(x: TensorLike, *, name: str | None = None) -> Tensor:
    '`x` rounded up.'

def CenterRows(values: TensorLike, weights: TensorLike, *, name: str | None = None) -> Tensor:
    'values * Sum(weights) - Sum(values * weights), along the last axis.'

def CheckNumerics(tensor: TensorLike, message: str, *, name: str | None = None) -> Tensor:
    'The same value, or an error with `message` if it holds NaN or infinity.'

def Cholesky(input: TensorLike, *, name: str | None = None) -> Tensor:
    'The lower triangular factor of each positive definite matrix.'

def ClipByValue(t: TensorLike, clip_value_min: TensorLike, clip_value_max: TensorLike, *, name: str | None = None) -> Tensor:
    'Maximum(Minimum(t, clip_value_max), clip_value_min).'

def Complex(real: TensorLike, imag: TensorLike, Tout: DTypeLike = ..., *, name: str | None = None) -> Tensor:
    'real + i * imag.'

def ComplexAbs(x: TensorLike, Tout: DTypeLike = ..., *, name: str | None = None) -> Tensor:
    'The modulus of `x`.'

def ComplexSign(x: TensorLike, *, name: str | None = None) -> Tensor:
    'x / |x|, or 0 at 0: the gradient of ComplexAbs.'

def ConcatV2(values: Sequence[TensorLike], axis: IntLike, *, name: str | None = None) -> Tensor:
    '`values` end to end along `axis`.'

def Conj(input: TensorLike, *, name: str | None = None) -> Tensor:
    'The conjugate of `input`.'

def Conv1D(input: TensorLike, filter: TensorLike, strides: IntsLike, padding: str, explicit_paddings: IntsLike = ..., data_format: str = ..., dilations: IntsLike = ..., filter_format: str = ..., *, name: str | None = None) -> Tensor:
    'Convolves NWC signals with `filter`, in groups if it has fewer input channels.'

def Conv1DBackpropFilter(input: TensorLike, out_backprop: TensorLike, filter_sizes: IntsLike, strides: IntsLike, padding: str, explicit_paddings: IntsLike = ..., data_format: str = ..., dilations: IntsLike = ..., filter_format: str = ..., *, name: str | None = None) -> Tensor:
    'The gradient of Conv1D by its filter.'

def Conv1DBackpropInput(filter: TensorLike, out_backprop: TensorLike, input_sizes: IntsLike, strides: IntsLike, padding: str, explicit_paddings: IntsLike = ..., data_format: str = ..., dilations: IntsLike = ..., filter_format: str = ..., *, name: str | None = None) -> Tensor:
    'The gradient of Conv1D by its input, which is its transpose.'

def Conv2D(input: TensorLike, filter: TensorLike, strides: IntsLike, padding: str, explicit_paddings: IntsLike = ..., data_format: str = ..., dilations: IntsLike = ..., filter_format: str = ..., *, name: str | None = None) -> Tensor:
    'Convolves NHWC images with `filter`, in groups if it has fewer input channels.'

def Conv2DBackpropFilter(input: TensorLike, out_backprop: TensorLike, filter_sizes: IntsLike, strides: IntsLike, padding: str, explicit_paddings: IntsLike = ..., data_format: str = ..., dilations: IntsLike = ..., filter_format: str = ..., *, name: str | None = None) -> Tensor:
    'The gradient of Conv2D by its filter.'

def Conv2DBackpropInput(filter: TensorLike, out_backprop: TensorLike, input_sizes: IntsLike, strides: IntsLike, padding: str, explicit_paddings: IntsLike = ..., data_format: str = ..., dilations: IntsLike = ..., filter_format: str = ..., *, name: str | None = None) -> Tensor:
    'The gradient of Conv2D by its input, which is its transpose.'

def Conv3D(input: TensorLike, filter: TensorLike, strides: IntsLike, padding: str, explicit_paddings: IntsLike = ..., data_format: str = ..., dilations: IntsLike = ..., filter_format: str = ..., *, name: str | None = None) -> Tensor:
    'Convolves NDHWC volumes with `filter`, in groups if it has fewer input channels.'

def Conv3DBackpropFilter(input: TensorLike, out_backprop: TensorLike, filter_sizes: IntsLike, strides: IntsLike, padding: str, explicit_paddings: IntsLike = ..., data_format: str = ..., dilations: IntsLike = ..., filter_format: str = ..., *, name: str | None = None) -> Tensor:
    'The gradient of Conv3D by its filter.'

def Conv3DBackpropInput(filter: TensorLike, out_backprop: TensorLike, input_sizes: IntsLike, strides: IntsLike, padding: str, explicit_paddings: IntsLike = ..., data_format: str = ..., dilations: IntsLike = ..., filter_format: str = ..., *, name: str | None = None) -> Tensor:
    'The gradient of Conv3D by its input, which is its transpose.'

def CopyToDevice(input: TensorLike, device: str = ..., *, name: str | None = None) -> Tensor:
    'The same value on `device`, or on the current device if that is empty.'

def Cos(x: TensorLike, *, name: str | None = None) -> Tensor:
    'The cosine of `x`.'

def Cosh(x: TensorLike, *, name: str | None = None) -> Tensor:
    'The hyperbolic cosine of `x`.'

class _CrossEntropyOutputs(NamedTuple):
    loss: Tensor
    backprop: Tensor
    total_weight: Tensor

def CrossEntropy(logits: TensorLike, labels: TensorLike, class_weights: TensorLike = ..., ignore_index: IntLike = ..., label_smoothing: FloatLike = ..., reduction: str = ..., *, name: str | None = None) -> _CrossEntropyOutputs:
    "The reduced sums of -class_weights * labels * LogSoftmax(logits); each sum's gradient; and the total weight of the class indices, or the number of examples."

class _CtcLossOutputs(NamedTuple):
    loss: Tensor
    backprop: Tensor

def CtcLoss(logits: TensorLike, labels: TensorLike, logit_length: TensorLike, label_length: TensorLike, logits_time_major: bool = ..., blank_index: IntLike = ..., *, name: str | None = None) -> _CtcLossOutputs:
    'Per sequence, -log of the probability that its frames spell its labels, and its gradient.'

def CtcLossDerivative(logits: TensorLike, labels: TensorLike, logit_length: TensorLike, label_length: TensorLike, directions: Sequence[TensorLike], logits_time_major: bool = ..., blank_index: IntLike = ..., *, name: str | None = None) -> Tensor:
    'The gradient of CtcLoss, differentiated along each of the directions.'

def Cumprod(x: TensorLike, axis: IntLike = ..., exclusive: bool = ..., reverse: bool = ..., *, name: str | None = None) -> Tensor:
    'The running product along `axis`.'

def Cumsum(x: TensorLike, axis: IntLike = ..., exclusive: bool = ..., reverse: bool = ..., *, name: str | None = None) -> Tensor:
    'The running sum along `axis`.'

def DepthwiseConv2dNative(input: TensorLike, filter: TensorLike, strides: IntsLike, padding: str, explicit_paddings: IntsLike = ..., data_format: str = ..., dilations: IntsLike = ..., *, name: str | None = None) -> Tensor:
    'Convolves each channel of NHWC images with filters of its own.'

def DepthwiseConv2dNativeBackpropFilter(input: TensorLike, out_backprop: TensorLike, filter_sizes: IntsLike, strides: IntsLike, padding: str, explicit_paddings: IntsLike = ..., data_format: str = ..., dilations: IntsLike = ..., *, name: str | None = None) -> Tensor:
    'The gradient of DepthwiseConv2dNative by its filter.'

def DepthwiseConv2dNativeBackpropInput(filter: TensorLike, out_backprop: TensorLike, input_sizes: IntsLike, strides: IntsLike, padding: str, explicit_paddings: IntsLike = ..., data_format: str = ..., dilations: IntsLike = ..., *, name: str | None = None) -> Tensor:
    'The gradient of DepthwiseConv2dNative by its input, which is its transpose.'

def Digamma(x: TensorLike, *, name: str | None = None) -> Tensor:
    'The derivative of Lgamma.'

class _DistinctIndicesOutputs(NamedTuple):
    distinct: Tensor
    positions: Tensor

def DistinctIndices(indices: TensorLike, size: IntLike, *, name: str | None = None) -> _DistinctIndicesOutputs:
    'The distinct indices in rising order, padded with the last up to the most that there can be, and the position of each index among those.'

def Div(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    'x / y.'

def DivNoNan(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    'x / y, or 0 where `y` is 0.'

def Einsum(inputs: Sequence[TensorLike], equation: str, *, name: str | None = None) -> Tensor:
    'A sum of products of one or two tensors, by an equation such as `ij,jk->ik`.'

def Elu(features: TensorLike, *, name: str | None = None) -> Tensor:
    '`features` where positive, else exp(features) - 1.'

def EluBackward(gradients: TensorLike, features: TensorLike, *, name: str | None = None) -> Tensor:
    'The gradient of Elu, from its input.'

def Equal(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    'Whether x == y.'

def Erf(x: TensorLike, *, name: str | None = None) -> Tensor:
    'The error function of `x`.'

def ErfGrad(x: TensorLike, dy: TensorLike, *, name: str | None = None) -> Tensor:
    'The gradient of Erf, from its input `x`.'

def Erfc(x: TensorLike, *, name: str | None = None) -> Tensor:
    '1 - erf(x), accurate for large `x`.'

def EuclideanNorm(input: TensorLike, axis: IntsLike, keep_dims: bool = ..., *, name: str | None = None) -> Tensor:
    'The root of the sum of squared moduli along `axis`.'

def Exp(x: TensorLike, *, name: str | None = None) -> Tensor:
    'e to the power `x`.'

def ExpandDims(input: TensorLike, axis: IntLike, *, name: str | None = None) -> Tensor:
    '`input` with an axis of size 1 inserted as `axis`.'

def Expm1(x: TensorLike, *, name: str | None = None) -> Tensor:
    'exp(x) - 1, accurate for small `x`.'

def Eye(value: TensorLike, shape: IntsLike, *, name: str | None = None) -> Tensor:
    'Matrices with the scalar `value` on their main diagonal, and zeros elsewhere.'

def Fill(value: TensorLike, dims: IntsLike, *, name: str | None = None) -> Tensor:
    'A tensor of shape `dims` whose every element is the scalar `value`.'

def Floor(x: TensorLike, *, name: str | None = None) -> Tensor:
    '`x` rounded down.'

def FloorDiv(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    'The exact x / y, rounded down. An integer `y` must not be 0.'

def FloorMod(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    'What FloorDiv leaves over, which has the sign of `y`.'

def GatherNd(params: TensorLike, indices: TensorLike, *, name: str | None = None) -> Tensor:
    'The slices of `params` at the coordinates in the last axis of `indices`.'

def GatherV2(params: TensorLike, indices: TensorLike, axis: IntLike = ..., batch_dims: IntLike = ..., *, name: str | None = None) -> Tensor:
    'The slices of `params` at `indices` along `axis`.'

def Gelu(features: TensorLike, *, name: str | None = None) -> Tensor:
    '`features` times the standard normal distribution function of it.'

def GeluGrad(gradients: TensorLike, features: TensorLike, *, name: str | None = None) -> Tensor:
    'The gradient of Gelu, from its input.'

def GeluTanh(features: TensorLike, *, name: str | None = None) -> Tensor:
    'Gelu approximated as x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 x^3))) / 2.'

def GeluTanhGrad(gradients: TensorLike, features: TensorLike, *, name: str | None = None) -> Tensor:
    'The gradient of GeluTanh, from its input.'

def Greater(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    'Whether x > y.'

def GreaterEqual(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    'Whether x >= y.'

def GridSample(images: TensorLike, grid: TensorLike, interpolation: str = ..., padding: str = ..., align_corners: bool = ..., *, name: str | None = None) -> Tensor:
    'Each of `images`, read at its own points of `grid`.'

def GridSampleGrad(grads: TensorLike, grid: TensorLike, interpolation: str = ..., padding: str = ..., align_corners: bool = ..., *, orders: IntsLike, image_shape: IntsLike, name: str | None = None) -> Tensor:
    'Adds `grads` to the pixels that GridSampleSlope reads: its adjoint.'

def GridSampleGridGrad(images: TensorLike, grid: TensorLike, grads: TensorLike, interpolation: str = ..., padding: str = ..., align_corners: bool = ..., *, orders: IntsLike, name: str | None = None) -> Tensor:
    'The gradient of GridSampleSlope by `grid`.'

def GridSampleSlope(images: TensorLike, grid: TensorLike, interpolation: str = ..., padding: str = ..., align_corners: bool = ..., *, orders: IntsLike, name: str | None = None) -> Tensor:
    "A derivative of each sample of GridSample by its point's coordinates."

def GroupNorm(x: TensorLike, scale: TensorLike, offset: TensorLike, groups: IntLike, epsilon: FloatLike = ..., *, name: str | None = None) -> Tensor:
    'Each example standardised by groups of channels, times `scale`, plus `offset`.'

class _GroupNormGradOutputs(NamedTuple):
    dx: Tensor
    dscale: Tensor
    doffset: Tensor

def GroupNormGrad(x: TensorLike, scale: TensorLike, dy: TensorLike, groups: IntLike, epsilon: FloatLike = ..., *, name: str | None = None) -> _GroupNormGradOutputs:
    'The gradients of GroupNorm.'

def GroupedUpdate(learning_rate: TensorLike, variables: Sequence[Variable], gradients: Sequence[TensorLike], first_moments: Sequence[Variable], second_moments: Sequence[Variable], steps: Sequence[Variable], velocities: Sequence[Variable], rule: str, groups: IntsLike, options: IntsLike, *, name: str | None = None) -> None:
    'One step of an optimizer whose variables are in groups with their own options.'

class _GruOutputs(NamedTuple):
    y: Tensor
    h: Tensor
    gates: Tensor
    previous_h: Tensor

def Gru(x: TensorLike, weight_ih: TensorLike, weight_hh: TensorLike, bias_ih: TensorLike = ..., bias_hh: TensorLike = ..., lengths: TensorLike = ..., h0: TensorLike = ..., reverse: bool = ..., time_first: bool = ..., *, name: str | None = None) -> _GruOutputs:
    "One layer and direction of PyTorch's GRU. The outputs after `h` serve its gradient."

class _GruGradOutputs(NamedTuple):
    total_dgates: Tensor
    dh0: Tensor

def GruGrad(gates: TensorLike, previous_h: TensorLike, weight_hh: TensorLike, lengths: TensorLike = ..., dy: TensorLike = ..., dh: TensorLike = ..., dgates: TensorLike = ..., dprevious_h: TensorLike = ..., reverse: bool = ..., time_first: bool = ..., *, name: str | None = None) -> _GruGradOutputs:
    'The whole gradients of the gates and the first states of Gru.'

def Huber(predictions: TensorLike, labels: TensorLike, delta: TensorLike = ..., *, name: str | None = None) -> Tensor:
    'e^2 / 2 for e = |predictions - labels| up to `delta`, then delta * (e - delta / 2); NaN for a negative `delta`.'

def HuberSlope(predictions: TensorLike, labels: TensorLike, delta: TensorLike = ..., *, name: str | None = None) -> Tensor:
    'The derivative of Huber by `predictions`.'

def Hypot(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    'The length of (x, y), without forming squares.'

def HypotSlope(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    'x / Hypot(x, y), or its limit at infinity, or 0 at the origin.'

def Identity(input: TensorLike, *, name: str | None = None) -> Tensor:
    'The same value as a new tensor.'

def IdentityN(input: Sequence[TensorLike], *, name: str | None = None) -> list[Tensor]:
    'The same values as new tensors.'

def Imag(input: TensorLike, Tout: DTypeLike = ..., *, name: str | None = None) -> Tensor:
    'The imaginary part of `input`.'

def ImageProjectiveTransformGrad(grads: TensorLike, transforms: TensorLike, image_shape: IntsLike, interpolation: str, fill_mode: str = ..., by_x: bool = ..., by_y: bool = ..., *, name: str | None = None) -> Tensor:
    'Adds `grads` to the pixels that a transform, or its slope, reads: the adjoint of either.'

def ImageProjectiveTransformSlope(images: TensorLike, transforms: TensorLike, fill_value: TensorLike, output_shape: IntsLike, interpolation: str, fill_mode: str = ..., by_x: bool = ..., by_y: bool = ..., *, name: str | None = None) -> Tensor:
    'The derivative of each pixel of ImageProjectiveTransformV3 by the coordinates that it reads.'

def ImageProjectiveTransformV2(images: TensorLike, transforms: TensorLike, output_shape: IntsLike, interpolation: str, fill_mode: str = ..., *, name: str | None = None) -> Tensor:
    'ImageProjectiveTransformV3 with a fill value of 0.'

def ImageProjectiveTransformV3(images: TensorLike, transforms: TensorLike, fill_value: TensorLike, output_shape: IntsLike, interpolation: str, fill_mode: str = ..., *, name: str | None = None) -> Tensor:
    'NHWC `images`, read where `transforms` sends each pixel of the output.'

def Invert(x: TensorLike, *, name: str | None = None) -> Tensor:
    '`x` with each bit flipped.'

def IsFinite(x: TensorLike, *, name: str | None = None) -> Tensor:
    'Whether `x` is neither NaN nor infinite.'

def IsInf(x: TensorLike, *, name: str | None = None) -> Tensor:
    'Whether `x` is infinite.'

def IsNan(x: TensorLike, *, name: str | None = None) -> Tensor:
    'Whether `x` is NaN.'

def KeyedDropout(x: TensorLike, key: TensorLike, rate: FloatLike, *, name: str | None = None) -> Tensor:
    '0 where the uniform float32 draw of `key` is below `rate`, else x / (1 - rate).'

def KeyedDropoutAttention(query: TensorLike, key: TensorLike, value: TensorLike, mask: TensorLike, dropout_key: TensorLike, scale: FloatLike, causal: bool = ..., positions_first: bool = ..., causal_alignment: str = ..., rate: FloatLike = ..., *, name: str | None = None) -> Tensor:
    'ScaledDotProductAttention with KeyedDropout of its [..., queries, keys] weights.'

class _KeyedDropoutAttentionGradOutputs(NamedTuple):
    dquery: Tensor
    dkey: Tensor
    dvalue: Tensor

def KeyedDropoutAttentionGrad(query: TensorLike, key: TensorLike, value: TensorLike, mask: TensorLike, dy: TensorLike, dropout_key: TensorLike, scale: FloatLike, causal: bool = ..., positions_first: bool = ..., causal_alignment: str = ..., rate: FloatLike = ..., *, name: str | None = None) -> _KeyedDropoutAttentionGradOutputs:
    'The gradients of KeyedDropoutAttention.'

def KeyedRandomNormal(key: TensorLike, shape: IntsLike, dtype: DTypeLike = ..., *, name: str | None = None) -> Tensor:
    'Standard normal numbers that depend only on `key`.'

def KeyedRandomUniform(key: TensorLike, shape: IntsLike, dtype: DTypeLike = ..., *, name: str | None = None) -> Tensor:
    'Uniform numbers in [0, 1) that depend only on `key`.'

def LayerNorm(x: TensorLike, scale: TensorLike, offset: TensorLike, epsilon: FloatLike = ..., *, name: str | None = None) -> Tensor:
    '`x` standardised over the last axes, which `scale` has, times it, plus `offset`.'

class _LayerNormGradOutputs(NamedTuple):
    dx: Tensor
    dscale: Tensor
    doffset: Tensor

def LayerNormGrad(x: TensorLike, scale: TensorLike, dy: TensorLike, epsilon: FloatLike = ..., *, name: str | None = None) -> _LayerNormGradOutputs:
    'The gradients of LayerNorm.'

def LeakyRelu(features: TensorLike, alpha: TensorLike = ..., *, name: str | None = None) -> Tensor:
    '`features` where positive, else alpha * features.'

def LeakyReluGrad(gradients: TensorLike, features: TensorLike, alpha: TensorLike = ..., *, name: str | None = None) -> Tensor:
    'The gradient of LeakyRelu, from its input.'

def LeftShift(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    '`x` moved left by `y` bits. A `y` that is negative or too great moves all out.'

def Less(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    'Whether x < y.'

def LessEqual(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    'Whether x <= y.'

def Lgamma(x: TensorLike, *, name: str | None = None) -> Tensor:
    'log |gamma(x)|.'

def LinSpace(start: TensorLike, stop: TensorLike, num: IntLike, axis: IntLike = ..., *, name: str | None = None) -> Tensor:
    '`num` evenly spaced values along a new axis, from exactly `start` to `stop`.'

def LinearRecurrence(coefficients: TensorLike, terms: TensorLike, axis: IntLike = ..., reverse: bool = ..., *, name: str | None = None) -> Tensor:
    'y[0] = 0 and y[i + 1] = coefficients[i] * y[i] + terms[i] along `axis`.'

def Log(x: TensorLike, *, name: str | None = None) -> Tensor:
    'The natural logarithm of `x`.'

def Log1p(x: TensorLike, *, name: str | None = None) -> Tensor:
    'log(1 + x), accurate for small `x`.'

class _LogMatrixDeterminantOutputs(NamedTuple):
    sign: Tensor
    log_abs_determinant: Tensor

def LogMatrixDeterminant(input: TensorLike, *, name: str | None = None) -> _LogMatrixDeterminantOutputs:
    "The sign of each square matrix's determinant, and the logarithm of its modulus."

def LogSoftmax(logits: TensorLike, *, name: str | None = None) -> Tensor:
    'The logarithm of Softmax.'

def LogSumExp(input: TensorLike, axis: IntsLike, keep_dims: bool = ..., *, name: str | None = None) -> Tensor:
    'The logarithm of the sum of exponentials along `axis`.'

def LogicalAnd(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    'Whether `x` and `y` are both true.'

def LogicalNot(x: TensorLike, *, name: str | None = None) -> Tensor:
    'Whether `x` is false.'

def LogicalOr(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    'Whether `x` or `y` is true.'

class _LstmOutputs(NamedTuple):
    y: Tensor
    h: Tensor
    c: Tensor
    gates: Tensor
    previous_h: Tensor
    previous_c: Tensor

def Lstm(x: TensorLike, weight_ih: TensorLike, weight_hh: TensorLike, bias_ih: TensorLike = ..., bias_hh: TensorLike = ..., lengths: TensorLike = ..., h0: TensorLike = ..., c0: TensorLike = ..., reverse: bool = ..., time_first: bool = ..., *, name: str | None = None) -> _LstmOutputs:
    "One layer and direction of PyTorch's LSTM. The outputs after `c` serve its gradient."

class _LstmGradOutputs(NamedTuple):
    total_dgates: Tensor
    dh0: Tensor
    dc0: Tensor

def LstmGrad(gates: TensorLike, previous_c: TensorLike, weight_hh: TensorLike, lengths: TensorLike = ..., dy: TensorLike = ..., dh: TensorLike = ..., dc: TensorLike = ..., dgates: TensorLike = ..., dprevious_h: TensorLike = ..., dprevious_c: TensorLike = ..., reverse: bool = ..., time_first: bool = ..., *, name: str | None = None) -> _LstmGradOutputs:
    'The whole gradients of the gates and the first states of Lstm.'

def MatMul(a: TensorLike, b: TensorLike, transpose_a: bool = ..., transpose_b: bool = ..., *, name: str | None = None) -> Tensor:
    'The product of two matrices, either of which may be transposed first.'

def MatrixBandPart(input: TensorLike, num_lower: IntLike, num_upper: IntLike, *, name: str | None = None) -> Tensor:
    'Zeroes each matrix outside a band; a negative count keeps the whole triangle.'

def MatrixCofactors(inputs: Sequence[TensorLike], *, name: str | None = None) -> Tensor:
    'The cofactors of the first input, differentiated along each of the others.'

def MatrixDeterminant(input: TensorLike, *, name: str | None = None) -> Tensor:
    'The determinant of each square matrix.'

def MatrixDiag(diagonal: TensorLike, *, name: str | None = None) -> Tensor:
    'Square matrices with the last axis of `diagonal` on their main diagonal.'

def MatrixDiagPart(input: TensorLike, *, name: str | None = None) -> Tensor:
    'The main diagonal of each matrix.'

def MatrixInverse(input: TensorLike, adjoint: bool = ..., *, name: str | None = None) -> Tensor:
    'The inverse of each square matrix, or of its adjoint; none may be singular.'

def MatrixSolve(matrix: TensorLike, rhs: TensorLike, adjoint: bool = ..., *, name: str | None = None) -> Tensor:
    'The x for which `matrix`, or its adjoint, times x is `rhs`; batches broadcast.'

def MatrixTriangularSolve(matrix: TensorLike, rhs: TensorLike, lower: bool = ..., adjoint: bool = ..., *, name: str | None = None) -> Tensor:
    'As MatrixSolve, with the lower or the upper triangle of `matrix`.'

def Max(input: TensorLike, axis: IntsLike, keep_dims: bool = ..., *, name: str | None = None) -> Tensor:
    'The maximum along `axis`.'

def MaxPool(input: TensorLike, ksize: IntsLike, strides: IntsLike, padding: str, explicit_paddings: IntsLike = ..., data_format: str = ..., dilations: IntsLike = ..., ceil_mode: bool = ..., *, name: str | None = None) -> Tensor:
    'The greatest element of each window.'

def MaxPoolGrad(orig_input: TensorLike, orig_output: TensorLike, grad: TensorLike, ksize: IntsLike, strides: IntsLike, padding: str, explicit_paddings: IntsLike = ..., data_format: str = ..., dilations: IntsLike = ..., ceil_mode: bool = ..., *, name: str | None = None) -> Tensor:
    'Adds each element of `grad` where its window of `orig_input` is greatest.'

def MaxPoolGradGrad(orig_input: TensorLike, orig_output: TensorLike, grad: TensorLike, ksize: IntsLike, strides: IntsLike, padding: str, explicit_paddings: IntsLike = ..., data_format: str = ..., dilations: IntsLike = ..., ceil_mode: bool = ..., *, name: str | None = None) -> Tensor:
    'The element of `grad` where each window of `orig_input` is greatest.'

def Maximum(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    'The greater of `x` and `y`, or NaN if either is.'

def Mean(input: TensorLike, axis: IntsLike, keep_dims: bool = ..., *, name: str | None = None) -> Tensor:
    'The mean along `axis`.'

def Min(input: TensorLike, axis: IntsLike, keep_dims: bool = ..., *, name: str | None = None) -> Tensor:
    'The minimum along `axis`.'

def Minimum(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    'The lesser of `x` and `y`, or NaN if either is.'

def MirrorPad(input: TensorLike, paddings: IntsLike, mode: str, *, name: str | None = None) -> Tensor:
    '`input` in a border of mirror images: SYMMETRIC repeats the edge, REFLECT not.'

def MirrorPadGrad(input: TensorLike, paddings: IntsLike, mode: str, *, name: str | None = None) -> Tensor:
    'The adjoint of MirrorPad: the border of `input`, folded back and added.'

def MomentumUpdate(learning_rate: TensorLike, variables: Sequence[Variable], gradients: Sequence[TensorLike], velocities: Sequence[Variable], momentum: FloatLike = ..., nesterov: bool = ..., weight_decay: FloatLike = ..., *, name: str | None = None) -> None:
    'One step of gradient descent with momentum for each variable and its velocity.'

def Mul(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    'x * y.'

def MulNoNan(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    'x * y, or 0 where `y` is 0, even if `x` is infinite or NaN.'

def Neg(x: TensorLike, *, name: str | None = None) -> Tensor:
    'The negative of `x`.'

def NextRandomKey(state: Variable, *, name: str | None = None) -> Tensor:
    'A key made from the seed and the counter in `state`; the counter then goes up.'

def NotEqual(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    'Whether x != y.'

def OneHot(indices: TensorLike, on_value: TensorLike, off_value: TensorLike, depth: IntLike, axis: IntLike = ..., *, name: str | None = None) -> Tensor:
    '`on_value` at each index along a new axis of size `depth`, else `off_value`.'

def OnesLike(x: TensorLike, *, name: str | None = None) -> Tensor:
    'Ones with the type of `x`.'

def Pack(values: Sequence[TensorLike], axis: IntLike = ..., *, name: str | None = None) -> Tensor:
    '`values`, which have one shape, stacked along the new axis `axis`.'

def Pad(input: TensorLike, paddings: IntsLike, *, name: str | None = None) -> Tensor:
    '`input` in a border of zeros; `paddings` has a before and an after per axis.'

def PadV2(input: TensorLike, constant_values: TensorLike, paddings: IntsLike, *, name: str | None = None) -> Tensor:
    'Like Pad, with a border of the scalar `constant_values`.'

def Polygamma(a: TensorLike, x: TensorLike, *, name: str | None = None) -> Tensor:
    'Derivative number `a` of Digamma, or NaN unless `a` is 0, 1, 2 and so on.'

def Pow(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    "`x` to the power `y`, as C's pow and cpow. An integer `y` must not be negative."

def PrefixAttention(query: TensorLike, key: TensorLike, value: TensorLike, mask: TensorLike, length: TensorLike, scale: FloatLike, causal: bool = ..., positions_first: bool = ..., causal_alignment: str = ..., *, name: str | None = None) -> Tensor:
    'ScaledDotProductAttention to the first `length` keys, where `mask` may end too.'

def Prod(input: TensorLike, axis: IntsLike, keep_dims: bool = ..., *, name: str | None = None) -> Tensor:
    'The product along `axis`.'

def PutAlongAxis(tensor: TensorLike, indices: TensorLike, values: TensorLike, axis: IntLike = ..., *, name: str | None = None) -> Tensor:
    '`tensor` with `values` written to the places that TakeAlongAxis would read.'

def Range(start: TensorLike, limit: TensorLike, delta: TensorLike = ..., *, name: str | None = None) -> Tensor:
    'The vector `start`, `start + delta`, and so on, short of `limit`.'

def ReadVariableOp(resource: Variable, *, name: str | None = None) -> Tensor:
    "A snapshot of a variable's value, which later updates do not change."

def Real(input: TensorLike, Tout: DTypeLike = ..., *, name: str | None = None) -> Tensor:
    'The real part of `input`.'

def RealDiv(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    'x / y.'

def Reciprocal(x: TensorLike, *, name: str | None = None) -> Tensor:
    '1 / x.'

def RefuseStepIf(condition: TensorLike, reason: str, *, name: str | None = None) -> None:
    "Fails an optimizer's step if any element is true, without a wait for a GPU."

def Relu(features: TensorLike, *, name: str | None = None) -> Tensor:
    '`features` where positive or NaN, else 0.'

def Relu6(features: TensorLike, *, name: str | None = None) -> Tensor:
    'Relu of `features`, but at most 6.'

def Relu6Grad(gradients: TensorLike, features: TensorLike, *, name: str | None = None) -> Tensor:
    'The gradient of Relu6, from its input or its output.'

def ReluGrad(gradients: TensorLike, features: TensorLike, *, name: str | None = None) -> Tensor:
    'The gradient of Relu, from its input or its output.'

def Repeat(input: TensorLike, repeats: TensorLike, axis: IntLike = ..., *, name: str | None = None) -> Tensor:
    '`input` with each of its slices along `axis` repeated in place.'

def Reshape(tensor: TensorLike, shape: IntsLike, *, name: str | None = None) -> Tensor:
    'The same elements in another shape, of which one size may be -1.'

def ResizeBilinear(images: TensorLike, size: IntsLike, align_corners: bool = ..., half_pixel_centers: bool = ..., *, name: str | None = None) -> Tensor:
    'NHWC `images` stretched to `size` by bilinear interpolation.'

def ResizeBilinearGrad(grads: TensorLike, original_image: TensorLike, align_corners: bool = ..., half_pixel_centers: bool = ..., *, name: str | None = None) -> Tensor:
    'The adjoint of ResizeBilinear. Of `original_image`, only height and width count.'

def ResizeImages(images: TensorLike, size: IntsLike, method: str = ..., alignment: str = ..., antialias: bool = ..., depth_scale: FloatLike = ..., height_scale: FloatLike = ..., width_scale: FloatLike = ..., *, name: str | None = None) -> Tensor:
    'Signals, images or volumes stretched to `size`, by any method.'

def ResizeImagesGrad(grads: TensorLike, size: IntsLike, method: str = ..., alignment: str = ..., antialias: bool = ..., depth_scale: FloatLike = ..., height_scale: FloatLike = ..., width_scale: FloatLike = ..., *, name: str | None = None) -> Tensor:
    'The adjoint of ResizeImages for images of `size`.'

def ResizeNearestNeighbor(images: TensorLike, size: IntsLike, align_corners: bool = ..., half_pixel_centers: bool = ..., *, name: str | None = None) -> Tensor:
    'NHWC `images` stretched to `size` by repeating or dropping pixels.'

def ResizeNearestNeighborGrad(grads: TensorLike, size: IntsLike, align_corners: bool = ..., half_pixel_centers: bool = ..., *, name: str | None = None) -> Tensor:
    'The adjoint of ResizeNearestNeighbor for images of `size`.'

def ReverseV2(tensor: TensorLike, axis: IntsLike, *, name: str | None = None) -> Tensor:
    '`tensor` back to front along each axis in `axis`.'

def RightShift(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    '`x` moved right by `y` bits, keeping its sign. A `y` that is negative or too great moves all out.'

def RmsNorm(x: TensorLike, scale: TensorLike, epsilon: FloatLike = ..., *, name: str | None = None) -> Tensor:
    '`x` over its root mean square along the last axes, which `scale` has, times it.'

class _RmsNormGradOutputs(NamedTuple):
    dx: Tensor
    dscale: Tensor

def RmsNormGrad(x: TensorLike, scale: TensorLike, dy: TensorLike, epsilon: FloatLike = ..., *, name: str | None = None) -> _RmsNormGradOutputs:
    'The gradients of RmsNorm.'

def Roll(input: TensorLike, shift: IntsLike, axis: IntsLike, *, name: str | None = None) -> Tensor:
    '`input` moved by `shift` along `axis`; what leaves one end enters at the other.'

def RotaryEmbedding(x: TensorLike, positions: TensorLike, factors: TensorLike = ..., base: FloatLike = ..., width: IntLike = ..., interleaved: bool = ..., positions_first: bool = ..., *, name: str | None = None) -> Tensor:
    'Turns pair i of the features by position * factors[i] * base^(-2i / width).'

def Round(x: TensorLike, *, name: str | None = None) -> Tensor:
    'The nearest whole number, or the even one of two.'

def Rsqrt(x: TensorLike, *, name: str | None = None) -> Tensor:
    '1 / sqrt(x).'

def RsqrtGrad(y: TensorLike, dy: TensorLike, *, name: str | None = None) -> Tensor:
    'The gradient of Rsqrt, from its output `y`.'

@_overload
def ScaledDotProductAttention(query: TensorLike, key: TensorLike, value: TensorLike, mask: TensorLike, scale: FloatLike, causal: bool = ..., positions_first: bool = ..., causal_alignment: str = ..., *, name: str | None = None) -> Tensor:
    'Softmax(scale * query key^T + mask) value. A bool `mask` hides keys where false.'

@_overload
def ScaledDotProductAttention(query: TensorLike, key: TensorLike, value: TensorLike, mask: TensorLike = ..., *, scale: FloatLike, causal: bool = ..., positions_first: bool = ..., causal_alignment: str = ..., name: str | None = None) -> Tensor:
    'Softmax(scale * query key^T + mask) value. A bool `mask` hides keys where false.'

class _ScaledDotProductAttentionGradOutputs(NamedTuple):
    dquery: Tensor
    dkey: Tensor
    dvalue: Tensor

def ScaledDotProductAttentionGrad(query: TensorLike, key: TensorLike, value: TensorLike, mask: TensorLike, dy: TensorLike, scale: FloatLike, causal: bool = ..., positions_first: bool = ..., causal_alignment: str = ..., *, name: str | None = None) -> _ScaledDotProductAttentionGradOutputs:
    'The gradients of ScaledDotProductAttention.'

def ScaledPow(scale: TensorLike, x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    "scale * Pow(x, y), or 0 where `scale` is 0: Pow's derivatives."

def ScatterNd(indices: TensorLike, updates: TensorLike, shape: IntsLike, *, name: str | None = None) -> Tensor:
    'Zeros of `shape` with `updates` added at the places that GatherNd would read.'

def SegmentMax(data: TensorLike, segment_ids: TensorLike, *, name: str | None = None) -> Tensor:
    'The maximum of the rows of each sorted id, or 0.'

def SegmentMean(data: TensorLike, segment_ids: TensorLike, *, name: str | None = None) -> Tensor:
    'The mean of the rows of each sorted id, or 0.'

def SegmentMin(data: TensorLike, segment_ids: TensorLike, *, name: str | None = None) -> Tensor:
    'The minimum of the rows of each sorted id, or 0.'

def SegmentPrefixProd(data: TensorLike, segment_ids: TensorLike, num_segments: IntLike, reverse: bool = ..., *, name: str | None = None) -> Tensor:
    'The product of the earlier rows with the same id, or zeros for a negative id.'

def SegmentProd(data: TensorLike, segment_ids: TensorLike, *, name: str | None = None) -> Tensor:
    'The product of the rows of each sorted id.'

def SegmentRecurrence(coefficients: TensorLike, terms: TensorLike, segment_ids: TensorLike, num_segments: IntLike, reverse: bool = ..., *, name: str | None = None) -> Tensor:
    'LinearRecurrence along the rows of each id, or zeros for a negative id.'

def SegmentSpread(values: TensorLike, segment_ids: TensorLike, *, name: str | None = None) -> Tensor:
    'The row of `values` for each id, or zeros for a negative id.'

def SegmentSum(data: TensorLike, segment_ids: TensorLike, *, name: str | None = None) -> Tensor:
    'The sum of the rows of each sorted id.'

def SelectV2(condition: TensorLike, t: TensorLike, e: TensorLike, *, name: str | None = None) -> Tensor:
    '`t` where `condition` is true, and `e` elsewhere.'

def Selu(features: TensorLike, *, name: str | None = None) -> Tensor:
    'Elu, times 1.0507 where positive and 1.7581 where negative.'

def SeluBackward(gradients: TensorLike, features: TensorLike, *, name: str | None = None) -> Tensor:
    'The gradient of Selu, from its input.'

def SgdUpdate(learning_rate: TensorLike, variables: Sequence[Variable], gradients: Sequence[TensorLike], weight_decay: FloatLike = ..., *, name: str | None = None) -> None:
    'Subtracts `learning_rate * (gradient + weight_decay * w)` from each variable w.'

def Sigmoid(x: TensorLike, *, name: str | None = None) -> Tensor:
    '1 / (1 + exp(-x)).'

def SigmoidBackward(gradients: TensorLike, features: TensorLike, *, name: str | None = None) -> Tensor:
    'The gradient of Sigmoid, from its input.'

def SigmoidCrossEntropy(logits: TensorLike, labels: TensorLike, pos_weight: TensorLike = ..., *, name: str | None = None) -> Tensor:
    '-pos_weight * labels * log(p) - (1 - labels) * log(1 - p), for p = Sigmoid(logits).'

def SigmoidCrossEntropySlope(logits: TensorLike, labels: TensorLike, pos_weight: TensorLike = ..., *, name: str | None = None) -> Tensor:
    'The derivative of SigmoidCrossEntropy by `logits`.'

def SigmoidGrad(y: TensorLike, dy: TensorLike, *, name: str | None = None) -> Tensor:
    'dy * y * (1 - y).'

def Sign(x: TensorLike, *, name: str | None = None) -> Tensor:
    '1 or -1 by the sign of `x`; 0 and NaN stay as they are.'

def Silu(features: TensorLike, *, name: str | None = None) -> Tensor:
    'features * Sigmoid(features), also called swish.'

def SiluGrad(gradients: TensorLike, features: TensorLike, *, name: str | None = None) -> Tensor:
    'The gradient of Silu, from its input.'

def Sin(x: TensorLike, *, name: str | None = None) -> Tensor:
    'The sine of `x`.'

def Sinh(x: TensorLike, *, name: str | None = None) -> Tensor:
    'The hyperbolic sine of `x`.'

def Slice(input: TensorLike, begin: IntsLike, size: IntsLike, *, name: str | None = None) -> Tensor:
    '`size` elements from `begin` on along each axis; -1 takes all that are left.'

def Softmax(logits: TensorLike, *, name: str | None = None) -> Tensor:
    'exp(logits), scaled to sum to 1 along the last axis.'

def SoftmaxCrossEntropy(features: TensorLike, labels: TensorLike, *, name: str | None = None) -> _SoftmaxCrossEntropyWithLogitsOutputs:
    'Per example, the sum of -labels * LogSoftmax(features), and its gradient.'

class _SoftmaxCrossEntropyWithLogitsOutputs(NamedTuple):
    loss: Tensor
    backprop: Tensor

def SoftmaxCrossEntropyWithLogits(features: TensorLike, labels: TensorLike, *, name: str | None = None) -> _SoftmaxCrossEntropyWithLogitsOutputs:
    'Per example, the sum of -labels * LogSoftmax(features), and its gradient.'

def Softplus(features: TensorLike, *, name: str | None = None) -> Tensor:
    'log(1 + exp(features)).'

def Softsign(features: TensorLike, *, name: str | None = None) -> Tensor:
    'features / (1 + |features|).'

def SparseSoftmaxCrossEntropy(features: TensorLike, labels: TensorLike, *, name: str | None = None) -> _SparseSoftmaxCrossEntropyWithLogitsOutputs:
    'Per example, -LogSoftmax(features) at the class in `labels`, and its gradient.'

class _SparseSoftmaxCrossEntropyWithLogitsOutputs(NamedTuple):
    loss: Tensor
    backprop: Tensor

def SparseSoftmaxCrossEntropyWithLogits(features: TensorLike, labels: TensorLike, *, name: str | None = None) -> _SparseSoftmaxCrossEntropyWithLogitsOutputs:
    'Per example, -LogSoftmax(features) at the class in `labels`, and its gradient.'

def Split(value: TensorLike, axis: IntLike, num_split: IntLike, *, name: str | None = None) -> list[Tensor]:
    '`value` cut along `axis` into `num_split` equal parts.'

def SplitV(value: TensorLike, axis: IntLike, num_split: IntLike, size_splits: IntsLike, *, name: str | None = None) -> list[Tensor]:
    '`value` cut along `axis` into parts of `size_splits`, of which one may be -1.'

def Sqrt(x: TensorLike, *, name: str | None = None) -> Tensor:
    'The square root of `x`.'

def Square(x: TensorLike, *, name: str | None = None) -> Tensor:
    '`x` times itself.'

def SquaredDifference(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    'The square of x - y.'

def Squeeze(input: TensorLike, axis: IntsLike = ..., *, name: str | None = None) -> Tensor:
    '`input` without the axes in `axis`, or without all of size 1 if that is empty.'

def StopGradient(input: TensorLike, *, name: str | None = None) -> Tensor:
    'The same value as a constant, through which no gradient flows.'

def StridedSlice(input: TensorLike, begin: IntsLike, end: IntsLike, strides: IntsLike, begin_mask: IntLike = ..., end_mask: IntLike = ..., ellipsis_mask: IntLike = ..., new_axis_mask: IntLike = ..., shrink_axis_mask: IntLike = ..., *, name: str | None = None) -> Tensor:
    "NumPy's basic indexing: `begin:end:strides`, or what an entry's mask bits say."

def Sub(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    'x - y.'

def Sum(input: TensorLike, axis: IntsLike, keep_dims: bool = ..., *, name: str | None = None) -> Tensor:
    'The sum along `axis`.'

def SwapVariables(variables: Sequence[Variable], partners: Sequence[Variable], *, name: str | None = None) -> None:
    'Has each variable trade values with its partner: all of them, or none.'

def TakeAlongAxis(tensor: TensorLike, indices: TensorLike, axis: IntLike = ..., *, name: str | None = None) -> Tensor:
    "From each line of `tensor` along `axis`, the elements at that line's `indices`."

def Tan(x: TensorLike, *, name: str | None = None) -> Tensor:
    'The tangent of `x`.'

def Tanh(x: TensorLike, *, name: str | None = None) -> Tensor:
    'The hyperbolic tangent of `x`.'

def TanhGrad(y: TensorLike, dy: TensorLike, *, name: str | None = None) -> Tensor:
    'dy * (1 - y^2).'

def TanhGradGrad(y: TensorLike, dy: TensorLike, gradients: TensorLike, *, name: str | None = None) -> Tensor:
    '-2 * y * dy * gradients: the gradient of TanhGrad for `y`.'

def TanhGradV2(y: TensorLike, dy: TensorLike, x: TensorLike, *, name: str | None = None) -> Tensor:
    'The gradient of Tanh, from its output `y` and its input `x`.'

def TensorScatterAdd(tensor: TensorLike, indices: TensorLike, updates: TensorLike, *, name: str | None = None) -> Tensor:
    '`tensor` with `updates` added at the places that GatherNd would read.'

def TensorScatterUpdate(tensor: TensorLike, indices: TensorLike, updates: TensorLike, *, name: str | None = None) -> Tensor:
    '`tensor` with `updates` written to the places that GatherNd would read.'

def TensorStridedSliceAdd(input: TensorLike, value: TensorLike, begin: IntsLike, end: IntsLike, strides: IntsLike, begin_mask: IntLike = ..., end_mask: IntLike = ..., ellipsis_mask: IntLike = ..., new_axis_mask: IntLike = ..., shrink_axis_mask: IntLike = ..., *, name: str | None = None) -> Tensor:
    '`input` with `value` added at the places that StridedSlice would read.'

def Tile(input: TensorLike, multiples: IntsLike, *, name: str | None = None) -> Tensor:
    '`input` repeated `multiples` times along each axis.'

class _TopKV2Outputs(NamedTuple):
    values: Tensor
    indices: Tensor

def TopKV2(input: TensorLike, k: IntLike, sorted: bool = ..., index_type: DTypeLike = ..., *, name: str | None = None) -> _TopKV2Outputs:
    'The `k` greatest along the last axis, NaN first; sorted even if not `sorted`.'

def Transpose(x: TensorLike, perm: IntsLike, *, name: str | None = None) -> Tensor:
    '`x` with its axes in the order `perm`.'

def Unpack(value: TensorLike, axis: IntLike = ..., *, num: IntLike, name: str | None = None) -> list[Tensor]:
    'The `num` slices of `value` along `axis`, without that axis.'

def UnsortedSegmentMax(data: TensorLike, segment_ids: TensorLike, num_segments: IntLike, *, name: str | None = None) -> Tensor:
    'The maximum of the rows of each id, or the lowest finite value.'

def UnsortedSegmentMin(data: TensorLike, segment_ids: TensorLike, num_segments: IntLike, *, name: str | None = None) -> Tensor:
    'The minimum of the rows of each id, or the highest finite value.'

def UnsortedSegmentProd(data: TensorLike, segment_ids: TensorLike, num_segments: IntLike, *, name: str | None = None) -> Tensor:
    'The product of the rows of each id.'

def UnsortedSegmentSum(data: TensorLike, segment_ids: TensorLike, num_segments: IntLike, *, name: str | None = None) -> Tensor:
    'The sum of the rows of each id.'

def Where(condition: TensorLike, *, name: str | None = None) -> Tensor:
    'A row of int64 coordinates for each true element, in row-major order.'

def WriteToCache(cache: Variable, rows: TensorLike, start: TensorLike, *, name: str | None = None) -> None:
    "Replaces the rows of a variable's matrices from `start` on, in place."

def Xdivy(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    'x / y, or 0 where `x` is 0 and `y` is not NaN.'

def Xlog1py(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    'x * log(1 + y), or 0 where `x` is 0 and `y` is not NaN.'

def Xlogy(x: TensorLike, y: TensorLike, *, name: str | None = None) -> Tensor:
    'x * log(y), or 0 where `x` is 0 and `y` is not NaN.'

def ZerosLike(x: TensorLike, *, name: str | None = None) -> Tensor:
    'Zeros with the type of `x`.'
