// What the gradients of products share. None of them divides by an input, so they hold at zeros.

#ifndef BACKTAPE_C_EXPERIMENTAL_GRADIENTS_SCAN_RUNS_H_
#define BACKTAPE_C_EXPERIMENTAL_GRADIENTS_SCAN_RUNS_H_

#include <cstdint>
#include <utility>

#include "c/core/dtype.h"
#include "c/experimental/gradients/gradient_rule.h"
#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/formula_ops.h"
#include "c/tensor/tensor.h"

namespace backtape::internal {

// The runs of elements that a scan goes along: a tensor's lines along an axis, or its segments.
class ScanRuns {
 public:
  static ScanRuns AlongAxis(int64_t axis, bool reverse = false) { return {axis, {}, 0, reverse}; }
  static ScanRuns InSegments(Tensor ids, int64_t num_segments, bool reverse = false) {
    return {0, std::move(ids), num_segments, reverse};
  }

  // For each element, the product of the others in its run: the derivative of the run's product.
  Tensor ProductOfOthers(const Tensor& x) const;

  // The gradient of `x`, from the gradient `g` of its running product.
  Tensor ThroughRunningProduct(const Tensor& x, Tensor g, bool exclusive) const;

  // The gradient of a recurrence's terms, from the gradient `g` of its result.
  Tensor ThroughRecurrence(const Tensor& coefficients, Tensor g) const;

 private:
  ScanRuns(int64_t axis, Tensor ids, int64_t num_segments, bool reverse)
      : axis_(axis), ids_(std::move(ids)), num_segments_(num_segments), reverse_(reverse) {}

  Tensor PrefixProduct(const Tensor& x, bool reverse) const;

  int64_t axis_;
  // Null for lines along `axis_`.
  Tensor ids_;
  int64_t num_segments_;
  bool reverse_;
};

// `x` in the double precision in which the kernels multiply, so that the partial products of a
// gradient have the range that those of the forward pass had.
Tensor Widen(Tensor x);

// `x` as `dtype`, without an op if it is that already.
Tensor AsDType(Tensor x, DType dtype);

inline auto CoefficientsRule(const ForwardOperation& op, ScanRuns runs) {
  return [runs = std::move(runs), coefficients = SavedInput(op, 0), y = SavedOutput(op)](Tensor g) {
    return runs.ThroughRecurrence(coefficients, std::move(g)) * ConjIfComplex(y);
  };
}

inline auto TermsRule(const ForwardOperation& op, ScanRuns runs) {
  return [runs = std::move(runs), coefficients = SavedInput(op, 0)](Tensor g) {
    return runs.ThroughRecurrence(coefficients, std::move(g));
  };
}

inline auto FactorsRule(const ForwardOperation& op, ScanRuns runs, bool exclusive) {
  return [runs = std::move(runs), x = SavedInput(op, 0), exclusive](Tensor g) {
    return runs.ThroughRunningProduct(x, std::move(g), exclusive);
  };
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_EXPERIMENTAL_GRADIENTS_SCAN_RUNS_H_
