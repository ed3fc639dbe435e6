// An Einsum equation, checked against its operands' shapes, with a number for each label.

#ifndef BACKTAPE_C_OPS_PLANS_EINSUM_PLAN_H_
#define BACKTAPE_C_OPS_PLANS_EINSUM_PLAN_H_

#include <algorithm>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "c/core/host_allocator.h"
#include "c/core/shape.h"

namespace backtape::internal {

// One label per axis.
using Labels = IntList;

// No ellipsis and no broadcasting is left: each axis of an ellipsis has a label, and any axis that
// is stretched from size 1 has a label of its own, which is summed over.
struct EinsumPlan {
  Shape ShapeOf(const Labels& labels) const;

  PooledVector<Labels> inputs;
  Labels output;
  // By label.
  IntList sizes;
};

absl::StatusOr<EinsumPlan> PlanEinsum(absl::string_view equation, absl::Span<const Shape> shapes);

// The equation of one or two tensors with these labels. Each of `output` is among theirs.
std::string EinsumEquation(absl::Span<const Labels> inputs, const Labels& output);

inline bool HasLabel(const Labels& labels, int64_t label) {
  return std::ranges::find(labels, label) != labels.end();
}

// The labels that are `wanted`, each once, in the order of their first appearance.
template <typename Predicate>
Labels DistinctLabels(const Labels& labels, Predicate wanted) {
  Labels distinct;
  for (int64_t label : labels) {
    if (wanted(label) && !HasLabel(distinct, label)) distinct.push_back(label);
  }
  return distinct;
}

inline Labels DistinctLabels(const Labels& labels) {
  return DistinctLabels(labels, [](int64_t /*label*/) { return true; });
}

inline Labels Joined(Labels first, const Labels& second) {
  first.append(second);
  return first;
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_EINSUM_PLAN_H_
