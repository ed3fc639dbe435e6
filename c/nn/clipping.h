// Clipping gradients by their global norm. An optimizer does this by itself when it is given a
// `max_gradient_norm`; call it yourself to see the norm.

#ifndef BACKTAPE_C_NN_CLIPPING_H_
#define BACKTAPE_C_NN_CLIPPING_H_

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "c/runtime/variable.h"
#include "c/tensor/tensor.h"

namespace backtape {

struct ClipResult {
  std::vector<Tensor> gradients;
  // A float64 scalar: the Euclidean norm of all elements, before clipping.
  Tensor norm;
};

// Scales all gradients by `max_norm / max(norm, max_norm)`, and waits for no device. Null ones stay
// null, and row-sparse ones sparse. `max_norm` is positive, and infinity only measures the norm.
// Nothing overflows as long as the norm fits float64.
//
// If the norm is NaN or infinite, the scale is 0: a NaN or an infinity becomes NaN, and spreads to
// no other element. Skip the step then, as an optimizer that clips does.
//
// `variables` is empty, or says whose each gradient is. One that it lists twice then counts once in
// the norm. The gradients alone cannot show that, since two variables may get the same tensor.
absl::StatusOr<ClipResult> ClipByGlobalNorm(std::vector<Tensor> gradients, double max_norm,
                                            absl::Span<const Variable> variables = {});

}  // namespace backtape

#endif  // BACKTAPE_C_NN_CLIPPING_H_
