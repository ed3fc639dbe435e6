#include "c/kernels/plans/reduction_plan.h"

#include <cstddef>

namespace backtape::internal {

ReductionPlan PlanReduction(const Shape& shape, AxisSet axes) {
  Shape merged;
  AxisSet reduced;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (merged.empty() || reduced[merged.size() - 1] != axes[axis]) {
      reduced[merged.size()] = axes[axis];
      merged.push_back(1);
    }
    merged[merged.size() - 1] *= shape[axis];
  }

  ReductionPlan plan;
  plan.num_passes = 0;
  if (reduced.none()) plan.passes[plan.num_passes++] = {1, 1, NumElements(merged)};
  while (reduced.any()) {
    size_t longest = 0;
    for (size_t axis = 1; axis < merged.size(); ++axis) {
      if (reduced[axis] && (!reduced[longest] || merged[axis] > merged[longest])) longest = axis;
    }
    plan.passes[plan.num_passes++] = PassAlong(merged, longest);
    merged[longest] = 1;
    reduced[longest] = false;
  }
  return plan;
}

}  // namespace backtape::internal
