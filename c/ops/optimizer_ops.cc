#include "c/ops/optimizer_ops.h"

#include <cmath>
#include <cstddef>
#include <string>

#include "c/core/status_macros.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape::internal {
namespace {

InputDef LearningRate() { return {"learning_rate", {DType::kFloat64}}; }
InputDef Gradients() { return {"gradients", kFloatTypes, InputKind::kTensor, /*is_list=*/true}; }
InputDef UpdatedList(const char* name, DTypeSet dtypes = kFloatTypes) {
  return {name, dtypes, InputKind::kUpdatedVariable, /*is_list=*/true};
}

// Checks the learning rate, and that the first `num_lists` lists agree entry by entry.
absl::Status CheckLists(const ShapeCall& call, size_t length, size_t num_lists) {
  BACKTAPE_RETURN_IF_ERROR(RequireRank(call, 0, 0));
  for (size_t i = length; i < num_lists * length; ++i) {
    BACKTAPE_RETURN_IF_ERROR(RequireSameType(call, 1 + i % length, 1 + i));
  }
  return absl::OkStatus();
}

absl::Status RequireNotNegative(const ShapeCall& call, size_t attribute, const char* name) {
  const double value = call.attribute(attribute).AsFloat();
  if (std::isfinite(value) && value >= 0) return absl::OkStatus();
  return InvalidArgument("`", name, "` is ", value, ", but must be finite and not negative");
}

absl::Status SgdShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(CheckLists(call, call.num_inputs() / 2, 2));
  return RequireNotNegative(call, 0, "weight_decay");
}

const OpDef& SgdUpdateOp() {
  static const OpDef& op = DefineOp({
      .name = "SgdUpdate",
      .summary = "Subtracts `learning_rate * (gradient + weight_decay * w)` from each variable w.",
      .inputs = {LearningRate(), UpdatedList("variables"), Gradients()},
      .attributes = {{"weight_decay", 0.0}},
      .shape_rule = SgdShape,
      .stateful = true,
  });
  return op;
}

absl::Status MomentumShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(CheckLists(call, call.num_inputs() / 3, 3));
  BACKTAPE_RETURN_IF_ERROR(RequireNotNegative(call, 0, "momentum"));
  return RequireNotNegative(call, 2, "weight_decay");
}

const OpDef& MomentumUpdateOp() {
  static const OpDef& op = DefineOp({
      .name = "MomentumUpdate",
      .summary = "One step of gradient descent with momentum for each variable and its velocity.",
      .inputs = {LearningRate(), UpdatedList("variables"), Gradients(), UpdatedList("velocities")},
      .attributes = {{"momentum", 0.9}, {"nesterov", false}, {"weight_decay", 0.0}},
      .shape_rule = MomentumShape,
      .stateful = true,
  });
  return op;
}

absl::Status AdamShape(const ShapeCall& call) {
  const size_t length = call.num_inputs() / 5;
  BACKTAPE_RETURN_IF_ERROR(CheckLists(call, length, 4));
  for (size_t i = 1 + 4 * length; i < call.num_inputs(); ++i) {
    BACKTAPE_RETURN_IF_ERROR(RequireRank(call, i, 0));
  }
  for (size_t i = 0; i < 2; ++i) {
    const double beta = call.attribute(i).AsFloat();
    if (std::isnan(beta) || beta < 0 || beta >= 1) {
      return InvalidArgument("`beta", i + 1, "` is ", beta, ", but must be in [0, 1)");
    }
  }
  const double epsilon = call.attribute(2).AsFloat();
  if (!std::isfinite(epsilon) || epsilon <= 0) {
    return InvalidArgument("`epsilon` is ", epsilon, ", but must be positive and finite");
  }
  return RequireNotNegative(call, 3, "weight_decay");
}

const OpDef& AdamUpdateOp() {
  static const OpDef& op = DefineOp({
      .name = "AdamUpdate",
      .summary = "One step of Adam, or of AdamW if `decoupled`, for each variable and its state.",
      .inputs = {LearningRate(), UpdatedList("variables"), Gradients(),
                 UpdatedList("first_moments"), UpdatedList("second_moments"),
                 UpdatedList("steps", {DType::kInt64})},
      .attributes = {{"beta1", 0.9},
                     {"beta2", 0.999},
                     {"epsilon", 1e-8},
                     {"weight_decay", 0.0},
                     {"decoupled", false}},
      .shape_rule = AdamShape,
      .stateful = true,
  });
  return op;
}

absl::Status RefusalShape(const ShapeCall& call) {
  const std::string& reason = call.attribute(0).AsString();
  if (reason == "norm" || reason == "rate" || reason == "gradients") return absl::OkStatus();
  return InvalidArgument("`reason` is \"", reason,
                         R"(", but must be "norm", "rate" or "gradients")");
}

const OpDef& RefuseStepIfOp() {
  static const OpDef& op = DefineOp({
      .name = "RefuseStepIf",
      .summary = "Fails an optimizer's step if any element is true, without a wait for a GPU.",
      .inputs = {{"condition", {DType::kBool}}},
      .attributes = {{"reason", AttributeKind::kString}},
      .shape_rule = RefusalShape,
      .stateful = true,
  });
  return op;
}

}  // namespace

OpList OptimizerOps() {
  return {&SgdUpdateOp(), &MomentumUpdateOp(), &AdamUpdateOp(), &RefuseStepIfOp()};
}

absl::Status SgdUpdate(absl::Span<const Operand> inputs, double weight_decay) {
  return RunOp(SgdUpdateOp(), inputs, {weight_decay}, {});
}

absl::Status MomentumUpdate(absl::Span<const Operand> inputs, double momentum, bool nesterov,
                            double weight_decay) {
  return RunOp(MomentumUpdateOp(), inputs, {momentum, nesterov, weight_decay}, {});
}

absl::Status AdamUpdate(absl::Span<const Operand> inputs, double beta1, double beta2,
                        double epsilon, double weight_decay, bool decoupled) {
  return RunOp(AdamUpdateOp(), inputs, {beta1, beta2, epsilon, weight_decay, decoupled}, {});
}

absl::Status RefuseStepIf(Operand condition, const char* reason) {
  return RunOp(RefuseStepIfOp(), {&condition, 1}, {reason}, {});
}

}  // namespace backtape::internal
