// Whole Jacobians of what a tape has recorded.

#ifndef BACKTAPE_C_AUTODIFF_TAPE_JACOBIAN_H_
#define BACKTAPE_C_AUTODIFF_TAPE_JACOBIAN_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "c/autodiff/gradient_tape.h"
#include "c/eager/abstract_context.h"
#include "c/eager/gradients.h"
#include "c/eager/tape.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

enum class JacobianKind : uint8_t {
  // A backward pass per element of the target.
  kReverse,
  // The same result, by a forward pass per element of the sources if those are fewer, and real.
  kByShape,
  // As `GradientTape::BatchJacobian`.
  kBatch,
};

struct JacobianRequest {
  JacobianKind kind = JacobianKind::kReverse;
  UnconnectedGradients unconnected = UnconnectedGradients::kNone;
  // For `kByShape`. Null stands for the default runtime's.
  const GradientRegistry* registry = nullptr;
};

// One per source, computed in `ctx`. It uses up a one-shot tape, unless the arguments are bad.
absl::StatusOr<std::vector<Tensor>> TapeJacobian(Tape& tape, AbstractContext* ctx,
                                                 AbstractTensorHandle* target, HandleSpan sources,
                                                 const JacobianRequest& request);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_AUTODIFF_TAPE_JACOBIAN_H_
