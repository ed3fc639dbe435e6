// What the attributes of a slice pick out of a tensor. Shape rules, kernels and gradients all read
// them through these functions.

#ifndef BACKTAPE_C_OPS_PLANS_SLICE_PLAN_H_
#define BACKTAPE_C_OPS_PLANS_SLICE_PLAN_H_

#include "absl/status/statusor.h"
#include "c/core/attribute.h"
#include "c/core/shape.h"

namespace backtape::internal {

// Along axis i of the tensor, `sizes[i]` positions from `begins[i]` on, `steps[i]` apart. A step is
// never longer than its axis, unless it is 1.
struct SliceRegion {
  IntList begins, sizes, steps;
  // The slice's, which differs from `sizes` only in axes of size 1.
  Shape shape;
};

// `attributes` points to the first of Slice's.
absl::StatusOr<SliceRegion> ResolveSlice(const Shape& shape, const Attribute* attributes);

// `attributes` points to the first of StridedSlice's.
absl::StatusOr<SliceRegion> ResolveStridedSlice(const Shape& shape, const Attribute* attributes);

}  // namespace backtape::internal

#endif  // BACKTAPE_C_OPS_PLANS_SLICE_PLAN_H_
