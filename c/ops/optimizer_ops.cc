#include "c/ops/optimizer_ops.h"

#include <cmath>
#include <cstddef>
#include <cstdint>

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
  return CheckUpdateOptions(SgdAttributes(call.attributes()));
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
  BACKTAPE_RETURN_IF_ERROR(CheckLists(call, call.num_inputs() / 3, 3));
  return CheckUpdateOptions(SgdAttributes(call.attributes()));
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
  const size_t length = call.num_inputs() / 5;
  BACKTAPE_RETURN_IF_ERROR(CheckLists(call, length, 4));
  for (size_t i = 1 + 4 * length; i < call.num_inputs(); ++i) {
    BACKTAPE_RETURN_IF_ERROR(RequireRank(call, i, 0));
  }
  return CheckUpdateOptions(AdamAttributes(call.attributes()));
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

// Checks the gradient of variable `i` of `length`, and the state that `options` need.
absl::Status CheckGroupedVariable(const ShapeCall& call, size_t i, size_t length,
                                  const UpdateOptions& options) {
  const bool is_like_variable[kNumGroupedLists] = {true,
                                                   true,
                                                   options.has_first_moment(),
                                                   options.has_second_moment(),
                                                   false,
                                                   options.has_velocity()};
  for (size_t list = 1; list < kNumGroupedLists; ++list) {
    if (!is_like_variable[list]) continue;
    BACKTAPE_RETURN_IF_ERROR(RequireSameType(call, 1 + i, 1 + list * length + i));
  }
  return options.has_step() ? RequireRank(call, 1 + 4 * length + i, 0) : absl::OkStatus();
}

absl::Status GroupedShape(const ShapeCall& call) {
  const GroupedUpdateAttributes attributes(call.attributes());
  const size_t length = call.num_inputs() / kNumGroupedLists;
  const int64_t num_groups = attributes.num_groups();
  if (attributes.options.size() % GroupedUpdateAttributes::kOptionsPerGroup != 0) {
    return InvalidArgument("`options` has ", attributes.options.size(), " entries, but must have ",
                           GroupedUpdateAttributes::kOptionsPerGroup, " for each group");
  }
  if (call.input(0).rank() != 0 && call.input(0).shape() != Shape{num_groups}) {
    return InvalidArgument(call.Describe(0), " must be a scalar, or have a rate for each of ",
                           num_groups, " groups");
  }
  if (attributes.groups.size() != length) {
    return InvalidArgument("`groups` has ", attributes.groups.size(), " entries for ", length,
                           " variables");
  }
  for (int64_t group = 0; group < num_groups; ++group) {
    BACKTAPE_RETURN_IF_ERROR(CheckUpdateOptions(attributes.OptionsOf(group)));
  }
  for (size_t i = 0; i < length; ++i) {
    const int64_t group = attributes.groups[i];
    if (group < 0 || group >= num_groups) {
      return InvalidArgument("`groups` holds ", group, ", but `options` describes ", num_groups,
                             " groups");
    }
    BACKTAPE_RETURN_IF_ERROR(CheckGroupedVariable(call, i, length, attributes.OptionsOf(group)));
  }
  return absl::OkStatus();
}

const OpDef& GroupedUpdateOp() {
  static const OpDef& op = DefineOp({
      .name = "GroupedUpdate",
      .summary = "One step of an optimizer whose variables are in groups with their own options.",
      .inputs = {{.name = "learning_rate",
                  .dtypes = {DType::kFloat64},
                  .summary = "This step's rate: a scalar, or a vector with one for each group."},
                 UpdatedVariables(),
                 Gradients(),
                 UpdatedList("first_moments",
                             "The running means of the gradients, for Adam and centered RMSprop. "
                             "State that a group has no use for may have any shape."),
                 UpdatedList("second_moments",
                             "The running means of the squared gradients, for Adam and RMSprop."),
                 UpdatedList("steps", "The scalars that count updates, for Adam.", {DType::kInt64}),
                 UpdatedList("velocities", "The decaying sums of steps, for a momentum.")},
      .attributes = GroupedUpdateAttributes::Schema(),
      .shape_rule = GroupedShape,
      .stateful = true,
  });
  return op;
}

const OpDef& AverageUpdateOp() {
  static const OpDef& op = DefineOp({
      .name = "AverageUpdate",
      .summary = "Adds `rate * (value - average)` to each average.",
      .inputs = {{.name = "rate",
                  .dtypes = {DType::kFloat64},
                  .summary = "A scalar: the share of the way to go."},
                 UpdatedList("averages", "The variables that change in place."),
                 {.name = "values",
                  .dtypes = kFloatTypes,
                  .is_list = true,
                  .summary = "For each average, a value of its dtype and shape."}},
      .shape_rule =
          [](const ShapeCall& call) { return CheckLists(call, call.num_inputs() / 2, 2); },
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
  return {&SgdUpdateOp(),     &MomentumUpdateOp(), &AdamUpdateOp(),
          &GroupedUpdateOp(), &AverageUpdateOp(),  &RefuseStepIfOp()};
}

absl::Status CheckUpdateOptions(const UpdateOptions& options) {
  const bool is_adam = options.rule == UpdateRule::kAdam;
  BACKTAPE_RETURN_IF_ERROR(is_adam ? RequireBeta("beta1", options.beta1)
                                   : RequireNotNegative("momentum", options.momentum));
  if (options.has_second_moment()) {
    BACKTAPE_RETURN_IF_ERROR(RequireBeta(is_adam ? "beta2" : "alpha", options.beta2));
    if (!std::isfinite(options.epsilon) || options.epsilon <= 0) {
      return InvalidArgument("`epsilon` is ", options.epsilon, ", but must be positive and finite");
    }
  }
  return RequireNotNegative("weight_decay", options.weight_decay);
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

absl::Status GroupedUpdate(absl::Span<const Operand> inputs, const IntList& groups,
                           absl::Span<const UpdateOptions> options) {
  IntList encoded;
  for (const UpdateOptions& group : options) GroupedUpdateAttributes::AppendOptions(group, encoded);
  return RunOp(GroupedUpdateOp(), inputs,
               {EncodeChoice<kUpdateRuleNames>(options.front().rule), groups, encoded}, {});
}

absl::Status AverageUpdate(absl::Span<const Operand> inputs) {
  return RunOp(AverageUpdateOp(), inputs, {}, {});
}

absl::Status RefuseStepIf(Operand condition, const char* reason) {
  return RunOp(RefuseStepIfOp(), {&condition, 1}, {reason}, {});
}

}  // namespace backtape::internal
