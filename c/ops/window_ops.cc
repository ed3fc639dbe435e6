#include "c/ops/window_ops.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "c/core/status_macros.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape::internal {
namespace {

using Part = ConvolutionPart;

// `sizes` is the name of a shape that comes first, or null.
std::vector<AttributeDef> DefineAttributes(const char* sizes, bool pools) {
  std::vector<AttributeDef> attributes;
  if (sizes != nullptr) attributes.emplace_back(sizes, AttributeKind::kIntList);
  if (pools) attributes.emplace_back("ksize", AttributeKind::kIntList);
  attributes.emplace_back("strides", AttributeKind::kIntList);
  attributes.emplace_back("padding", AttributeKind::kString);
  attributes.emplace_back("explicit_paddings", IntList());
  attributes.emplace_back("data_format", "NHWC");
  if (!pools) attributes.emplace_back("dilations", IntList{1, 1, 1, 1});
  return attributes;
}

std::array<Attribute, kWindowAttributes + 1> WithSizes(const Shape& sizes,
                                                       const WindowAttributes& rest) {
  return {sizes, rest[0], rest[1], rest[2], rest[3], rest[4]};
}

absl::Status RequireOutputShape(const ShapeCall& call, size_t input, const Shape& shape) {
  if (call.input(input).shape() == shape) return absl::OkStatus();
  return InvalidArgument(call.Describe(input), " must have the shape of the forward op's output, ",
                         shape.ToString());
}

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
    schema.attributes = DefineAttributes(nullptr, /*pools=*/false);
  } else {
    const bool gives_input = part == Part::kInput;
    schema.name = name + (gives_input ? "BackpropInput" : "BackpropFilter");
    schema.summary = absl::StrCat("The gradient of ", name, " by its ",
                                  gives_input ? "input, which is its transpose." : "filter.");
    schema.inputs = {{gives_input ? "filter" : "input", kFloatTypes},
                     {"out_backprop", kFloatTypes}};
    schema.attributes =
        DefineAttributes(gives_input ? "input_sizes" : "filter_sizes", /*pools=*/false);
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

const OpDef& DefinePooling(const char* name, const char* input, const char* summary,
                           const char* kinks, Linearity linearity = {}) {
  const auto shape_rule = [input](const ShapeCall& call) -> absl::Status {
    BACKTAPE_ASSIGN_OR_RETURN(const PoolingPlan plan, PlanPooling(call, /*has_input=*/true, input));
    call.SetOutput(0, call.input(0).dtype(), OutputShape(plan.window, plan.channels));
    return absl::OkStatus();
  };
  return DefineOp({.name = name,
                   .summary = summary,
                   .inputs = {{input, kFloatTypes}},
                   .attributes = DefineAttributes(nullptr, /*pools=*/true),
                   .outputs = {"output"},
                   .shape_rule = shape_rule,
                   .kinks = kinks,
                   .linearity = std::move(linearity)});
}

const OpDef& MaxPoolOp() {
  static const OpDef& op =
      DefinePooling("MaxPool", "input", "The greatest element of each window of NHWC images.",
                    "A tie goes to the first in row-major order; a NaN wins.");
  return op;
}

const OpDef& AvgPoolOp() {
  static const OpDef& op = DefinePooling(
      "AvgPool", "value", "The mean of each window of NHWC images, not counting padding.", "",
      LinearIn({"value"}));
  return op;
}

// The result has the shape of input `like`, 0 or 1, and `grad` has that of the other.
const OpDef& DefineMaxPoolGrad(const char* name, size_t like, const char* summary) {
  const auto shape_rule = [like](const ShapeCall& call) -> absl::Status {
    BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, 1));
    BACKTAPE_ASSIGN_OR_RETURN(const PoolingPlan plan,
                              PlanPooling(call, /*has_input=*/true, "orig_input"));
    BACKTAPE_RETURN_IF_ERROR(RequireOutputShape(call, 1, OutputShape(plan.window, plan.channels)));
    BACKTAPE_RETURN_IF_ERROR(RequireSameType(call, 1 - like, 2));
    call.SetOutput(0, call.input(0).dtype(), call.input(like).shape());
    return absl::OkStatus();
  };
  return DefineOp({
      .name = name,
      .summary = summary,
      .inputs = {{"orig_input", kFloatTypes}, {"orig_output", kFloatTypes}, {"grad", kFloatTypes}},
      .attributes = DefineAttributes(nullptr, /*pools=*/true),
      .outputs = {"output"},
      .shape_rule = shape_rule,
      .linearity = LinearIn({"grad"}),
  });
}

const OpDef& MaxPoolGradOp() {
  static const OpDef& op = DefineMaxPoolGrad(
      "MaxPoolGrad", 0,
      "Adds each element of `grad` where its window of `orig_input` is greatest.");
  return op;
}

const OpDef& MaxPoolGradGradOp() {
  static const OpDef& op = DefineMaxPoolGrad(
      "MaxPoolGradGrad", 1, "The element of `grad` where each window of `orig_input` is greatest.");
  return op;
}

absl::Status AvgPoolGradShape(const ShapeCall& call) {
  BACKTAPE_ASSIGN_OR_RETURN(const PoolingPlan plan,
                            PlanPooling(call, /*has_input=*/false, "orig_input_shape"));
  BACKTAPE_RETURN_IF_ERROR(RequireOutputShape(call, 0, OutputShape(plan.window, plan.channels)));
  call.SetOutput(0, call.input(0).dtype(), call.attribute(0).AsIntList());
  return absl::OkStatus();
}

const OpDef& AvgPoolGradOp() {
  static const OpDef& op = DefineOp({
      .name = "AvgPoolGrad",
      .summary = "Spreads each element of `grad` evenly over its window.",
      .inputs = {{"grad", kFloatTypes}},
      .attributes = DefineAttributes("orig_input_shape", /*pools=*/true),
      .outputs = {"output"},
      .shape_rule = AvgPoolGradShape,
      .linearity = LinearIn({"grad"}),
  });
  return op;
}

}  // namespace

OpList WindowOps() {
  OpList ops = {&MaxPoolOp(), &MaxPoolGradOp(), &MaxPoolGradGradOp(), &AvgPoolOp(),
                &AvgPoolGradOp()};
  for (const bool depthwise : {false, true}) {
    ops.push_back(&ConvolutionOp<Part::kOutput>(depthwise));
    ops.push_back(&ConvolutionOp<Part::kInput>(depthwise));
    ops.push_back(&ConvolutionOp<Part::kFilter>(depthwise));
  }
  return ops;
}

WindowAttributes WindowAttributesOf(Attributes attributes) {
  const Attributes last = attributes.last(kWindowAttributes);
  return {last[0], last[1], last[2], last[3], last[4]};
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

Tensor Pooling::Max(Operand input) const { return RunOp(MaxPoolOp(), {&input, 1}, attributes); }

Tensor Pooling::MaxGrad(Operand input, Operand output, Operand grad) const {
  return RunOp(MaxPoolGradOp(), {std::move(input), std::move(output), std::move(grad)}, attributes);
}

Tensor Pooling::MaxGradGrad(Operand input, Operand output, Operand grad) const {
  return RunOp(MaxPoolGradGradOp(), {std::move(input), std::move(output), std::move(grad)},
               attributes);
}

Tensor Pooling::Average(Operand input) const { return RunOp(AvgPoolOp(), {&input, 1}, attributes); }

Tensor Pooling::AverageGrad(const Shape& input_shape, Operand grad) const {
  return RunOp(AvgPoolGradOp(), {&grad, 1}, WithSizes(input_shape, attributes));
}

}  // namespace backtape::internal
