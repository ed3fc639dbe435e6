// The ops behind the optimizers. One call updates all parameters, each in a single pass over its
// memory, so a step happens either wholly or not at all.
//
// The inputs are a float64 scalar, the learning rate, and then equally long lists:
//
//   SgdUpdate       variables, gradients
//   MomentumUpdate  variables, gradients, velocities
//   AdamUpdate      variables, gradients, first_moments, second_moments, steps (int64 scalars)
//
// All but the gradients are variables' handles. c/nn/optimizers.h has the formulas.

#ifndef BACKTAPE_C_OPS_OPTIMIZER_OPS_H_
#define BACKTAPE_C_OPS_OPTIMIZER_OPS_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "c/tensor/operand.h"

namespace backtape::internal {

absl::Status SgdUpdate(absl::Span<const Operand> inputs, double weight_decay);
absl::Status MomentumUpdate(absl::Span<const Operand> inputs, double momentum, bool nesterov,
                            double weight_decay);
absl::Status AdamUpdate(absl::Span<const Operand> inputs, double beta1, double beta2,
                        double epsilon, double weight_decay, bool decoupled);

// Fails if any element of the bool `condition` is true. On a GPU it raises the error flag instead,
// which keeps the update that follows from changing anything. `reason` chooses the error's text:
// "norm", "rate" or "gradients".
absl::Status RefuseStepIf(Operand condition, const char* reason);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_OPTIMIZER_OPS_H_
