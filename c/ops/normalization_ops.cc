#include "c/ops/normalization_ops.h"

#include <cmath>
#include <cstddef>
#include <cstdint>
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

InputDef NormUpstream() { return NormInput("dy", "The gradient of `y`, with the shape of `x`."); }

// Checks `x`, `scale` and `epsilon`, which each of these ops has.
absl::Status CheckScale(const ShapeCall& call, bool per_channel, double epsilon) {
  BACKTAPE_RETURN_IF_ERROR(RequireSameDType(call, 0, 1));
  BACKTAPE_RETURN_IF_ERROR(per_channel ? RequireRank(call, 1, 1) : RequireRankAtLeast(call, 1, 1));
  const Shape& x = call.input(0).shape();
  const Shape& scale = call.input(1).shape();
  if (scale.size() > x.size() || scale != Shape(Sizes(x, x.size() - scale.size()))) {
    return InvalidArgument(call.Describe(1), " must have the shape of the last ",
                           scale.size() == 1 ? "axis" : "axes", " of ", call.Describe(0));
  }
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
  const NormalizationAttributes attributes(call.attributes());
  BACKTAPE_RETURN_IF_ERROR(CheckScale(call, kPerChannel, attributes.epsilon));
  for (size_t i = 2; i < call.num_inputs(); ++i) {
    BACKTAPE_RETURN_IF_ERROR(RequireSameType(call, 1, i));
  }
  return SetOutputs(call);
}

template <bool kPerChannel>
absl::Status NormGradShape(const ShapeCall& call) {
  const NormalizationAttributes attributes(call.attributes());
  BACKTAPE_RETURN_IF_ERROR(CheckScale(call, kPerChannel, attributes.epsilon));
  BACKTAPE_RETURN_IF_ERROR(RequireSameType(call, 0, 2));
  return SetOutputs(call);
}

template <bool kIsBackward>
absl::Status GroupNormShape(const ShapeCall& call) {
  const GroupNormAttributes attributes(call.attributes());
  if (call.input(0).rank() < 2) {
    return InvalidArgument(call.Describe(0), " must have an axis for the batch, and a last one ",
                           "for channels");
  }
  BACKTAPE_RETURN_IF_ERROR(CheckScale(call, /*per_channel=*/true, attributes.epsilon));
  BACKTAPE_RETURN_IF_ERROR(RequireSameType(call, kIsBackward ? 0 : 1, 2));
  const int64_t channels = call.input(1).num_elements();
  if (attributes.groups < 1 || channels % attributes.groups != 0) {
    return InvalidArgument("`groups` is ", attributes.groups,
                           ", but must be positive and divide the ", channels, " channels of ",
                           call.Describe(0));
  }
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

const OpDef& RmsNormOp() {
  static const OpDef& op = DefineOp({
      .name = "RmsNorm",
      .summary = "`x` over its root mean square along the last axes, which `scale` has, times it.",
      .inputs = NormInputs(/*per_channel=*/false, {}),
      .attributes = NormalizationAttributes::RmsSchema(),
      .outputs = {"y"},
      .shape_rule = NormShape</*kPerChannel=*/false>,
      .linearity = LinearIn({"scale"}),
  });
  return op;
}

const OpDef& GroupNormOp() {
  static const OpDef& op = DefineOp({
      .name = "GroupNorm",
      .summary = "Each example standardised by groups of channels, times `scale`, plus `offset`.",
      .inputs = NormInputs(/*per_channel=*/true, {NormOffset()}),
      .attributes = GroupNormAttributes::Schema(),
      .outputs = {"y"},
      .shape_rule = GroupNormShape</*kIsBackward=*/false>,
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

OpSchema NormGradSchema(const char* name, const char* summary, bool per_channel) {
  return {.name = name,
          .summary = summary,
          .inputs = NormInputs(per_channel, {NormUpstream()}),
          .attributes = NormalizationAttributes::Schema(),
          .outputs = {"dx", "dscale", "doffset"},
          .shape_rule = per_channel ? NormGradShape<true> : NormGradShape<false>,
          .linearity = LinearIn({"dy"}),
          .helper = true};
}

const OpDef& LayerNormGradOp() {
  static const OpDef& op = DefineOp(
      NormGradSchema("LayerNormGrad", "The gradients of LayerNorm.", /*per_channel=*/false));
  return op;
}

const OpDef& BatchNormGradOp() {
  static const OpDef& op = DefineOp(
      NormGradSchema("BatchNormGrad", "The gradients of BatchNorm's `y`.", /*per_channel=*/true));
  return op;
}

const OpDef& RmsNormGradOp() {
  static const OpDef& op = DefineOp([] {
    OpSchema schema =
        NormGradSchema("RmsNormGrad", "The gradients of RmsNorm.", /*per_channel=*/false);
    schema.attributes = NormalizationAttributes::RmsSchema();
    schema.outputs.pop_back();
    return schema;
  }());
  return op;
}

const OpDef& GroupNormGradOp() {
  static const OpDef& op = DefineOp([] {
    OpSchema schema =
        NormGradSchema("GroupNormGrad", "The gradients of GroupNorm.", /*per_channel=*/true);
    schema.attributes = GroupNormAttributes::Schema();
    schema.shape_rule = GroupNormShape</*kIsBackward=*/true>;
    return schema;
  }());
  return op;
}

// `Result` has three tensors. Any for which the op has no output stays null.
template <typename Result>
Result RunForThree(const OpDef& op, absl::Span<const Operand> inputs, Attributes attributes) {
  Tensor outputs[3];
  // The outputs carry any error.
  RunOp(op, inputs, attributes, absl::MakeSpan(outputs, op.schema().outputs.size())).IgnoreError();
  return {std::move(outputs[0]), std::move(outputs[1]), std::move(outputs[2])};
}

}  // namespace

OpList NormalizationOps() {
  return {&LayerNormOp(),   &LayerNormGradOp(), &RmsNormOp(),
          &RmsNormGradOp(), &GroupNormOp(),     &GroupNormGradOp(),
          &BatchNormOp(),   &BatchNormGradOp(), &BatchNormInferenceOp()};
}

NormGradients LayerNormGrad(Operand x, Operand scale, Operand dy, double epsilon) {
  return RunForThree<NormGradients>(LayerNormGradOp(),
                                    {std::move(x), std::move(scale), std::move(dy)}, {epsilon});
}

NormGradients RmsNormGrad(Operand x, Operand scale, Operand dy, double epsilon) {
  return RunForThree<NormGradients>(RmsNormGradOp(),
                                    {std::move(x), std::move(scale), std::move(dy)}, {epsilon});
}

NormGradients GroupNormGrad(Operand x, int64_t groups, Operand scale, Operand dy, double epsilon) {
  return RunForThree<NormGradients>(
      GroupNormGradOp(), {std::move(x), std::move(scale), std::move(dy)}, {groups, epsilon});
}

NormGradients BatchNormGrad(Operand x, Operand scale, Operand dy, double epsilon) {
  return RunForThree<NormGradients>(BatchNormGradOp(),
                                    {std::move(x), std::move(scale), std::move(dy)}, {epsilon});
}

}  // namespace internal

Tensor LayerNorm(Operand x, Operand scale, Operand offset, double epsilon) {
  return RunOp(internal::LayerNormOp(), {std::move(x), std::move(scale), std::move(offset)},
               {epsilon});
}

Tensor RmsNorm(Operand x, Operand scale, double epsilon) {
  return RunOp(internal::RmsNormOp(), {std::move(x), std::move(scale)}, {epsilon});
}

Tensor GroupNorm(Operand x, int64_t groups, Operand scale, Operand offset, double epsilon) {
  return RunOp(internal::GroupNormOp(), {std::move(x), std::move(scale), std::move(offset)},
               {groups, epsilon});
}

BatchNormResult BatchNorm(Operand x, Operand scale, Operand offset, double epsilon) {
  return internal::RunForThree<BatchNormResult>(
      internal::BatchNormOp(), {std::move(x), std::move(scale), std::move(offset)}, {epsilon});
}

Tensor BatchNormInference(Operand x, Operand scale, Operand offset, Operand mean, Operand variance,
                          double epsilon) {
  return RunOp(
      internal::BatchNormInferenceOp(),
      {std::move(x), std::move(scale), std::move(offset), std::move(mean), std::move(variance)},
      {epsilon});
}

}  // namespace backtape
