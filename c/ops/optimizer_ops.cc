#include "c/ops/optimizer_ops.h"

#include <cmath>
#include <cstddef>

#include "c/core/status_macros.h"
#include "c/ops/plans/optimizer_attributes.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape::internal {
namespace {

InputDef LearningRate() {
  return {.name = "learning_rate",
          .dtypes = {DType::kFloat64},
          .summary = "A scalar: this step's rate."};
}
InputDef Gradients() {
  return {.name = "gradients",
          .dtypes = kFloatTypes,
          .is_list = true,
          .summary = "For each variable, a gradient of its dtype and shape."};
}
InputDef UpdatedList(const char* name, const char* summary, DTypeSet dtypes = kFloatTypes) {
  return {.name = name,
          .dtypes = dtypes,
          .kind = InputKind::kUpdatedVariable,
          .is_list = true,
          .summary = summary};
}
InputDef UpdatedVariables() {
  return UpdatedList("variables", "The parameters, which change in place.");
}

// Checks the learning rate, and that the first `num_lists` lists agree entry by entry.
absl::Status CheckLists(const ShapeCall& call, size_t length, size_t num_lists) {
  BACKTAPE_RETURN_IF_ERROR(RequireRank(call, 0, 0));
  for (size_t i = length; i < num_lists * length; ++i) {
    BACKTAPE_RETURN_IF_ERROR(RequireSameType(call, 1 + i % length, 1 + i));
  }
  return absl::OkStatus();
}

absl::Status RequireNotNegative(const char* name, double value) {
  if (std::isfinite(value) && value >= 0) return absl::OkStatus();
  return InvalidArgument("`", name, "` is ", value, ", but must be finite and not negative");
}

absl::Status RequireBeta(const char* name, double value) {
  if (value >= 0 && value < 1) return absl::OkStatus();
  return InvalidArgument("`", name, "` is ", value, ", but must be in [0, 1)");
}

absl::Status SgdShape(const ShapeCall& call) {
  BACKTAPE_RETURN_IF_ERROR(CheckLists(call, call.num_inputs() / 2, 2));
  return RequireNotNegative("weight_decay", SgdAttributes(call.attributes()).weight_decay);
}

const OpDef& SgdUpdateOp() {
  static const OpDef& op = DefineOp({
      .name = "SgdUpdate",
      .summary = "Subtracts `learning_rate * (gradient + weight_decay * w)` from each variable w.",
      .inputs = {LearningRate(), UpdatedVariables(), Gradients()},
      .attributes = SgdAttributes::Schema(/*has_momentum=*/false),
      .shape_rule = SgdShape,
      .stateful = true,
  });
  return op;
}

absl::Status MomentumShape(const ShapeCall& call) {
  const SgdAttributes attributes(call.attributes());
  BACKTAPE_RETURN_IF_ERROR(CheckLists(call, call.num_inputs() / 3, 3));
  BACKTAPE_RETURN_IF_ERROR(RequireNotNegative("momentum", attributes.momentum));
  return RequireNotNegative("weight_decay", attributes.weight_decay);
}

const OpDef& MomentumUpdateOp() {
  static const OpDef& op = DefineOp({
      .name = "MomentumUpdate",
      .summary = "One step of gradient descent with momentum for each variable and its velocity.",
      .inputs = {LearningRate(), UpdatedVariables(), Gradients(),
                 UpdatedList("velocities",
                             "For each variable, the decaying sum of its gradients.")},
      .attributes = SgdAttributes::Schema(/*has_momentum=*/true),
      .shape_rule = MomentumShape,
      .stateful = true,
  });
  return op;
}

absl::Status AdamShape(const ShapeCall& call) {
  const AdamAttributes attributes(call.attributes());
  const size_t length = call.num_inputs() / 5;
  BACKTAPE_RETURN_IF_ERROR(CheckLists(call, length, 4));
  for (size_t i = 1 + 4 * length; i < call.num_inputs(); ++i) {
    BACKTAPE_RETURN_IF_ERROR(RequireRank(call, i, 0));
  }
  BACKTAPE_RETURN_IF_ERROR(RequireBeta("beta1", attributes.beta1));
  BACKTAPE_RETURN_IF_ERROR(RequireBeta("beta2", attributes.beta2));
  if (!std::isfinite(attributes.epsilon) || attributes.epsilon <= 0) {
    return InvalidArgument("`epsilon` is ", attributes.epsilon,
                           ", but must be positive and finite");
  }
  return RequireNotNegative("weight_decay", attributes.weight_decay);
}

const OpDef& AdamUpdateOp() {
  static const OpDef& op = DefineOp({
      .name = "AdamUpdate",
      .summary = "One step of Adam, or of AdamW if `decoupled`, for each variable and its state.",
      .inputs = {LearningRate(), UpdatedVariables(), Gradients(),
                 UpdatedList("first_moments",
                             "For each variable, the running mean of its gradients."),
                 UpdatedList("second_moments",
                             "For each variable, the running mean of its squared gradients."),
                 UpdatedList("steps", "For each variable, a scalar that counts its updates.",
                             {DType::kInt64})},
      .attributes = AdamAttributes::Schema(),
      .shape_rule = AdamShape,
      .stateful = true,
  });
  return op;
}

const OpDef& RefuseStepIfOp() {
  static const OpDef& op = DefineOp({
      .name = "RefuseStepIf",
      .summary = "Fails an optimizer's step if any element is true, without a wait for a GPU.",
      .inputs = {{.name = "condition",
                  .dtypes = {DType::kBool},
                  .summary = "True where the step must not happen; of any shape."}},
      .attributes = RefuseStepAttributes::Schema(),
      .shape_rule = [](const ShapeCall& /*call*/) { return absl::OkStatus(); },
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
