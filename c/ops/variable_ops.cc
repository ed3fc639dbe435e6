#include "c/ops/variable_ops.h"

#include <cstddef>
#include <utility>

#include "c/core/status_macros.h"
#include "c/eager/read_variable_op.h"
#include "c/ops/plans/shape_rules.h"
#include "c/ops/standard_ops.h"
#include "c/tensor/run_op.h"

namespace backtape::internal {
namespace {

const OpDef& DefineAssignment(const char* name, DTypeSet dtypes, InputKind kind,
                              const char* summary) {
  return DefineOp({
      .name = name,
      .summary = summary,
      .inputs = {{.name = "resource", .dtypes = dtypes, .kind = kind, .summary = "The variable."},
                 {.name = "value",
                  .dtypes = dtypes,
                  .summary = "Has the variable's dtype and shape; it does not broadcast."}},
      .shape_rule = [](const ShapeCall& call) { return RequireSameType(call, 0, 1); },
      .stateful = true,
  });
}

const OpDef& AssignVariableOp() {
  static const OpDef& op = DefineAssignment("AssignVariableOp", kStoredTypes, InputKind::kVariable,
                                            "Gives a variable a new value of the same type.");
  return op;
}

const OpDef& AssignAddVariableOp() {
  static const OpDef& op = DefineAssignment("AssignAddVariableOp", kNumberTypes,
                                            InputKind::kUpdatedVariable, "Adds to a variable.");
  return op;
}

const OpDef& AssignSubVariableOp() {
  static const OpDef& op =
      DefineAssignment("AssignSubVariableOp", kNumberTypes, InputKind::kUpdatedVariable,
                       "Subtracts from a variable.");
  return op;
}

absl::Status SwapShape(const ShapeCall& call) {
  const size_t length = call.num_inputs() / 2;
  for (size_t i = 0; i < length; ++i)
    BACKTAPE_RETURN_IF_ERROR(RequireSameType(call, i, length + i));
  return absl::OkStatus();
}

const OpDef& SwapVariablesOp() {
  static const OpDef& op = DefineOp({
      .name = "SwapVariables",
      .summary = "Has each variable trade values with its partner: all of them, or none.",
      .inputs = {{.name = "variables",
                  .dtypes = kFloatTypes,
                  .kind = InputKind::kUpdatedVariable,
                  .is_list = true,
                  .summary = "Each gets the value of its partner."},
                 {.name = "partners",
                  .dtypes = kFloatTypes,
                  .kind = InputKind::kUpdatedVariable,
                  .is_list = true,
                  .summary = "For each variable, another of its dtype and shape."}},
      .shape_rule = SwapShape,
      .stateful = true,
  });
  return op;
}

}  // namespace

OpList VariableOps() {
  return {&ReadVariableOp(), &AssignVariableOp(), &AssignAddVariableOp(), &AssignSubVariableOp(),
          &SwapVariablesOp()};
}

Tensor ReadVariable(const Tensor& resource) { return RunOp(ReadVariableOp(), {resource}); }

absl::Status AssignVariable(const Tensor& resource, Operand value) {
  return RunOp(AssignVariableOp(), {resource, std::move(value)}, {}, {});
}

absl::Status AssignAddVariable(const Tensor& resource, Operand value) {
  return RunOp(AssignAddVariableOp(), {resource, std::move(value)}, {}, {});
}

absl::Status AssignSubVariable(const Tensor& resource, Operand value) {
  return RunOp(AssignSubVariableOp(), {resource, std::move(value)}, {}, {});
}

absl::Status SwapVariables(absl::Span<const Operand> resources) {
  return RunOp(SwapVariablesOp(), resources, {}, {});
}

}  // namespace backtape::internal
