// The ops behind the optimizers. One call updates all parameters, each in a single pass over its
// memory, so a step happens either wholly or not at all.
//
// The inputs are a float64 scalar, the learning rate, and then equally long lists:
//
//   SgdUpdate       variables, gradients
//   MomentumUpdate  variables, gradients, velocities
//   AdamUpdate      variables, gradients, first_moments, second_moments, steps (int64 scalars)
//   GroupedUpdate   variables, gradients, first_moments, second_moments, steps, velocities
//   AverageUpdate   averages, values
//
// All but the second list are variables' handles. The kernels take a row-sparse gradient as it is.
// c/nn/optimizers.h has the formulas.

#ifndef BACKTAPE_C_OPS_OPTIMIZER_OPS_H_
#define BACKTAPE_C_OPS_OPTIMIZER_OPS_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "c/core/int_list.h"
#include "c/tensor/operand.h"

namespace backtape::internal {

struct UpdateOptions;

// An error for an option that its rule cannot use, such as a negative momentum.
absl::Status CheckUpdateOptions(const UpdateOptions& options);

absl::Status SgdUpdate(absl::Span<const Operand> inputs, double weight_decay);
absl::Status MomentumUpdate(absl::Span<const Operand> inputs, double momentum, bool nesterov,
                            double weight_decay);
absl::Status AdamUpdate(absl::Span<const Operand> inputs, double beta1, double beta2,
                        double epsilon, double weight_decay, bool decoupled);

// Updates variable i by the options of group `groups[i]`. All groups have one rule. The rate may be
// a vector with an element per group. State that a group does not need may have any shape.
absl::Status GroupedUpdate(absl::Span<const Operand> inputs, const IntList& groups,
                           absl::Span<const UpdateOptions> options);

// average += rate * (value - average)
absl::Status AverageUpdate(absl::Span<const Operand> inputs);

// Fails if any element of the bool `condition` is true. On a GPU it raises the error flag instead,
// which keeps the update that follows from changing anything. `reason` chooses the error's text:
// "norm", "rate", "gradients" or "swapped".
absl::Status RefuseStepIf(Operand condition, const char* reason);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_OPTIMIZER_OPS_H_
