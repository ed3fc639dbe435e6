#include "c/experimental/gradients/array_grad.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/formula_ops.h"

namespace backtape {

// A read passes its gradient to the variable. Nothing flows through an assignment.
absl::Status internal::RegisterVariableGradients(GradientRegistry* registry) {
  return RegisterRows(registry, {
                                    {"AssignAddVariableOp", nullptr},
                                    {"AssignSubVariableOp", nullptr},
                                    {"AssignVariableOp", nullptr},
                                    {"ReadVariableOp", IdentityRegisterer},
                                });
}

}  // namespace backtape
