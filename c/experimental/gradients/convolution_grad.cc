#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/nn_grad.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/convolution_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/convolution_attributes.h"

namespace backtape {
namespace {

using internal::Convolution;
using internal::ConvolutionPart;

// The sum of the output times its gradient is linear in the input, the filter and that gradient.
// Each op is its derivative by one of the three, so these rules only move `g` into the op's place.

GradientFunction* OutputGradient(const ForwardOperation& op, bool depthwise) {
  const Convolution conv = {{op.attrs, ConvolutionPart::kOutput}, depthwise};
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
  const Convolution conv = {{op.attrs, ConvolutionPart::kInput}, depthwise};
  return MakeGradient(
      op,
      [conv, shape = op.inputs[0]->shape(), output = SavedInput(op, 1)](const Tensor& g) {
        return conv.Filter(shape, g, output);
      },
      [conv, filter = SavedInput(op, 0)](const Tensor& g) { return conv.Output(g, filter); });
}

GradientFunction* FilterGradient(const ForwardOperation& op, bool depthwise) {
  const Convolution conv = {{op.attrs, ConvolutionPart::kFilter}, depthwise};
  return MakeGradient(
      op,
      [conv, shape = op.inputs[0]->shape(), output = SavedInput(op, 1)](const Tensor& g) {
        return conv.Input(shape, g, output);
      },
      [conv, input = SavedInput(op, 0)](const Tensor& g) { return conv.Output(input, g); });
}

GradientFunction* BackpropFilterRegisterer(const ForwardOperation& op) {
  return FilterGradient(op, /*depthwise=*/false);
}

GradientFunction* DepthwiseBackpropInputRegisterer(const ForwardOperation& op) {
  return InputGradient(op, /*depthwise=*/true);
}

GradientFunction* DepthwiseBackpropFilterRegisterer(const ForwardOperation& op) {
  return FilterGradient(op, /*depthwise=*/true);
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

// The attributes give the rank, so the registerers for images serve every rank.
absl::Status internal::RegisterConvolutionGradients(GradientRegistry* registry) {
  return RegisterRows(
      registry, {
                    {"Conv1D", Conv2DRegisterer},
                    {"Conv1DBackpropFilter", BackpropFilterRegisterer},
                    {"Conv1DBackpropInput", Conv2DBackpropInputRegisterer},
                    {"Conv2D", Conv2DRegisterer},
                    {"Conv2DBackpropFilter", BackpropFilterRegisterer},
                    {"Conv2DBackpropInput", Conv2DBackpropInputRegisterer},
                    {"Conv3D", Conv2DRegisterer},
                    {"Conv3DBackpropFilter", BackpropFilterRegisterer},
                    {"Conv3DBackpropInput", Conv2DBackpropInputRegisterer},
                    {"DepthwiseConv2dNative", DepthwiseConv2dNativeRegisterer},
                    {"DepthwiseConv2dNativeBackpropFilter", DepthwiseBackpropFilterRegisterer},
                    {"DepthwiseConv2dNativeBackpropInput", DepthwiseBackpropInputRegisterer},
                });
}

}  // namespace backtape
