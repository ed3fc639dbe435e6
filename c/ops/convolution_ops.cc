#include "c/ops/convolution_ops.h"

#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "c/core/status_macros.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/standard_ops.h"
#include "c/ops/window_attributes.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

using Part = ConvolutionPart;

absl::Status ConvolutionShape(const ShapeCall& call, Part part, bool depthwise) {
  BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, 1));
  BACKTAPE_ASSIGN_OR_RETURN(const ConvolutionPlan plan, PlanConvolution(call, part, depthwise));
  const Shape output = OutputShape(plan.window, plan.groups * plan.group_outputs);
  if (part != Part::kOutput) BACKTAPE_RETURN_IF_ERROR(RequireOutputShape(call, 1, output));
  call.SetOutput(0, call.input(0).dtype(),
                 part == Part::kOutput ? output : call.attribute(0).AsIntList());
  return absl::OkStatus();
}

const OpDef& DefineConvolution(Part part, bool depthwise) {
  const std::string name = depthwise ? "DepthwiseConv2dNative" : "Conv2D";
  OpSchema schema = {.outputs = {"output"}, .shape_rule = [=](const ShapeCall& call) {
                       return ConvolutionShape(call, part, depthwise);
                     }};
  if (part == Part::kOutput) {
    schema.name = name;
    schema.summary = depthwise ? "Convolves each channel of NHWC images with filters of its own."
                               : "Convolves NHWC images with `filter`, in groups if it has fewer "
                                 "input channels.";
    schema.inputs = {{"input", kFloatTypes}, {"filter", kFloatTypes}};
    schema.attributes = DefineWindowAttributes(nullptr, /*pools=*/false);
  } else {
    const bool gives_input = part == Part::kInput;
    schema.name = name + (gives_input ? "BackpropInput" : "BackpropFilter");
    schema.summary = absl::StrCat("The gradient of ", name, " by its ",
                                  gives_input ? "input, which is its transpose." : "filter.");
    schema.inputs = {{gives_input ? "filter" : "input", kFloatTypes},
                     {"out_backprop", kFloatTypes}};
    schema.attributes =
        DefineWindowAttributes(gives_input ? "input_sizes" : "filter_sizes", /*pools=*/false);
  }
  schema.linearity = LinearInEach({schema.inputs[0].name, schema.inputs[1].name});
  return DefineOp(std::move(schema));
}

template <Part kPart>
const OpDef& ConvolutionOp(bool depthwise) {
  static const OpDef& plain_op = DefineConvolution(kPart, /*depthwise=*/false);
  static const OpDef& depthwise_op = DefineConvolution(kPart, /*depthwise=*/true);
  return depthwise ? depthwise_op : plain_op;
}

Convolution Bind(const ConvOptions& options, bool depthwise = false) {
  return {
      {ForEachAxis(options.strides), PaddingName(options.padding),
       Amounts(options.padding, options.explicit_paddings), "NHWC", ForEachAxis(options.dilations)},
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
               attributes);
}

Tensor Convolution::Input(const Shape& shape, Operand filter, Operand output) const {
  return RunOp(ConvolutionOp<Part::kInput>(depthwise), {std::move(filter), std::move(output)},
               WithSizes(shape, attributes));
}

Tensor Convolution::Filter(const Shape& shape, Operand input, Operand output) const {
  return RunOp(ConvolutionOp<Part::kFilter>(depthwise), {std::move(input), std::move(output)},
               WithSizes(shape, attributes));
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
