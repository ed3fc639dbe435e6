// Derivatives of a function at a point, with no tape or accumulator to manage.
//
//   auto f = [](absl::Span<const Tensor> x) { return Sum(Sin(x[0]) * x[1]); };
//   absl::StatusOr<std::vector<Tensor>> gradients = Gradient(f, {a, b});
//
// Each calls the function once, in the current context, so they nest and an outer tape records
// them. All inputs are floating-point or complex, and each counts as a variable of its own. One
// that does not reach the value gets zeros.

#ifndef BACKTAPE_C_AUTODIFF_DERIVATIVES_H_
#define BACKTAPE_C_AUTODIFF_DERIVATIVES_H_

#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "c/eager/gradients.h"
#include "c/tensor/tensor.h"

namespace backtape {

using DifferentiableFunction = std::function<Tensor(absl::Span<const Tensor> inputs)>;

struct DerivativeOptions {
  // Borrowed. Null stands for the default runtime's.
  const GradientRegistry* registry = nullptr;
};

struct VjpResult {
  Tensor value;
  // One per input.
  std::vector<Tensor> gradients;
};

struct JvpResult {
  Tensor value;
  Tensor tangent;
};

// Of the sum of the value's elements.
absl::StatusOr<std::vector<Tensor>> Gradient(const DifferentiableFunction& function,
                                             absl::Span<const Tensor> inputs,
                                             const DerivativeOptions& options = {});
absl::StatusOr<VjpResult> ValueAndGradient(const DifferentiableFunction& function,
                                           absl::Span<const Tensor> inputs,
                                           const DerivativeOptions& options = {});

// The gradients of the value's elements weighted by `cotangent`, which has its dtype and shape.
absl::StatusOr<VjpResult> Vjp(const DifferentiableFunction& function,
                              absl::Span<const Tensor> inputs, const Tensor& cotangent,
                              const DerivativeOptions& options = {});

// The value's derivative along `tangents`, of which there is one per input, in forward mode.
absl::StatusOr<JvpResult> Jvp(const DifferentiableFunction& function,
                              absl::Span<const Tensor> inputs, absl::Span<const Tensor> tangents,
                              const DerivativeOptions& options = {});

// Per input, as `GradientTape::Jacobian`. If the inputs have fewer elements than the value, and all
// have one real dtype, it takes a forward pass per input element instead of the backward passes,
// unless a gradient is unfit for forward mode.
absl::StatusOr<std::vector<Tensor>> Jacobian(const DifferentiableFunction& function,
                                             absl::Span<const Tensor> inputs,
                                             const DerivativeOptions& options = {});

// Entry [i][j] is the Jacobian of input i's gradient with respect to input j.
absl::StatusOr<std::vector<std::vector<Tensor>>> Hessian(const DifferentiableFunction& function,
                                                         absl::Span<const Tensor> inputs,
                                                         const DerivativeOptions& options = {});

}  // namespace backtape

#endif  // BACKTAPE_C_AUTODIFF_DERIVATIVES_H_
