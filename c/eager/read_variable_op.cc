#include "c/eager/read_variable_op.h"

namespace backtape::internal {

const OpDef& ReadVariableOp() {
  // Never destroyed, so that variables can still be read while the program exits.
  static const OpDef* const op = new OpDef({
      .name = "ReadVariableOp",
      .summary = "A snapshot of a variable's value, which later updates do not change.",
      .inputs = {{"resource", kStoredTypes, InputKind::kVariable, false, "The variable."}},
      .outputs = {"value"},
      .shape_rule = SameAsFirstInput,
      .stateful = true,
      .is_view = true,
  });
  return *op;
}

}  // namespace backtape::internal
