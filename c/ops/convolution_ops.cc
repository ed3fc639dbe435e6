#include "c/ops/convolution_ops.h"

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/convolution_attributes.h"
#include "c/ops/plans/convolution_plan.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/plans/window_placement.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

using Part = ConvolutionPart;

absl::Status ConvolutionShape(const ShapeCall& call, Part part, bool depthwise) {
  BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, 1));
  BACKTAPE_RETURN_IF_ERROR(ConvolutionAttributes::Check(call.attributes()));
  BACKTAPE_ASSIGN_OR_RETURN(const ConvolutionPlan plan, PlanConvolution(call, part, depthwise));
  const Shape output = OutputShape(plan.window, plan.groups * plan.group_outputs);
  if (part != Part::kOutput) BACKTAPE_RETURN_IF_ERROR(RequireOutputShape(call, 1, output));
  call.SetOutput(
      0, call.input(0).dtype(),
      part == Part::kOutput ? output : ConvolutionAttributes::ResultShapeOf(call.attributes()));
  return absl::OkStatus();
}

const OpDef& DefineConvolution(Part part, bool depthwise) {
  const std::string name = depthwise ? "DepthwiseConv2dNative" : "Conv2D";
  const InputDef input = {.name = "input",
                          .dtypes = kFloatTypes,
                          .summary = "Images, as [batch, height, width, channels]."};
  const InputDef filter = {
      .name = "filter",
      .dtypes = kFloatTypes,
      .summary = depthwise ? "The taps, as [height, width, channels, multiplier]."
                           : "The taps, as [height, width, input channels, output channels]."};
  OpSchema schema = {.outputs = {"output"}, .shape_rule = [=](const ShapeCall& call) {
                       return ConvolutionShape(call, part, depthwise);
                     }};
  if (part == Part::kOutput) {
    schema.name = name;
    schema.summary = depthwise ? "Convolves each channel of NHWC images with filters of its own."
                               : "Convolves NHWC images with `filter`, in groups if it has fewer "
                                 "input channels.";
    schema.inputs = {input, filter};
    schema.attributes = ConvolutionAttributes::Schema();
  } else {
    const bool gives_input = part == Part::kInput;
    schema.name = name + (gives_input ? "BackpropInput" : "BackpropFilter");
    schema.summary = absl::StrCat("The gradient of ", name, " by its ",
                                  gives_input ? "input, which is its transpose." : "filter.");
    schema.inputs = {gives_input ? filter : input,
                     {.name = "out_backprop",
                      .dtypes = kFloatTypes,
                      .summary = "The gradient of the forward op's output."}};
    schema.attributes = ConvolutionAttributes::BackwardSchema(gives_input);
  }
  schema.linearity = LinearInEach({schema.inputs[0].name, schema.inputs[1].name});
  // The gradient of Conv2D by its input is also the transposed convolution.
  schema.helper = part == Part::kFilter || (part == Part::kInput && depthwise);
  return DefineOp(std::move(schema));
}

template <Part kPart>
const OpDef& ConvolutionOp(bool depthwise) {
  static const OpDef& plain_op = DefineConvolution(kPart, /*depthwise=*/false);
  static const OpDef& depthwise_op = DefineConvolution(kPart, /*depthwise=*/true);
  return depthwise ? depthwise_op : plain_op;
}

Convolution Bind(const ConvOptions& options, bool depthwise = false) {
  return {{{options.strides, options.padding, options.explicit_paddings}, options.dilations},
          depthwise};
}

}  // namespace

OpList ConvolutionOps() {
  OpList ops;
  for (const bool depthwise : {false, true}) {
    ops.push_back(&ConvolutionOp<Part::kOutput>(depthwise));
    ops.push_back(&ConvolutionOp<Part::kInput>(depthwise));
    ops.push_back(&ConvolutionOp<Part::kFilter>(depthwise));
  }
  return ops;
}

Tensor Convolution::Output(Operand input, Operand filter) const {
  return RunOp(ConvolutionOp<Part::kOutput>(depthwise), {std::move(input), std::move(filter)},
               attributes.Encode());
}

Tensor Convolution::Input(const Shape& shape, Operand filter, Operand output) const {
  return RunOp(ConvolutionOp<Part::kInput>(depthwise), {std::move(filter), std::move(output)},
               attributes.EncodeBackward(shape));
}

Tensor Convolution::Filter(const Shape& shape, Operand input, Operand output) const {
  return RunOp(ConvolutionOp<Part::kFilter>(depthwise), {std::move(input), std::move(output)},
               attributes.EncodeBackward(shape));
}

}  // namespace internal

Tensor Conv2D(Operand input, Operand filter, const ConvOptions& options) {
  return internal::CatchOutOfMemory(
      [&] { return internal::Bind(options).Output(std::move(input), std::move(filter)); });
}

Tensor Conv2DTranspose(Operand input, Operand filter, const Shape& output_shape,
                       const ConvOptions& options) {
  return internal::CatchOutOfMemory([&] {
    return internal::Bind(options).Input(output_shape, std::move(filter), std::move(input));
  });
}

Tensor DepthwiseConv2dNative(Operand input, Operand filter, const ConvOptions& options) {
  return internal::CatchOutOfMemory([&] {
    return internal::Bind(options, /*depthwise=*/true).Output(std::move(input), std::move(filter));
  });
}

}  // namespace backtape
