// Forward mode: derivatives along one direction, computed together with the values.
//
//   ForwardAccumulator accumulator({x}, {v});  // Works on this thread until it stops or goes.
//   Tensor y = Tanh(MatMul(x, w));
//   Tensor dy = accumulator.Jvp(y);            // The Jacobian of y, times v.
//
// It keeps one tangent per live tensor and no history. Accumulators and tapes nest: the outer one
// can differentiate what the inner one computes.

#ifndef BACKTAPE_C_AUTODIFF_FORWARD_ACCUMULATOR_H_
#define BACKTAPE_C_AUTODIFF_FORWARD_ACCUMULATOR_H_

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "c/autodiff/birthplace.h"
#include "c/autodiff/forward_context.h"
#include "c/autodiff/gradient_tape.h"
#include "c/eager/gradients.h"
#include "c/tensor/current_context.h"
#include "c/tensor/tensor.h"

namespace backtape {

struct ForwardAccumulatorOptions {
  // Borrowed. Null stands for the default runtime's.
  const GradientRegistry* registry = nullptr;
};

// Belongs to the thread that made it, and may stop in any order with tapes and other accumulators.
class ForwardAccumulator {
 public:
  // Each primal is a distinct tensor or variable, and its tangent has its dtype and shape. If not,
  // `Jvp` returns the error.
  ForwardAccumulator(const Sources& primals, absl::Span<const Tensor> tangents,
                     const ForwardAccumulatorOptions& options = {});

  // What runs between `Stop` and `Resume` is a constant to it. It resumes as the innermost.
  void Stop();
  void Resume();
  bool is_recording() const { return entry_.entered(); }

  // The derivative of `target` along the tangents, with its dtype and shape. It holds the error of
  // any gradient rule that failed on the way.
  Tensor Jvp(const Tensor& target,
             UnconnectedGradients unconnected = UnconnectedGradients::kNone) const;
  Tensor Jvp(const Variable& target,
             UnconnectedGradients unconnected = UnconnectedGradients::kNone) const {
    return Jvp(target.resource(), unconnected);
  }

 private:
  internal::ForwardContext context_;
  absl::Status status_;
  internal::ContextEntry entry_;
  internal::Birthplace birthplace_;
  internal::UnseenErrors errors_;
};

}  // namespace backtape

#endif  // BACKTAPE_C_AUTODIFF_FORWARD_ACCUMULATOR_H_
