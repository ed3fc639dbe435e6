#include "c/experimental/gradients/scan_runs.h"

#include <utility>

#include "c/experimental/gradients/rule_helpers.h"
#include "c/ops/cumulative_ops.h"
#include "c/ops/elementwise_ops.h"
#include "c/ops/formula_ops.h"
#include "c/ops/segment_ops.h"

namespace backtape::internal {

Tensor ScanRuns::PrefixProduct(const Tensor& x, bool reverse) const {
  return ids_.is_null() ? Cumprod(x, axis_, /*exclusive=*/true, reverse)
                        : SegmentPrefixProd(x, ids_, num_segments_, reverse);
}

Tensor ScanRuns::ProductOfOthers(const Tensor& x) const {
  Tensor earlier = PrefixProduct(x, /*reverse=*/false);
  return std::move(earlier) * PrefixProduct(x, /*reverse=*/true);
}

Tensor ScanRuns::ThroughRecurrence(const Tensor& coefficients, Tensor g) const {
  const Tensor conjugates = ConjIfComplex(coefficients);
  return ids_.is_null()
             ? LinearRecurrence(conjugates, std::move(g), axis_, !reverse_)
             : SegmentRecurrence(conjugates, std::move(g), ids_, num_segments_, !reverse_);
}

// The exclusive product p has p[i + 1] = x[i] * p[i], and the inclusive one is x * p.
Tensor ScanRuns::ThroughRunningProduct(const Tensor& x, Tensor g, bool exclusive) const {
  const Tensor factors = Widen(x);
  const Tensor upstream = Widen(std::move(g));
  Tensor later = exclusive
                     ? ThroughRecurrence(factors, upstream)
                     : ThroughRecurrence(factors, upstream * ConjIfComplex(factors)) + upstream;
  return AsDType(std::move(later) * ConjIfComplex(PrefixProduct(factors, reverse_)), x.dtype());
}

Tensor Widen(Tensor x) {
  const DType wide = IsComplex(x.dtype()) ? DType::kComplex128 : DType::kFloat64;
  return AsDType(std::move(x), wide);
}

Tensor AsDType(Tensor x, DType dtype) {
  return x.dtype() == dtype ? std::move(x) : Cast(std::move(x), dtype);
}

}  // namespace backtape::internal
