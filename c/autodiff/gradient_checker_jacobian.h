// The gradient checker's comparison of one Jacobian from a tape with one from central differences.

#ifndef BACKTAPE_C_AUTODIFF_GRADIENT_CHECKER_JACOBIAN_H_
#define BACKTAPE_C_AUTODIFF_GRADIENT_CHECKER_JACOBIAN_H_

#include <cstddef>
#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "c/autodiff/gradient_checker.h"
#include "c/tensor/tensor.h"

namespace backtape::internal::gradient_check {

using Function = std::function<std::vector<Tensor>(absl::Span<const Tensor>)>;

// Begins each of the checker's own errors.
inline constexpr char kName[] = "CheckGradients: ";

// The function's outputs, or the first error among them.
absl::StatusOr<std::vector<Tensor>> Call(const Function& function, absl::Span<const Tensor> inputs);

// What the check of a function's gradient needs from the check of the function.
struct CheckedFunction {
  std::vector<Tensor> outputs;
  // Rounding errors are reckoned as if no output were smaller than this.
  double least_magnitude = 0;
};

// Adds to `report`, whose worst element it replaces with any that is worse, and labels with
// `order`. `least_magnitude` is that of a function whose intermediate values this one shares, or 0.
absl::StatusOr<CheckedFunction> CheckJacobian(const Function& function, std::vector<Tensor> inputs,
                                              std::vector<size_t> watched,
                                              const GradientCheckOptions& options,
                                              double least_magnitude, int order,
                                              GradientCheckReport& report);

}  // namespace backtape::internal::gradient_check

#endif  // BACKTAPE_C_AUTODIFF_GRADIENT_CHECKER_JACOBIAN_H_
