#include "c/ops/pooling_ops.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "c/core/status_macros.h"
#include "c/ops/formula_ops.h"
#include "c/ops/plans/pooling_attributes.h"
#include "c/ops/plans/pooling_plan.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/plans/window_placement.h"
#include "c/ops/reduction_ops.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

const OpDef& DefinePooling(const char* name, const char* input, const char* summary,
                           const char* kinks, Linearity linearity = {}) {
  const auto shape_rule = [input](const ShapeCall& call) -> absl::Status {
    BACKTAPE_RETURN_IF_ERROR(PoolingAttributes::Check(call.attributes()));
    BACKTAPE_ASSIGN_OR_RETURN(const PoolingPlan plan, PlanPooling(call, /*has_input=*/true, input));
    call.SetOutput(0, call.input(0).dtype(), OutputShape(plan.window, plan.channels));
    return absl::OkStatus();
  };
  return DefineOp({.name = name,
                   .summary = summary,
                   .inputs = {{.name = input,
                               .dtypes = kFloatTypes,
                               .summary = "Images, as [batch, height, width, channels]."}},
                   .attributes = PoolingAttributes::Schema(),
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
    BACKTAPE_RETURN_IF_ERROR(PoolingAttributes::Check(call.attributes()));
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
      .inputs = {{.name = "orig_input",
                  .dtypes = kFloatTypes,
                  .summary = "The images that MaxPool was given."},
                 {.name = "orig_output",
                  .dtypes = kFloatTypes,
                  .summary = "MaxPool's result for those images."},
                 {.name = "grad",
                  .dtypes = kFloatTypes,
                  .summary = like == 0 ? "A gradient with the shape of `orig_output`."
                                       : "A gradient with the shape of `orig_input`."}},
      .attributes = PoolingAttributes::Schema(),
      .outputs = {"output"},
      .shape_rule = shape_rule,
      .linearity = LinearIn({"grad"}),
      .helper = true,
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
  BACKTAPE_RETURN_IF_ERROR(PoolingAttributes::Check(call.attributes()));
  BACKTAPE_ASSIGN_OR_RETURN(const PoolingPlan plan,
                            PlanPooling(call, /*has_input=*/false, "orig_input_shape"));
  BACKTAPE_RETURN_IF_ERROR(RequireOutputShape(call, 0, OutputShape(plan.window, plan.channels)));
  call.SetOutput(0, call.input(0).dtype(), PoolingAttributes::InputShapeOf(call.attributes()));
  return absl::OkStatus();
}

const OpDef& AvgPoolGradOp() {
  static const OpDef& op = DefineOp({
      .name = "AvgPoolGrad",
      .summary = "Spreads each element of `grad` evenly over its window.",
      .inputs = {{.name = "grad",
                  .dtypes = kFloatTypes,
                  .summary = "The gradient of AvgPool's result."}},
      .attributes = PoolingAttributes::SchemaWithInputShape(),
      .outputs = {"output"},
      .shape_rule = AvgPoolGradShape,
      .linearity = LinearIn({"grad"}),
      .helper = true,
  });
  return op;
}

Pooling Bind(std::array<int64_t, 2> window, const PoolOptions& options) {
  return {{window, {options.strides.value_or(window), options.padding, options.explicit_paddings}}};
}

}  // namespace

OpList PoolingOps() {
  return {&MaxPoolOp(), &AvgPoolOp(), &MaxPoolGradOp(), &MaxPoolGradGradOp(), &AvgPoolGradOp()};
}

Tensor Pooling::Max(Operand input) const {
  return RunOp(MaxPoolOp(), {&input, 1}, attributes.Encode());
}

Tensor Pooling::MaxGrad(Operand input, Operand output, Operand grad) const {
  return RunOp(MaxPoolGradOp(), {std::move(input), std::move(output), std::move(grad)},
               attributes.Encode());
}

Tensor Pooling::MaxGradGrad(Operand input, Operand output, Operand grad) const {
  return RunOp(MaxPoolGradGradOp(), {std::move(input), std::move(output), std::move(grad)},
               attributes.Encode());
}

Tensor Pooling::Average(Operand input) const {
  return RunOp(AvgPoolOp(), {&input, 1}, attributes.Encode());
}

Tensor Pooling::AverageGrad(const Shape& input_shape, Operand grad) const {
  return RunOp(AvgPoolGradOp(), {&grad, 1}, attributes.EncodeWithInputShape(input_shape));
}

}  // namespace internal

Tensor MaxPool(Operand input, std::array<int64_t, 2> window, const PoolOptions& options) {
  return internal::CatchOutOfMemory(
      [&] { return internal::Bind(window, options).Max(std::move(input)); });
}

Tensor AvgPool(Operand input, std::array<int64_t, 2> window, const PoolOptions& options) {
  return internal::CatchOutOfMemory(
      [&] { return internal::Bind(window, options).Average(std::move(input)); });
}

}  // namespace backtape
