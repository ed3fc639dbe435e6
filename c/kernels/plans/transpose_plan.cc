#include "c/kernels/plans/transpose_plan.h"

#include <cstddef>
#include <cstdint>

#include "c/ops/plans/shape_rules.h"

namespace backtape::internal {

TransposePlan PlanTranspose(const Shape& input, const IntList& perm) {
  TransposePlan plan;
  plan.rank = 0;
  for (int64_t given_axis : perm) {
    const size_t axis = WrapAxis(given_axis, input.size());
    const int64_t size = input[axis];
    if (size == 1) continue;
    const int64_t stride = NumElements(Sizes(input, axis + 1));
    if (plan.rank == 0 || plan.input_strides[plan.rank - 1] != size * stride) {
      plan.sizes[plan.rank++] = 1;
    }
    plan.sizes[plan.rank - 1] *= size;
    plan.input_strides[plan.rank - 1] = stride;
  }
  if (plan.rank == 0) return {.rank = 1, .sizes = {1}, .input_strides = {1}};
  return plan;
}

}  // namespace backtape::internal
