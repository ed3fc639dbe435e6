#include "c/ops/variable_ops.h"

#include <utility>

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

}  // namespace

OpList VariableOps() {
  return {&ReadVariableOp(), &AssignVariableOp(), &AssignAddVariableOp(), &AssignSubVariableOp()};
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

}  // namespace backtape::internal
