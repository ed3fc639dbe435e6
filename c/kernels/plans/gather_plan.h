// The index routine that GatherV2 and its adjoint, AxisScatterAdd, share.

#ifndef BACKTAPE_C_KERNELS_PLANS_GATHER_PLAN_H_
#define BACKTAPE_C_KERNELS_PLANS_GATHER_PLAN_H_

#include <cstddef>
#include <cstdint>

#include "c/core/shape.h"
#include "c/kernels/math/host_device.h"
#include "c/ops/plans/gather_attributes.h"
#include "c/ops/plans/shape_rules.h"

namespace backtape::internal {

// The indexed tensor is [groups, size, inner], and the gathered one [groups, count, inner]. A slice
// is a run of `inner` elements. Each batch entry has `count` indices, which its groups share.
struct GatherPlan {
  int64_t groups, groups_per_batch, size, count, inner;

  // Calls `visit(gathered, indexed)` with the offsets at which a slice starts in the two tensors,
  // for gathered slices `begin` up to `end`, in order. Neither tensor may be empty, and the indices
  // must be in range.
  template <typename Index, typename Visit>
  BACKTAPE_HOST_DEVICE void ForEachSlice(const Index* indices, int64_t begin, int64_t end,
                                         Visit visit) const {
    // A copy, which the stores in `visit` cannot alias.
    const GatherPlan plan = *this;
    int64_t group = begin / plan.count;
    int64_t group_in_batch = group % plan.groups_per_batch;
    indices += group / plan.groups_per_batch * plan.count;
    for (int64_t slice = begin; slice < end; ++group) {
      const int64_t first = group * plan.count;
      const int64_t stop = first + plan.count < end ? first + plan.count : end;
      for (; slice < stop; ++slice) {
        visit(slice * plan.inner, (group * plan.size + indices[slice - first]) * plan.inner);
      }
      if (++group_in_batch == plan.groups_per_batch) {
        group_in_batch = 0;
        indices += plan.count;
      }
    }
  }
};

// For arguments that the shape rule has accepted.
inline GatherPlan PlanGather(const Shape& indexed, const Shape& indices,
                             GatherAttributes attributes) {
  const size_t axis = WrapAxis(attributes.axis, indexed.size());
  const size_t batch_dims = WrapAxis(attributes.batch_dims, indices.size());
  return {.groups = NumElements(Sizes(indexed, 0, axis)),
          .groups_per_batch = NumElements(Sizes(indexed, batch_dims, axis)),
          .size = indexed[axis],
          .count = NumElements(Sizes(indices, batch_dims)),
          .inner = NumElements(Sizes(indexed, axis + 1))};
}

}  // namespace backtape::internal

#endif  // BACKTAPE_C_KERNELS_PLANS_GATHER_PLAN_H_
