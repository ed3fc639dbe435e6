#include "c/ops/normalization_ops.h"

#include <cmath>
#include <cstddef>
#include <utility>
#include <vector>

#include "c/core/status_macros.h"
#include "c/ops/plans/normalization_attributes.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape {
namespace internal {
namespace {

InputDef NormInput(const char* name, const char* summary) {
  return {.name = name, .dtypes = kFloatTypes, .summary = summary};
}

// `x` and `scale`, and then `others`.
std::vector<InputDef> NormInputs(bool per_channel, std::vector<InputDef> others) {
  others.insert(
      others.begin(),
      {NormInput("x", per_channel ? "A batch whose last axis holds channels."
                                  : "Examples that each fill the last axes."),
       NormInput("scale", per_channel
                              ? "A factor for each channel."
                              : "Factors with the shape of the axes that are standardised.")});
  return others;
}

InputDef NormOffset() { return NormInput("offset", "Added last; it has the shape of `scale`."); }

// Checks `x`, `scale` and `epsilon`, with which each of these ops starts.
absl::Status CheckScale(const ShapeCall& call, bool per_channel) {
  BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, 1));
  BACKTAPE_RETURN_IF_ERROR(per_channel ? RequireRank(call, 1, 1) : RequireRankAtLeast(call, 1, 1));
  const Shape& x = call.input(0).shape();
  const Shape& scale = call.input(1).shape();
  if (scale.size() > x.size() || scale != Shape(Sizes(x, x.size() - scale.size()))) {
    return InvalidArgument(call.Describe(1), " must have the shape of the last ",
                           scale.size() == 1 ? "axis" : "axes", " of ", call.Describe(0));
  }
  const double epsilon = NormalizationAttributes(call.attributes()).epsilon;
  if (!std::isfinite(epsilon) || epsilon < 0) {
    return InvalidArgument("`epsilon` is ", epsilon, ", but must be finite and not negative");
  }
  return absl::OkStatus();
}

// The first output is like `x`, and any others are like `scale`.
absl::Status SetOutputs(const ShapeCall& call) {
  for (size_t i = 0; i < call.num_outputs(); ++i) {
    call.SetOutput(i, call.input(0).dtype(), call.input(i == 0 ? 0 : 1).shape());
  }
  return absl::OkStatus();
}

template <bool kPerChannel>
absl::Status NormShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(CheckScale(call, kPerChannel));
  for (size_t i = 2; i < call.num_inputs(); ++i) {
    BACKTAPE_RETURN_IF_ERROR(RequireSameType(call, 1, i));
  }
  return SetOutputs(call);
}

template <bool kPerChannel>
absl::Status NormGradShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(CheckScale(call, kPerChannel));
  BACKTAPE_RETURN_IF_ERROR(RequireSameType(call, 0, 2));
  return SetOutputs(call);
}

const OpDef& LayerNormOp() {
  static const OpDef& op = DefineOp({
      .name = "LayerNorm",
      .summary = "`x` standardised over the last axes, which `scale` has, times it, plus `offset`.",
      .inputs = NormInputs(/*per_channel=*/false, {NormOffset()}),
      .attributes = NormalizationAttributes::Schema(),
      .outputs = {"y"},
      .shape_rule = NormShape</*kPerChannel=*/false>,
      .linearity = LinearIn({"scale", "offset"}),
  });
  return op;
}

const OpDef& BatchNormOp() {
  static const OpDef& op = DefineOp({
      .name = "BatchNorm",
      .summary = "`x` standardised over all axes but the last, times `scale`, plus `offset`.",
      .inputs = NormInputs(/*per_channel=*/true, {NormOffset()}),
      .attributes = NormalizationAttributes::Schema(),
      .outputs = {"y", "mean", "variance"},
      .shape_rule = NormShape</*kPerChannel=*/true>,
  });
  return op;
}

const OpDef& BatchNormInferenceOp() {
  static const OpDef& op = DefineOp({
      .name = "BatchNormInference",
      .summary = "(x - mean) / sqrt(variance + epsilon) * scale + offset, along the last axis.",
      .inputs = NormInputs(/*per_channel=*/true,
                           {NormOffset(), NormInput("mean", "A mean for each channel."),
                            NormInput("variance", "A variance for each channel.")}),
      .attributes = NormalizationAttributes::Schema(),
      .outputs = {"y"},
      .shape_rule = NormShape</*kPerChannel=*/true>,
      .linearity = LinearIn({"x", "offset", "mean"}),
  });
  return op;
}

const OpDef& DefineNormGrad(const char* name, const char* summary, bool per_channel) {
  return DefineOp(
      {.name = name,
       .summary = summary,
       .inputs = NormInputs(per_channel,
                            {NormInput("dy", "The gradient of `y`, with the shape of `x`.")}),
       .attributes = NormalizationAttributes::Schema(),
       .outputs = {"dx", "dscale", "doffset"},
       .shape_rule = per_channel ? NormGradShape<true> : NormGradShape<false>,
       .linearity = LinearIn({"dy"}),
       .helper = true});
}

const OpDef& LayerNormGradOp() {
  static const OpDef& op = DefineNormGrad("LayerNormGrad", "The gradients of LayerNorm.",
                                          /*per_channel=*/false);
  return op;
}

const OpDef& BatchNormGradOp() {
  static const OpDef& op = DefineNormGrad("BatchNormGrad", "The gradients of BatchNorm's `y`.",
                                          /*per_channel=*/true);
  return op;
}

template <typename Result>
Result RunForThree(const OpDef& op, absl::Span<const Operand> inputs, double epsilon) {
  Tensor outputs[3];
  // The outputs carry any error.
  RunOp(op, inputs, {epsilon}, absl::MakeSpan(outputs)).IgnoreError();
  return {std::move(outputs[0]), std::move(outputs[1]), std::move(outputs[2])};
}

}  // namespace

OpList NormalizationOps() {
  return {&LayerNormOp(), &LayerNormGradOp(), &BatchNormOp(), &BatchNormGradOp(),
          &BatchNormInferenceOp()};
}

NormGradients LayerNormGrad(Operand x, Operand scale, Operand dy, double epsilon) {
  return RunForThree<NormGradients>(LayerNormGradOp(),
                                    {std::move(x), std::move(scale), std::move(dy)}, epsilon);
}

NormGradients BatchNormGrad(Operand x, Operand scale, Operand dy, double epsilon) {
  return RunForThree<NormGradients>(BatchNormGradOp(),
                                    {std::move(x), std::move(scale), std::move(dy)}, epsilon);
}

}  // namespace internal

Tensor LayerNorm(Operand x, Operand scale, Operand offset, double epsilon) {
  return RunOp(internal::LayerNormOp(), {std::move(x), std::move(scale), std::move(offset)},
               {epsilon});
}

BatchNormResult BatchNorm(Operand x, Operand scale, Operand offset, double epsilon) {
  return internal::RunForThree<BatchNormResult>(
      internal::BatchNormOp(), {std::move(x), std::move(scale), std::move(offset)}, epsilon);
}

Tensor BatchNormInference(Operand x, Operand scale, Operand offset, Operand mean, Operand variance,
                          double epsilon) {
  return RunOp(
      internal::BatchNormInferenceOp(),
      {std::move(x), std::move(scale), std::move(offset), std::move(mean), std::move(variance)},
      {epsilon});
}

}  // namespace backtape
