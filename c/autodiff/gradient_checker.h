// Checks the gradients of a function against central differences.
//
//   absl::StatusOr<GradientCheckReport> report = CheckGradients(
//       [](absl::Span<const Tensor> x) { return Cube(x[0]) * x[1]; }, {a, b}, {.order = 2});
//   if (report.ok() && !report->passed) std::cerr << report->ToString();
//
// It compares the whole Jacobian, which takes a few calls per input element and a backward pass per
// output element: use small tensors, with values away from the function's kinks. float64 finds far
// smaller errors than float32. Complex tensors count as floating, and each part of an element as a
// real variable of its own. <backtape/gradient_matchers.h> wraps this for GoogleTest.

#ifndef BACKTAPE_C_AUTODIFF_GRADIENT_CHECKER_H_
#define BACKTAPE_C_AUTODIFF_GRADIENT_CHECKER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "c/eager/gradients.h"
#include "c/tensor/tensor.h"

namespace backtape {

struct GradientCheckOptions {
  // 1 checks the gradient. If that passes, 2 goes on to check the gradient's own gradient.
  int order = 1;
  // The positions of the inputs to watch, which must be floating. Empty stands for all that are.
  std::vector<size_t> watched_inputs;
  // The relative error that is allowed on top of the differences' own error. By default it is 1e-3
  // if any watched input or floating output is float32 or complex64, and else 1e-7.
  std::optional<double> tolerance;
  // Borrowed. Null stands for the default runtime's.
  const GradientRegistry* registry = nullptr;
};

struct GradientCheckReport {
  // The derivative of one output element with respect to one input element.
  //
  // At order 2 the function under test is the gradient. Its inputs are the function's inputs and
  // then one upstream gradient per output; its output i is the gradient of input i.
  struct Element {
    int order = 1;
    size_t input = 0;
    size_t output = 0;
    // One coordinate per axis.
    std::vector<int64_t> input_index;
    std::vector<int64_t> output_index;
    // From the tape, and from central differences.
    double analytic = 0;
    double numeric = 0;
    double allowed_error = 0;
    // Whether it is the imaginary part of that element, and not its real part or all of it.
    bool input_is_imag = false;
    bool output_is_imag = false;
  };

  std::string ToString() const;

  // Whether every element is finite and within its allowed error.
  bool passed = false;
  // How many elements were compared: 0 only if the tensors are empty.
  int64_t num_compared = 0;
  // The element whose error is the greatest multiple of what it is allowed.
  Element worst;
};

std::ostream& operator<<(std::ostream& stream, const GradientCheckReport& report);

// Calls `function` many times in the current context; the same inputs must give the same outputs.
// Inputs and outputs that are not floating are carried along. Wrong gradients give a report that
// has not `passed`. An error means that there was nothing to compare, that the options are wrong,
// or that the function or its gradient failed.
//
// An input may be a variable's `resource()`, which checks a function that reads that variable, such
// as a model's loss. The variable is assigned nearby values meanwhile, and ends with its own.
absl::StatusOr<GradientCheckReport> CheckGradients(
    const std::function<std::vector<Tensor>(absl::Span<const Tensor>)>& function,
    absl::Span<const Tensor> inputs, const GradientCheckOptions& options = {});

// For a function with one output.
absl::StatusOr<GradientCheckReport> CheckGradients(
    const std::function<Tensor(absl::Span<const Tensor>)>& function,
    absl::Span<const Tensor> inputs, const GradientCheckOptions& options = {});

}  // namespace backtape

#endif  // BACKTAPE_C_AUTODIFF_GRADIENT_CHECKER_H_
