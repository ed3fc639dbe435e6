// A reduction over any set of axes, as a few passes that each remove one axis.

#ifndef BACKTAPE_C_KERNELS_PLANS_REDUCTION_PLAN_H_
#define BACKTAPE_C_KERNELS_PLANS_REDUCTION_PLAN_H_

#include <cstddef>
#include <cstdint>

#include "c/core/shape.h"
#include "c/ops/plans/shape_rules.h"

namespace backtape::internal {

// Reduces [outer, size, inner] to [outer, inner].
struct ReductionPass {
  int64_t outer, size, inner;
};

inline ReductionPass PassAlong(const Shape& shape, size_t axis) {
  return {NumElements(Sizes(shape, 0, axis)), shape[axis], NumElements(Sizes(shape, axis + 1))};
}

// Each pass reads the result of the one before. There is at least one.
struct ReductionPlan {
  int num_passes;
  ReductionPass passes[(kMaxRank + 1) / 2];
};

// Neighbouring axes are merged, and the longest goes first, which keeps intermediate results small.
// No size in `shape` may be zero.
ReductionPlan PlanReduction(const Shape& shape, AxisSet axes);

// For a sum that takes the `parts` real numbers of each element one by one, as if they lay along a
// last axis.
inline ReductionPlan ByParts(ReductionPlan plan, int parts) {
  for (int i = 0; i < plan.num_passes; ++i) plan.passes[i].inner *= parts;
  return plan;
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_PLANS_REDUCTION_PLAN_H_
