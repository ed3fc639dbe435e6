// What the attributes of a slice pick out of a tensor. Shape rules and kernels both go by it.

#ifndef BACKTAPE_C_OPS_PLANS_SLICE_PLAN_H_
#define BACKTAPE_C_OPS_PLANS_SLICE_PLAN_H_

#include "absl/status/statusor.h"
#include "c/core/shape.h"
#include "c/ops/plans/slice_attributes.h"

namespace backtape::internal {

// Along axis i of the tensor, `sizes[i]` positions from `begins[i]` on, `steps[i]` apart. A step is
// never longer than its axis, unless it is 1.
struct SliceRegion {
  IntList begins, sizes, steps;
  // The slice's, which differs from `sizes` only in axes of size 1.
  Shape shape;
};

// The region of a tensor of `shape`, or why the attributes do not fit that shape.
absl::StatusOr<SliceRegion> ResolveSlice(const Shape& shape, const SliceAttributes& attributes);
absl::StatusOr<SliceRegion> ResolveSlice(const Shape& shape,
                                         const StridedSliceAttributes& attributes);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_SLICE_PLAN_H_
