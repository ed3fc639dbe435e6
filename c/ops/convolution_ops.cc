#include "c/ops/convolution_ops.h"

#include <array>
#include <cstddef>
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

absl::Status ConvolutionShape(const ShapeCall& call, Part part, size_t rank, bool depthwise) {
  BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, 1));
  BACKTAPE_RETURN_IF_ERROR(ConvolutionAttributes::Check(call.attributes(), part, rank));
  BACKTAPE_ASSIGN_OR_RETURN(const ConvolutionPlan plan, PlanConvolution(call, part, depthwise));
  const Shape output = OutputShape(plan.window, plan.outputs());
  if (part != Part::kOutput) BACKTAPE_RETURN_IF_ERROR(RequireOutputShape(call, 1, output));
  call.SetOutput(
      0, call.input(0).dtype(),
      part == Part::kOutput ? output : ConvolutionAttributes::ResultShapeOf(call.attributes()));
  return absl::OkStatus();
}

const OpDef& DefineConvolution(Part part, size_t rank, bool depthwise) {
  const SpatialWords& words = SpatialWordsFor(rank);
  const std::string name = depthwise ? "DepthwiseConv2dNative" : absl::StrCat("Conv", rank, "D");
  const InputDef input = {
      .name = "input",
      .dtypes = kFloatTypes,
      .summary = absl::StrCat("The ", words.examples, ", as [batch, ", words.axes, ", channels].")};
  const InputDef filter = {
      .name = "filter",
      .dtypes = kFloatTypes,
      .summary = absl::StrCat(
          "The taps, as [", words.axes,
          depthwise ? ", channels, multiplier]." : ", input channels, output channels].")};
  OpSchema schema = {.attributes = ConvolutionAttributes::Schema(part, rank, depthwise),
                     .outputs = {"output"},
                     .shape_rule = [=](const ShapeCall& call) {
                       return ConvolutionShape(call, part, rank, depthwise);
                     }};
  if (part == Part::kOutput) {
    schema.name = name;
    schema.summary =
        depthwise ? "Convolves each channel of NHWC images with filters of its own."
                  : absl::StrCat("Convolves ", words.data_format, " ", words.examples,
                                 " with `filter`, in groups if it has fewer input channels.");
    schema.inputs = {input, filter};
  } else {
    const bool gives_input = part == Part::kInput;
    schema.name = name + (gives_input ? "BackpropInput" : "BackpropFilter");
    schema.summary = absl::StrCat("The gradient of ", name, " by its ",
                                  gives_input ? "input, which is its transpose." : "filter.");
    schema.inputs = {gives_input ? filter : input,
                     {.name = "out_backprop",
                      .dtypes = kFloatTypes,
                      .summary = "The gradient of the forward op's output."}};
  }
  schema.linearity = LinearInEach({schema.inputs[0].name, schema.inputs[1].name});
  // The gradient by the input is also the transposed convolution.
  schema.helper = part == Part::kFilter || (part == Part::kInput && depthwise);
  return DefineOp(std::move(schema));
}

// The depthwise ops, and then those of each rank. Each three are in the order of `Part`.
using ConvolutionTable = std::array<std::array<const OpDef*, 3>, 1 + kMaxWindowRank>;

const ConvolutionTable& AllConvolutions() {
  static const ConvolutionTable table = [] {
    ConvolutionTable ops;
    for (size_t row = 0; row < ops.size(); ++row) {
      for (const Part part : {Part::kOutput, Part::kInput, Part::kFilter}) {
        ops[row][static_cast<size_t>(part)] = &DefineConvolution(part, row > 0 ? row : 2, row == 0);
      }
    }
    return ops;
  }();
  return table;
}

Tensor RunConvolution(const Convolution& convolution, Part part, const Shape& result_shape,
                      Operand first, Operand second) {
  return CatchOutOfMemory([&] {
    const size_t row = convolution.depthwise ? 0 : convolution.attributes.window.rank;
    return RunOp(*AllConvolutions()[row][static_cast<size_t>(part)],
                 {std::move(first), std::move(second)},
                 convolution.attributes.Encode(result_shape).Select(part, convolution.depthwise));
  });
}

template <typename Options>
Convolution ConvolutionWith(const Options& options, FilterFormat format, bool depthwise = false) {
  return {{WindowAttributes::Of(options), format}, depthwise};
}

}  // namespace

OpList ConvolutionOps() {
  OpList ops;
  for (const auto& row : AllConvolutions()) {
    for (const OpDef* op : row) ops.push_back(op);
  }
  return ops;
}

Tensor Convolution::Output(Operand input, Operand filter) const {
  return RunConvolution(*this, Part::kOutput, {}, std::move(input), std::move(filter));
}

Tensor Convolution::Input(const Shape& shape, Operand filter, Operand output) const {
  return RunConvolution(*this, Part::kInput, shape, std::move(filter), std::move(output));
}

Tensor Convolution::Filter(const Shape& shape, Operand input, Operand output) const {
  return RunConvolution(*this, Part::kFilter, shape, std::move(input), std::move(output));
}

}  // namespace internal

Tensor Conv1D(Operand input, Operand filter, const ConvOptions1D& options, FilterFormat format) {
  return internal::ConvolutionWith(options, format).Output(std::move(input), std::move(filter));
}

Tensor Conv2D(Operand input, Operand filter, const ConvOptions& options, FilterFormat format) {
  return internal::ConvolutionWith(options, format).Output(std::move(input), std::move(filter));
}

Tensor Conv3D(Operand input, Operand filter, const ConvOptions3D& options, FilterFormat format) {
  return internal::ConvolutionWith(options, format).Output(std::move(input), std::move(filter));
}

Tensor Conv1DTranspose(Operand input, Operand filter, const Shape& output_shape,
                       const ConvOptions1D& options, FilterFormat format) {
  return internal::ConvolutionWith(options, format)
      .Input(output_shape, std::move(filter), std::move(input));
}

Tensor Conv2DTranspose(Operand input, Operand filter, const Shape& output_shape,
                       const ConvOptions& options, FilterFormat format) {
  return internal::ConvolutionWith(options, format)
      .Input(output_shape, std::move(filter), std::move(input));
}

Tensor Conv3DTranspose(Operand input, Operand filter, const Shape& output_shape,
                       const ConvOptions3D& options, FilterFormat format) {
  return internal::ConvolutionWith(options, format)
      .Input(output_shape, std::move(filter), std::move(input));
}

Tensor DepthwiseConv2dNative(Operand input, Operand filter, const ConvOptions& options) {
  return internal::ConvolutionWith(options, FilterFormat::kTapsFirst, /*depthwise=*/true)
      .Output(std::move(input), std::move(filter));
}

}  // namespace backtape
