#include "c/experimental/gradients/convolution_grad.h"

#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/window_ops.h"

namespace backtape {
namespace {

using internal::Convolution;
using internal::Pooling;
using internal::WindowAttributesOf;

// The sum of the output times its gradient is linear in the input, the filter and that gradient.
// Each op is its derivative by one of the three, so these rules only move `g` into the op's place.

GradientFunction* OutputGradient(const ForwardOperation& op, bool depthwise) {
  const Convolution conv = {WindowAttributesOf(op.attrs), depthwise};
  return MakeGradient(
      op,
      [conv, shape = op.inputs[0]->shape(), filter = SavedInput(op, 1)](const Tensor& g) {
        return conv.Input(shape, filter, g);
      },
      [conv, shape = op.inputs[1]->shape(), input = SavedInput(op, 0)](const Tensor& g) {
        return conv.Filter(shape, input, g);
      });
}

GradientFunction* InputGradient(const ForwardOperation& op, bool depthwise) {
  const Convolution conv = {WindowAttributesOf(op.attrs), depthwise};
  return MakeGradient(
      op,
      [conv, shape = op.inputs[0]->shape(), output = SavedInput(op, 1)](const Tensor& g) {
        return conv.Filter(shape, g, output);
      },
      [conv, filter = SavedInput(op, 0)](const Tensor& g) { return conv.Output(g, filter); });
}

GradientFunction* FilterGradient(const ForwardOperation& op, bool depthwise) {
  const Convolution conv = {WindowAttributesOf(op.attrs), depthwise};
  return MakeGradient(
      op,
      [conv, shape = op.inputs[0]->shape(), output = SavedInput(op, 1)](const Tensor& g) {
        return conv.Input(shape, g, output);
      },
      [conv, input = SavedInput(op, 0)](const Tensor& g) { return conv.Output(input, g); });
}

GradientFunction* Conv2DBackpropFilterRegisterer(const ForwardOperation& op) {
  return FilterGradient(op, /*depthwise=*/false);
}

GradientFunction* DepthwiseBackpropInputRegisterer(const ForwardOperation& op) {
  return InputGradient(op, /*depthwise=*/true);
}

GradientFunction* DepthwiseBackpropFilterRegisterer(const ForwardOperation& op) {
  return FilterGradient(op, /*depthwise=*/true);
}

Pooling PoolingOf(const ForwardOperation& op) { return {WindowAttributesOf(op.attrs)}; }

GradientFunction* MaxPoolGradRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, kNoGradient, kNoGradient,
                      [pool = PoolingOf(op), x = SavedInput(op, 0), y = SavedInput(op, 1)](
                          const Tensor& g) { return pool.MaxGradGrad(x, y, g); });
}

GradientFunction* MaxPoolGradGradRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, kNoGradient, kNoGradient,
                      [pool = PoolingOf(op), x = SavedInput(op, 0),
                       y = SavedInput(op, 1)](const Tensor& g) { return pool.MaxGrad(x, y, g); });
}

GradientFunction* AvgPoolGradRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [pool = PoolingOf(op)](const Tensor& g) { return pool.Average(g); });
}

}  // namespace

GradientFunction* Conv2DRegisterer(const ForwardOperation& op) {
  return OutputGradient(op, /*depthwise=*/false);
}

GradientFunction* Conv2DBackpropInputRegisterer(const ForwardOperation& op) {
  return InputGradient(op, /*depthwise=*/false);
}

GradientFunction* DepthwiseConv2dNativeRegisterer(const ForwardOperation& op) {
  return OutputGradient(op, /*depthwise=*/true);
}

GradientFunction* MaxPoolRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [pool = PoolingOf(op), x = SavedInput(op, 0),
                           y = SavedOutput(op)](const Tensor& g) { return pool.MaxGrad(x, y, g); });
}

GradientFunction* AvgPoolRegisterer(const ForwardOperation& op) {
  return MakeGradient(op, [pool = PoolingOf(op), shape = op.inputs[0]->shape()](const Tensor& g) {
    return pool.AverageGrad(shape, g);
  });
}

absl::Status internal::RegisterConvolutionGradients(GradientRegistry* registry) {
  return RegisterRows(
      registry, {
                    {"AvgPool", AvgPoolRegisterer, kAllInputs},
                    {"AvgPoolGrad", AvgPoolGradRegisterer, kAllInputs},
                    {"Conv2D", Conv2DRegisterer},
                    {"Conv2DBackpropFilter", Conv2DBackpropFilterRegisterer},
                    {"Conv2DBackpropInput", Conv2DBackpropInputRegisterer},
                    {"DepthwiseConv2dNative", DepthwiseConv2dNativeRegisterer},
                    {"DepthwiseConv2dNativeBackpropFilter", DepthwiseBackpropFilterRegisterer},
                    {"DepthwiseConv2dNativeBackpropInput", DepthwiseBackpropInputRegisterer},
                    {"MaxPool", MaxPoolRegisterer},
                    {"MaxPoolGrad", MaxPoolGradRegisterer, InputBit(2)},
                    {"MaxPoolGradGrad", MaxPoolGradGradRegisterer, InputBit(2)},
                });
}

}  // namespace backtape
